// What a run of agy has shown so far, and what the runner should conclude from that.
import * as HashMap from "effect/HashMap"
import * as HashSet from "effect/HashSet"
import { type Fault, isTransient, toolRan } from "../Fault.js"
import type { RunState, Usage } from "../Lane.js"

/** `done` does not say whether the tool ran, because a call that agy denied itself is done too. */
export type ToolState = "active" | "refused" | "failed" | "done"

export interface State {
  /** agy has printed something besides a warning, on stdout or on stderr. */
  readonly hasOutput: boolean
  readonly hasStdout: boolean
  /** Stdout had the sentence with which version 1.0 times out, which could also be an answer. */
  readonly printedTimeout: boolean
  /** The model has begun to answer. */
  readonly answered: boolean

  /** The log says that the sign-in succeeded. */
  readonly signedIn: boolean
  /** The log says that a sign-in is required. */
  readonly signedOut: boolean
  /** agy asked for a sign-in on stdout or on stderr. */
  readonly askedToSignIn: boolean
  readonly tokenLoaded: boolean
  /** Why the silent sign-in failed, if the cause was not the lack of a valid token. */
  readonly signInObstacle: "network" | "keyring_timeout" | "keyring_unavailable" | undefined

  /** Why the run cannot be shown to be tool-less. */
  readonly breach: Fault | undefined
  /** An error that no retry can get past. */
  readonly permanentError: Fault | undefined
  /** Any other error that agy announced as fatal, after which it should exit. */
  readonly announcedError: Fault | undefined
  /**
   * Errors that agy may have got past, which only explain a run that failed anyway. The two are
   * kept apart, because lines from different sources reach us in no fixed order.
   */
  readonly logHint: Fault | undefined
  readonly stderrHint: Fault | undefined

  /** The last event of the stream. `autoDenied` counts the calls that agy denied by itself. */
  readonly result:
    | { readonly text: string; readonly autoDenied: number; readonly usage: Usage | undefined }
    | undefined
  /** The tool calls in the stream, by their conversation and step. */
  readonly tools: HashMap.HashMap<string, ToolState>
  /** The conversations in which the stream showed something as done. */
  readonly conversations: HashSet.HashSet<string>
  readonly hookDenials: number
  readonly stopCount: number
  /** The text of the first Stop event. */
  readonly stopEvent: string
  readonly errorOutput: ReadonlyArray<string>
}

export const initial: State = {
  hasOutput: false,
  hasStdout: false,
  printedTimeout: false,
  answered: false,
  signedIn: false,
  signedOut: false,
  askedToSignIn: false,
  tokenLoaded: false,
  signInObstacle: undefined,
  breach: undefined,
  permanentError: undefined,
  announcedError: undefined,
  logHint: undefined,
  stderrHint: undefined,
  result: undefined,
  tools: HashMap.empty(),
  conversations: HashSet.empty(),
  hookDenials: 0,
  stopCount: 0,
  stopEvent: "",
  errorOutput: [],
}

export const innerTimeout: Fault = { reason: "inner_timeout" }

/** The first cause stands unless it is only a symptom. A later one may add details to it. */
const mergeFaults = (first: Fault | undefined, later: Fault): Fault => {
  if (first === undefined) return later
  if (first.reason === "agent_error" || first.reason === "inner_timeout") return later
  return first.reason === later.reason ? { ...later, ...first } : first
}

/** Records an error that ended the turn. `fault` is undefined if we do not know the error. */
export const withError = (state: State, fault: Fault | undefined): State => {
  if (fault !== undefined && !isTransient(fault)) {
    return { ...state, permanentError: mergeFaults(state.permanentError, fault) }
  }
  const announced = fault ?? { reason: "agent_error" }
  return { ...state, announcedError: mergeFaults(state.announcedError, announced) }
}

export const signInFault = (state: State): Fault => ({
  reason: state.signInObstacle ?? "auth_required",
})

export const countTools = (state: State, wanted: ToolState): number =>
  HashMap.reduce(state.tools, 0, (count, tool) => (tool === wanted ? count + 1 : count))

const isPastSignIn = (state: State): boolean => state.signedIn || state.answered

const signInMarker = (state: State): RunState["marker"] => {
  if (isPastSignIn(state)) return "success"
  return state.signedOut || state.askedToSignIn ? "required" : "none"
}

const finalFault = (state: State): Fault | undefined => {
  const fault = state.breach ?? state.permanentError
  if (fault !== undefined) return fault
  return state.signedOut && !isPastSignIn(state) ? signInFault(state) : undefined
}

const provisionalFault = (state: State): RunState["provisionalFault"] => {
  // When agy denies a call by itself, the turn ends, and the result that says so follows at once.
  const autoDenied = state.result?.autoDenied ?? 0
  if (countTools(state, "done") > autoDenied) return { fault: toolRan, countsAfter: "1 second" }

  const waitsForSignIn = state.askedToSignIn && !isPastSignIn(state)
  const fault = waitsForSignIn ? signInFault(state) : state.announcedError
  return fault && { fault, countsAfter: "3 seconds" }
}

export const toRunState = (state: State, isJson: boolean): RunState => {
  const hasAnswerOnStdout = isJson ? state.result !== undefined : state.hasStdout
  return {
    alive: state.hasOutput || state.signedIn,
    marker: signInMarker(state),
    fault: finalFault(state),
    provisionalFault: provisionalFault(state),
    finished: state.stopCount > 0 && hasAnswerOnStdout,
  }
}
