// Reads each line of agy's output into the run's state. The lines come from stderr, stdout, agy's
// log and our two hooks. The model's own words are never classified, because it can quote errors.
import * as HashMap from "effect/HashMap"
import * as HashSet from "effect/HashSet"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Decode from "../../core/Decode.js"
import type { Line } from "../../core/ProcessSpec.js"
import * as Failures from "../Failures.js"
import * as Fault from "../Fault.js"
import { type Usage, usageExtras } from "../Lane.js"
import * as Profile from "./Profile.js"
import { innerTimeout, type State, signInFault, type ToolState, withError } from "./State.js"

const { maybe } = Decode

// Stderr

const signInRequest = /^(?:error: )?authentication (?:required|failed|timed out)/i

const timeoutError = /^(?:\[agy\] |error: )?(?:print timeout after|timed out waiting for response)/i

const fatalError =
  /^(?:error: |AGY_ERROR: |Authentication expired|\[agy\] print timeout|Error: timed out waiting)/

const backgroundTask = /^(?:\[agy\] .*|terminating )[1-9]\d* background task\(s\)/

/** Records an error that ended the turn, from stderr or from the result on stdout. */
const onFatalError = (state: State, text: string): State => {
  // agy prints the same request after a network failure. Only the log tells the two apart.
  if (signInRequest.test(text)) {
    const fault: Fault.Fault = { reason: "auth_required" }
    // agy gives up with these words, so they count even after the log reported a sign-in.
    const announcedError = text.includes("failed or timed out") ? fault : state.announcedError
    return { ...state, askedToSignIn: true, stderrHint: fault, announcedError }
  }
  if (timeoutError.test(text)) return withError(state, innerTimeout)
  return withError(state, Failures.classify(text))
}

const onStderr = (before: State, line: string): State => {
  // Our profile causes a deprecation warning at every start, which must not hide a later hang.
  if (line.trim() === "" || /^warning:/i.test(line)) return before
  const errorOutput = [...before.errorOutput.slice(-1), line]
  const state = { ...before, hasOutput: true, errorOutput }

  if (backgroundTask.test(line)) {
    const detail = "the model started a background task"
    return { ...state, breach: { reason: "tool_ran", detail } }
  }
  // This is only an invitation, which explains nothing if the sign-in then succeeds.
  if (line.startsWith("Authentication required. Please visit")) {
    return { ...state, askedToSignIn: true }
  }
  const fault = Failures.classify(line)
  // Older versions capitalise both fatal and harmless errors, so only a known one counts.
  const isKnownError = line.startsWith("Error: ") && fault !== undefined
  const isFatal = signInRequest.test(line) || fatalError.test(line) || isKnownError
  return isFatal ? onFatalError(state, line) : { ...state, stderrHint: fault ?? state.stderrHint }
}

// Stdout

const Step = Schema.Struct({
  conversation_id: maybe(Schema.String),
  step_index: maybe(Schema.Number),
  state: maybe(Schema.String),
  step_type: maybe(Schema.String),
  text_delta: maybe(Schema.String),
  tool_name: maybe(Schema.String),
  tool_info: maybe(Schema.Struct({ error: maybe(Schema.Unknown) })),
})

const Result = Schema.Struct({
  status: Schema.String,
  conversation_id: maybe(Schema.String),
  response: maybe(Schema.String),
  error: maybe(Schema.String),
  finished_reason: maybe(Schema.String),
  denied_actions: maybe(Schema.Array(Schema.Unknown)),
  usage: maybe(
    Schema.Struct({
      input_tokens: maybe(Schema.Number),
      output_tokens: maybe(Schema.Number),
      cache_read_tokens: maybe(Schema.Number),
    }),
  ),
})

const decodeEvent = Decode.json(
  Schema.Union(Schema.Struct({ step_update: Step }), Schema.Struct({ result: Result }), Result),
)

const decodeEnvelope = Decode.json(
  Schema.Union(
    Schema.Struct({ step_update: Schema.Object }),
    Schema.Struct({ result: Schema.Object }),
  ),
)

