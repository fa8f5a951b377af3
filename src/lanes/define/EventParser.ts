// Parses the output of a program whose lines a `Reader` translates into events, and judges its run.
// A run gives an answer only if its events prove that it was complete and tool-less.
import * as Duration from "effect/Duration"
import * as Either from "effect/Either"
import type { Exit, Line } from "../../core/ProcessSpec.js"
import * as ErrorLines from "../ErrorLines.js"
import * as Failures from "../Failures.js"
import * as Fault from "../Fault.js"
import type { Answer, OutputParser, Question, Retry, RunState } from "../Lane.js"
import * as Prompts from "../Prompts.js"
import type { Event, Reader, ReportedError } from "./Event.js"

type EventOf<Tag extends Event["_tag"]> = Extract<Event, { _tag: Tag }>

/** The error with which the program gave up. */
interface Failure {
  /** The fault that its text names, if that is a known failure text. */
  readonly classified: Fault.Fault | undefined
  readonly otherwise: ReportedError["otherwise"]
}

/** What the events have shown so far. */
interface State {
  readonly started: boolean
  readonly answering: boolean
  readonly text: string
  readonly toolCalls: number
  readonly toolRefusals: number
  readonly breach?: Fault.Fault | undefined
  /**
   * `retry` is derived from these two. They are kept apart because they may come on different
   * outputs, and so in either order.
   */
  readonly retriedFault?: Fault.Fault | undefined
  readonly pause?: EventOf<"Pausing"> | undefined
  readonly retry?: Retry | undefined
  /** The last fault that a remark named. It only explains a run that failed anyway. */
  readonly hint?: Fault.Fault | undefined
  readonly refreshing?: boolean
  readonly refreshUnreachable?: boolean
  readonly failure?: Failure | undefined
  readonly finish?: EventOf<"Finished"> | undefined
  readonly errorOutput: ReadonlyArray<string>
}

const initialState: State = {
  started: false,
  answering: false,
  text: "",
  toolCalls: 0,
  toolRefusals: 0,
  errorOutput: [],
}

/** What stays the same for every event of a run. */
interface Context extends Failures.Context, Pick<Retry, "mendsSilently"> {}

const classify = (text: string, context: Context): Fault.Fault | undefined =>
  Failures.classify(Failures.truncate(text), context)

const withErrorLine = (state: State, text: string): State => ({
  ...state,
  errorOutput: ErrorLines.keepLast(state.errorOutput, text),
})

/** The server has answered, so whatever went wrong before is over. */
const recovered = (state: State): State => ({
  ...state,
  answering: true,
  retriedFault: undefined,
  pause: undefined,
  retry: undefined,
  hint: undefined,
  refreshing: false,
  refreshUnreachable: false,
})

const deriveRetry = (state: State, { mendsSilently }: Context): State => {
  const { retriedFault, pause } = state
  if (retriedFault === undefined) return state
  const askedSeconds = pause?.asked ? Math.max(Math.ceil(pause.millis / 1000), 1) : undefined
  const waitSeconds = retriedFault.retryAfterSeconds ?? askedSeconds
  const fault = Failures.withWait(retriedFault.reason, waitSeconds)
  return { ...state, retry: { fault, pauseMillis: pause?.millis, mendsSilently } }
}

const onFailed = (
  state: State,
  { text, otherwise, retriesRateLimits }: Omit<EventOf<"Failed">, "_tag">,
  context: Context,
): State => {
  if (state.failure !== undefined) return state
  const fault = classify(text, context)
  const isLockout =
    retriesRateLimits && fault?.reason === "rate_limited" && state.retry === undefined
  const classified: Fault.Fault | undefined = isLockout ? { ...fault, reason: "quota" } : fault
  return { ...withErrorLine(state, text), failure: { classified, otherwise } }
}

const onRetrying = (state: State, event: ReportedError, context: Context): State => {
  const fault = classify(event.text, context)
  // No retry can get past such a fault, so the run does not wait for one.
  if (fault !== undefined && !Fault.isTransient(fault)) return onFailed(state, event, context)
  const retriedFault = fault ?? { reason: event.otherwise ?? "agent_error" }
  return deriveRetry({ ...withErrorLine(state, event.text), retriedFault }, context)
}

const onRemarked = (state: State, text: string, context: Context): State => {
  if (state.failure?.classified !== undefined) return state
  // A shim that cannot start its program names the cause first, and follows it with advice.
  if (state.hint?.reason === "runtime_missing") return state
  const hinted = { ...state, hint: classify(text, context) ?? state.hint }
  return state.failure === undefined ? withErrorLine(hinted, text) : hinted
}

