// The commands that look after processes: `exec` and `sweep`.
import { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { ResourceFailed } from "../../core/Errors.js"
import * as Field from "../../core/Field.js"
import * as Files from "../../core/Files.js"
import * as Reasons from "../../core/Reasons.js"
import * as Result from "../../core/Result.js"
import * as Exec from "../../runner/exec/Exec.js"
import * as Sweep from "../../runner/Sweep.js"
import * as Define from "../Define.js"
import * as Output from "../Output.js"
import * as Termination from "../Termination.js"

const Report = Schema.Struct({
  report: Field.flag("FILE", Field.Text, "Write the result there, as JSON"),
})

const writeReport = Effect.fnUntraced(function* (
  path: string | undefined,
  text: string,
  flag: "w" | "a",
) {
  if (path === undefined) return
  const fs = yield* FileSystem
  yield* Effect.mapError(fs.writeFileString(path, text, { flag }), (cause) => {
    const guidance = `Cannot write the report (${Files.describeError(cause)}).`
    return new ResourceFailed({ reason: "write_failed", guidance, cause })
  })
})

/** This is the child's own code if it ended by itself, and a shell's code if it could not start. */
const exitCodeOf = ({ error, code }: Output.Failure): number => {
  if (error?.data.exit_code !== undefined) return error.data.exit_code
  if (error?._tag !== "LaneUnavailable") return code
  if (error.reason === "spawn_failed") return 126
  return Reasons.isNotFound(error.reason) ? 127 : code
}

const runExec = Effect.fnUntraced(function* (invocation: Define.Invocation) {
  const printFailure = Output.failure(invocation.json, "reserved")
  const { report } = yield* invocation.decode(Report)

  // Emptying the file first refuses a bad path before the work, and keeps an old report from
  // passing for this one.
  const emptied = yield* Effect.either(writeReport(report, "", "w"))
  if (Either.isLeft(emptied)) return yield* printFailure(Termination.ofError(emptied.left))

  const ended = yield* invocation.decode(Exec.Options).pipe(
    Effect.flatMap((options) =>
      Define.withService(invocation, (lanekeeper) => lanekeeper.exec(options)),
    ),
    Termination.supervise,
    Effect.either,
  )
  const result = Either.isRight(ended) ? Result.fromOutcome(ended.right) : ended.left.result
  const reportCode = yield* writeReport(report, Files.toLines([result]), "a").pipe(
    Effect.as(0),
    Effect.catchAll((error) => printFailure(Termination.ofError(error))),
  )
  // A lost report must neither pass for success nor hide a worse outcome.
  if (Either.isRight(ended)) return reportCode

  // A child that ended by itself has already said why.
  if (ended.left.error?.data.exit_code === undefined) yield* printFailure(ended.left)
  return exitCodeOf(ended.left)
})

const exec = Define.custom({
  name: "exec",
  summary: "Supervise any command, and leave nothing of it behind",
  example: "lanekeeper exec --lane codex --timeout 20m -- codex exec 'Fix the failing test'",
  options: Schema.Struct({ ...Exec.Options.fields, ...Report.fields }),
  handler: runExec,
})

const describeSweep = ({ data }: Sweep.Swept): string => {
  const [ended, removed] = data.dry_run ? ["Would end", "Would remove"] : ["Ended", "Removed"]
  const swept = data.swept.flatMap(({ folder, processes, request_id, cleanup }) => [
    processes.length > 0 && `${ended} pid ${processes.join(", ")} of the run ${request_id}.`,
    `${removed} ${folder}${cleanup?.detail ? `, but ${cleanup.detail}` : ""}.`,
  ])
  const leftAlone = data.left_alone.map(({ folder, owner, owner_pid }) =>
    owner === "alive"
      ? `Left alone: a live run of pid ${owner_pid}.`
      : `Left alone: ${folder}, whose owner cannot be seen from here. Sweep where it ran.`,
  )
  const lines = [...swept, swept.length === 0 && "No dead run has left anything.", ...leftAlone]
  return Output.printable(lines.filter(Boolean).join("\n"))
}

const sweep = Define.operation({
  name: "sweep",
  summary: "End the processes and remove the folders of dead runs",
  example: "lanekeeper sweep --dry-run",
  options: Sweep.Options,
  call: (lanekeeper, options) => lanekeeper.sweep(options),
  describe: describeSweep,
})

export const commands: Define.Commands = [exec, sweep]