const withConversation = (state: State, id: string | undefined): State =>
  id ? { ...state, conversations: HashSet.add(state.conversations, id) } : state

const toolStateOf = (step: typeof Step.Type): ToolState => {
  if (step.state === "DONE") return "done"
  if (step.state !== "ERROR") return "active"
  return Profile.isRefusal(step.tool_info?.error) ? "refused" : "failed"
}

const onStep = (before: State, step: typeof Step.Type): State => {
  const state = step.state === "DONE" ? withConversation(before, step.conversation_id) : before
  if (step.step_type === "agent_response") {
    return { ...state, answered: state.answered || Boolean(step.text_delta) }
  }
  if (step.step_type !== "tool" && !step.tool_name) return state

  const toolState = toolStateOf(step)
  const tools = HashMap.set(state.tools, `${step.conversation_id}/${step.step_index}`, toolState)
  // A tool that failed for any reason but a refusal has run.
  const breach = toolState === "failed" ? Fault.toolRan : undefined
  return { ...state, tools, breach: state.breach ?? breach }
}

const usageOf = (result: typeof Result.Type): Usage | undefined => {
  const { input_tokens, output_tokens, cache_read_tokens } = result.usage ?? {}
  if (input_tokens === undefined || output_tokens === undefined) return undefined
  // agy counts cached input apart, and we count it as input.
  return {
    input_tokens: input_tokens + (cache_read_tokens ?? 0),
    output_tokens,
    ...usageExtras(cache_read_tokens),
  }
}

const onResult = (before: State, result: typeof Result.Type): State => {
  const state = {
    ...withConversation(before, result.conversation_id),
    result: {
      text: result.response?.trimEnd() ?? "",
      autoDenied: result.denied_actions?.length ?? 0,
      usage: usageOf(result),
    },
  }
  // A timeout can come as SUCCESS with a partial answer.
  if (result.finished_reason === "print_timeout") return withError(state, innerTimeout)
  if (result.status !== "SUCCESS" || result.finished_reason) {
    return onFatalError(state, result.error ?? "")
  }
  return { ...state, answered: state.answered || Boolean(result.response?.trim()) }
}

/** Before version 1.1.9, errors and answers share stdout, so only two exact lines mean anything. */
const onPlainText = (state: State, line: string): State => {
  if (/^OK\.?$/.test(line)) return { ...state, answered: true }
  if (line === "Error: timed out waiting for response") return { ...state, printedTimeout: true }
  return state
}

const onStdout = (before: State, line: string, isJson: boolean): State => {
  if (line.trim() === "") return before
  const state = { ...before, hasOutput: true, hasStdout: true }
  if (!isJson) return onPlainText(state, line)

  const event = Option.getOrUndefined(decodeEvent(line))
  if (event === undefined) {
    // An event that we cannot read might be a tool call.
    const isEvent = Option.isSome(decodeEnvelope(line))
    return isEvent ? { ...state, breach: Fault.unreadableEvent } : onPlainText(state, line)
  }
  if ("step_update" in event) return onStep(state, event.step_update)
  return onResult(state, "result" in event ? event.result : event)
}

// The log. Its markers count only at the start of a message, because elsewhere they are quotations.

const glogPrefix =
  /^(?:ERROR: logging before google\.Init: )?(?:[IWEF]\d{4} [\d:.]+ +\d+ )?(?:[\w./-]+:\d+\] )?/

const signedInMarker = /^Print mode: silent auth succeeded/

const signedOutMarker =
  /^(?:Print mode: (?:silent auth failed|not logged in and no controlling terminal|triggering interactive OAuth)|Authentication required\. Please visit the URL to log in:|Error: authentication failed:)/

const timeoutMarker = /^Print mode: (?:timed out|print timeout) after/

/** Every healthy run logs dozens of times that it is not logged in. The others echo the prompt. */
const ignoredMessage =
  /You are not logged into Antigravity|^HandleUserInput |^Print mode: starting /

