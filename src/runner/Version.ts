// Decides whether a lane's binary may run. Its version must be supported, it must match the lane's
// pin if there is one, and it must not change during the run. What a binary says about itself is
// cached.

import type { FileSystem } from "@effect/platform/FileSystem"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Durations from "../core/Durations.js"
import { LaneUnavailable, TimedOut, VersionDrift } from "../core/Errors.js"
import type { Cleanup } from "../core/Evidence.js"
import * as Files from "../core/Files.js"
import type { Host } from "../core/Host.js"
import * as VersionNumber from "../core/VersionNumber.js"
import * as Failures from "../lanes/Failures.js"
import type { Lane, Versions } from "../lanes/Lane.js"
import * as Cleanups from "../process/Cleanups.js"
import type { Guardian } from "../process/Guardian.js"
import { KnownBinaries, type Pin, Pins } from "../state/Stores.js"
import * as Binary from "./Binary.js"
import * as Guidance from "./Guidance.js"
import * as Isolation from "./Isolation.js"
import * as Query from "./Query.js"

/** What a binary says about itself. */
interface Description extends Isolation.Capabilities {
  readonly version: string
  /** The cleanup of the queries. It is absent if none was run, as when the cache had the answer. */
  readonly cleanup: Cleanup | undefined
}

/** A binary that may run. */
export interface ApprovedBinary extends Description {
  readonly path: string
  readonly identity: string
  readonly sha256: string
}

export type ApprovalError = VersionDrift | TimedOut | Query.QueryError

export type Services = Host | FileSystem | Guardian | KnownBinaries | Pins

/** Finds the lane's binary, and checks it against the supported versions and the lane's pin. */
export const approve = Effect.fnUntraced(function* (
  lane: Lane,
): Effect.fn.Return<ApprovedBinary, ApprovalError, Services> {
  const pins = yield* Pins
  const pin = yield* pins.get(lane.name)
  return yield* examine(lane, Option.getOrUndefined(pin))
})

/**
 * Does what `approve` does, without the pin or the cache. A launcher can report a new version
 * without changing itself, so a new pin must not rest on the cache.
 */
export const approveForPinning = Effect.fnUntraced(function* (
  lane: Lane,
): Effect.fn.Return<ApprovedBinary, ApprovalError, Services> {
  const cache = yield* KnownBinaries
  const path = yield* Binary.locate(lane)
  yield* cache.remove(cacheKey(lane, path))
  return yield* examine(lane, undefined)
})

/** Compares the lane's binary with a pin, and runs nothing. */
export const checkHash = Effect.fnUntraced(function* (
  lane: Lane,
  pin: Pin,
): Effect.fn.Return<void, VersionDrift | LaneUnavailable, Host | FileSystem | KnownBinaries> {
  const { sha256 } = yield* identify(lane)
  if (pin.sha256 !== sha256) return yield* notPinned(lane, pin, sha256)
})

/** Fails if the binary is no longer the one that was approved. */
export const checkUnchanged = Effect.fn("Version.checkUnchanged")(function* (
  lane: Lane,
  binary: ApprovedBinary,
): Effect.fn.Return<void, VersionDrift, FileSystem> {
  if (yield* isUnchanged(binary)) return
  return yield* new VersionDrift({
    reason: "version_drift",
    guidance: `The binary of ${lane.name} changed during the run, probably by an update, so its result was discarded. Retry.`,
  })
})

/**
 * Makes the next run ask for the program's features again. A program stops at a feature that it
 * does not know, and an upgrade behind a shim does not change the file that we check.
 */
export const forgetFeatures = Effect.fnUntraced(function* (
  lane: Lane,
  { path }: ApprovedBinary,
): Effect.fn.Return<void, never, KnownBinaries> {
  if (lane.kind.features === undefined) return
  const cache = yield* KnownBinaries
  yield* Effect.ignoreLogged(cache.remove(cacheKey(lane, path)))
})

export interface Evidence {
  readonly version: string
  readonly cleanup?: Cleanup
}

/** What to report about a binary when nothing more is launched. */
export const evidenceOf = ({ version, cleanup }: Description): Evidence =>
  cleanup === undefined ? { version } : { version, cleanup }

