// The models that a lane's account has. A catalog of ours replaces the list that the program would fetch, so the
// program is first asked for that list, and the tools are taken out of it.
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { withContext } from "../core/Errors.js"
import * as Files from "../core/Files.js"
import type { Access, Lane } from "../lanes/Lane.js"
import { AccountModels } from "../state/Stores.js"
import * as Guidance from "./Guidance.js"
import * as Query from "./Query.js"
import * as SignIn from "./SignIn.js"
import type * as VersionGate from "./VersionGate.js"

export interface Models {
  readonly catalog: string | undefined
  /** How long a fetch took that came to nothing. */
  readonly timeLost: Duration.Duration
}

/** Codex keeps its own copy of the list for as long. */
const freshMillis = 5 * 60_000

/** Codex gives a refresh twenty seconds and the list five. To end it in the middle of a refresh can lose the login. */
const limit = Duration.seconds(30)

/** It changes when the user signs in to another account, and at each refresh. */
const fingerprintOf = Effect.fnUntraced(function* (
  lane: Lane,
  binary: VersionGate.Approved,
  access: Access,
) {
  const login = yield* SignIn.readLogin(lane, access)
  return Files.sha256(
    JSON.stringify([binary.sha256, access.env, access.settings, access.source, login]),
  )
})

export const find = Effect.fnUntraced(function* (
  lane: Lane,
  binary: VersionGate.Approved,
  access: Access,
) {
  const { catalog } = lane.kind
  const models = (catalog: string | undefined, timeLost = Duration.zero): Models => ({
    catalog,
    timeLost,
  })
  // A gateway has no such list, and nor has a lane that is signed out.
  if (
    catalog?.ofAccount === undefined ||
    lane.settings.base_url !== undefined ||
    access.store === "none"
  ) {
    return models(binary.catalog)
  }

  const cache = yield* AccountModels
  const fingerprint = yield* fingerprintOf(lane, binary, access)
  const entry = yield* Effect.orElseSucceed(cache.get(lane.name), () => Option.none())
  const known = Option.getOrUndefined(
    Option.filter(entry, ({ fetched_with }) => fetched_with === fingerprint),
  )
  const now = yield* Clock.currentTimeMillis
  if (known !== undefined && Math.abs(now - known.fetched_at.getTime()) < freshMillis)
    return models(known.catalog)

  const [took, reply] = yield* Effect.timed(
    Query.run(lane, { ...catalog.ofAccount, file: binary.path, access, limit }),
  )
  if (reply.ending._tag === "Overdue") {
    const evidence = { ...SignIn.evidenceOf(access), cleanup: reply.cleanup }
    return yield* withContext(Guidance.pending(lane, "network"), { evidence })
  }
  const fetched = reply.hasProof ? Option.getOrUndefined(catalog.disarm(reply.stdout)) : undefined
  // The program itself goes on with the built-in list. If the cause is the network or the login, the run names it.
  if (fetched === undefined) return models(known?.catalog ?? binary.catalog, took)

  const fetched_with = yield* fingerprintOf(lane, binary, access)
  yield* Effect.ignoreLogged(
    cache.set(lane.name, { fetched_with, fetched_at: new Date(now), catalog: fetched }),
  )
  return models(fetched)
})
