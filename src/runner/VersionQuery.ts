// Asks a binary for its version: as isolated as any run, and without the user's credentials.
import { randomUUID } from "node:crypto"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Durations from "../core/Durations.js"
import { LaneUnavailable, TimedOut, VersionDrift, within } from "../core/Errors.js"
import * as Failures from "../lanes/Failures.js"
import type { Hearing, Lane } from "../lanes/Lane.js"
import * as Version from "../lanes/Version.js"
import * as Guardian from "../process/Guardian.js"
import * as Isolation from "./Isolation.js"
import { siteOf } from "./Site.js"
import * as Watch from "./Watch.js"

const limit = Duration.seconds(10)

interface Kept extends Hearing<Kept> {
  readonly stdout: string
  readonly stderr: string
}

const keeping = (stdout: string, stderr: string): Kept => ({
  stdout,
  stderr,
  hear: ({ source, text }) => {
    const more = (kept: string) => `${kept}${text}\n`.slice(0, 2000)
    return source === "stdout" ? keeping(more(stdout), stderr) : keeping(stdout, more(stderr))
  },
  signs: { alive: true, marker: "none", fault: undefined, doubt: undefined, finished: stdout !== "" },
})

const query = Effect.fnUntraced(function* (cell: Guardian.Cell, lane: Lane, file: string) {
  const { kind } = lane
  const access = kind.access(yield* siteOf(lane), { present: new Set(), ownCredential: false })
  const child = yield* Isolation.launch(cell, lane, access, { file, args: kind.versionArgs, stdin: "", follow: {} })
  const { ending, heard } = yield* Watch.untilKnown(child, keeping("", ""), {
    startup: limit,
    overall: limit,
    untilSignedIn: false,
  })

  const command = [file, ...kind.versionArgs].join(" ")
  if (ending._tag === "Overdue") {
    const guidance = `${lane.name} did not tell its version in ${Durations.format(limit)}. See whether this hangs for you too.`
    return yield* new TimedOut({ reason: "startup_hang", guidance, command })
  }
  if (ending._tag === "Exited" && ending.exit.code !== 0) {
    const missing = ending.exit.code === 127 || Failures.classify(heard.listener.stderr)?.reason === "runtime_missing"
    const why = missing ? "an interpreter or library that it needs is missing" : "it fails even to tell its version"
    const guidance = `${lane.name} cannot start: ${why}. Run this to see its own message.`
    return yield* new LaneUnavailable({ reason: missing ? "runtime_missing" : "spawn_failed", guidance, command })
  }
  return yield* Effect.mapError(
    Version.find(heard.listener.stdout),
    () =>
      new VersionDrift({
        reason: "version_drift",
        guidance: `${file} prints no version number, so it may not be ${kind.program}. Set lanes.${lane.name}.bin.`,
        command,
      }),
  )
})

export const ask = Effect.fn("VersionQuery.ask")(function* (lane: Lane, file: string) {
  const options = { requestId: randomUUID(), grace: lane.settings.grace }
  const { outcome, cleanup } = yield* Guardian.contain(options, (cell) => query(cell, lane, file))
  return { version: yield* Either.mapLeft(outcome, within({ evidence: { cleanup } })), cleanup }
})
