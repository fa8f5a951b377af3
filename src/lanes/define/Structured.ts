// Listens to a program whose output a `Reader` translates, and judges its run. Whatever is not proven is a fault.
import * as Duration from "effect/Duration"
import * as Either from "effect/Either"
import type { Exit } from "../../core/Launch.js"
import * as Failures from "../Failures.js"
import { crashOf, type Fault, isPassing, toolRan } from "../Fault.js"
import type { Answer, OutputParser, Question, Retry, RunState, Usage } from "../Lane.js"
import * as Prompts from "../Prompts.js"
import * as Complaints from "./Complaints.js"
import type { Complaint, Event, Reader } from "./Event.js"

type Pause = Extract<Event, { _tag: "Pausing" }>

interface Notes {
  readonly started: boolean
  readonly answering: boolean
  readonly text: string
  readonly called: number
  readonly refused: number
  readonly breach?: Fault | undefined
  /** A failure and its pause may come on different outputs, and so in either order. */
  readonly trouble?: Fault | undefined
  readonly pause?: Pause | undefined
  readonly retry?: Retry | undefined
  readonly remark?: Fault | undefined
  readonly refreshing?: boolean
  readonly refreshUnreachable?: boolean
  readonly failure?:
    | { readonly named: Fault | undefined; readonly otherwise: Complaint["otherwise"] }
    | undefined
  readonly finish?: { readonly usage?: Usage | undefined } | undefined
  readonly errorOutput: ReadonlyArray<string>
}

const empty: Notes = {
  started: false,
  answering: false,
  text: "",
  called: 0,
  refused: 0,
  errorOutput: [],
}

const recovered = {
  answering: true,
  trouble: undefined,
  pause: undefined,
  retry: undefined,
  remark: undefined,
  refreshing: false,
  refreshUnreachable: false,
}

const retrying = (trouble: Fault | undefined, pause: Pause | undefined, mendsSilently: boolean) => {
  const asked = pause?.asked ? Math.max(Math.ceil(pause.millis / 1000), 1) : undefined
  const fault = trouble && Failures.withWait(trouble.reason, trouble.retryAfterSeconds ?? asked)
  return { trouble, pause, retry: fault && { fault, pauseMillis: pause?.millis, mendsSilently } }
}

const note = (
  notes: Notes,
  event: Event,
  context: Failures.Context,
  mendsSilently: boolean,
): Partial<Notes> => {
  const complain = (text: string) => ({ errorOutput: Complaints.keepLast(notes.errorOutput, text) })
  switch (event._tag) {
    case "Started":
      return { started: true }
    case "Answering":
      return recovered
    case "Said":
      return { ...recovered, text: event.more ? notes.text + event.text : event.text }
    case "ToolCalled":
      // Words that come with a tool call announce the call; they are not the answer.
      return { ...recovered, text: "", called: notes.called + 1 }
    case "ToolRefused":
      return { refused: notes.refused + 1 }
    case "Breached":
      return { breach: notes.breach ?? event.fault }
    case "Pausing":
      return retrying(notes.trouble, event, mendsSilently)
    case "Retrying": {
      const named = Complaints.faultIn(event.text, context)
      if (named !== undefined && !isPassing(named))
        return note(notes, { ...event, _tag: "Failed" }, context, mendsSilently)
      const trouble = named ?? { reason: event.otherwise ?? "agent_error" }
      return { ...complain(event.text), ...retrying(trouble, notes.pause, mendsSilently) }
    }
    case "Refreshing":
      return { refreshing: true }
    case "RefreshUnreachable":
      return { refreshUnreachable: true }
    case "Remarked":
      // A shim that cannot start its program names the cause first, and follows it with hints.
      if (notes.failure?.named !== undefined || notes.remark?.reason === "runtime_missing")
        return {}
      return {
        ...(!notes.failure && complain(event.text)),
        remark: Complaints.faultIn(event.text, context) ?? notes.remark,
      }
    case "Failed": {
      if (notes.failure !== undefined) return {}
      const named = Complaints.faultIn(event.text, context)
      const lockedOut =
        event.retriesRateLimits && named?.reason === "rate_limited" && notes.retry === undefined
      return {
        ...complain(event.text),
        failure: {
          named: lockedOut ? { ...named, reason: "quota" } : named,
          otherwise: event.otherwise,
        },
      }
    }
    case "Finished":
      return { ...recovered, finish: event }
  }
}

