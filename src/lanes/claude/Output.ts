// What Claude Code's output means. A failed run's result has the subtype `success` too.
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import * as Decode from "../../core/Decode.js"
import { Event, ofJson, type Reader } from "../define/Event.js"
import { toolRan, unreadable } from "../Fault.js"
import type { Question } from "../Lane.js"

const { maybe } = Decode

const Block = Schema.Struct({
  type: Schema.String,
  text: maybe(Schema.String),
  is_error: maybe(Schema.Boolean),
  content: maybe(Schema.Unknown),
})

const System = Schema.Struct({
  type: Schema.Literal("system"),
  subtype: Schema.String,
  tools: maybe(Schema.Array(Schema.Unknown)),
  mcp_servers: maybe(Schema.Array(Schema.Unknown)),
  attempt: maybe(Schema.Number),
  retry_delay_ms: maybe(Schema.Number),
  error_status: maybe(Schema.Number),
  error: maybe(Schema.Unknown),
})

const Message = Schema.Struct({
  type: Schema.Literal("assistant", "user"),
  message: Schema.Struct({ content: Schema.Union(Schema.Array(Block), Schema.String) }),
  error: maybe(Schema.String),
  api_error_params: maybe(Schema.Unknown),
})

const Result = Schema.Struct({
  type: Schema.Literal("result"),
  is_error: Schema.Boolean,
  result: maybe(Schema.String),
  api_error_status: maybe(Schema.Number),
  usage: maybe(
    Schema.Struct({
      input_tokens: Schema.Number,
      output_tokens: Schema.Number,
      cache_creation_input_tokens: maybe(Schema.Number),
      cache_read_input_tokens: maybe(Schema.Number),
    }),
  ),
})

const Printed = Schema.Union(
  Schema.Struct({
    type: Schema.Literal("stream_event"),
    event: Schema.Struct({ type: Schema.String }),
  }),
  System,
  Message,
  Result,
)

const ofInit = ({ tools, mcp_servers }: typeof System.Type): Event => {
  if (tools === undefined || mcp_servers === undefined) return Event.Breached({ fault: unreadable })
  if (tools.length + mcp_servers.length === 0) return Event.Started()
  return Event.Breached({
    fault: { reason: "deny_profile_invalid", detail: "it started with tools or MCP servers" },
  })
}

/**
 * It says nothing of a token endpoint that is down, and sends the expired token all the same. When the endpoint
 * refuses a refresh, it says so and sends nothing.
 */
const ofUnrefreshed = (
  status: number | undefined,
  { needsRefresh }: Question,
): ReadonlyArray<Event> => (status === 401 && needsRefresh ? [Event.RefreshUnreachable()] : [])

const ofRetry = (retry: typeof System.Type, question: Question): ReadonlyArray<Event> => {
  const { attempt = 1, retry_delay_ms: millis = 0, error_status: status, error } = retry
  // A login's first 401 is what makes it refresh its token.
  if (status === 401 && attempt === 1 && question.store !== "environment") return []
  // Its own pauses start at half a second and double, each up to a quarter longer.
  const asked = millis > 625 * 2 ** Math.min(attempt - 1, 6)
  const text = `API Error: ${status ?? "no response"} (${error})`
  return [
    ...ofUnrefreshed(status, question),
    Event.Pausing({ millis, asked }),
    Event.Retrying({ text, otherwise: status === undefined ? "network" : "capacity" }),
  ]
}

const ofBlock = ({ type, is_error, content }: typeof Block.Type): ReadonlyArray<Event> => {
  if (type === "tool_use") return [Event.ToolCalled()]
  // The server's own tools have types such as `server_tool_use` and `web_search_tool_result`.
  if (!type.includes("tool")) return []
  const refused =
    is_error &&
    Predicate.isString(content) &&
    /^(?:<\w+>)?(?:Error: )?No such tool available/.test(content)
  return [refused ? Event.ToolRefused() : Event.Breached({ fault: toolRan })]
}

const ofMessage = ({ message: { content }, error, api_error_params = {} }: typeof Message.Type) => {
  if (Predicate.isString(content)) return []
  if (error === undefined) return content.flatMap(ofBlock)
  // Its own error, in the shape of an answer. The parameters hold the moment at which a limit resets.
  return [
    Event.Remarked({ text: `${content[0]?.text} (${error}) ${JSON.stringify(api_error_params)}` }),
  ]
}

const ofResult = (ended: typeof Result.Type, question: Question): ReadonlyArray<Event> => {
  const { is_error, result = "", api_error_status: status, usage } = ended
  // With a key it retries any 429 that asks for less than a minute. With a login it retries none.
  const retriesRateLimits = question.store === "environment"
  if (is_error) {
    const text = status ? `${result} (status ${status})` : result
    return [...ofUnrefreshed(status, question), Event.Failed({ text, retriesRateLimits })]
  }
  const cached = (usage?.cache_creation_input_tokens ?? 0) + (usage?.cache_read_input_tokens ?? 0)
  const counted = usage && {
    input_tokens: usage.input_tokens + cached,
    output_tokens: usage.output_tokens,
  }
  return [Event.Said({ text: result }), Event.Finished({ usage: counted })]
}

const ofStdout = ofJson(Printed, ["assistant", "user"], (event, question) => {
  switch (event.type) {
    case "stream_event":
      return event.event.type === "content_block_start" ? [Event.Answering()] : []
    case "system":
      if (event.subtype === "init")
        return [ofInit(event), ...(question.needsRefresh ? [Event.Refreshing()] : [])]
      return event.subtype === "api_retry" ? ofRetry(event, question) : []
    case "result":
      return ofResult(event, question)
    default:
      return ofMessage(event)
  }
})

export const read: Reader = ({ source, text }, question) =>
  source === "stdout" ? ofStdout(text, question) : [Event.Remarked({ text })]
