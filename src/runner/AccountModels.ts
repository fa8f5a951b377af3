// Finds the models that a lane's account has. Our tool-less catalog replaces the list that the
// program would fetch, so we first ask the program for that list and take the tools out of it.
import type { FileSystem } from "@effect/platform/FileSystem"
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { type Pending, withContext } from "../core/Errors.js"
import * as Files from "../core/Files.js"
import type { Host } from "../core/Host.js"
import type { Access, Lane } from "../lanes/Lane.js"
import type { Guardian } from "../process/Guardian.js"
import { AccountModels } from "../state/Stores.js"
import * as Credentials from "./Credentials.js"
import * as Guidance from "./Guidance.js"
import * as Query from "./Query.js"
import type { ApprovedBinary } from "./Version.js"

export interface Models {
  readonly catalog: string | undefined
  /** The time spent on a fetch that failed. */
  readonly timeLost: Duration.Duration
}

/** Codex keeps its own copy of the list for this long too. */
const maxAgeMillis = 5 * 60_000

/**
 * Codex allows twenty seconds for a refresh and five for the list. We wait longer than both,
 * because ending it in the middle of a refresh can lose the login.
 */
const fetchLimit = Duration.seconds(30)

export const find = Effect.fnUntraced(function* (
  lane: Lane,
  binary: ApprovedBinary,
  access: Access,
): Effect.fn.Return<
  Models,
  Pending | Query.QueryError,
  Host | FileSystem | Guardian | AccountModels
> {
  const { catalog } = lane.kind
  // A gateway has no such list, and nor has a lane that is signed out.
  const hasList = lane.settings.base_url === undefined && access.store !== "none"
  if (catalog?.ofAccount === undefined || !hasList) {
    return { catalog: binary.catalog, timeLost: Duration.zero }
  }

  const cached = yield* readCache(lane, binary, access)
  const now = yield* Clock.currentTimeMillis
  if (cached !== undefined && Math.abs(now - cached.fetched_at.getTime()) < maxAgeMillis) {
    return { catalog: cached.catalog, timeLost: Duration.zero }
  }

  const { args, expectedFile } = catalog.ofAccount
  const query = { file: binary.path, args, access, limit: fetchLimit, expectedFile }
  const [elapsed, reply] = yield* Effect.timed(Query.run(lane, query))
  if (reply.ending._tag === "Overdue") {
    const evidence = { ...Credentials.evidenceOf(access), cleanup: reply.cleanup }
    return yield* withContext(Guidance.pending(lane, "network"), { evidence })
  }
  const fetched = reply.hasExpectedFile ? catalog.disarm(reply.stdout) : Option.none()
  // The program itself would go on with its built-in list. If the cause is the network or the
  // login, the run that follows reports it.
  if (Option.isNone(fetched)) {
    return { catalog: cached?.catalog ?? binary.catalog, timeLost: elapsed }
  }

  // The query may have refreshed the login, so the fingerprint is taken again.
  const fingerprint = yield* fingerprintOf(lane, binary, access)
  const entry = { fetched_with: fingerprint, fetched_at: new Date(now), catalog: fetched.value }
  const cache = yield* AccountModels
  yield* Effect.ignoreLogged(cache.set(lane.name, entry))
  return { catalog: fetched.value, timeLost: Duration.zero }
})

/** Gives the cached list, of any age, if it was fetched with this binary and this credential. */
const readCache = Effect.fnUntraced(function* (lane: Lane, binary: ApprovedBinary, access: Access) {
  const cache = yield* AccountModels
  const fingerprint = yield* fingerprintOf(lane, binary, access)
  const stored = yield* Effect.orElseSucceed(cache.get(lane.name), () => Option.none())
  const entry = Option.getOrUndefined(stored)
  return entry?.fetched_with === fingerprint ? entry : undefined
})

/** The fingerprint changes when the user signs in to another account, and at each refresh. */
const fingerprintOf = Effect.fnUntraced(function* (
  lane: Lane,
  binary: ApprovedBinary,
  access: Access,
) {
  const login = yield* Credentials.readLogin(lane, access)
  const parts = [binary.sha256, access.env, access.settings, access.source, login]
  return Files.sha256(JSON.stringify(parts))
})
