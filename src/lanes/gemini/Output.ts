// Translates Gemini CLI's output. It reports its retries only on stderr, and it can exit 0 after an
// error.
import * as Schema from "effect/Schema"
import * as Decode from "../../core/Decode.js"
import { Event, fromJsonLines, type Reader } from "../define/Event.js"
import { toolRan } from "../Fault.js"
import { usageExtras } from "../Lane.js"
import { errorOf, fatalBlock } from "./Errors.js"
import * as Preload from "./Preload.js"

const { maybe } = Decode

const Failure = Schema.Struct({ type: maybe(Schema.String), message: maybe(Schema.String) })

const Result = Schema.Struct({
  type: Schema.Literal("result"),
  status: Schema.String,
  error: maybe(Failure),
  stats: maybe(
    Schema.Struct({
      input_tokens: Schema.Number,
      output_tokens: Schema.Number,
      cached: maybe(Schema.Number),
      models: maybe(Schema.Object),
    }),
  ),
})

const StdoutLine = Schema.Union(
  Schema.Struct({ type: Schema.Literal("init", "tool_use") }),
  Schema.Struct({ type: Schema.Literal("message"), role: Schema.String, content: Schema.String }),
  Schema.Struct({ type: Schema.Literal("tool_result"), error: maybe(Failure) }),
  Schema.Struct({
    type: Schema.Literal("error"),
    severity: maybe(Schema.String),
    message: Schema.String,
  }),
  Schema.Struct({ type: Schema.Literal(Preload.finishEvent), reason: Schema.String }),
  Result,
)

const readResult = ({ status, error, stats }: typeof Result.Type): ReadonlyArray<Event> => {
  if (status !== "success") {
    // This error is only the reply to our own SIGTERM.
    return error?.type === "FatalCancellationError" ? [] : [Event.Failed(errorOf({ ...error }))]
  }
  // Gemini CLI sends no prompt that it thinks too long for the model, and reports a success.
  const askedNoModel = stats?.models !== undefined && Object.keys(stats.models).length === 0
  if (askedNoModel) return [Event.Failed({ text: "", otherwise: "context_too_long" })]
  const usage = stats && {
    input_tokens: stats.input_tokens,
    output_tokens: stats.output_tokens,
    ...usageExtras(stats.cached),
  }
  // Only this says which model an alias such as `flash` stood for.
  const model = Object.keys(stats?.models ?? {}).at(-1)
  return [...(model === undefined ? [] : [Event.UsingModel({ model })]), Event.Finished({ usage })]
}

/** Google names many kinds of filter, and each of them means that the response is not whole. */
const filtered = /SAFETY|RECITATION|BLOCKLIST|PROHIBITED|SPII|LANGUAGE|ARMOR|JAILBREAK|OTHER/

const readFinishReason = (reason: string): Event => {
  if (reason === "MAX_TOKENS") return Event.ResponseEnded({ early: "truncated" })
  return Event.ResponseEnded({ early: filtered.test(reason) ? "refused" : undefined })
}

const readStdout = fromJsonLines(StdoutLine, ["message", "tool_result"], (line) => {
  switch (line.type) {
    case "init":
      return [Event.Started()]
    case "message":
      return line.role === "assistant" ? [Event.Said({ text: line.content, more: true })] : []
    case "tool_use":
      return [Event.ToolCalled()]
    case "tool_result": {
      const isRefused = line.error?.type === "tool_not_registered"
      return [isRefused ? Event.ToolRefused() : Event.Breached({ fault: toolRan })]
    }
    case "error":
      return line.severity === "warning" ? [] : [Event.Failed(errorOf(line))]
    case Preload.finishEvent:
      return [readFinishReason(line.reason)]
    case "result":
      return readResult(line)
  }
})

/**
 * Gemini CLI does not print its own pauses. They start at 5 seconds and double up to 30, and each
 * may be off by up to 30%.
 */
const backoffMillis = (attempt: number): number => Math.min(5000 * 2 ** (attempt - 1), 30_000)

/** The server's text may have several lines, so the pause can come later than its attempt. */
const readAskedPause = (text: string): ReadonlyArray<Event> => {
  const delayMillis = /Retrying after (\d{1,12})ms/.exec(text)?.[1]
  if (delayMillis === undefined) return []
  const suggestedSeconds = /^Suggested retry after ([\d.]{1,12})s/.exec(text)?.[1]
  const millis = Number(suggestedSeconds) * 1000 || Number(delayMillis)
  return [Event.Pausing({ millis, asked: true })]
}

const readFailedAttempt = (text: string): ReadonlyArray<Event> => {
  const attempt = /^Attempt (\d{1,3}) failed/.exec(text)?.[1]
  if (attempt === undefined) return []
  const retrying = Event.Retrying({ text, otherwise: "rate_limited" })
  if (!text.includes("Retrying with backoff")) return [retrying]
  return [Event.Pausing({ millis: backoffMillis(Number(attempt)), asked: false }), retrying]
}

const startUpNotice = /^(?:Warning: |Ripgrep is not|\[STARTUP\]|Loaded cached credentials)/

const readStderr = (text: string): ReadonlyArray<Event> => {
  if (text === Preload.signInTimedOut) return [Event.Failed({ text, otherwise: "network" })]
  if (text.search(fatalBlock.opening) === 0) return [Event.Explained({ text })]
  if (text.search(fatalBlock.field) === 0) return [Event.Explained({ text, more: true })]
  const retryEvents = [...readAskedPause(text), ...readFailedAttempt(text)]
  if (retryEvents.length > 0) return retryEvents
  // A tool's error holds the model's words, so it must not be classified.
  const isIgnored = startUpNotice.test(text) || text.startsWith("Error executing tool ")
  return isIgnored ? [] : [Event.Remarked({ text })]
}

/** The words with which Google's token endpoint and its client library refuse a login. */
const loginRefused =
  /\b(?:invalid|unauth|access_denied|deleted_client|disabled_client|admin_policy|org_internal|revoked)|no (?:refresh|access)|status code 40[01]/i

/** On stderr Gemini CLI asks for a new login whatever went wrong. Only its log shows an outage. */
const readLog = (text: string): ReadonlyArray<Event> => {
  const why = /^\[\S+\] \[DEBUG\] Cached credentials are not valid: (.*)/.exec(text)?.[1]
  if (why === undefined) return []
  const isOutage = why.startsWith("request to ") || !loginRefused.test(why)
  return isOutage ? [Event.RefreshUnreachable()] : []
}

export const read: Reader = ({ source, text }, question) => {
  if (source === "stdout") return readStdout(text, question)
  return source === "log" ? readLog(text) : readStderr(text)
}
