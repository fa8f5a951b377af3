// Translates Claude Code's output, and the few lines of its debug log that say more than it does.
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import * as Decode from "../../core/Decode.js"
import { Event, fromJsonLines, type Reader } from "../define/Event.js"
import { toolRan, unreadableEvent } from "../Fault.js"
import { type Question, type Usage, usageExtras } from "../Lane.js"
import * as Errors from "./Errors.js"
import { fromEvent } from "./Usage.js"

const { maybe } = Decode

/** The arguments with which Claude Code prints what this file reads. */
export const streamingArgs: ReadonlyArray<string> = [
  "-p",
  "--output-format",
  "stream-json",
  "--verbose",
  "--include-partial-messages",
]

const Block = Schema.Struct({
  type: Schema.String,
  text: maybe(Schema.String),
  is_error: maybe(Schema.Boolean),
  content: maybe(Schema.Unknown),
})

const System = Schema.Struct({
  type: Schema.Literal("system"),
  subtype: Schema.String,
  model: maybe(Schema.String),
  tools: maybe(Schema.Array(Schema.Unknown)),
  mcp_servers: maybe(Schema.Array(Schema.Unknown)),
  attempt: maybe(Schema.Number),
  retry_delay_ms: maybe(Schema.Number),
  error_status: maybe(Schema.Number),
  error: maybe(Schema.Unknown),
})

const Message = Schema.Struct({
  type: Schema.Literal("assistant", "user"),
  message: Schema.Struct({
    content: Schema.Union(Schema.Array(Block), Schema.String),
    stop_reason: maybe(Schema.String),
  }),
  refusal_retry: maybe(Schema.Boolean),
  error: maybe(Schema.String),
  api_error: maybe(Schema.Unknown),
  api_error_params: maybe(Schema.Unknown),
})

const Result = Schema.Struct({
  type: Schema.Literal("result"),
  is_error: Schema.Boolean,
  result: maybe(Schema.String),
  subtype: maybe(Schema.Unknown),
  errors: maybe(Schema.Unknown),
  stop_reason: maybe(Schema.Unknown),
  terminal_reason: maybe(Schema.Unknown),
  startup_failure_reason: maybe(Schema.Unknown),
  api_error: maybe(Schema.Unknown),
  api_error_status: maybe(Schema.Number),
  total_cost_usd: maybe(Schema.Number),
  usage: maybe(
    Schema.Struct({
      input_tokens: Schema.Number,
      output_tokens: Schema.Number,
      cache_creation_input_tokens: maybe(Schema.Number),
      cache_read_input_tokens: maybe(Schema.Number),
    }),
  ),
})

const StdoutLine = Schema.Union(
  Schema.Struct({
    type: Schema.Literal("stream_event"),
    event: Schema.Struct({
      type: Schema.String,
      delta: maybe(Schema.Struct({ stop_reason: maybe(Schema.String) })),
    }),
  }),
  Schema.Struct({ type: Schema.Literal("rate_limit_event"), rate_limit_info: Schema.Unknown }),
  System,
  Message,
  Result,
)

const readInit = ({ tools, mcp_servers }: typeof System.Type): Event => {
  if (tools === undefined || mcp_servers === undefined) {
    return Event.Breached({ fault: unreadableEvent })
  }
  if (tools.length + mcp_servers.length === 0) return Event.Started()
  return Event.Breached({
    fault: { reason: "deny_profile_invalid", detail: "it started with tools or MCP servers" },
  })
}

/**
 * When the token endpoint is down, Claude Code says nothing and sends the expired token anyway,
 * which gets a 401. When the endpoint refuses a refresh, it says so and sends nothing.
 */
const detectRefreshOutage = (
  status: number | undefined,
  { needsRefresh }: Question,
): ReadonlyArray<Event> => (status === 401 && needsRefresh ? [Event.RefreshUnreachable()] : [])

/** Claude Code's own pauses start at half a second and double, each up to a quarter longer. */
const longestOwnPause = (attempt: number): number => 625 * 2 ** Math.min(attempt - 1, 6)

const readRetry = (retry: typeof System.Type, question: Question): ReadonlyArray<Event> => {
  const { attempt = 1, retry_delay_ms: millis = 0, error_status: status, error } = retry
  // With a login, the first 401 is what makes Claude Code refresh its token.
  if (status === 401 && attempt === 1 && question.store !== "environment") return []
  const text = `API Error: ${status ?? "no response"} (${error})`
  return [
    ...detectRefreshOutage(status, question),
    Event.Pausing({ millis, asked: millis > longestOwnPause(attempt) }),
    Event.Retrying({ text, otherwise: status === undefined ? "network" : "capacity" }),
  ]
}