const onEvent = (state: State, event: Event, context: Context): State => {
  switch (event._tag) {
    case "Started":
      return { ...state, started: true }
    case "Answering":
      return recovered(state)
    case "Said":
      return { ...recovered(state), text: event.more ? state.text + event.text : event.text }
    case "ToolCalled":
      // Words that come with a tool call announce the call, and are not the answer.
      return { ...recovered(state), text: "", toolCalls: state.toolCalls + 1 }
    case "ToolRefused":
      return { ...state, toolRefusals: state.toolRefusals + 1 }
    case "Breached":
      return { ...state, breach: state.breach ?? event.fault }
    case "Pausing":
      return deriveRetry({ ...state, pause: event }, context)
    case "Retrying":
      return onRetrying(state, event, context)
    case "Refreshing":
      return { ...state, refreshing: true }
    case "RefreshUnreachable":
      return { ...state, refreshUnreachable: true }
    case "Remarked":
      return onRemarked(state, event.text, context)
    case "Failed":
      return onFailed(state, event, context)
    case "Finished":
      return { ...recovered(state), finish: event }
    default:
      // A reader in plain JavaScript can return anything.
      event satisfies never
      return state
  }
}

/** Why the program gave up. Its last error may say less than earlier ones did, or omit the wait. */
const causeOfFailure = ({ failure, hint, retry }: State): Fault.Fault | undefined => {
  if (failure === undefined) return undefined
  const { classified, otherwise } = failure
  const earlier = hint ?? retry?.fault
  if (classified !== undefined) {
    return earlier?.reason === classified.reason ? { ...classified, ...earlier } : classified
  }
  if (otherwise !== undefined) return { reason: otherwise }
  return earlier ?? { reason: "agent_error" }
}

/**
 * A sign-out is really an outage if the login could not be refreshed. This is decided last, because
 * the two events may come on different outputs, and so in either order.
 */
const correctForOutage = (state: State, fault: Fault.Fault): Fault.Fault =>
  state.refreshUnreachable && fault.reason === "auth_required" ? { reason: "network" } : fault

/** Ending a program during a refresh can lose the login, so a shorter retry budget is ignored. */
const minRefreshTime = Duration.seconds(20)

const refreshTimeout = (state: State, { site }: Question): RunState["provisionalFault"] => {
  if (!state.refreshing || state.retry !== undefined) return undefined
  const countsAfter = Duration.max(site.settings.retry_budget, minRefreshTime)
  return { fault: { reason: "network" }, countsAfter }
}

const signInMarker = (state: State): RunState["marker"] => {
  const fault = causeOfFailure(state) ?? state.hint
  if (fault && correctForOutage(state, fault).reason === "auth_required") return "required"
  return state.answering ? "success" : "none"
}

const toRunState = (state: State, question: Question): RunState => {
  const cause = causeOfFailure(state)
  return {
    alive: state.started || state.retry !== undefined,
    marker: signInMarker(state),
    fault: state.breach ?? (cause && correctForOutage(state, cause)),
    provisionalFault: refreshTimeout(state, question),
    retry: state.retry,
    finished: state.finish !== undefined,
  }
}

const judge = (state: State, exit: Exit | undefined): Either.Either<Answer, Fault.Fault> => {
  if (state.breach !== undefined) return Either.left(state.breach)
  if (state.toolCalls > state.toolRefusals) return Either.left(Fault.toolRan)

  const cause = causeOfFailure(state)
  if (cause !== undefined) return Either.left(cause)

  const exitFault = Fault.fromExit(exit)
  if (exitFault !== undefined || state.finish === undefined) {
    return Either.left(state.hint ?? state.retry?.fault ?? exitFault ?? Fault.noResponse)
  }
  if (!state.started) {
    return Either.left({ reason: "isolation_unproven", detail: "its stream has no opening event" })
  }
  const text = state.text.trimEnd()
  if (text === "") return Either.left(Fault.emptyResponse)
  return Either.right({ text, toolCallsDenied: state.toolRefusals, usage: state.finish.usage })
}

export interface Options extends Pick<Retry, "mendsSilently"> {
  readonly read: Reader
}

export const create = (question: Question, { read, mendsSilently }: Options): OutputParser => {
  const context: Context = { ...ErrorLines.contextOf(question), mendsSilently }
  const isEcho = Prompts.echoDetector(question.prompt, ["stderr"])

  const onLine = (state: State, line: Line): State => {
    if (isEcho(line)) return state
    const events = read(line, question)
    return events.reduce((current, event) => onEvent(current, event, context), state)
  }

  const parserAt = (state: State): OutputParser => ({
    feed: (line) => parserAt(onLine(state, line)),
    get runState() {
      return toRunState(state, question)
    },
    get errorOutput() {
      return state.errorOutput.join("\n")
    },
    filesToRead: () => [],
    judge: (exit) => Either.mapLeft(judge(state, exit), (fault) => correctForOutage(state, fault)),
  })
  return parserAt(initialState)
}
