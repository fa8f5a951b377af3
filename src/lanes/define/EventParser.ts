// Parses the output of a program whose lines a `Reader` translates into events, and judges its run.
// A run gives an answer only if its events prove that it was complete and tool-less.
import * as Duration from "effect/Duration"
import * as Either from "effect/Either"
import type { Exit, Line } from "../../core/ProcessSpec.js"
import * as Fault from "../Fault.js"
import {
  type Answer,
  addUsage,
  type OutputParser,
  type Question,
  type Retry,
  type RunState,
  type Usage,
} from "../Lane.js"
import * as Prompts from "../Prompts.js"
import * as ErrorOutput from "./ErrorOutput.js"
import { Event, type Reader } from "./Event.js"
import * as RunErrors from "./RunErrors.js"

type EventOf<Tag extends Event["_tag"]> = Extract<Event, { _tag: Tag }>

/** What the events have shown so far. */
interface State extends Pick<RunState, "model" | "quota"> {
  readonly started: boolean
  readonly answering: boolean
  /** The parts of the answer that were cut at the output limit. `text` follows them. */
  readonly earlierParts: string
  readonly text: string
  readonly endedEarly?: EventOf<"ResponseEnded">["early"]
  readonly toolCalls: number
  readonly toolRefusals: number
  readonly breach?: Fault.Fault | undefined
  readonly errors: RunErrors.RunErrors
  readonly used?: Usage | undefined
  readonly finish?: EventOf<"Finished"> | undefined
}

const initialState: State = {
  started: false,
  answering: false,
  earlierParts: "",
  text: "",
  toolCalls: 0,
  toolRefusals: 0,
  errors: RunErrors.none,
}

/** The server has answered, so whatever went wrong before is over. */
const recovered = (state: State): State => ({
  ...state,
  answering: true,
  errors: RunErrors.recovered(state.errors),
})

const onEvent = (state: State, event: Event, context: RunErrors.Context): State => {
  switch (event._tag) {
    case "Started":
      return { ...state, started: true }
    case "UsingModel":
      return { ...state, model: event.model }
    case "QuotaRead":
      return { ...state, quota: event.reading }
    case "Answering":
      return recovered(state)
    case "StepStarted":
      return { ...recovered(state), earlierParts: "", text: "", finish: undefined }
    case "Used":
      return { ...state, used: addUsage(state.used, event.usage) }
    case "Said":
      return { ...recovered(state), text: event.more ? state.text + event.text : event.text }
    case "Continuing":
      return { ...state, earlierParts: state.earlierParts + state.text, text: "" }
    case "ResponseEnded":
      return { ...state, endedEarly: event.early }
    case "ToolCalled":
      // Words that come with a tool call announce the call, and are not the answer.
      return { ...recovered(state), earlierParts: "", text: "", toolCalls: state.toolCalls + 1 }
    case "ToolRefused":
      return { ...state, toolRefusals: state.toolRefusals + 1 }
    case "Breached":
      return { ...state, breach: state.breach ?? event.fault }
    case "Finished":
      return { ...recovered(state), finish: event }
    default:
      return { ...state, errors: RunErrors.onEvent(state.errors, event, context) }
  }
}

/** Why the program gave up. The server's reason for ending says more than an unknown error does. */
const causeOfFailure = ({ errors, endedEarly }: State): Fault.Fault | undefined => {
  const cause = RunErrors.causeOfFailure(errors)
  const isVague = cause?.reason === "agent_error" || cause?.reason === "empty_output"
  return isVague && endedEarly !== undefined ? { reason: endedEarly } : cause
}

/** Ending a program during a refresh can lose the login, so a shorter retry budget is ignored. */
const minRefreshTime = Duration.seconds(20)

const refreshTimeout = ({ errors }: State, { site }: Question): RunState["provisionalFault"] => {
  if (!errors.refreshing || errors.retry !== undefined) return undefined
  const countsAfter = Duration.max(site.settings.retry_budget, minRefreshTime)
  return { fault: { reason: "network" }, countsAfter }
}