const identify = Effect.fnUntraced(function* (lane: Lane) {
  const path = yield* Binary.locate(lane)
  const identity = yield* Binary.identityOf(path)
  const cached = yield* readCache(lane, path, identity)
  const sha256 = cached === undefined ? yield* Binary.sha256Of(path) : cached.sha256
  return { path, identity, cached, sha256 }
})

const examine = Effect.fn("Version.examine")(function* (
  lane: Lane,
  pin: Pin | undefined,
): Effect.fn.Return<ApprovedBinary, ApprovalError, Services> {
  // The hash comes first, so a binary that is not the pinned one never runs, even for its version.
  const { path, identity, cached, sha256 } = yield* identify(lane)
  if (pin !== undefined && pin.sha256 !== sha256) return yield* notPinned(lane, pin, sha256)

  const description: Description =
    cached === undefined ? yield* describe(lane, path) : { ...cached, cleanup: undefined }
  const { version, catalog, features, cleanup } = description
  if (cached === undefined) {
    const cache = yield* KnownBinaries
    yield* cache.set(cacheKey(lane, path), { identity, version, sha256, catalog, features })
  }

  if (pin !== undefined && pin.version !== version) return yield* notPinned(lane, pin, sha256)
  yield* checkSupported(lane, path, description)
  const toolLessCatalog = yield* removeTools(lane, catalog)
  return { path, identity, sha256, version, catalog: toolLessCatalog, features, cleanup }
})

/** Two kinds may learn different things from one file, as when a command lane runs an agent CLI. */
const cacheKey = (lane: Lane, path: string): string => Files.sha256(`${lane.kind.program}\0${path}`)

const readCache = Effect.fnUntraced(function* (lane: Lane, path: string, identity: string) {
  const cache = yield* KnownBinaries
  const stored = yield* Effect.orElseSucceed(cache.get(cacheKey(lane, path)), () => Option.none())
  const entry = Option.getOrUndefined(stored)
  if (entry?.identity !== identity) return undefined
  // An entry from an older lanekeeper has no features. It may lack the models too, if that release
  // refused the version.
  const isIncomplete = lane.kind.features !== undefined && entry.features === undefined
  return isIncomplete ? undefined : entry
})

const isUnchanged = Effect.fnUntraced(
  function* (binary: ApprovedBinary) {
    const identity = yield* Binary.identityOf(binary.path)
    if (identity === binary.identity) return true
    const sha256 = yield* Binary.sha256Of(binary.path)
    return sha256 === binary.sha256
  },
  Effect.orElseSucceed(() => false),
)

const notPinned = (lane: Lane, pinned: Pin, sha256: string) =>
  new VersionDrift({
    reason: "version_drift",
    guidance: `The binary of ${lane.name} is no longer the pinned ${pinned.version}. If you meant to change it, pin the new one.`,
    command: `lanekeeper pin --lane ${lane.name}`,
    pinned,
    sha256,
  })

const checkSupported = (
  lane: Lane,
  path: string,
  description: Description,
): Either.Either<void, VersionDrift> => {
  const { version } = description
  const versions = lane.kind.version
  if (versions === undefined || isSupported(version, versions)) return Either.void
  const problem = VersionNumber.isAtLeast(version, versions.minimum)
    ? `only versions below ${versions.below} can be run tool-less. Install one, and set lanes.${lane.name}.bin to it`
    : `the oldest that can be run tool-less is ${versions.minimum}. Upgrade it`
  return Either.left(
    new VersionDrift({
      reason: "version_drift",
      guidance: `${path} is version ${version}, and ${problem}.`,
      command: Binary.installCommand(lane),
      ...evidenceOf(description),
    }),
  )
}

const isSupported = (version: string, { minimum, below }: Versions): boolean =>
  VersionNumber.isAtLeast(version, minimum) &&
  (below === undefined || !VersionNumber.isAtLeast(version, below))

