import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Decode from "../../core/Decode.js"

const { maybe } = Decode

const Step = Schema.Struct({
  source: maybe(Schema.String),
  type: maybe(Schema.String),
  status: maybe(Schema.String),
  content: maybe(Schema.Unknown),
  error: maybe(Schema.Unknown),
  exit_code: maybe(Schema.Unknown),
  tool_calls: maybe(Schema.Array(Schema.Unknown)),
  conversationId: maybe(Schema.String),
  conversation_id: maybe(Schema.String),
})
export type Step = typeof Step.Type

const decodeStep = Decode.json(Step)

/** `None` if any line cannot be read: that line might be the tool call. */
export const parse = (text: string): Option.Option<ReadonlyArray<Step>> =>
  Option.all(text.split("\n").flatMap((line) => (line.trim() === "" ? [] : [decodeStep(line)])))

export const isResponse = (step: Step): boolean =>
  step.source === "MODEL" && step.type === "PLANNER_RESPONSE"

const narration = new Set([
  ...["USER_INPUT", "PLANNER_RESPONSE", "CONVERSATION_HISTORY", "CHECKPOINT"],
  ...["ERROR_MESSAGE", "EPHEMERAL_MESSAGE", "SYSTEM_MESSAGE"],
])

const toolTypes = new Set([
  ...["VIEW_FILE", "LIST_DIRECTORY", "FIND", "GREP_SEARCH", "RUN_COMMAND", "CODE_ACTION"],
  ...["ASK_QUESTION", "INVOKE_SUBAGENT", "MCP_TOOL", "READ_URL_CONTENT", "SEARCH_WEB"],
])

/** Tools are added and renamed, so whatever the model did besides talking counts as one. */
export const isToolResult = ({ source, type = "" }: Step): boolean =>
  toolTypes.has(type) || (source === "MODEL" && !narration.has(type))
