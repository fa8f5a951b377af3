// Asks a binary for its version and its models: as isolated as any run, and without the user's credentials.
import { randomUUID } from "node:crypto"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Durations from "../core/Durations.js"
import { LaneUnavailable, TimedOut, VersionDrift, within } from "../core/Errors.js"
import * as Failures from "../lanes/Failures.js"
import { type Hearing, type Lane, noSigns } from "../lanes/Lane.js"
import * as Version from "../lanes/Version.js"
import * as Cleanups from "../process/Cleanups.js"
import * as Guardian from "../process/Guardian.js"
import * as Isolation from "./Isolation.js"
import { siteOf } from "./Site.js"
import * as Watch from "./Watch.js"

interface Kept extends Hearing<Kept> {
  readonly stdout: string
  readonly stderr: string
}

const keeping = (stdout: string, stderr: string): Kept => ({
  stdout,
  stderr,
  hear: ({ source, text }) =>
    source === "stdout"
      ? keeping(`${stdout}${text}\n`, stderr)
      : keeping(stdout, Failures.opening(`${stderr}${text}\n`)),
  signs: { ...noSigns, finished: stdout !== "" },
})

const printed = Effect.fnUntraced(function* (
  cell: Guardian.Cell,
  lane: Lane,
  file: string,
  args: ReadonlyArray<string>,
) {
  const access = { ...lane.kind.access(yield* siteOf(lane), { present: new Set(), ownCredential: false }), env: {} }
  const child = yield* Isolation.launch(cell, lane, access, { file, args, stdin: "", follow: {} })
  // Gemini CLI loads all of itself before it answers, which takes a busy machine many seconds.
  const limit = Duration.max(lane.settings.canary_timeout, Duration.seconds(10))
  const limits = { startup: limit, overall: limit, retry: limit, untilSignedIn: false }
  const { ending, heard } = yield* Watch.untilKnown(child, keeping("", ""), limits)

  const command = [file, ...args].join(" ")
  if (ending._tag === "Overdue") {
    const guidance = `${lane.name} did not describe itself in ${Durations.format(limit)}. See whether this hangs for you too.`
    return yield* new TimedOut({ reason: "startup_hang", guidance, command })
  }
  if (ending._tag === "Exited" && ending.exit.code !== 0) {
    const missing = ending.exit.code === 127 || Failures.classify(heard.listener.stderr)?.reason === "runtime_missing"
    const why = missing ? "an interpreter or library that it needs is missing" : "it fails even to describe itself"
    const guidance = `${lane.name} cannot start: ${why}. Run this to see its own message.`
    return yield* new LaneUnavailable({ reason: missing ? "runtime_missing" : "spawn_failed", guidance, command })
  }
  return heard.listener.stdout
})

const query = Effect.fnUntraced(function* (lane: Lane, file: string, args: ReadonlyArray<string>) {
  const options = { requestId: randomUUID(), grace: lane.settings.grace }
  const { outcome, cleanup } = yield* Guardian.contain(options, (cell) => printed(cell, lane, file, args))
  return { text: yield* Either.mapLeft(outcome, within({ evidence: { cleanup } })), cleanup }
})

export const ask = Effect.fn("VersionQuery.ask")(function* (lane: Lane, file: string) {
  const { kind } = lane
  if (kind.version === undefined) return { version: "unknown", catalog: undefined, cleanup: undefined }
  const { text, cleanup } = yield* query(lane, file, kind.version.args)
  const version = Option.getOrUndefined(Version.find(Failures.opening(text)))
  if (version === undefined) {
    return yield* new VersionDrift({
      reason: "version_drift",
      guidance: `${file} prints no version number, so it may not be ${kind.program}. Set lanes.${lane.name}.bin.`,
      command: [file, ...kind.version.args].join(" "),
      evidence: { cleanup },
    })
  }
  // A version that is too old may take the question for a prompt.
  if (kind.catalog === undefined || !Version.atLeast(version, kind.version.minimum)) {
    return { version, catalog: undefined, cleanup }
  }
  const listed = yield* query(lane, file, kind.catalog.args)
  return { version, catalog: listed.text, cleanup: Cleanups.combine(cleanup, listed.cleanup) }
})
