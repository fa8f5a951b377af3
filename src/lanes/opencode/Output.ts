// Translates OpenCode's events, and those that our plugin prints among them.
import * as Schema from "effect/Schema"
import * as Decode from "../../core/Decode.js"
import { JsonObject } from "../../core/Evidence.js"
import { Event, fromJsonLines, type Reader } from "../define/Event.js"
import { type Fault, toolRan } from "../Fault.js"
import { type Question, usageExtras } from "../Lane.js"
import { errorOf, retriedError } from "./Errors.js"
import * as Plugin from "./Plugin.js"

const { maybe } = Decode

const ofPlugin = <const Name extends string, Fields extends Schema.Struct.Fields>(
  event: Name,
  fields: Fields,
) =>
  Schema.Struct({ type: Schema.Literal(Plugin.eventType), event: Schema.Literal(event), ...fields })

const PluginLine = Schema.Union(
  ofPlugin("loaded", { plugins: Schema.Number }),
  ofPlugin("model", { model: Schema.String }),
  ofPlugin("signed_out", {}),
  ofPlugin("error", { error: JsonObject }),
  ofPlugin("retry", {
    message: Schema.String,
    waitMillis: Schema.Number,
    status: maybe(Schema.Number),
    body: maybe(Schema.String),
    asked: maybe(Schema.Boolean),
  }),
)

const StepFinish = Schema.Struct({
  reason: Schema.String,
  cost: maybe(Schema.Number),
  tokens: Schema.Struct({
    input: Schema.Number,
    output: Schema.Number,
    reasoning: Schema.Number,
    cache: Schema.Struct({ read: Schema.Number, write: Schema.Number }),
  }),
})

const StdoutLine = Schema.Union(
  Schema.Struct({ type: Schema.Literal("step_start") }),
  Schema.Struct({ type: Schema.Literal("text"), part: Schema.Struct({ text: Schema.String }) }),
  Schema.Struct({
    type: Schema.Literal("tool_use"),
    part: Schema.Struct({ state: Schema.Struct({ error: maybe(Schema.String) }) }),
  }),
  Schema.Struct({ type: Schema.Literal("step_finish"), part: StepFinish }),
  Schema.Struct({ type: Schema.Literal("error"), error: JsonObject }),
  PluginLine,
)

const otherPlugin: Fault = {
  reason: "isolation_unproven",
  detail: "the settings of this machine's administrator load a plugin",
}

const readPlugin = (line: typeof PluginLine.Type, question: Question): ReadonlyArray<Event> => {
  switch (line.event) {
    case "loaded":
      if (line.plugins !== 1) return [Event.Breached({ fault: otherPlugin })]
      return [Event.Started(), ...(question.needsRefresh ? [Event.Refreshing()] : [])]
    case "model":
      return [Event.UsingModel(line)]
    case "signed_out":
      return [Event.Failed({ text: Plugin.noSignIn, otherwise: "auth_required" })]
    case "error":
      // For such an error, OpenCode's own event may only refer to its log.
      return line.error.name === "UnknownError" ? [Event.Explained(errorOf(line.error))] : []
    case "retry":
      return [
        Event.Pausing({ millis: line.waitMillis, asked: line.asked ?? false }),
        Event.Retrying(retriedError(line)),
      ]
  }
}

const earlyEndings: Readonly<Record<string, "truncated" | "refused">> = {
  length: "truncated",
  "content-filter": "refused",
}

const readStepFinish = ({ reason, tokens, cost }: typeof StepFinish.Type): ReadonlyArray<Event> => {
  const usage = {
    input_tokens: tokens.input + tokens.cache.read + tokens.cache.write,
    output_tokens: tokens.output + tokens.reasoning,
    ...usageExtras(tokens.cache.read, cost),
  }
  const early = earlyEndings[reason]
  // After any other reason OpenCode asks again, or the stream was cut.
  const isLast = reason === "stop" || early !== undefined
  return [
    Event.Used({ usage }),
    Event.ResponseEnded({ early }),
    ...(isLast ? [Event.Finished({})] : []),
  ]
}

const wasRefused = (error = ""): boolean =>
  error.startsWith("Model tried to call unavailable tool") || error.endsWith(Plugin.refusal)

const readStdout = fromJsonLines(StdoutLine, ["tool_use"], (line, question) => {
  switch (line.type) {
    case "step_start":
      return [Event.StepStarted()]
    case "text":
      return [Event.Said({ text: line.part.text, more: true })]
    case "tool_use":
      return wasRefused(line.part.state.error)
        ? [Event.ToolCalled(), Event.ToolRefused()]
        : [Event.Breached({ fault: toolRan })]
    case "step_finish":
      return readStepFinish(line.part)
    case "error": {
      const error = errorOf(line.error)
      // In a task, OpenCode goes on after this error, with a summary of the conversation.
      if (line.error.name !== "ContextOverflowError") return [Event.Failed(error)]
      return [Event.Remarked({ text: `ContextOverflowError: ${error.text}` })]
    }
    case Plugin.eventType:
      return readPlugin(line, question)
  }
})

export const read: Reader = ({ source, text }, question) => {
  if (source === "stdout") return readStdout(text, question)
  // This line quotes the model's command, so it must not be classified.
  return text.includes("permission requested: ") ? [] : [Event.Remarked({ text })]
}
