// Translates Codex's output. A healthy run prints errors too, and only `turn.failed` is final.
import * as Schema from "effect/Schema"
import * as Decode from "../../core/Decode.js"
import * as TimeText from "../../core/TimeText.js"
import { Event, fromJsonLines, type Reader } from "../define/Event.js"
import { toolRan } from "../Fault.js"
import { type Usage, usageExtras } from "../Lane.js"
import { withoutSocketRefusal } from "./Errors.js"

const { maybe } = Decode

const Item = Schema.Struct({ type: Schema.String, text: maybe(Schema.String) })

const itemTypes = ["item.started", "item.updated", "item.completed"] as const

const Tokens = Schema.Struct({
  input_tokens: Schema.Number,
  output_tokens: Schema.Number,
  cached_input_tokens: maybe(Schema.Number),
})

const usageOf = ({ cached_input_tokens, ...tokens }: typeof Tokens.Type): Usage => ({
  ...tokens,
  ...usageExtras(cached_input_tokens),
})

const StdoutLine = Schema.Union(
  Schema.Struct({ type: Schema.Literal("thread.started") }),
  Schema.Struct({ type: Schema.Literal(...itemTypes), item: Item }),
  Schema.Struct({ type: Schema.Literal("error"), message: Schema.String }),
  Schema.Struct({
    type: Schema.Literal("turn.failed"),
    error: Schema.Struct({ message: Schema.String }),
  }),
  Schema.Struct({
    type: Schema.Literal("turn.completed"),
    usage: maybe(Tokens),
  }),
)

const readItem = (item: typeof Item.Type, isCompleted: boolean): ReadonlyArray<Event> => {
  switch (item.type) {
    case "error":
      // This is only a notice from Codex, such as a deprecation.
      return []
    case "reasoning":
      return [Event.Answering()]
    case "agent_message":
      return [isCompleted ? Event.Said({ text: item.text ?? "" }) : Event.Answering()]
    default:
      // A refused call leaves no item, so every other item is a tool that ran.
      return [Event.Breached({ fault: toolRan })]
  }
}

const readStdout = fromJsonLines(StdoutLine, itemTypes, (line) => {
  switch (line.type) {
    case "thread.started":
      return [Event.Started()]
    case "error": {
      const text = line.message
      if (!text.startsWith("Reconnecting")) return [Event.Remarked({ text })]
      return [Event.Retrying({ text: withoutSocketRefusal(text) })]
    }
    case "turn.failed":
      return [Event.Failed({ text: line.error.message })]
    case "turn.completed":
      return [Event.Finished({ usage: line.usage && usageOf(line.usage) })]
    default:
      return readItem(line.item, line.type === "item.completed")
  }
})

/** Any error but "unsupported" comes from a tool that exists. */
const readToolLog = (message: string): ReadonlyArray<Event> =>
  message.startsWith("error=unsupported ")
    ? [Event.ToolRefused()]
    : [Event.Breached({ fault: toolRan })]

/**
 * Codex words every lasting refusal of a login in the same way. Any other failure to refresh comes
 * from the token endpoint or from the network.
 */
const readLoginLog = (message: string): ReadonlyArray<Event> => {
  if (message.includes("could not be refreshed")) return [Event.Remarked({ text: message })]
  const isOutage = /^Failed to refresh token: (?!Failed to refresh token: 40[01]\b)/.test(message)
  return isOutage ? [Event.RefreshUnreachable()] : []
}

const readRetryLog = (message: string): ReadonlyArray<Event> => {
  const delay = /[ _]delay=([\d.]{1,20}m?s)/.exec(message)?.[1]
  const millis = TimeText.durationMillis(delay ?? "")
  if (millis === undefined) return []
  const asked = / http_status_code=(?:429|503)/.test(message)
  return [Event.Pausing({ millis, asked })]
}

/** Codex prints this warning at every start in a temporary home. */
const startUpWarning = /PATH aliases|helper binaries/

/** Codex does without these requests when they fail, so their errors do not explain a failed run. */
const sideRequest = /websocket|models_manager|mcp/

const readStderr = (text: string): ReadonlyArray<Event> => {
  const [, module, message = ""] = /^\S+ +(?:ERROR|WARN) ([\w:]+): (.*)/.exec(text) ?? []
  switch (module) {
    case "codex_core::tools::router":
      return readToolLog(message)
    case "codex_login::auth::manager":
      return readLoginLog(message)
    case "codex_core::responses_retry":
      return readRetryLog(message)
    default:
      if (sideRequest.test(module ?? "")) return []
      return startUpWarning.test(text) ? [] : [Event.Remarked({ text })]
  }
}

export const read: Reader = ({ source, text }, question) =>
  source === "stdout" ? readStdout(text, question) : readStderr(text)
