// What Codex's output means. A healthy run prints errors too: only `turn.failed` is final.
import * as Schema from "effect/Schema"
import * as Decode from "../../core/Decode.js"
import * as DurationText from "../../core/DurationText.js"
import { Event, ofJson, type Reader } from "../define/Event.js"
import { toolRan } from "../Fault.js"

const { maybe } = Decode

const Item = Schema.Struct({ type: Schema.String, text: maybe(Schema.String) })

const itemTypes = ["item.started", "item.updated", "item.completed"] as const

const Printed = Schema.Union(
  Schema.Struct({ type: Schema.Literal("thread.started") }),
  Schema.Struct({ type: Schema.Literal(...itemTypes), item: Item }),
  Schema.Struct({ type: Schema.Literal("error"), message: Schema.String }),
  Schema.Struct({
    type: Schema.Literal("turn.failed"),
    error: Schema.Struct({ message: Schema.String }),
  }),
  Schema.Struct({
    type: Schema.Literal("turn.completed"),
    usage: maybe(Schema.Struct({ input_tokens: Schema.Number, output_tokens: Schema.Number })),
  }),
)

const ofItem = (
  { type, text = "" }: typeof Item.Type,
  completed: boolean,
): ReadonlyArray<Event> => {
  // A note of its own, such as a deprecation.
  if (type === "error") return []
  if (type === "agent_message" && completed) return [Event.Said({ text })]
  // A refused call leaves no item, so every other item is a tool at work.
  return [
    type === "agent_message" || type === "reasoning"
      ? Event.Answering()
      : Event.Breached({ fault: toolRan }),
  ]
}

const ofStdout = ofJson(Printed, itemTypes, (event) => {
  switch (event.type) {
    case "thread.started":
      return [Event.Started()]
    case "error":
      return [
        (event.message.startsWith("Reconnecting") ? Event.Retrying : Event.Remarked)({
          text: event.message,
        }),
      ]
    case "turn.failed":
      return [Event.Failed({ text: event.error.message })]
    case "turn.completed":
      return [Event.Finished({ usage: event.usage })]
    default:
      return ofItem(event.item, event.type === "item.completed")
  }
})

const ofStderr = (text: string): ReadonlyArray<Event> => {
  const [, module, message = ""] = /^\S+ +(?:ERROR|WARN) ([\w:]+): (.*)/.exec(text) ?? []
  if (module === "codex_core::tools::router") {
    // Any other error comes from a tool that exists.
    return [
      message.startsWith("error=unsupported ")
        ? Event.ToolRefused()
        : Event.Breached({ fault: toolRan }),
    ]
  }
  if (module === "codex_login::auth::manager") {
    // It words each refusal that lasts in this one way. Any other failure is the token endpoint's or the network's.
    if (message.includes("could not be refreshed")) return [Event.Remarked({ text: message })]
    const isOutage = /^Failed to refresh token: (?!Failed to refresh token: 40[01]\b)/.test(message)
    return isOutage ? [Event.RefreshUnreachable()] : []
  }
  if (module === "codex_core::responses_retry") {
    const millis = DurationText.toMillis(/[ _]delay=([\d.]{1,20}m?s)/.exec(message)?.[1] ?? "")
    return millis === undefined
      ? []
      : [Event.Pausing({ millis, asked: / http_status_code=(?:429|503)/.test(message) })]
  }
  // It says so at every start in a temporary home.
  return /PATH aliases|helper binaries/.test(text) ? [] : [Event.Remarked({ text })]
}

export const read: Reader = ({ source, text }, question) =>
  source === "stdout" ? ofStdout(text, question) : ofStderr(text)
