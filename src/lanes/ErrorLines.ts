// Works out from a command's output how its agent CLI's run ended. `OwnLines` says which lines are
// the CLI's own, and `Failures` says what they mean. `exec`, the `command` lane and the gate all
// judge by this. The gate bundles this file, so it must not import Effect.
import { stripVTControlCharacters } from "node:util"
import { errorOfText, type OwnError, type Report } from "./ErrorFacts.js"
import * as Failures from "./Failures.js"
import type { Fault } from "./Fault.js"
import * as Notices from "./Notices.js"
import * as OwnLines from "./OwnLines.js"

interface Printed extends OwnError {
  /** How the CLI printed it. Only `failed`, which is a structured result, is sure to be final. */
  readonly kind: "failed" | "error" | "labelled" | "retry"
  /** Its form or its place shows that the line could be the model's or a tool's. */
  readonly mayBeAnswer?: boolean
}

/** What one output has shown so far. */
interface State {
  /** The CLI's errors since the last sign of further work, the latest first. */
  readonly errors: ReadonlyArray<Printed>
  /** How many lines have followed the latest error, and how many of those were not a dump. */
  readonly linesAfter: number
  readonly remarksAfter: number
  /** The answer in its events. It is undefined if the output does not go back far enough. */
  readonly answer: string | undefined
  /** It has reported a success, or has closed its output with no error. */
  readonly finished: "reported" | "closed" | undefined
  /** It has announced the steps of its work, as Codex does on stderr. */
  readonly hasSteps?: boolean
  /** It has printed a tool's output, which any later line may belong to. */
  readonly hasToolOutput?: boolean
  /** Its last line of text ended with a colon, so the next one may be a quotation. */
  readonly introducesQuote?: boolean
}

const initial: State = {
  errors: [],
  linesAfter: 0,
  remarksAfter: 0,
  answer: undefined,
  finished: undefined,
}

/** How many other lines may follow the error, such as its second sentence or a wrapper's remark. */
const maxRemarksAfter = 5

/** Gemini CLI's block has the most errors that belong together. */
const maxErrors = 4

const withError = (state: State, error: Printed): State => {
  const errors = [error, ...state.errors].slice(0, maxErrors)
  return { ...state, errors, linesAfter: 0, remarksAfter: 0, finished: undefined }
}

/** A result stands until the next one, because hooks may print events after it. */
const afterWork = (state: State): State =>
  state.errors[0]?.kind === "failed" ? state : { ...state, errors: [] }

const onReport = (state: State, report: Report): State => {
  switch (report.kind) {
    case "failed":
      return withError(state, { ...report.error, kind: "failed" })
    case "error":
      // The run may get past this error, so it counts as a retry does.
      return withError(state, { ...report.error, kind: "retry" })
    case "said": {
      const answer = report.more ? (state.answer ?? "") + report.text : report.text
      return { ...initial, answer }
    }
    case "finished":
      return { ...state, errors: [], finished: "reported" }
  }
}

/** A server's text may have several lines, so the lines under an error are classified with it. */
const extendLatest = (state: State, line: string): State => {
  const [latest, ...earlier] = state.errors
  if (latest === undefined || latest.kind === "failed") return state
  const codes = Failures.truncate(`${latest.codes ?? ""}\n${line}`)
  return { ...state, errors: [{ ...latest, codes }, ...earlier], linesAfter: state.linesAfter + 1 }
}

type TextLine = Exclude<OwnLines.Line, { kind: "event" }>

const mayBeAnswer = (state: State, { kind, isMarked, runsOn }: TextLine): boolean => {
  if (state.introducesQuote || state.hasToolOutput) return true
  // A CLI that announces its steps prints the answer among them, and marks each of its errors.
  return !isMarked && (runsOn || kind === "labelled" || state.hasSteps === true)
}

const onText = (state: State, line: TextLine): State => {
  const printed = { ...errorOfText(line.text), mayBeAnswer: mayBeAnswer(state, line) }
  switch (line.kind) {
    case "error":
    case "retry":
      return withError(state, { ...printed, kind: line.kind })
    case "labelled":
      // After the CLI has finished, the label is another program's. Before it, the last one counts.
      if (state.finished !== undefined) return state
      return withError({ ...state, errors: [] }, { ...printed, kind: "labelled" })
    case "step":
      return { ...state, errors: [], finished: undefined, hasSteps: true }
    case "tool":
      return { ...state, errors: [], hasToolOutput: true }
    case "verdict":
      return { ...state, errors: [] }
    case "closing": {
      // A bare number closes nothing, because it is only the second line of a closing.
      const isClean = state.errors.length === 0 && /\D/.test(line.text.replaceAll(",", ""))
      return isClean ? { ...state, finished: state.finished ?? "closed" } : state
    }
    case "detail":
      return extendLatest(state, line.text)
    case "dump":
      return line.text === "" ? state : { ...state, linesAfter: state.linesAfter + 1 }
    case "other":
      if (state.remarksAfter >= maxRemarksAfter) return afterWork(state)
      return { ...extendLatest(state, line.text), remarksAfter: state.remarksAfter + 1 }
  }
}