const signInMarker = (state: State): RunState["marker"] => {
  const fault = causeOfFailure(state) ?? state.errors.hint
  const reason = fault && RunErrors.correctForOutage(state.errors, fault).reason
  if (reason === "auth_required") return "required"
  return state.answering ? "success" : "none"
}

/** Each further request would be paid for, so a run that has not finished is ended. */
const overageFault = ({ quota, finish }: State, { site }: Question): Fault.Fault | undefined =>
  quota?.overage && finish === undefined && site.settings.billing === "subscription"
    ? { reason: "metered_billing" }
    : undefined

const toRunState = (state: State, question: Question): RunState => {
  const cause = causeOfFailure(state)
  return {
    alive: state.started || state.errors.retry !== undefined,
    marker: signInMarker(state),
    fault:
      state.breach ??
      overageFault(state, question) ??
      (cause && RunErrors.correctForOutage(state.errors, cause)),
    provisionalFault: refreshTimeout(state, question),
    retry: state.errors.retry,
    finished: state.finish !== undefined,
    model: state.model,
    quota: state.quota,
  }
}

/** Judges a run whatever its tools did. The answer may be empty. */
const judgeEnding = (state: State, exit: Exit | undefined): Either.Either<Answer, Fault.Fault> => {
  const cause = causeOfFailure(state)
  if (cause !== undefined) return Either.left(cause)

  const exitFault = Fault.fromExit(exit)
  if (exitFault !== undefined || state.finish === undefined) {
    const { hint, retry } = state.errors
    return Either.left(hint ?? retry?.fault ?? exitFault ?? Fault.noResponse)
  }
  if (!state.started) {
    return Either.left({ reason: "isolation_unproven", detail: "its stream has no opening event" })
  }
  if (state.endedEarly !== undefined) return Either.left({ reason: state.endedEarly })
  const lacksLastPart = state.earlierParts !== "" && state.text.trim() === ""
  if (lacksLastPart) return Either.left({ reason: "truncated" })
  const text = (state.earlierParts + state.text).trimEnd()
  const usage = state.finish.usage ?? state.used
  return Either.right({ text, toolCallsDenied: state.toolRefusals, usage })
}

const judgeToolLess: typeof judgeEnding = (state, exit) => {
  if (state.breach !== undefined) return Either.left(state.breach)
  if (state.toolCalls > state.toolRefusals) return Either.left(Fault.toolRan)
  const hasText = ({ text }: Answer) => text !== ""
  return Either.filterOrLeft(judgeEnding(state, exit), hasText, () => Fault.emptyResponse)
}

/** In a task, a sign of tools shows only that the program is at work. */
const inTask = (event: Event): ReadonlyArray<Event> =>
  event._tag === "Breached" ? [Event.Started(), Event.ToolCalled()] : [event]

export interface Options extends Pick<Retry, "mendsSilently"> {
  readonly read: Reader
  /** The run is a task, in which tools may run. */
  readonly allowsTools?: boolean
}

export const create = (question: Question, options: Options): OutputParser => {
  const { read, mendsSilently, allowsTools } = options
  const judge = allowsTools ? judgeEnding : judgeToolLess
  const context: RunErrors.Context = { ...ErrorOutput.contextOf(question), mendsSilently }
  const isEcho = Prompts.echoDetector(question.prompt, ["stderr"])

  const onLine = (state: State, line: Line): State => {
    if (isEcho(line)) return state
    const printed = read(line, question)
    const events = allowsTools ? printed.flatMap(inTask) : printed
    return events.reduce((current, event) => onEvent(current, event, context), state)
  }

  const parserAt = (state: State): OutputParser => ({
    feed: (line) => parserAt(onLine(state, line)),
    get runState() {
      return toRunState(state, question)
    },
    get errorOutput() {
      return state.errors.output.join("\n")
    },
    filesToRead: () => [],
    judge: (exit) =>
      Either.mapLeft(judge(state, exit), (fault) =>
        RunErrors.correctForOutage(state.errors, fault),
      ),
  })
  return parserAt(initialState)
}
