// Asks a binary for its version, its models and its features, without the user's credentials.
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Durations from "../core/Durations.js"
import { LaneUnavailable, TimedOut, VersionDrift } from "../core/Errors.js"
import type { Cleanup } from "../core/Evidence.js"
import * as Failures from "../lanes/Failures.js"
import type { Lane } from "../lanes/Lane.js"
import * as Version from "../lanes/Version.js"
import * as Cleanups from "../process/Cleanups.js"
import * as Guidance from "./Guidance.js"
import type * as Isolation from "./Isolation.js"
import * as Query from "./Query.js"
import { siteOf } from "./Site.js"

export interface Described extends Isolation.Description {
  readonly version: string
  readonly cleanup: Cleanup | undefined
}

/** Gemini CLI loads all of itself before it answers, which takes a busy machine many seconds. */
const limitOf = (lane: Lane) => Duration.max(lane.settings.canary_timeout, Duration.seconds(10))

const query = Effect.fnUntraced(function* (lane: Lane, file: string, args: ReadonlyArray<string>) {
  const site = yield* siteOf(lane)
  const access = {
    ...lane.kind.access(site, { present: new Set(), ownCredential: false }),
    env: {},
  }
  return yield* Query.run(lane, { file, args, access, limit: limitOf(lane) })
})

/** A query that the program must be able to answer. */
const demand = Effect.fnUntraced(function* (lane: Lane, file: string, args: ReadonlyArray<string>) {
  const reply = yield* query(lane, file, args)
  const { ending, stderr, quote, cleanup } = reply
  const command = [file, ...args].join(" ")
  if (ending._tag === "Overdue") {
    const guidance = `${lane.name} did not describe itself in ${Durations.format(limitOf(lane))}. See whether this hangs for you too.`
    return yield* new TimedOut({ reason: "startup_hang", guidance, command, evidence: { cleanup } })
  }
  if (ending._tag === "Exited" && ending.exit.code !== 0) {
    const missing =
      ending.exit.code === 127 || Failures.classify(stderr)?.reason === "runtime_missing"
    const why = missing
      ? "an interpreter or library that it needs is missing"
      : "it fails even to describe itself"
    // A shim names the cause first, and follows it with hints.
    const ownWords = quote(stderr.trim().split("\n").slice(0, 2).join("\n"))
    return yield* new LaneUnavailable({
      reason: missing ? "runtime_missing" : "spawn_failed",
      guidance: `${lane.name} cannot start in an empty home: ${why}.${ownWords && ` It says: ${ownWords}.`}${Guidance.shimAdvice(lane)}`,
      command,
      evidence: { cleanup, ...(ownWords && { stderr_tail: quote(stderr) }) },
    })
  }
  return reply
})

export const ask = Effect.fn("VersionQuery.ask")(function* (lane: Lane, file: string) {
  const { kind } = lane
  const described = (facts: Described) => facts
  if (kind.version === undefined) return described({ version: "unknown", cleanup: undefined })
  const { stdout, cleanup } = yield* demand(lane, file, kind.version.args)
  const version = Option.getOrUndefined(Version.find(Failures.opening(stdout)))
  if (version === undefined) {
    return yield* new VersionDrift({
      reason: "version_drift",
      guidance: `${file} prints no version number, so it may not be ${kind.program}. Set lanes.${lane.name}.bin.`,
      command: [file, ...kind.version.args].join(" "),
      evidence: { cleanup },
    })
  }
  // A version that is too old may take a question for a prompt.
  if (!Version.atLeast(version, kind.version.minimum)) return described({ version, cleanup })

  const catalog = kind.catalog && (yield* demand(lane, file, kind.catalog.args))
  // Without this list the lane names every feature, so a build that cannot give it loses nothing else.
  const features = kind.features && (yield* query(lane, file, kind.features.args))
  return described({
    version,
    catalog: catalog?.stdout,
    features: features?.stdout,
    cleanup: Cleanups.combineAll([cleanup, catalog?.cleanup, features?.cleanup]),
  })
})
