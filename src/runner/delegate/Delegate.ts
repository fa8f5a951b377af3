// The `delegate` job, which gives one task, with tools, to the first lane that can do it. `Turn`
// launches a lane's program, `History` says what the next one is told, and `Check` says what done is.
import * as Arr from "effect/Array"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Ref from "effect/Ref"
import * as Schema from "effect/Schema"
import type { Config } from "../../core/Config.js"
import * as Document from "../../core/Document.js"
import {
  type InvalidInput,
  type LanekeeperError,
  RunFailed,
  usage,
  withContext,
} from "../../core/Errors.js"
import * as Field from "../../core/Field.js"
import { Host } from "../../core/Host.js"
import { ModelName } from "../../core/ModelName.js"
import { plural } from "../../core/Plural.js"
import type { Outcome } from "../../core/Result.js"
import type { Lane, Usage } from "../../lanes/Lane.js"
import * as Registry from "../../lanes/Registry.js"
import { type Allow, allowLevels } from "../../lanes/WithTools.js"
import * as Fallback from "../Fallback.js"
import * as LaneSlots from "../LaneSlots.js"
import * as Recording from "../Recording.js"
import * as WorkingFolder from "../WorkingFolder.js"
import * as Check from "./Check.js"
import * as History from "./History.js"
import * as Turn from "./Turn.js"

export const Options = Schema.Struct({
  prompt: Field.argument("PROMPT", Field.Text, "The task, which an agent does with its tools"),
  lane: Field.lanes,
  model: Field.flag("MODEL", ModelName, "The model to ask for"),
  allow: Field.flag(
    allowLevels.join("|"),
    Schema.Literal(...allowLevels),
    "The CLI's own permission mode, which is no sandbox of ours (edit)",
  ),
  check: Field.flag("CMD", Field.Text, "A shell command that must pass for the task to be done"),
  handOver: Field.toggle("Let the next lane continue a task that was stopped after a tool had run"),
  ...Document.Options.fields,
  timeout: Field.positiveDuration("How long each turn, and the check, may take (1h)"),
  idleTimeout: Field.positiveDuration("End a turn after this long without output (never)"),
  wait: Field.duration("How long to wait, in all, for a spent quota or a busy lane"),
  label: Field.label,
  /** The folder to work in. The default is this process's own. */
  cwd: Schema.optional(Field.Text),
})
export type Options = typeof Options.Type

interface Evidence extends Turn.Evidence {
  readonly request_id: string
  readonly tool_calls_denied: number
  readonly usage: Usage | null
}

type LaneOutcome = Outcome<History.Data, Evidence>

export type Delegated = Outcome<History.Data, Evidence & Fallback.Evidence>

declare module "../../core/Errors.js" {
  interface PartialData extends Partial<History.Data> {}
}

type Services = Turn.Services | Config | Registry.CustomKinds

const defaultTimeout = Duration.hours(1)

/** The task with its defaults filled in, and the turns that it has had. */
interface Task extends Options {
  readonly allow: Allow
  readonly timeout: Duration.Duration
  readonly history: Ref.Ref<History.History>
}

export const run = Effect.fn("Delegate.run")(function* (
  options: Options,
): Effect.fn.Return<Delegated, LanekeeperError, Services> {
  const lanes = yield* Effect.flatMap(Registry.chooseAgents(options.lane), keepWorkers)
  yield* Fallback.warnIfKindsDiffer(lanes, options.model)
  const prompt = yield* Document.addTo(options.prompt, options)
  const host = yield* WorkingFolder.hostIn(options.cwd)
  const history = yield* Ref.make<History.History>([])
  const { allow = "edit", timeout = defaultTimeout } = options
  const task: Task = { ...options, prompt, allow, timeout, history }

  // Another lane would start again on files that are half changed, unless it is told of them.
  const staysOnLane = Effect.map(
    Ref.get(history),
    (turns) => History.hasUsedTools(turns) && !options.handOver,
  )
  const { result, attempts } = yield* Fallback.tryEach(
    lanes,
    (lane) => attempt(lane, task),
    options.wait,
    { staysOnLane },
  ).pipe(
    Effect.provideService(Host, host),
    (work) => LaneSlots.withLabel(work, options.label),
    Effect.onInterrupt(() => Effect.flatMap(Ref.get(history), warnOfUnfinishedWork)),
  )

  const outcome = Either.flatMap(result, (checked) => checked)
  if (Either.isRight(outcome)) {
    return { ...outcome.right, evidence: { ...outcome.right.evidence, attempts } }
  }
  const turns = yield* Ref.get(history)
  const data = History.toData(turns)
  yield* warnOfUnfinishedWork(turns)
  const evidence = { attempts, tool_calls_denied: History.denialsIn(turns).length }
  return yield* withContext(outcome.left, { data, evidence })
})

