// Reads the last turn of a Claude Code transcript, from the end of the file. Even one turn can be
// huge, so a row is parsed only if its first bytes show that it may matter.

import { asArray, asObject, asString, type JsonObject, parseObject } from "../core/LooseJson.js"
import { timeOf } from "../core/TimeText.js"
import * as FileTail from "./FileTail.js"

export interface Turn {
  /** The time of its first user row, in epoch milliseconds. */
  readonly startedAt: number | undefined
  /** The working folder at its start. */
  readonly cwd: string
  /** What the user typed. */
  readonly userMessages: ReadonlyArray<string>
  /** What Stop hooks have said to block it. */
  readonly hookFeedback: ReadonlyArray<string>
  /** As much of the final answer as is on disk. */
  readonly answer: string
  /** Its Bash and PowerShell calls, the latest first. */
  readonly shellCalls: ReadonlyArray<ShellCall>
}

export interface ShellCall {
  readonly command: string
  /** When the model made the call, in epoch milliseconds. */
  readonly startedAt: number | undefined
  /** This reads from the transcript, which must still be open. */
  readonly readResult: () => ToolResult | undefined
}

export interface ToolResult {
  /** The id of the call that it answers. */
  readonly id: string
  readonly output: string
  readonly failed: boolean
  /** Whether the command was sent to the background or interrupted, and so has no exit code. */
  readonly isUnfinished: boolean
  readonly endedAt: number | undefined
  /** The file in which Claude Code saved output that was too long for the transcript, or "". */
  readonly savedOutputPath: string
}

const shellTools = ["Bash", "PowerShell"]

const parseRow = (bytes: Buffer): JsonObject => {
  const row = parseObject(bytes.toString()) ?? {}
  // A subagent's rows are not part of this conversation.
  return row.isSidechain === true ? {} : row
}

const contentOf = (row: JsonObject): unknown => asObject(row.message).content

const blocksOfType = (content: unknown, type: string): ReadonlyArray<JsonObject> =>
  asArray(content)
    .map(asObject)
    .filter((block) => block.type === type)

/** Content is either a string or a list of blocks. */
const contentText = (content: unknown): string => {
  if (typeof content === "string") return content
  const texts = blocksOfType(content, "text").map(({ text }) => asString(text))
  return texts.join("\n")
}

const textOf = (row: JsonObject): string => contentText(contentOf(row))

const shellCallsIn = (row: JsonObject): ReadonlyArray<{ id: string; command: string }> => {
  if (row.type !== "assistant") return []
  return blocksOfType(contentOf(row), "tool_use")
    .filter(({ name }) => shellTools.includes(asString(name)))
    .map(({ id, input }) => ({ id: asString(id), command: asString(asObject(input).command) }))
}

const toolResultsIn = (row: JsonObject): ReadonlyArray<ToolResult> => {
  if (row.type !== "user") return []
  const details = asObject(row.toolUseResult)
  const isInBackground = "backgroundTaskId" in details || "backgroundOutputPath" in details
  return blocksOfType(contentOf(row), "tool_result").map((block) => ({
    id: asString(block.tool_use_id),
    output: contentText(block.content),
    failed: block.is_error === true,
    isUnfinished: isInBackground || details.interrupted === true,
    endedAt: timeOf(row.timestamp),
    savedOutputPath: asString(details.persistedOutputPath),
  }))
}

const isHookFeedback = (text: string): boolean => text.startsWith("Stop hook feedback")

/** Whether a user row is a prompt. Claude Code writes many other rows in the user's name. */
const isPrompt = (row: JsonObject): boolean =>
  row.isMeta !== true &&
  row.isCompactSummary !== true &&
  !isHookFeedback(textOf(row)) &&
  toolResultsIn(row).length === 0

/** The text of a prompt that the user queued while the turn was running, or "". */
const queuedPrompt = (row: JsonObject): string => {
  const { type, prompt, commandMode = "prompt" } = asObject(row.attachment)
  return type === "queued_command" && commandMode === "prompt" ? contentText(prompt) : ""
}

const injectedText =
  /<(system-reminder|task-notification|local-command-stdout|bash-stdout|bash-stderr)>[\s\S]*?(?:<\/\1>|$)/g

/** What a person typed in this row, without the text that Claude Code put into it. */
const typedText = (row: JsonObject): string => {
  const text = row.type === "user" && isPrompt(row) ? textOf(row) : queuedPrompt(row)
  return text.replace(injectedText, "")
}

/** A longer row is skipped. Only images come near this size. */
const maxRowBytes = 64 * 1024 * 1024

/** How much of a row the patterns below are tested on. */
const headBytes = 400

// A quote inside a JSON string is escaped, so these patterns match only a row's own structure.
const bookkeepingHead =
  /^\{"type": ?"(?!user"|assistant"|attachment")|"attachment": ?\{"type": ?"(?!queued_command")/
