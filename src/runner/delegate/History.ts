// What the turns of one task have done so far, and so what the next turn is told. All of it is pure.
import * as Arr from "effect/Array"
import * as Order from "effect/Order"
import type { Work } from "../../lanes/WithTools.js"
import * as WorkLog from "./WorkLog.js"

/** One launch of a lane's program. */
export interface Turn {
  readonly lane: string
  readonly work: WorkLog.WorkLog
  readonly changedFiles: ReadonlyArray<string>
  /** It is empty unless the turn was finished. */
  readonly text: string
}

export type History = ReadonlyArray<Turn>

/** What a result says of the task, whether or not it is done. */
export interface Data {
  readonly text: string
  readonly session_id: string | null
  /** The number of tool calls that ran, on all lanes. */
  readonly tool_calls: number
  /** The paths are relative to the working folder. */
  readonly changed_files: ReadonlyArray<string>
}

const usedTools = ({ work }: Turn): boolean => WorkLog.countRun(work) > 0

export const hasUsedTools = (history: History): boolean => history.some(usedTools)

const changedIn = (turns: History): ReadonlyArray<string> =>
  Arr.sort(new Set(turns.flatMap(({ changedFiles }) => changedFiles)), Order.string)

/** The session is that of the last turn which did anything, or else of the last turn. */
export const toData = (history: History): Data => {
  const turn = history.findLast((each) => usedTools(each) || each.text !== "") ?? history.at(-1)
  return {
    text: history.at(-1)?.text ?? "",
    session_id: turn?.work.session ?? null,
    tool_calls: history.reduce((sum, { work }) => sum + WorkLog.countRun(work), 0),
    changed_files: changedIn(history),
  }
}

export const denialsIn = (history: History): ReadonlyArray<Extract<Work, { _tag: "ToolDenied" }>> =>
  history.flatMap(({ work }) => work.denials)

/** Whether the last turn was denied its work, and not only a step that it could do without. */
export const wasRefused = (history: History): boolean => {
  const denials = denialsIn(history.slice(-1))
  if (denials.length === 0 || changedIn(history).length > 0) return false
  const stopped = denialsIn(history).filter(({ hasRun }) => hasRun).length
  const { tool_calls, text } = toData(history)
  return tool_calls <= stopped || denials.some(({ edits }) => edits) || text === ""
}

const maxListedFiles = 200

/** The names are written as JSON, because a file's name can hold a line break. */
const describeChanges = (files: ReadonlyArray<string>): string => {
  if (files.length === 0) return "It changed no file in this folder."
  const listed = files.slice(0, maxListedFiles).map((file) => `- ${JSON.stringify(file)}`)
  const more = files.length > maxListedFiles ? [`- and ${files.length - maxListedFiles} more`] : []
  return ["It added, changed or removed these files:", ...listed, ...more].join("\n")
}

const handOverNote = (turns: History): string =>
  [
    "Another agent worked on this task and was stopped before it had finished.",
    describeChanges(changedIn(turns)),
    "Look at the state of the work, keep what is right, and finish the task.",
  ].join("\n")

const resumeNote = "You were interrupted. Continue the task from where you stopped, and finish it."

export interface Opening {
  readonly prompt: string
  /** The session to resume. */
  readonly session: string | undefined
}

/** A lane resumes the session in which it has used tools. Any other lane starts afresh. */
export const opening = (history: History, lane: string, task: string): Opening => {
  const ownAt = history.findLastIndex((turn) => turn.lane === lane && usedTools(turn))
  const session = history[ownAt]?.work.session
  const unseen = history.slice(session === undefined ? 0 : ownAt + 1).filter(usedTools)
  const notes = unseen.length > 0 ? [handOverNote(unseen)] : []
  return { prompt: [session === undefined ? task : resumeNote, ...notes].join("\n\n"), session }
}
