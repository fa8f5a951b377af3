// What a line on agy's stdout means. The model's own words are never classified: it can quote any error.
import * as HashMap from "effect/HashMap"
import * as HashSet from "effect/HashSet"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Decode from "../../core/Decode.js"
import { toolRan, unreadable } from "../Fault.js"
import * as Notes from "./Notes.js"
import * as Stderr from "./Stderr.js"
import * as Tools from "./Tools.js"

const { maybe } = Decode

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
    Schema.Struct({ input_tokens: maybe(Schema.Number), output_tokens: maybe(Schema.Number) }),
  ),
})

const decodeEvent = Decode.json(
  Schema.Union(Schema.Struct({ step_update: Step }), Schema.Struct({ result: Result }), Result),
)

const decodeUnreadable = Decode.json(
  Schema.Union(
    Schema.Struct({ step_update: Schema.Object }),
    Schema.Struct({ result: Schema.Object }),
  ),
)

const withConversation = (notes: Notes.Notes, id: string | undefined): Notes.Notes =>
  id ? { ...notes, conversations: HashSet.add(notes.conversations, id) } : notes

const toolState = ({ state, tool_info }: typeof Step.Type): Notes.ToolState => {
  if (state === "DONE") return "done"
  if (state !== "ERROR") return "active"
  return Tools.isRefusal(tool_info?.error) ? "refused" : "failed"
}

const hearStep = (before: Notes.Notes, step: typeof Step.Type): Notes.Notes => {
  const notes = step.state === "DONE" ? withConversation(before, step.conversation_id) : before
  if (step.step_type === "agent_response")
    return { ...notes, answered: notes.answered || Boolean(step.text_delta) }
  if (step.step_type !== "tool" && !step.tool_name) return notes
  const state = toolState(step)
  const tools = HashMap.set(notes.tools, `${step.conversation_id}/${step.step_index}`, state)
  return { ...notes, tools, breach: notes.breach ?? (state === "failed" ? toolRan : undefined) }
}

const hearResult = (before: Notes.Notes, result: typeof Result.Type): Notes.Notes => {
  const { input_tokens, output_tokens } = result.usage ?? {}
  const usage =
    input_tokens === undefined || output_tokens === undefined
      ? undefined
      : { input_tokens, output_tokens }
  const notes = {
    ...withConversation(before, result.conversation_id),
    result: { autoDenied: result.denied_actions?.length ?? 0, usage },
  }
  // A timeout can come as SUCCESS with a partial answer.
  if (result.finished_reason === "print_timeout") return Notes.withError(notes, Notes.innerTimeout)
  if (result.status !== "SUCCESS" || result.finished_reason)
    return Stderr.hearError(notes, result.error ?? "")
  return { ...notes, answered: notes.answered || Boolean(result.response?.trim()) }
}

// Before 1.1.9 errors and answers share stdout, so only these two exact lines mean anything.
const hearText = (notes: Notes.Notes, line: string): Notes.Notes => {
  if (/^OK\.?$/.test(line)) return { ...notes, answered: true }
  return line === "Error: timed out waiting for response"
    ? { ...notes, printedTimeout: true }
    : notes
}

export const feed = (before: Notes.Notes, line: string, streams: boolean): Notes.Notes => {
  if (line.trim() === "") return before
  const notes = { ...before, spoke: true, printed: true }
  const event = streams ? Option.getOrUndefined(decodeEvent(line)) : undefined
  if (event === undefined) {
    // It might be the tool call.
    return streams && Option.isSome(decodeUnreadable(line))
      ? { ...notes, breach: unreadable }
      : hearText(notes, line)
  }
  if ("step_update" in event) return hearStep(notes, event.step_update)
  return hearResult(notes, "result" in event ? event.result : event)
}