const toolResultHead = /"type": ?"tool_result"/
const assistantHead = /"role": ?"assistant"/
const promptIdHead = /"promptId": ?"([^"]+)"/

type Row =
  /** A tool's result may be large, so it is only located, and is read when it is needed. */
  | { readonly kind: "result"; readonly promptId: string; readonly range: FileTail.ByteRange }
  | { readonly kind: "user"; readonly promptId: string; readonly json: JsonObject }
  /** The row is trailing if no user row and no result follows it. */
  | { readonly kind: "other"; readonly isTrailing: boolean; readonly json: JsonObject }

/** Returns `undefined` for a row that cannot matter. */
const classifyRow = ({ bytes, offset }: FileTail.Line, isTrailing: boolean): Row | undefined => {
  const head = bytes.toString("latin1", 0, headBytes)
  if (bookkeepingHead.test(head)) return undefined
  // Before the final answer, an assistant's row matters only if it calls a shell.
  const isEarlierAssistant = !isTrailing && assistantHead.test(head)
  if (isEarlierAssistant && !shellTools.some((name) => bytes.includes(name))) return undefined

  const range = { offset, length: bytes.length }
  if (toolResultHead.test(head)) {
    return { kind: "result", promptId: promptIdHead.exec(head)?.[1] ?? "", range }
  }
  const json = parseRow(bytes)
  if (json.type !== "user") return { kind: "other", isTrailing, json }
  const promptId = asString(json.promptId)
  if (toolResultsIn(json).length > 0) return { kind: "result", promptId, range }
  return { kind: "user", promptId, json }
}

/** Yields the rows of the last turn, the latest first. */
function* rowsOfTurn(fd: number, hookPromptId: string): Generator<Row> {
  let turnId = hookPromptId
  let hasSeenPrompt = false
  let isTrailing = true
  for (const line of FileTail.linesFromEnd(fd, maxRowBytes)) {
    const row = classifyRow(line, isTrailing)
    if (row === undefined) continue
    if (row.kind !== "other") {
      turnId ||= row.promptId
      // Older versions of Claude Code write no prompt ids, so their turn starts at the last prompt.
      const isEarlierTurn = row.promptId === "" ? hasSeenPrompt : row.promptId !== turnId
      if (isEarlierTurn) return
      hasSeenPrompt ||= row.kind === "user" && isPrompt(row.json)
      isTrailing = false
    }
    yield row
  }
}

/** A result follows its call at once, unless several calls were made together. */
const maxResultsSearched = 100

/** `laterResults` holds the results that follow the call, the nearest last. */
const findResult = (
  fd: number,
  callId: string,
  laterResults: ReadonlyArray<FileTail.ByteRange>,
): ToolResult | undefined => {
  for (const range of laterResults.toReversed()) {
    const bytes = FileTail.readRange(fd, range)
    if (!bytes.includes(callId)) continue
    const result = toolResultsIn(parseRow(bytes)).find(({ id }) => id === callId)
    if (result !== undefined) return result
  }
  return undefined
}

/** Returns `undefined` if the transcript does not hold the turn. `promptId` may be "". */
export const read = (fd: number, promptId: string): Turn | undefined => {
  const results: Array<FileTail.ByteRange> = []
  const userMessages: Array<string> = []
  const hookFeedback: Array<string> = []
  const answerParts: Array<string> = []
  const shellCalls: Array<ShellCall> = []
  // A message that was queued before the prompt belongs to the previous turn. So a queued message
  // waits here until a user row of this turn is found before it.
  const queuedMessages: Array<string> = []
  let firstUserRow: JsonObject | undefined

  const addShellCalls = (json: JsonObject) => {
    const end = results.length
    const start = Math.max(0, end - maxResultsSearched)
    for (const { id, command } of shellCallsIn(json).toReversed()) {
      const readResult = () => findResult(fd, id, results.slice(start, end))
      shellCalls.push({ command, startedAt: timeOf(json.timestamp), readResult })
    }
  }

  for (const row of rowsOfTurn(fd, promptId)) {
    if (row.kind === "result") {
      results.push(row.range)
    } else if (row.kind === "user") {
      firstUserRow = row.json
      userMessages.push(typedText(row.json), ...queuedMessages.splice(0))
      const text = textOf(row.json)
      if (isHookFeedback(text)) hookFeedback.push(text)
    } else if (row.json.type === "assistant") {
      addShellCalls(row.json)
      if (row.isTrailing) answerParts.unshift(textOf(row.json))
    } else if (row.json.type === "attachment") {
      queuedMessages.push(typedText(row.json))
    }
  }

  if (firstUserRow === undefined && results.length === 0) return undefined
  return {
    startedAt: timeOf(firstUserRow?.timestamp),
    cwd: asString(firstUserRow?.cwd),
    userMessages,
    hookFeedback,
    answer: answerParts.join("\n"),
    shellCalls,
  }
}