const aboutToken = /^(?:keyringAuth: |token refresh failed)/

/** Only the turn's own messages count, because a background poll can fail in the same words. */
const aboutTurn =
  /^(?:Run: attempt \d+ failed|agent executor error|API error|Account ineligible|[A-Z_]+ \(code \d+\)|Individual quota|Your? )/

const onTokenMessage = (state: State, message: string): State => {
  if (state.signedOut) return state
  if (message.startsWith("keyringAuth: loaded token")) return { ...state, tokenLoaded: true }
  if (message.startsWith("keyringAuth: timed out")) {
    const obstacle = state.tokenLoaded ? "keyring_timeout" : "keyring_unavailable"
    return { ...state, signInObstacle: state.signInObstacle ?? obstacle }
  }
  const fault = Failures.classify(message)
  if (fault !== undefined && Fault.isPending(fault.reason)) {
    return { ...state, signInObstacle: "network", logHint: fault }
  }
  // Once the server has refused the token, an earlier obstacle no longer matters.
  const isRefused = fault !== undefined || message.startsWith("keyringAuth: saved token invalid")
  if (!isRefused) return state
  return { ...state, signInObstacle: undefined, logHint: { reason: "auth_required" } }
}

/** agy drops a hook or a deny rule that it cannot parse and carries on. Only its log says so. */
const findProfileDamage = (message: string): string | undefined => {
  if (message.startsWith("failed to parse hooks.json")) return "agy could not parse the hooks"
  const rule = /^ignoring invalid deny entry "(.*?)"/.exec(message)?.[1]
  if (rule === undefined || Profile.optionalRules.includes(rule)) return undefined
  return "agy ignored a deny rule"
}

const onOtherMessage = (state: State, message: string): State => {
  const fault = Failures.classify(message)
  if (message.startsWith("Print mode: eligibility check failed")) return withError(state, fault)
  if (fault === undefined) return state

  const isAboutTurn = aboutTurn.test(message)
  if (isAboutTurn && !Fault.isTransient(fault)) return withError(state, fault)
  // A quota with a reset time is the account's, whichever part of agy logs it.
  const isAccountQuota = fault.reason === "quota" && fault.retryAfterSeconds !== undefined
  // An outage leaves agy without a model too, so this must not replace an earlier cause.
  if (fault.reason === "model_invalid") return { ...state, logHint: state.logHint ?? fault }
  const isRelevant = isAboutTurn || isAccountQuota || message.startsWith("Print mode: ")
  return isRelevant ? { ...state, logHint: fault } : state
}

const onLog = (state: State, line: string): State => {
  const message = line.replace(glogPrefix, "")
  if (signedInMarker.test(message)) return { ...state, signedIn: true, logHint: undefined }
  if (signedOutMarker.test(message)) {
    return { ...state, signedOut: true, logHint: signInFault(state) }
  }
  if (ignoredMessage.test(message)) return state
  if (aboutToken.test(message)) return onTokenMessage(state, message)

  const detail = findProfileDamage(message)
  if (detail !== undefined) return { ...state, breach: { reason: "deny_profile_invalid", detail } }
  if (timeoutMarker.test(message)) return withError(state, innerTimeout)
  return onOtherMessage(state, message)
}

// The hooks

const onStopHook = (state: State, line: string): State => {
  if (line === Profile.endOfStop) return { ...state, stopCount: state.stopCount + 1 }
  return state.stopCount === 0 ? { ...state, stopEvent: `${state.stopEvent}${line}\n` } : state
}

/** `isJson` says whether this version of agy prints JSON events on stdout. */
export const onLine = (state: State, { source, text }: Line, isJson: boolean): State => {
  switch (source) {
    case "stdout":
      return onStdout(state, text, isJson)
    case "stderr":
      return onStderr(state, Failures.truncate(text))
    case "log":
      return onLog(state, Failures.truncate(text))
    case "denials":
      return { ...state, hookDenials: state.hookDenials + 1 }
    default:
      return onStopHook(state, text)
  }
}
