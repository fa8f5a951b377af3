// Parses the output of a program whose stdout is the answer, provided that it exits 0.
import { stripVTControlCharacters } from "node:util"
import * as Either from "effect/Either"
import * as List from "effect/List"
import type { Exit, Line } from "../../core/ProcessSpec.js"
import * as ErrorLines from "../ErrorLines.js"
import * as Failures from "../Failures.js"
import * as Fault from "../Fault.js"
import {
  type Answer,
  initialRunState,
  type OutputParser,
  type Question,
  type RunState,
} from "../Lane.js"
import * as OwnLines from "../OwnLines.js"
import * as Prompts from "../Prompts.js"
import * as ErrorOutput from "./ErrorOutput.js"

/**
 * The lines of stdout. They are joined in batches, because a string that grows by one line at a
 * time takes 64 bytes for each line, however short it is.
 */
interface LineBuffer {
  /** The older lines, each with its newline. */
  readonly joined: string
  /** The latest lines, newest first. */
  readonly recent: List.List<string>
  readonly recentCount: number
}

const emptyBuffer: LineBuffer = { joined: "", recent: List.nil(), recentCount: 0 }

const linesPerBatch = 1024

const toText = ({ joined, recent }: LineBuffer): string => {
  const lines = List.toArray(recent).reverse()
  return joined + [...lines, ""].join("\n")
}

const append = ({ joined, recent, recentCount }: LineBuffer, line: string): LineBuffer => {
  const buffer = { joined, recent: List.cons(line, recent), recentCount: recentCount + 1 }
  return buffer.recentCount < linesPerBatch ? buffer : { ...emptyBuffer, joined: toText(buffer) }
}

interface State {
  readonly stdout: LineBuffer
  /** The last fault that any line on stderr named. It only explains a run that failed anyway. */
  readonly hint: Fault.Fault | undefined
  /** The program shows neither its start-up nor its sign-in, so only an error line changes this. */
  readonly runState: RunState
  readonly errorOutput: ReadonlyArray<string>
}

const initialState: State = {
  stdout: emptyBuffer,
  hint: undefined,
  runState: initialRunState,
  errorOutput: [],
}

/** Any output on stdout begins an answer, which withdraws an earlier error. */
const onStdout = ({ stdout, hint, errorOutput }: State, line: string): State => ({
  stdout: append(stdout, line),
  hint,
  runState: initialRunState,
  errorOutput,
})

const errorLabel = /^\W{0,3}(?:[\w.-]{1,40}: )?(?:\w{0,30}error|fatal|HTTP|[45]\d\d)\b|\bretry/i

const readsAsError = (line: string): boolean => errorLabel.test(line) || OwnLines.isError(line)

const runStateAfterError = (fault: Fault.Fault): RunState => {
  if (!Fault.isTransient(fault)) {
    return { ...initialRunState, provisionalFault: { fault, countsAfter: "500 millis" } }
  }
  const pauseMillis = fault.retryAfterSeconds && fault.retryAfterSeconds * 1000
  return { ...initialRunState, retry: { fault, pauseMillis, mendsSilently: false } }
}

const onStderr = (state: State, rawLine: string, context: Failures.Context): State => {
  const line = stripVTControlCharacters(Failures.truncate(rawLine))
  const errorOutput = ErrorOutput.keepLast(state.errorOutput, line)
  const fault = Failures.classify(line, context)
  if (fault === undefined) return { ...state, errorOutput }

  // Progress on stderr may quote the model, so only a line that reads as an error can end the run.
  const canEndRun = state.stdout === emptyBuffer && readsAsError(line)
  const runState = canEndRun ? runStateAfterError(fault) : state.runState
  return { ...state, errorOutput, hint: fault, runState }
}

/** A shell exits with this code when it cannot find a command. */
const commandNotFoundCode = 127

const judge = (
  state: State,
  exit: Exit | undefined,
  context: Failures.Context,
): Either.Either<Answer, Fault.Fault> => {
  const text = toText(state.stdout).trimEnd()
  const exitFault = Fault.fromExit(exit)
  // Some agent CLIs print their own errors on stdout, and a wrapper may lose their exit code.
  const ended = { outputs: [text.slice(-65_536)], exit: exitFault ? "error" : "success" } as const
  const printed = ErrorLines.find(ended, context)?.fault
  if (exitFault === undefined && text !== "") {
    return printed
      ? Either.left(printed)
      : Either.right({ text, toolCallsDenied: 0, usage: undefined })
  }
  const cause = state.hint ?? printed
  if (cause !== undefined) return Either.left(cause)
  if (exit?.code === commandNotFoundCode) return Either.left({ reason: "runtime_missing" })
  return Either.left(exitFault ?? { reason: "empty_output", detail: "it printed nothing" })
}

/** Some programs print their errors on stdout. The other lines there may be an answer. */
const errorOutputOf = ({ errorOutput, stdout }: State): string => {
  if (errorOutput.length > 0) return errorOutput.join("\n")
  const lastLines = toText(stdout).slice(-65_536).split("\n").slice(-10).map(Failures.truncate)
  const errors = lastLines.filter(readsAsError)
  return errors.reduce(ErrorOutput.keepLast, []).join("\n")
}

export const create = (question: Question): OutputParser => {
  const context = ErrorOutput.contextOf(question)
  const isEcho = Prompts.echoDetector(question.prompt, ["stderr"])

  const onLine = (state: State, line: Line): State => {
    if (line.source === "stdout") return onStdout(state, line.text)
    return isEcho(line) ? state : onStderr(state, line.text, context)
  }

  const parserAt = (state: State): OutputParser => ({
    feed: (line) => parserAt(onLine(state, line)),
    runState: state.runState,
    get errorOutput() {
      return errorOutputOf(state)
    },
    filesToRead: () => [],
    judge: (exit) => judge(state, exit, context),
  })
  return parserAt(initialState)
}