const onLine = (state: State, line: OwnLines.Line): State => {
  if (line.kind === "event") {
    return line.reports.length === 0 ? afterWork(state) : line.reports.reduce(onReport, state)
  }
  const next = onText(state, line)
  return line.kind === "dump" ? next : { ...next, introducesQuote: line.text.endsWith(":") }
}

export interface Match {
  readonly fault: Fault
  /** The line that names the fault. It is not yet redacted. */
  readonly line: string
}

const fullText = ({ text, codes }: OwnError): string => `${Failures.truncate(text)}\n${codes ?? ""}`

/** The fault that one error names by itself. */
export const matchOf = (error: OwnError, context: Failures.Context): Match | undefined => {
  const fault = Failures.classify(fullText(error), context)
  return fault && { fault, line: error.text }
}

/** The last error is read with those that led up to it, which may have its class or its wait. */
const explain = (errors: ReadonlyArray<Printed>, context: Failures.Context): Match | undefined => {
  const final = errors.filter(({ kind }) => kind !== "retry")
  const groups = [final, ...errors.map((error) => [error])]
  for (const group of groups) {
    const fault = Failures.classify(group.map(fullText).join("\n"), context)
    const line = group.find(({ text }) => text !== "")?.text
    if (fault !== undefined && line !== undefined) return { fault, line }
  }
  const vague = errors.find(({ otherwise }) => otherwise !== undefined)
  return vague?.otherwise && { fault: { reason: vague.otherwise }, line: vague.text }
}

/** The exit code does not show this failure, so even an unknown error has to. */
const explainSomehow = (errors: ReadonlyArray<Printed>, context: Failures.Context): Match => {
  const line = errors.find(({ text }) => text !== "")?.text ?? ""
  return explain(errors, context) ?? { fault: { reason: "agent_error" }, line }
}

/** The error that is the very last line of a plain output, unless the model may have said it. */
const explainLastLine = (
  states: ReadonlyArray<State>,
  outputs: ReadonlyArray<string>,
  context: Failures.Context,
): Match | undefined => {
  // Beside an output with steps, the other one holds only the answer.
  const withSteps = states.filter(({ hasSteps }) => hasSteps)
  const lastErrors = (withSteps.length > 0 ? withSteps : states)
    .filter(({ errors, linesAfter }) => linesAfter === 0 && !errors[0]?.mayBeAnswer)
    .map(({ errors }) => errors)
  const endingIn = (kind: Printed["kind"]) =>
    lastErrors.filter(([last]) => last?.kind === kind).flat()

  const own = endingIn("error")
  if (own.length > 0) return explainSomehow(own, context)
  // Other programs use the same labels, so such a line needs a known cause and no answer beside it.
  const hasAnswer = outputs.filter((output) => output.trim() !== "").length > 1
  return hasAnswer ? undefined : explain(endingIn("labelled"), context)
}

const noticeIn = (answer: string): Match | undefined => {
  const notice = Notices.find(answer)
  return notice && { fault: notice.fault, line: notice.text }
}

/** A command that exits 0 has failed only if its CLI's result or its very last line says so. */
const explainSuccess = (
  states: ReadonlyArray<State>,
  outputs: ReadonlyArray<string>,
  context: Failures.Context,
): Match | undefined => {
  const failed = states.find(({ errors }) => errors[0]?.kind === "failed")
  if (failed !== undefined) return explainSomehow(failed.errors, context)
  const reported = states.find(({ finished }) => finished === "reported")
  if (reported?.answer?.trim() === "") return { fault: { reason: "empty_output" }, line: "" }
  if (reported !== undefined) return noticeIn(reported.answer ?? "")

  const notice = outputs.map(noticeIn).find((match) => match !== undefined)
  return explainLastLine(states, outputs, context) ?? notice
}

/** A command that has ended. */
export interface Ended {
  /** The end of each of its outputs. */
  readonly outputs: ReadonlyArray<string>
  /** It is `unknown` if the exit code was another program's, as in `codex exec … | tail`. */
  readonly exit: "success" | "error" | "unknown"
}

export interface Context extends Failures.Context, OwnLines.Author {}

const stateAfter = (text: string, author: OwnLines.Author): State =>
  OwnLines.split(text).map(OwnLines.reader(author)).reduce(onLine, initial)

/** Whether the CLI's own events, or its closing line, show that it finished a turn. */
export const showsAnswer = (outputs: ReadonlyArray<string>, author: OwnLines.Author): boolean =>
  outputs.some((output) => stateAfter(stripVTControlCharacters(output), author).finished)

/** The fault that the CLI itself reported, if it reported one. */
export const find = ({ outputs, exit }: Ended, context: Context): Match | undefined => {
  const texts = outputs.map((output) => stripVTControlCharacters(output))
  const states = texts.map((text) => stateAfter(text, context))
  // If the CLI has reported a success, then any failure is that of a later step.
  const hasSucceeded = states.some(({ finished }) => finished === "reported")
  const errors = hasSucceeded ? [] : states.flatMap((state) => state.errors)
  if (exit === "error") return explain(errors, context)
  const certain = explainSuccess(states, texts, context)
  if (exit === "success" || certain !== undefined) return certain
  const gaveUp = errors[0]?.kind !== "retry"
  return gaveUp ? explain(errors, context) : undefined
}
