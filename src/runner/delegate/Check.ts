// Runs the command that says whether a task is done. It runs under a guardian, in the caller's own
// environment, and so without the lane's account.
import { randomUUID } from "node:crypto"
import { stripVTControlCharacters } from "node:util"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Durations from "../../core/Durations.js"
import {
  type CleanupUnverified,
  type LaneUnavailable,
  type ResourceFailed,
  RunFailed,
} from "../../core/Errors.js"
import { Host } from "../../core/Host.js"
import * as Redact from "../../core/Redact.js"
import * as Secrets from "../../core/Secrets.js"
import type { Account } from "../../lanes/Lane.js"
import * as Guardian from "../../process/Guardian.js"
import * as Relay from "../exec/Relay.js"

export type CheckError = RunFailed | LaneUnavailable | ResourceFailed | CleanupUnverified

const maxLines = 40
const maxLineLength = 300

const endOf = (tail: Uint8Array, secrets: ReadonlyArray<string>): string => {
  const lines = stripVTControlCharacters(new TextDecoder().decode(tail)).trimEnd().split("\n")
  const redacted = lines.slice(-maxLines).map((line) => Redact.text(line, secrets))
  return redacted.map((line) => line.slice(-maxLineLength)).join("\n")
}

/** Says how the check failed, or gives `undefined` if it passed. */
const describeFailure = (ending: Relay.Ending, limit: Duration.Duration): string | undefined => {
  if (ending._tag !== "Exited") return `was not done after ${Durations.format(limit)}`
  const { code, signal } = ending.exit
  if (code === 0) return undefined
  return code === null ? `was ended by ${signal}` : `exited with code ${code}`
}

/** `script` is a line for the shell. */
export const run = Effect.fn("Check.run")(function* (
  { name, settings }: Account,
  script: string,
  timeout: Duration.Duration,
): Effect.fn.Return<void, CheckError, Host | Guardian.Guardian> {
  const host = yield* Host
  const env = Record.filter(host.env, Predicate.isString)
  yield* Effect.logInfo(`${name}: running the check`)

  // The output is kept here, because a check that is ended at its limit gives no tail.
  let tail: Uint8Array = new Uint8Array()
  const keep = (bytes: Uint8Array) =>
    Effect.sync(() => {
      tail = Relay.appendToTail(tail, bytes)
    })
  const command = { file: "/bin/sh", args: ["-c", script], env, cwd: host.cwd }
  const { outcome } = yield* Guardian.contain(
    { requestId: randomUUID(), grace: settings.grace },
    (guarded) =>
      Effect.flatMap(guarded.startPiped({ ...command, stdin: "", mergesOutput: true }), (child) =>
        Relay.run(child, { stdout: keep, stderr: keep }, { timeout }),
      ),
  )
  const ending = yield* outcome
  const failure = describeFailure(ending, timeout)
  if (failure === undefined) return

  const output = endOf(tail, Secrets.ofEnvironment(env))
  if (output !== "") yield* Effect.logWarning(`The check's output ends:\n${output}`)
  return yield* new RunFailed({
    reason: "check_failed",
    guidance: `${name} finished its turn, but the check ${failure}. The agent's changes are still in the folder.`,
    stderrTail: output.replaceAll("\n", " ").slice(-200),
    exitCode: ending._tag === "Exited" ? ending.exit.code : null,
    evidence: { check_output: output },
  })
})