/** Takes the tools out of the list of models, for a kind that has such a list. */
const removeTools = (
  lane: Lane,
  catalog: string | undefined,
): Either.Either<string | undefined, VersionDrift> => {
  if (lane.kind.catalog === undefined) return Either.right(undefined)
  return Either.fromOption(
    lane.kind.catalog.disarm(catalog ?? ""),
    () =>
      new VersionDrift({
        reason: "version_drift",
        guidance: `The models that ${lane.name} lists cannot be read, so their tools cannot be taken out. Go back to a version that worked, and pin it.`,
      }),
  )
}

/** Asks a binary for its version, its models and its features. */
const describe = Effect.fn("Version.describe")(function* (
  lane: Lane,
  file: string,
): Effect.fn.Return<Description, ApprovalError, Services> {
  const { kind } = lane
  if (kind.version === undefined) return { version: "unknown", cleanup: undefined }

  const { stdout, cleanup } = yield* queryOrFail(lane, file, kind.version.args)
  const version = Option.getOrUndefined(VersionNumber.find(Failures.truncate(stdout)))
  if (version === undefined) {
    return yield* new VersionDrift({
      reason: "version_drift",
      guidance: `${file} prints no version number, so it may not be ${kind.program}. Set lanes.${lane.name}.bin.`,
      command: [file, ...kind.version.args].join(" "),
      cleanup,
    })
  }
  // A version that is not supported may mistake the arguments of a further query for a prompt.
  if (!isSupported(version, kind.version)) return { version, cleanup }

  const catalog = kind.catalog ? yield* queryOrFail(lane, file, kind.catalog.args) : undefined
  // If this query fails, the lane's settings list every feature that we know.
  const features = kind.features ? yield* query(lane, file, kind.features.args) : undefined
  return {
    version,
    catalog: catalog?.stdout,
    features: features?.stdout,
    cleanup: Cleanups.combineAll([cleanup, catalog?.cleanup, features?.cleanup]),
  }
})

/** Gemini CLI loads all of itself before it answers, which takes a busy machine many seconds. */
const queryLimit = (lane: Lane) => Duration.max(lane.settings.canary_timeout, Duration.seconds(10))

/** Runs the binary without the user's credentials. */
const query = Effect.fnUntraced(function* (lane: Lane, file: string, args: ReadonlyArray<string>) {
  const site = yield* Isolation.siteOf(lane)
  const withoutFiles = lane.kind.access(site, { present: new Set(), ownCredential: false })
  const access = { ...withoutFiles, env: {} }
  return yield* Query.run(lane, { file, args, access, limit: queryLimit(lane) })
})

/** Runs a query that every working install can answer. */
const queryOrFail = Effect.fnUntraced(function* (
  lane: Lane,
  file: string,
  args: ReadonlyArray<string>,
) {
  const reply = yield* query(lane, file, args)
  const { ending, cleanup } = reply
  const command = [file, ...args].join(" ")
  if (ending._tag === "Overdue") {
    const guidance = `${lane.name} did not describe itself in ${Durations.format(queryLimit(lane))}. See whether this hangs for you too.`
    return yield* new TimedOut({ reason: "startup_hang", guidance, command, cleanup })
  }
  if (ending._tag === "Exited" && ending.exit.code !== 0) {
    return yield* cannotStart(lane, command, ending.exit.code, reply)
  }
  return reply
})

const cannotStart = (
  lane: Lane,
  command: string,
  exitCode: number | null,
  { stderr, redactTail, cleanup }: Query.Reply,
) => {
  const lacksRuntime = exitCode === 127 || Failures.classify(stderr)?.reason === "runtime_missing"
  const why = lacksRuntime
    ? "an interpreter or library that it needs is missing"
    : "it fails even to describe itself"
  // A shim names the cause first, and follows it with hints.
  const firstLines = redactTail(stderr.trim().split("\n").slice(0, 2).join("\n"))
  const itSays = firstLines === "" ? "" : ` It says: ${firstLines}.`
  return new LaneUnavailable({
    reason: lacksRuntime ? "runtime_missing" : "spawn_failed",
    guidance: `${lane.name} cannot start in an empty home: ${why}.${itSays} ${Guidance.shimAdvice(lane)}`,
    command,
    cleanup,
    ...(firstLines !== "" && { stderrTail: redactTail(stderr) }),
  })
}
