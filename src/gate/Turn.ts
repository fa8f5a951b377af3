// The last turn of a transcript. Even one turn can be huge, so a row is parsed only when its bytes say that it matters.
import { type Fields, textOf } from "../runner/upkeep/Json.js"
import * as Backwards from "./Backwards.js"
import * as Transcript from "./Transcript.js"

export interface Call {
  readonly command: string
  /** Reads its result, if it has one. */
  readonly result: () => ReturnType<typeof Transcript.resultsIn>[number] | undefined
}

export interface Turn {
  readonly began: number | undefined
  /** The working folder at its start. */
  readonly cwd: string
  /** What the user typed. */
  readonly typed: ReadonlyArray<string>
  /** What Stop hooks have said to block it. */
  readonly feedback: ReadonlyArray<string>
  /** The final answer, as far as it is on disk. */
  readonly answer: string
  /** Its Bash and PowerShell calls, the latest first. */
  readonly calls: ReadonlyArray<Call>
}

// Inside a JSON string a quote is escaped, so text that ends in a bare quote is the row's own structure.
const marks = /"(?:(tool_use_id|promptId)"\s*:\s*"([^"]{1,200})|(Bash|PowerShell|user|queued_command))"/g

const skim = (bytes: Buffer) => {
  const found = { resultIds: [] as string[], promptId: "", callsShell: false, mayBeUsers: false }
  for (const [, key, value = "", word] of bytes.toString("latin1").matchAll(marks)) {
    if (key === "tool_use_id") found.resultIds.push(value)
    else if (key === "promptId") found.promptId ||= value
    else if (word === "Bash" || word === "PowerShell") found.callsShell = true
    else found.mayBeUsers = true
  }
  return found
}

/** The rows of the turn that matter, the latest first. A result is only located. */
function* rowsOf(fd: number, hookPromptId: string) {
  let turnId = hookPromptId
  let prompted = false
  let answering = true
  for (const { bytes, offset } of Backwards.lines(fd, Transcript.maxRowBytes)) {
    const { resultIds, promptId, callsShell, mayBeUsers } = skim(bytes)
    const isResult = resultIds.length > 0 && mayBeUsers
    const row = !isResult && (answering || callsShell || mayBeUsers) ? Transcript.parse(bytes) : {}
    if (isResult || row.type === "user") {
      turnId ||= promptId
      // Older versions have no prompt ids: there the turn starts at the last prompt.
      if (promptId === "" ? prompted : promptId !== turnId) return
      prompted ||= !isResult && Transcript.isPrompt(row)
      answering = false
    }
    yield { row, answering, resultIds, place: { offset, length: bytes.length } }
    if (prompted && turnId === "") return
  }
}

/** `undefined` if the transcript does not hold the turn. */
export const read = (fd: number, promptId: string): Turn | undefined => {
  const places = new Map<string, Backwards.Place>()
  const typed: Array<string> = []
  const feedback: Array<string> = []
  const answer: Array<string> = []
  const calls: Array<Call> = []
  let first: Fields | undefined

  const resultOf = (id: string, place: Backwards.Place) => () =>
    Transcript.resultsIn(Transcript.parse(Backwards.readAt(fd, place))).find((result) => result.id === id)

  for (const { row, answering, resultIds, place } of rowsOf(fd, promptId)) {
    // The earliest mention of an id is its result. Bookkeeping rows may repeat it later.
    for (const id of resultIds) places.set(id, place)
    for (const { id, command } of Transcript.shellCallsIn(row).reverse()) {
      const at = places.get(id)
      if (at !== undefined) calls.push({ command, result: resultOf(id, at) })
    }
    if (row.type === "assistant" && answering) answer.unshift(Transcript.textIn(row))
    if (row.type === "user" || row.type === "attachment") typed.push(Transcript.typedIn(row))
    if (row.type === "user") {
      first = row
      if (Transcript.isFeedback(Transcript.textIn(row))) feedback.push(Transcript.textIn(row))
    }
  }
  if (first === undefined && calls.length === 0) return undefined
  const began = Transcript.timeIn(first ?? {})
  return { began, cwd: textOf(first?.cwd), typed, feedback, answer: answer.join("\n"), calls }
}
