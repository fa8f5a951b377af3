// The last turn of a transcript. Even one turn can be huge, so a row is parsed only if its first bytes say that it may matter.
import { type Fields, textOf } from "../ledger/Json.js"
import * as Backwards from "./Backwards.js"
import * as Transcript from "./Transcript.js"

export interface Call {
  readonly command: string
  /** Reads its result, if it has one. */
  readonly result: () => Transcript.Result | undefined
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

type Row =
  | { readonly place: Backwards.Place }
  | { readonly fields: Fields /** No user row follows it. */; readonly final: boolean }

// Inside a JSON string a quote is escaped, so these match only a row's own structure.
const bookkeeping =
  /^\{"type": ?"(?!user"|assistant"|attachment")|"attachment": ?\{"type": ?"(?!queued_command")/
const result = /"type": ?"tool_result"/
const assistant = /"role": ?"assistant"/
const promptIdOf = (head: string) => /"promptId": ?"([^"]+)"/.exec(head)?.[1] ?? ""

/** The rows of the turn, the latest first. A result is only located. */
function* rowsOf(fd: number, hookPromptId: string): Generator<Row> {
  let turnId = hookPromptId
  let prompted = false
  let final = true
  for (const { bytes, offset } of Backwards.lines(fd, Transcript.maxRowBytes)) {
    const head = bytes.toString("latin1", 0, 400)
    if (bookkeeping.test(head)) continue
    if (!final && assistant.test(head) && !Transcript.shells.some((name) => bytes.includes(name)))
      continue
    const fields = result.test(head) ? undefined : Transcript.parse(bytes)
    const isResult = fields === undefined || Transcript.resultsIn(fields).length > 0
    if (isResult || fields.type === "user") {
      const promptId = fields === undefined ? promptIdOf(head) : textOf(fields.promptId)
      turnId ||= promptId
      // Older versions have no prompt ids: there the turn starts at the last prompt.
      if (promptId === "" ? prompted : promptId !== turnId) return
      prompted ||= !isResult && Transcript.isPrompt(fields)
      final = false
    }
    yield isResult ? { place: { offset, length: bytes.length } } : { fields, final }
  }
}

/** A result follows its call at once, but for those of calls that were made together. */
const reach = 100

const resultOf = (fd: number, id: string, following: ReadonlyArray<Backwards.Place>) => {
  for (const place of following.toReversed()) {
    const bytes = Backwards.readAt(fd, place)
    const found =
      bytes.includes(id) &&
      Transcript.resultsIn(Transcript.parse(bytes)).find((one) => one.id === id)
    if (found) return found
  }
  return undefined
}

/** `undefined` if the transcript does not hold the turn. */
export const read = (fd: number, promptId: string): Turn | undefined => {
  const results: Array<Backwards.Place> = []
  const typed: Array<string> = []
  const feedback: Array<string> = []
  const answer: Array<string> = []
  const calls: Array<Call> = []
  // What is queued before the prompt belongs to the turn before.
  const queued: Array<string> = []
  let first: Fields | undefined

  for (const row of rowsOf(fd, promptId)) {
    if ("place" in row) {
      results.push(row.place)
      continue
    }
    const { fields, final } = row
    const later = results.length
    for (const { id, command } of Transcript.shellCallsIn(fields).reverse()) {
      calls.push({
        command,
        result: () => resultOf(fd, id, results.slice(Math.max(0, later - reach), later)),
      })
    }
    if (fields.type === "assistant" && final) answer.unshift(Transcript.textIn(fields))
    if (fields.type === "attachment") queued.push(Transcript.typedIn(fields))
    if (fields.type === "user") {
      first = fields
      typed.push(Transcript.typedIn(fields), ...queued.splice(0))
      feedback.push(...[Transcript.textIn(fields)].filter(Transcript.isFeedback))
    }
  }
  if (first === undefined && results.length === 0) return undefined
  const began = Transcript.timeIn(first ?? {})
  return { began, cwd: textOf(first?.cwd), typed, feedback, answer: answer.join("\n"), calls }
}
