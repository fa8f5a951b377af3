// Decides whether a finished run of agy gave a tool-less answer. The evidence is the run's output,
// its Stop event and its transcript. Whatever they do not prove is a fault.
import * as Either from "effect/Either"
import * as HashMap from "effect/HashMap"
import * as HashSet from "effect/HashSet"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import * as Decode from "../../core/Decode.js"
import type { Exit } from "../../core/ProcessSpec.js"
import * as Failures from "../Failures.js"
import { emptyResponse, type Fault, fromExit, noResponse, toolRan } from "../Fault.js"
import type { Answer, RunState } from "../Lane.js"
import type { Layout } from "./Layout.js"
import * as Profile from "./Profile.js"
import { countTools, innerTimeout, type State } from "./State.js"

const { maybe } = Decode

const fail = (reason: Fault["reason"], detail: string): Either.Either<never, Fault> =>
  Either.left({ reason, detail })

// The Stop event

const StopEvent = Schema.Struct({
  conversationId: Schema.UUID,
  terminationReason: Schema.String,
  fullyIdle: Schema.Boolean,
  error: Schema.NullOr(Schema.String),
  transcriptPath: Schema.String,
  artifactDirectoryPath: Schema.String,
  workspacePaths: Schema.Array(Schema.String),
})

const decodeStopEvent = Decode.json(StopEvent)

const decodeConversation = Decode.json(Schema.Struct({ conversationId: Schema.UUID }))

/** We build the path ourselves, because the path in the Stop event could name any file. */
export const transcriptPath = (state: State, layout: Layout): Option.Option<string> =>
  Option.map(decodeConversation(state.stopEvent), ({ conversationId }) =>
    layout.transcript(conversationId),
  )

/** Describes a path in the Stop event that does not belong to this run, if there is one. */
const findForeignPath = (stop: typeof StopEvent.Type, layout: Layout): string | undefined => {
  const { conversationId, workspacePaths } = stop
  if (stop.transcriptPath !== layout.transcript(conversationId)) {
    return "a transcript that is not this run's"
  }
  if (stop.artifactDirectoryPath !== layout.artifacts(conversationId)) {
    return "an artifact folder that is not this run's"
  }
  if (workspacePaths.length > 1 || workspacePaths.some((path) => path !== layout.workspace)) {
    return "a workspace besides the empty one"
  }
  return undefined
}

/** Gives the id of the conversation, if the run had exactly one Stop event and that is in order. */
const checkStopEvent = (state: State, layout: Layout): Either.Either<string, Fault> => {
  if (state.stopCount !== 1) {
    const detail = `its Stop hook ran ${state.stopCount} times, where once would prove the run whole`
    return fail("stop_event_count", detail)
  }
  const stop = Option.getOrUndefined(decodeStopEvent(state.stopEvent))
  if (stop === undefined) {
    const detail = "its Stop event lacks a field or a conversation UUID, or is not JSON"
    return fail("stop_event_invalid", detail)
  }
  const foreign = findForeignPath(stop, layout)
  if (foreign !== undefined) return fail("isolation_unproven", `its Stop event names ${foreign}`)
  if (stop.error) return Either.left(Failures.classify(stop.error) ?? { reason: "agent_error" })
  if (stop.terminationReason !== "NO_TOOL_CALL") {
    return fail("termination_reason", "its turn did not end in an answer")
  }
  if (!stop.fullyIdle) return fail("stop_event_invalid", "it stopped with work still running")
  return Either.right(stop.conversationId)
}

// The transcript

const Step = Schema.Struct({
  source: maybe(Schema.String),
  type: maybe(Schema.String),
  status: maybe(Schema.String),
  content: maybe(Schema.Unknown),
  error: maybe(Schema.Unknown),
  exit_code: maybe(Schema.Unknown),
  tool_calls: maybe(Schema.Array(Schema.Unknown)),
  conversationId: maybe(Schema.String),
  conversation_id: maybe(Schema.String),
})
type Step = typeof Step.Type

const decodeStep = Decode.json(Step)

/** One unreadable line makes the whole transcript unreadable, because it might be a tool call. */
const parseTranscript = (text: string | undefined): ReadonlyArray<Step> | undefined => {
  if (text === undefined) return undefined
  const lines = text.split("\n").filter((line) => line.trim() !== "")
  const steps = Option.all(lines.map((line) => decodeStep(line)))
  return Option.getOrUndefined(steps)
}

const isResponse = (step: Step): boolean =>
  step.source === "MODEL" && step.type === "PLANNER_RESPONSE"

/** Gives the text of the last response, if the transcript is that of this one conversation. */
const findAnswer = (
  state: State,
  conversation: string,
  steps: ReadonlyArray<Step> | undefined,
): Either.Either<string, Fault> => {
  if (steps === undefined) {
    return fail("transcript_unreadable", "its transcript is missing or damaged")
  }
  const done = steps.filter((step) => step.status === "DONE")
  const idsInTranscript = done.flatMap((step) => [step.conversationId, step.conversation_id])
  const ids = [...idsInTranscript, ...HashSet.values(state.conversations)]
  if (ids.some((id) => id !== undefined && id !== conversation)) {
    return fail("conversation_mismatch", "its records mix in another conversation")
  }

  const response = done.findLast(isResponse)
  // Words that come with a tool call announce the call, and are not the answer.
  if (response === undefined || response.tool_calls?.length) return Either.left(noResponse)
  const text = Predicate.isString(response.content) ? response.content.trimEnd() : ""
  if (text === "") return Either.left(emptyResponse)
  if (!state.hasStdout) return fail("empty_output", "nothing reached its stdout")
  return Either.right(text)
}

