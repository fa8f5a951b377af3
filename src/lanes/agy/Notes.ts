// What a run of agy has shown so far, and what that amounts to.
import * as HashMap from "effect/HashMap"
import * as HashSet from "effect/HashSet"
import * as Fault from "../Fault.js"
import type { RunState, Usage } from "../Lane.js"

/** `done` does not say whether the tool ran: a call that was auto-denied shows as done too. */
export type ToolState = "active" | "refused" | "failed" | "done"

export interface Notes {
  readonly spoke: boolean
  /** Something came on stdout. */
  readonly printed: boolean
  /** That was the sentence with which 1.0 times out, unless it is an answer. */
  readonly printedTimeout: boolean
  /** The model has begun to answer. */
  readonly answered: boolean

  /** The log's success marker. */
  readonly signedIn: boolean
  /** A required marker in the log. */
  readonly signedOut: boolean
  /** A request to sign in anywhere but in the log. */
  readonly askedToSignIn: boolean
  readonly tokenLoaded: boolean
  /** Why silent sign-in failed, if it was not for want of a valid token. */
  readonly obstacle: "network" | "keyring_timeout" | "keyring_unavailable" | undefined

  readonly breach: Fault.Fault | undefined
  /** A failure from which there is no way back. */
  readonly hopeless: Fault.Fault | undefined
  /** An error that agy announced as fatal, and after which it should exit. */
  readonly failing: Fault.Fault | undefined
  /**
   * Errors that agy may have got past, which only explain a run that failed anyway. The log's stands apart from
   * that of stderr, because lines from different sources reach us in no fixed order.
   */
  readonly logHint: Fault.Fault | undefined
  readonly stderrHint: Fault.Fault | undefined

  readonly result: { readonly autoDenied: number; readonly usage: Usage | undefined } | undefined
  readonly tools: HashMap.HashMap<string, ToolState>
  /** The conversations for which the stream showed something done. */
  readonly conversations: HashSet.HashSet<string>
  readonly hookDenials: number
  readonly stopCount: number
  /** The text of the first Stop event. */
  readonly stop: string
  readonly errorOutput: ReadonlyArray<string>
}

export const empty: Notes = {
  spoke: false,
  printed: false,
  printedTimeout: false,
  answered: false,
  signedIn: false,
  signedOut: false,
  askedToSignIn: false,
  tokenLoaded: false,
  obstacle: undefined,
  breach: undefined,
  hopeless: undefined,
  failing: undefined,
  logHint: undefined,
  stderrHint: undefined,
  result: undefined,
  tools: HashMap.empty(),
  conversations: HashSet.empty(),
  hookDenials: 0,
  stopCount: 0,
  stop: "",
  errorOutput: [],
}

export const innerTimeout: Fault.Fault = { reason: "inner_timeout" }

/** The first cause stands, unless it names only a symptom, or a later line says more about it. */
const clearer = (known: Fault.Fault | undefined, later: Fault.Fault): Fault.Fault => {
  if (known === undefined || known.reason === "agent_error" || known.reason === "inner_timeout")
    return later
  return known.reason === later.reason ? { ...later, ...known } : known
}

/** Notes an error that agy gave as the end of the turn. `undefined` is one that we do not know. */
export const withError = (notes: Notes, fault: Fault.Fault | undefined): Notes =>
  fault === undefined || Fault.isPassing(fault)
    ? { ...notes, failing: clearer(notes.failing, fault ?? { reason: "agent_error" }) }
    : { ...notes, hopeless: clearer(notes.hopeless, fault) }

export const signInFault = (notes: Notes): Fault.Fault => ({
  reason: notes.obstacle ?? "auth_required",
})

export const countTools = (notes: Notes, state: ToolState): number =>
  HashMap.reduce(notes.tools, 0, (count, its) => count + Number(its === state))

const doubtOf = (notes: Notes, passed: boolean): RunState["provisionalFault"] => {
  // An automatic denial ends the turn, so the result that clears this call would follow at once.
  if (countTools(notes, "done") > (notes.result?.autoDenied ?? 0))
    return { fault: Fault.toolRan, patience: "1 second" }
  if (notes.askedToSignIn && !passed) return { fault: signInFault(notes), patience: "3 seconds" }
  return notes.failing && { fault: notes.failing, patience: "3 seconds" }
}

export const runStateOf = (notes: Notes, streams: boolean): RunState => {
  const passed = notes.signedIn || notes.answered
  return {
    alive: notes.spoke || notes.signedIn,
    marker: passed ? "success" : notes.signedOut || notes.askedToSignIn ? "required" : "none",
    fault:
      notes.breach ??
      notes.hopeless ??
      (notes.signedOut && !passed ? signInFault(notes) : undefined),
    provisionalFault: doubtOf(notes, passed),
    finished: notes.stopCount > 0 && (streams ? notes.result !== undefined : notes.printed),
  }
}
