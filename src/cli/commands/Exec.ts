import * as Args from "@effect/cli/Args"
import * as Command from "@effect/cli/Command"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { ResourceFailed } from "../../core/Errors.js"
import * as Files from "../../core/Files.js"
import * as Result from "../../core/Result.js"
import { perform } from "../Call.js"
import * as Flags from "../Flags.js"
import * as Output from "../Output.js"

/** The child's own code, if it ended by itself and nothing is left of it. */
const childCodeOf = ({ data }: Result.Result) =>
  "exit_code" in data && Predicate.isNumber(data.exit_code) ? data.exit_code : undefined

const shellCodeOf = ({ error, reason }: Result.Result) => {
  if (error !== "LaneUnavailable") return undefined
  return reason === "spawn_failed" ? 126 : 127
}

/** Empties the file at once, so that a bad path is refused before the work, and no old report passes for this one. */
const reportTo = Effect.fnUntraced(function* (path: string) {
  const fs = yield* FileSystem
  const write = (text: string, flag: "w" | "a") =>
    Effect.mapError(fs.writeFileString(path, text, { flag }), (cause) => {
      const guidance = `Cannot write the report (${Files.describe(cause)}).`
      return new ResourceFailed({ reason: "write_failed", guidance })
    })
  yield* write("", "w")
  return (result: Result.Result) => write(Files.toLines([result]), "a")
})

export const example =
  "lanekeeper exec --lane codex --timeout 20m -- codex exec 'Fix the failing test'"

export const command = Command.make(
  "exec",
  {
    command: Args.text({ name: "COMMAND" }).pipe(
      Args.withDescription("The program and its arguments. No shell reads them"),
      Args.atLeast(1),
    ),
    lane: Flags.optional("lane", "NAME", "Any name: its slots and its cooldown apply"),
    timeout: Flags.timeout("End the command after this long (never)"),
    idleTimeout: Flags.optional(
      "idle-timeout",
      "DURATION",
      "End it after this long without output (never)",
    ),
    grace: Flags.optional("grace", "DURATION", "The time between SIGTERM and SIGKILL (5s)"),
    report: Flags.optional("report", "FILE", "Write the result there, as JSON"),
    common: Flags.common,
  },
  Effect.fnUntraced(function* ({ common, report, ...options }) {
    yield* Output.keepStdout
    const save = report === undefined ? () => Effect.void : yield* reportTo(report)
    const deliver: Output.Delivery = (result, code) => {
      const childCode = childCodeOf(result)
      const complain = (result: Result.Result) => Output.complain(common.json, result)
      const final = childCode ?? shellCodeOf(result) ?? code
      return save(result).pipe(
        Effect.as(final),
        // A lost report must neither pass for success nor hide a worse outcome.
        Effect.catchAll((error) =>
          Effect.as(complain(Result.fromError(error)), final || Result.exitCodeOf(error)),
        ),
        Effect.zipLeft(childCode === undefined ? complain(result) : Effect.void),
      )
    }
    yield* Output.deliverBy(deliver)
    const outcome = yield* perform(common, (lanekeeper) => lanekeeper.exec(options))
    return yield* new Output.Exit({ code: yield* deliver(Result.fromOutcome(outcome), 0) })
  }),
).pipe(Command.withDescription("Supervise any command, and leave nothing of it behind"))