/** The last error may name less than those before it did, or leave out the wait. */
const causeOf = ({ failure, remark, retry }: Notes): Fault | undefined => {
  if (failure === undefined) return undefined
  const earlier = remark ?? retry?.fault
  if (failure.named !== undefined)
    return earlier?.reason === failure.named.reason
      ? { ...failure.named, ...earlier }
      : failure.named
  return failure.otherwise === undefined
    ? (earlier ?? { reason: "agent_error" })
    : { reason: failure.otherwise }
}

/** The two may come on different outputs, and so in either order. */
const unlessOutage = <F extends Fault | undefined>(
  { refreshUnreachable }: Notes,
  fault: F,
): F | Fault =>
  refreshUnreachable && fault?.reason === "auth_required" ? { reason: "network" } : fault

/** To end a program in the middle of a refresh can lose the login, so a short retry budget does not apply to one. */
const leastRefreshPatience = Duration.seconds(20)

const doubtOf = ({ refreshing, retry }: Notes, { site }: Question): RunState["provisionalFault"] =>
  refreshing && retry === undefined
    ? {
        fault: { reason: "network" },
        patience: Duration.max(site.settings.retry_budget, leastRefreshPatience),
      }
    : undefined

const runStateOf = (notes: Notes, question: Question): RunState => {
  const cause = unlessOutage(notes, causeOf(notes))
  const isSignedOut = (cause ?? unlessOutage(notes, notes.remark))?.reason === "auth_required"
  return {
    alive: notes.started || notes.retry !== undefined,
    marker: isSignedOut ? "required" : notes.answering ? "success" : "none",
    fault: notes.breach ?? cause,
    provisionalFault: doubtOf(notes, question),
    retry: notes.retry,
    finished: notes.finish !== undefined,
  }
}

const judge = (notes: Notes, exit: Exit | undefined): Either.Either<Answer, Fault> => {
  const known = notes.breach ?? (notes.called > notes.refused ? toolRan : causeOf(notes))
  if (known !== undefined) return Either.left(known)
  const crash = crashOf(exit)
  if (crash !== undefined || notes.finish === undefined) {
    const unfinished: Fault = { reason: "no_done_response", detail: "it finished no response" }
    return Either.left(notes.remark ?? notes.retry?.fault ?? crash ?? unfinished)
  }
  if (!notes.started)
    return Either.left({ reason: "isolation_unproven", detail: "its stream has no opening event" })
  const text = notes.text.trimEnd()
  if (text === "") return Either.left({ reason: "empty_output", detail: "its response is empty" })
  return Either.right({ text, toolCallsDenied: notes.refused, usage: notes.finish.usage })
}

export const parser = (question: Question, read: Reader, mendsSilently: boolean): OutputParser => {
  const context = Complaints.contextOf(question)
  const isEcho = Prompts.echoOf(question.prompt, ["stderr"])
  const feed = (notes: Notes, event: Event): Notes => ({
    ...notes,
    ...note(notes, event, context, mendsSilently),
  })
  const after = (notes: Notes): OutputParser => ({
    feed: (line) => after(isEcho(line) ? notes : read(line, question).reduce(feed, notes)),
    get runState() {
      return runStateOf(notes, question)
    },
    get errorOutput() {
      return notes.errorOutput.join("\n")
    },
    filesToRead: () => [],
    judge: (exit) => Either.mapLeft(judge(notes, exit), (fault) => unlessOutage(notes, fault)),
  })
  return after(empty)
}