/** The default lanes may include some that serve only `run`, so those are passed over. */
const keepWorkers = Effect.fnUntraced(function* (
  lanes: ReadonlyArray<Lane>,
): Effect.fn.Return<Arr.NonEmptyReadonlyArray<Turn.Worker>, InvalidInput> {
  const workers = lanes.flatMap((lane) =>
    lane.kind.withTools ? [{ ...lane, withTools: lane.kind.withTools }] : [],
  )
  const others = lanes.filter(({ kind }) => !kind.withTools).map(({ name }) => name)
  const problem = `The kind of ${others.join(" and ")} takes no task with tools.`
  if (!Arr.isNonEmptyArray(workers)) return yield* usage(`${problem} Use exec, or another lane.`)
  if (others.length > 0) yield* Effect.logWarning(problem)
  return workers
})

/** A failed check is a `Left`. The lane has done its part then, so no other one is tried. */
const attempt = (
  lane: Turn.Worker,
  task: Task,
): Effect.Effect<Either.Either<LaneOutcome, LanekeeperError>, LanekeeperError, Turn.Services> =>
  Recording.record({ op: "delegate", lane: lane.name, label: task.label }, (requestId) =>
    workAndCheck(lane, task, requestId),
  ).pipe(
    Effect.map(Either.right),
    Effect.catchIf(
      (error) => error.reason === "check_failed",
      (error) => Effect.succeed(Either.left(error)),
    ),
  )

const workAndCheck = Effect.fnUntraced(function* (
  lane: Turn.Worker,
  task: Task,
  requestId: string,
): Effect.fn.Return<Recording.Completed<LaneOutcome>, LanekeeperError, Turn.Services> {
  const { allow, model, timeout, idleTimeout, check, history } = task
  const opening = History.opening(yield* Ref.get(history), lane.name, task.prompt)
  const onTurn = (turn: History.Turn) => Ref.update(history, Arr.append(turn))
  const request = { ...opening, requestId, allow, model, timeout, idleTimeout, onTurn }
  const finished = yield* Turn.run(lane, request)

  const turns = yield* Ref.get(history)
  const evidence: Evidence = {
    request_id: requestId,
    ...finished.evidence,
    tool_calls_denied: History.denialsIn(turns).length,
    usage: finished.answer.usage ?? null,
  }
  const verify =
    check === undefined
      ? failIfRefused(lane, allow, turns)
      : Effect.zipRight(warnOfDenials(lane, allow, turns), Check.run(lane, check, timeout))
  yield* Effect.mapError(verify, withContext({ evidence }))

  const value = { lane: lane.name, data: History.toData(turns), evidence }
  return { value, answered: { usage: finished.answer.usage } }
})

const describeDenials = ({ name }: Lane, allow: Allow, turns: History.History) => {
  const denials = History.denialsIn(turns.slice(-1))
  if (denials.length === 0) return undefined
  const tools = Arr.dedupe(denials.map(({ tool }) => tool)).join(", ")
  const count = plural(denials.length, "tool call")
  return `${name} was denied permission for ${count} (${tools}) under --allow ${allow}.`
}

const warnOfDenials = (lane: Lane, allow: Allow, turns: History.History): Effect.Effect<void> => {
  const denials = describeDenials(lane, allow, turns)
  return denials === undefined ? Effect.void : Effect.logWarning(denials)
}

/** A CLI reports a success even if all of its work was denied. */
const failIfRefused = (
  lane: Lane,
  allow: Allow,
  turns: History.History,
): Effect.Effect<void, RunFailed> => {
  if (!History.wasRefused(turns)) return warnOfDenials(lane, allow, turns)
  const remedy = allow === "all" ? "Allow" : "Raise --allow, or allow"
  const advice = `No file was changed. ${remedy} those tools in the CLI's settings.`
  const guidance = `${describeDenials(lane, allow, turns)} ${advice}`
  return new RunFailed({ reason: "refused", guidance })
}

const warnOfUnfinishedWork = (turns: History.History): Effect.Effect<void> => {
  if (!History.hasUsedTools(turns)) return Effect.void
  const { tool_calls, session_id, changed_files } = History.toData(turns)
  const more = changed_files.length > 10 ? ` and ${changed_files.length - 10} more` : ""
  const files = changed_files.slice(0, 10).join(", ") || "none"
  const session = session_id === null ? "" : ` Session: ${session_id}.`
  return Effect.logWarning(
    `The task is not done, after ${plural(tool_calls, "tool call")}. Changed files: ${files}${more}.${session}`,
  )
}
