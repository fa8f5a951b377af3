// The version and hash gate, before and after a run.
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { VersionDrift } from "../core/Errors.js"
import type { Cleanup } from "../core/Evidence.js"
import * as Files from "../core/Files.js"
import type { Lane } from "../lanes/Lane.js"
import * as Programs from "../lanes/Programs.js"
import * as Version from "../lanes/Version.js"
import { KnownBinaries, type Pin, Pins } from "../state/Stores.js"
import * as Binary from "./Binary.js"
import * as VersionQuery from "./VersionQuery.js"

/** A binary that has passed the gate. */
export interface Approved extends Pin {
  readonly path: string
  readonly identity: string
  /** Its models, without their tools. */
  readonly catalog: string | undefined
  readonly features: string | undefined
  /** Of the version query, when the cache did not spare us one. */
  readonly cleanup: Cleanup | undefined
}

const notPinned = (lane: Lane, pin: Pin, sha256: string) =>
  new VersionDrift({
    reason: "version_drift",
    guidance: `The binary of ${lane.name} is no longer the pinned ${pin.version}. If you meant to change it, pin the new one.`,
    command: `lanekeeper pin --lane ${lane.name}`,
    evidence: { pinned: pin, sha256 },
  })

/** Two kinds may learn different things of one file, as when a command lane runs an agent CLI. */
export const cacheKey = (lane: Lane, path: string): string =>
  Files.sha256(`${lane.kind.program}\0${path}`)

const disarm = (lane: Lane, listed: string | undefined) =>
  lane.kind.catalog === undefined
    ? Effect.succeed(undefined)
    : Effect.mapError(lane.kind.catalog.disarm(listed ?? ""), () => {
        const guidance = `The models that ${lane.name} lists cannot be read, so their tools cannot be taken out. Go back to a version that worked, and pin it.`
        return new VersionDrift({ reason: "version_drift", guidance })
      })

/** Finds the lane's binary and holds it to the minimum version, and to `pin` if there is one. */
export const examine = Effect.fn("VersionGate.examine")(function* (
  lane: Lane,
  pin: Option.Option<Pin>,
) {
  const cache = yield* KnownBinaries
  const path = yield* Binary.locate(lane)
  const identity = yield* Binary.identityOf(path)
  const known = yield* cache.get(cacheKey(lane, path)).pipe(
    Effect.map(Option.filter((entry) => entry.identity === identity)),
    // An earlier release asked for no features, nor for the models of a version that it refused.
    Effect.map(
      Option.filter((entry) => lane.kind.features === undefined || entry.features !== undefined),
    ),
    Effect.orElseSucceed(() => Option.none()),
  )

  const sha256 = Option.isSome(known) ? known.value.sha256 : yield* Binary.sha256Of(path)
  // The hash comes first, so that a binary which is not the pinned one is never run, even for its version.
  if (Option.isSome(pin) && pin.value.sha256 !== sha256)
    return yield* notPinned(lane, pin.value, sha256)

  const { version, catalog, features, cleanup } = Option.isSome(known)
    ? { ...known.value, cleanup: undefined }
    : yield* VersionQuery.ask(lane, path)
  if (Option.isNone(known))
    yield* cache.set(cacheKey(lane, path), { identity, version, sha256, catalog, features })

  if (Option.isSome(pin) && pin.value.version !== version)
    return yield* notPinned(lane, pin.value, sha256)
  const minimum = lane.kind.version?.minimum
  if (minimum !== undefined && !Version.atLeast(version, minimum)) {
    return yield* new VersionDrift({
      reason: "version_drift",
      guidance: `${path} is version ${version}, and the oldest that can be run tool-less is ${minimum}. Upgrade it.`,
      command: Programs.of(lane.kind.program)?.install ?? null,
      evidence: evidenceOf({ version, cleanup }),
    })
  }
  const approved: Approved = {
    path,
    identity,
    version,
    sha256,
    catalog: yield* disarm(lane, catalog),
    features,
    cleanup,
  }
  return approved
})

export const before = (lane: Lane) =>
  Effect.flatMap(Pins, (pins) => Effect.flatMap(pins.get(lane.name), (pin) => examine(lane, pin)))

export const after = Effect.fn("VersionGate.after")(function* (lane: Lane, binary: Approved) {
  const unchanged = yield* Effect.gen(function* () {
    if ((yield* Binary.identityOf(binary.path)) === binary.identity) return true
    return (yield* Binary.sha256Of(binary.path)) === binary.sha256
  }).pipe(Effect.orElseSucceed(() => false))
  if (unchanged) return
  return yield* new VersionDrift({
    reason: "version_drift",
    guidance: `The binary of ${lane.name} changed during the run, probably by an update, so its result was discarded. Retry.`,
  })
})

/** A shim stays the same when its program is upgraded, so a program that stopped is asked for its features again. */
export const forgetFeatures = (
  lane: Lane,
  { path }: Approved,
): Effect.Effect<void, never, KnownBinaries> =>
  lane.kind.features === undefined
    ? Effect.void
    : Effect.ignoreLogged(
        Effect.flatMap(KnownBinaries, (cache) => cache.remove(cacheKey(lane, path))),
      )

/** What to report of a binary when nothing more is launched. */
export const evidenceOf = ({ version, cleanup }: Pick<Approved, "version" | "cleanup">) => ({
  version,
  ...(cleanup && { cleanup }),
})