const readSystem = (system: typeof System.Type, question: Question): ReadonlyArray<Event> => {
  if (system.subtype === "api_retry") return readRetry(system, question)
  if (system.subtype !== "init") return []
  return [
    readInit(system),
    ...(system.model === undefined ? [] : [Event.UsingModel({ model: system.model })]),
    ...(question.needsRefresh ? [Event.Refreshing()] : []),
  ]
}

const noSuchTool = /^(?:<\w+>)?(?:Error: )?No such tool available/

const readBlock = ({ type, is_error, content }: typeof Block.Type): ReadonlyArray<Event> => {
  if (type === "tool_use") return [Event.ToolCalled()]
  // The server's own tools have types such as `server_tool_use` and `web_search_tool_result`.
  if (!type.includes("tool")) return []
  const isRefused = is_error && Predicate.isString(content) && noSuchTool.test(content)
  return [isRefused ? Event.ToolRefused() : Event.Breached({ fault: toolRan })]
}

/** Claude Code asks for the rest of a response that ends in these ways, and reports only that. */
const readStopReason = (reason: string | undefined): ReadonlyArray<Event> =>
  reason === "max_tokens" || reason === "model_context_window_exceeded" ? [Event.Continuing()] : []

const readMessage = (line: typeof Message.Type): ReadonlyArray<Event> => {
  const { content, stop_reason } = line.message
  if (Predicate.isString(content)) return []
  const text = content.map((block) => block.text ?? "").join("")
  // Claude Code reports its own error in the shape of an answer. Its codes say when a limit resets.
  if (line.error !== undefined) return [Event.Explained({ text: Errors.codesOf(line), more: true })]
  // It withholds a refused response and has the model go on without it, which is half an answer.
  if (line.refusal_retry) return [Event.Failed({ text: "", otherwise: "refused" })]

  const said = line.type === "assistant" ? [Event.Said({ text, more: true })] : []
  return [...said, ...content.flatMap(readBlock), ...readStopReason(stop_reason)]
}

/** Claude Code counts cached input apart, and we count it as input. */
const usageOf = ({ usage, total_cost_usd }: typeof Result.Type): Usage | undefined => {
  if (usage === undefined) return undefined
  const cached = (usage.cache_creation_input_tokens ?? 0) + (usage.cache_read_input_tokens ?? 0)
  return {
    input_tokens: usage.input_tokens + cached,
    output_tokens: usage.output_tokens,
    ...usageExtras(usage.cache_read_input_tokens, total_cost_usd),
  }
}

const readResult = (line: typeof Result.Type, question: Question): ReadonlyArray<Event> => {
  const error = Errors.errorOfResult(line)
  if (error === undefined) {
    return [Event.Said({ text: line.result ?? "" }), Event.Finished({ usage: usageOf(line) })]
  }
  // With a key, Claude Code retries any 429 that asks for less than a minute. With a login, it
  // retries only one that it says is not the user's limit.
  const retriesRateLimits =
    question.store === "environment" && !error.text.includes("not your usage limit")
  const outage = detectRefreshOutage(line.api_error_status, question)
  return [...outage, Event.Failed({ ...error, retriesRateLimits })]
}

const readStdout = fromJsonLines(StdoutLine, ["assistant", "user"], (line, question) => {
  switch (line.type) {
    case "stream_event":
      if (line.event.type === "content_block_start") return [Event.Answering()]
      return readStopReason(line.event.delta?.stop_reason)
    case "rate_limit_event":
      return [Event.QuotaRead({ reading: fromEvent(line.rate_limit_info) })]
    case "system":
      return readSystem(line, question)
    case "result":
      return readResult(line, question)
    default:
      return readMessage(line)
  }
})

/**
 * The event of a retry lacks the server's message, which may name a lockout of hours. Only the
 * statuses that it retries are read, because it gets past the others by changing its model.
 */
const readLog = (line: string): ReadonlyArray<Event> => {
  const text = /^\S+ \[ERROR\] "?API error \(attempt [\d/]+\): (?:429|5\d\d) (.*)/.exec(line)?.[1]
  return text === undefined ? [] : [Event.Explained({ text })]
}

export const read: Reader = ({ source, text }, question) => {
  if (source === "stdout") return readStdout(text, question)
  return source === "log" ? readLog(text) : [Event.Remarked({ text })]
}
