// The rows of a Claude Code transcript that the gate reads.
import { timeOf } from "../core/IsoTime.js"
import { type Fields, fieldsOf, listOf, objectIn, textOf } from "../ledger/Json.js"

/** A longer row is passed over. Only images come near it. */
export const maxRowBytes = 64 * 1024 * 1024

export const parse = (bytes: Buffer): Fields => {
  const row = objectIn(bytes.toString()) ?? {}
  // A subagent's rows are no part of this conversation.
  return row.isSidechain === true ? {} : row
}

const blocksOf = (content: unknown, type: string) =>
  listOf(content)
    .map(fieldsOf)
    .filter((block) => block.type === type)

/** Content is a string, or a list of blocks. */
const wordsOf = (content: unknown): string =>
  textOf(content) ||
  blocksOf(content, "text")
    .map(({ text }) => textOf(text))
    .join("\n")

const contentOf = (row: Fields) => fieldsOf(row.message).content

export const textIn = (row: Fields): string => wordsOf(contentOf(row))

export const timeIn = (row: Fields): number | undefined => timeOf(row.timestamp)

export const shells = ["Bash", "PowerShell"]

export const shellCallsIn = (row: Fields) =>
  blocksOf(row.type === "assistant" && contentOf(row), "tool_use")
    .filter(({ name }) => shells.includes(textOf(name)))
    .map(({ id, input }) => ({ id: textOf(id), command: textOf(fieldsOf(input).command) }))

export const resultsIn = (row: Fields) =>
  blocksOf(row.type === "user" && contentOf(row), "tool_result").map((block) => ({
    id: textOf(block.tool_use_id),
    output: wordsOf(block.content),
    failed: block.is_error === true,
    /** Where Claude Code put output that was too long for the transcript. */
    savedAt: textOf(fieldsOf(row.toolUseResult).persistedOutputPath),
  }))

export type Result = ReturnType<typeof resultsIn>[number]

export const isFeedback = (text: string): boolean => text.startsWith("Stop hook feedback")

/** A user row that starts a turn. Claude Code writes many others in the user's name. */
export const isPrompt = (row: Fields): boolean =>
  row.isMeta !== true &&
  row.isCompactSummary !== true &&
  !isFeedback(textIn(row)) &&
  resultsIn(row).length === 0

const injected =
  /<(system-reminder|task-notification|local-command-stdout|bash-stdout|bash-stderr)>[\s\S]*?(?:<\/\1>|$)/g

/** What a person typed: a prompt, or one queued during the turn, without what Claude Code put into it. */
export const typedIn = (row: Fields): string => {
  const { type, prompt, commandMode = "prompt" } = fieldsOf(row.attachment)
  const queued = type === "queued_command" && commandMode === "prompt" ? wordsOf(prompt) : ""
  return (row.type === "user" && isPrompt(row) ? textIn(row) : queued).replace(injected, "")
}
