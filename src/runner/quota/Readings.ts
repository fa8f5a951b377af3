// Gets a lane's quota from its own CLI, and keeps the readings in the shared state.
import * as Clock from "effect/Clock"
import * as Data from "effect/Data"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Alerts from "../../alerts/Alerts.js"
import * as Observation from "../../alerts/Observation.js"
import type { CleanupUnverified, ResourceFailed } from "../../core/Errors.js"
import type * as Quota from "../../core/Quota.js"
import * as VersionNumber from "../../core/VersionNumber.js"
import type { Lane } from "../../lanes/Lane.js"
import type { LocalSlots } from "../../state/Slots.js"
import { Cooldowns, type KnownQuota, Quotas } from "../../state/Stores.js"
import * as Credentials from "../Credentials.js"
import * as Query from "../Query.js"
import * as Refresh from "../Refresh.js"
import * as Version from "../Version.js"
import * as Rules from "./Rules.js"

export type Services = Version.Services | LocalSlots | Cooldowns | Quotas

/** The quota could not be read. `why` is a sentence. */
export class Unreadable extends Data.TaggedError("Unreadable")<{ readonly why: string }> {}

/** This is a cache, so one that is damaged or out of reach counts as empty. */
export const known = ({
  name,
}: Pick<Lane, "name">): Effect.Effect<KnownQuota | undefined, never, Quotas> =>
  Effect.flatMap(Quotas, (quotas) => quotas.get(name)).pipe(
    Effect.match({ onSuccess: Option.getOrUndefined, onFailure: () => undefined }),
  )

/** A subscription's reading says nothing of a lane that has since been given a key. */
export const applies = (lane: Lane): Effect.Effect<boolean, never, Services> =>
  Credentials.find(lane).pipe(
    Effect.flatMap(({ access }) => Credentials.isMetered(lane, access)),
    Effect.match({ onSuccess: (metered) => metered !== true, onFailure: () => true }),
  )

export const save = ({ name }: Lane, value: KnownQuota): Effect.Effect<void, never, Quotas> =>
  Effect.flatMap(Quotas, (quotas) => quotas.set(name, value)).pipe(
    Effect.catchAll(({ guidance }) =>
      Effect.logWarning(`A reading of the quota was not saved. ${guidance}`),
    ),
  )

/** Keeps a reading, and tells the alerts whether it is low. */
export const record = Effect.fnUntraced(function* (
  lane: Lane,
  reading: Quota.Reading | undefined,
): Effect.fn.Return<void, never, Quotas> {
  if (reading === undefined || (reading.windows.length === 0 && !reading.overage)) return
  const now = yield* Clock.currentTimeMillis
  const runs_allowed = Rules.runsAllowed(lane, yield* known(lane), reading)
  yield* save(lane, { reading, read_at: new Date(now), runs: 0, runs_allowed })

  const windows = Rules.windowsFor(lane, reading, lane.settings.model, now)
  if (windows.length === 0) return
  const low = Rules.below(Rules.lowShareOf(lane), windows)
  yield* Alerts.observe(Observation.ofReading(lane.name, low, now))
})

/** Codex allows twenty seconds for a refresh of its login, which must not be cut short. */
const queryLimit = Duration.seconds(30)

const ask = Effect.fnUntraced(function* (lane: Lane) {
  const { quota, program } = lane.kind
  if (quota === undefined)
    return yield* new Unreadable({ why: `${program} has no way to report it.` })
  const { minimumVersion = "0", read, ...command } = quota
  const { path, version, features } = yield* Version.approve(lane)
  if (lane.kind.version && !VersionNumber.isAtLeast(version, minimumVersion)) {
    return yield* new Unreadable({ why: `${program} tells it from version ${minimumVersion}.` })
  }
  const { access } = yield* Credentials.find(lane)
  if (access.store === "none") return yield* new Unreadable({ why: "It is signed out." })
  if (yield* Credentials.isMetered(lane, access)) {
    return yield* new Unreadable({ why: "It is paid for by use, and so has no quota to read." })
  }

  const isReply = (line: string) => read(line) !== undefined
  const query = { ...command, file: path, access, features, isReply, limit: queryLimit }
  const { stdout } = yield* Refresh.coordinate(lane, access, () => Query.run(lane, query))
  const reading = read(stdout.split("\n").find(isReply) ?? stdout)
  if (reading !== undefined && reading !== "unknown" && reading.windows.length > 0) return reading
  return yield* new Unreadable({
    why: `${program} gave no figures. It may be signed out, or offline.`,
  })
})

/** Only the harm that a query has done is passed on as itself. */
export type RefreshError = Unreadable | CleanupUnverified | ResourceFailed

/** Asks the lane's CLI, which spends no prompt. A reading with quota left lifts the lane's cooldown. */
export const refresh = Effect.fn("Readings.refresh")(function* (
  lane: Lane,
): Effect.fn.Return<Quota.Reading, RefreshError, Services> {
  const cooldowns = yield* Cooldowns
  // A cooldown that begins during the query is newer than the reading, and must stay.
  const cooldown = yield* Effect.orElseSucceed(cooldowns.get(lane.name), Option.none)
  const reading = yield* ask(lane).pipe(
    Effect.mapError((error) =>
      error._tag === "Unreadable" ||
      error._tag === "CleanupUnverified" ||
      error._tag === "ResourceFailed"
        ? error
        : new Unreadable({ why: error.guidance }),
    ),
    Effect.tapErrorTag("Unreadable", () => noteFailure(lane)),
  )
  yield* record(lane, reading)

  const now = yield* Clock.currentTimeMillis
  const windows = Rules.windowsFor(lane, reading, lane.settings.model, now)
  if (Option.isSome(cooldown) && Rules.showsQuotaLeft(windows)) yield* cooldowns.remove(lane.name)
  return reading
})

const noteFailure = Effect.fnUntraced(function* (lane: Lane) {
  const failed_at = new Date(yield* Clock.currentTimeMillis)
  yield* save(lane, { runs: 0, runs_allowed: 1, ...(yield* known(lane)), failed_at })
})