// Tool calls. The Stop event cannot rule them out, because agy reports NO_TOOL_CALL after them too.

const messageTypes = new Set([
  "USER_INPUT",
  "PLANNER_RESPONSE",
  "CONVERSATION_HISTORY",
  "CHECKPOINT",
  "ERROR_MESSAGE",
  "EPHEMERAL_MESSAGE",
  "SYSTEM_MESSAGE",
])

const toolTypes = new Set([
  "VIEW_FILE",
  "LIST_DIRECTORY",
  "FIND",
  "GREP_SEARCH",
  "RUN_COMMAND",
  "CODE_ACTION",
  "ASK_QUESTION",
  "INVOKE_SUBAGENT",
  "MCP_TOOL",
  "READ_URL_CONTENT",
  "SEARCH_WEB",
])

/** agy adds and renames tools, so every step of the model's that is not a message counts as one. */
const isToolResult = ({ source, type = "" }: Step): boolean =>
  toolTypes.has(type) || (source === "MODEL" && !messageTypes.has(type))

/**
 * An `unclear` step proves nothing, so the stream or the hook has to show that the call was
 * refused. An `empty` step ended well with no output, as does a call that agy denied by itself.
 */
type ToolOutcome = "refused" | "unclear" | "empty" | "ran"

const outcomeOf = ({ status, error, content, exit_code }: Step): ToolOutcome => {
  if (exit_code !== undefined) return "ran"
  if (Profile.isRefusal(error)) return "refused"
  // The content of a step that went well is the tool's output, which can say anything.
  if (Profile.isRefusal(content)) return status === "ERROR" ? "refused" : "unclear"
  if (error || content) return "ran"
  return status === "ERROR" ? "unclear" : "empty"
}

/**
 * The number of tool calls, provided that every one is shown to have been refused. The stream, the
 * transcript and our hook can each miss a call, but none of them may show one that ran.
 */
const countRefusedCalls = (state: State, steps: ReadonlyArray<Step>): Option.Option<number> => {
  const outcomes = steps.filter(isToolResult).map(outcomeOf)
  const countSteps = (wanted: ToolOutcome) => outcomes.filter((each) => each === wanted).length
  const autoDenied = state.result?.autoDenied ?? 0
  if (countSteps("ran") > 0) return Option.none()

  const endedWell = Math.max(countTools(state, "done"), countSteps("empty"))
  if (endedWell > autoDenied) return Option.none()
  // The hook may have counted other calls, so it cannot vouch for one that the turn left running.
  if (state.result !== undefined && countTools(state, "active") > 0) return Option.none()

  const requested = steps.reduce((sum, step) => sum + (step.tool_calls?.length ?? 0), 0)
  const attempted = Math.max(HashMap.size(state.tools), requested, outcomes.length)
  const shownRefused = Math.max(countTools(state, "refused"), countSteps("refused"))
  const refused = Math.max(shownRefused + autoDenied, state.hookDenials)
  return attempted > refused ? Option.none() : Option.some(refused)
}

// The verdict

/** The most likely cause of a failure that does not name its own. */
const likelyCause = (state: State): Fault | undefined => {
  if (state.printedTimeout) return innerTimeout
  if (state.stderrHint !== undefined) return state.stderrHint
  // If the model began to answer, then agy got past any trouble in its log.
  return state.answered ? undefined : state.logHint
}

/** The fault that agy reported, or that its exit code shows. */
const findFailure = (
  state: State,
  runState: RunState,
  exit: Exit | undefined,
): Fault | undefined => {
  const reported = runState.fault ?? runState.provisionalFault?.fault
  if (reported !== undefined && reported.reason !== "agent_error") return reported
  const unexplained = fromExit(exit) ?? reported
  return unexplained && (likelyCause(state) ?? unexplained)
}

/** Judges a task, which may use tools, by its stream alone. The answer may be empty. */
export const judgeTask = (
  state: State,
  runState: RunState,
  exit: Exit | undefined,
): Either.Either<Answer, Fault> => {
  const failure = findFailure(state, runState, exit)
  if (failure !== undefined) return Either.left(failure)
  if (state.result === undefined) return Either.left(likelyCause(state) ?? noResponse)
  const { text, autoDenied, usage } = state.result
  return Either.right({ text, toolCallsDenied: autoDenied, usage })
}

export interface FinishedRun {
  readonly state: State
  readonly runState: RunState
  readonly layout: Layout
  readonly exit: Exit | undefined
  readonly transcript: string | undefined
}

export const judge = (run: FinishedRun): Either.Either<Answer, Fault> => {
  const { state, runState } = run
  const steps = parseTranscript(run.transcript)
  const refusedCalls = countRefusedCalls(state, steps ?? [])
  if (Option.isNone(refusedCalls)) return Either.left(toolRan)

  const failure = findFailure(state, runState, run.exit)
  if (failure !== undefined) return Either.left(failure)

  const conversation = checkStopEvent(state, run.layout)
  const answer = Either.flatMap(conversation, (id) => findAnswer(state, id, steps))
  // Older versions exit 0 without a word when the server fails, and only the log says why.
  const wasSilent = state.stopCount === 0 && (!state.hasStdout || state.printedTimeout)
  const cause = wasSilent ? likelyCause(state) : undefined
  return Either.mapBoth(answer, {
    onLeft: (fault) => cause ?? fault,
    onRight: (text) => ({ text, toolCallsDenied: refusedCalls.value, usage: state.result?.usage }),
  })
}
