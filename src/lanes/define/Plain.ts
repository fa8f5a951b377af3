// Listens to a program whose stdout is the answer, and whose exit code says whether it is one.
import { stripVTControlCharacters } from "node:util"
import * as Either from "effect/Either"
import * as List from "effect/List"
import * as Option from "effect/Option"
import type { Exit } from "../../core/Launch.js"
import * as ErrorLines from "../ErrorLines.js"
import * as Failures from "../Failures.js"
import { crashOf, type Fault, isPassing } from "../Fault.js"
import {
  type Answer,
  initialRunState,
  type OutputParser,
  type Question,
  type RunState,
} from "../Lane.js"
import * as Prompts from "../Prompts.js"
import * as Complaints from "./Complaints.js"

/** The lines of stdout. A string that grew by one line at a time would take 64 bytes for each, however short. */
interface Printed {
  /** The older lines, each with its newline. */
  readonly joined: string
  /** The latest lines, newest first. */
  readonly recent: List.List<string>
  readonly recentCount: number
}

const nothingPrinted: Printed = { joined: "", recent: List.nil(), recentCount: 0 }

const linesPerJoin = 1024

const textOf = ({ joined, recent }: Printed): string =>
  joined + [...List.toArray(recent).reverse(), ""].join("\n")

const append = ({ joined, recent, recentCount }: Printed, line: string): Printed => {
  const printed = { joined, recent: List.cons(line, recent), recentCount: recentCount + 1 }
  return printed.recentCount < linesPerJoin
    ? printed
    : { ...nothingPrinted, joined: textOf(printed) }
}

interface Notes {
  readonly stdout: Printed
  /** The last failure that any line on stderr named. It explains only a run that failed anyway. */
  readonly remark?: Fault | undefined
  /** From a line that calls itself an error, with no answer begun since. */
  readonly alarm?: Pick<RunState, "provisionalFault" | "retry"> | undefined
  readonly errorOutput: ReadonlyArray<string>
}

const errorLabel = /^\W{0,3}(?:[\w.-]{1,40}: )?(?:\w{0,30}error|fatal|HTTP|[45]\d\d)\b|\bretry/i

const alarmOf = (fault: Fault): Notes["alarm"] =>
  isPassing(fault)
    ? {
        provisionalFault: undefined,
        retry: {
          fault,
          pauseMillis: fault.retryAfterSeconds && fault.retryAfterSeconds * 1000,
          mendsSilently: false,
        },
      }
    : { provisionalFault: { fault, patience: "500 millis" } }

const hearStdout = ({ stdout, remark, errorOutput }: Notes, line: string): Notes => ({
  stdout: append(stdout, line),
  remark,
  alarm: undefined,
  errorOutput,
})

const hearStderr = (notes: Notes, raw: string, context: Failures.Context): Notes => {
  const text = stripVTControlCharacters(Failures.opening(raw))
  const fault = Failures.classify(text, context)
  const errorOutput = Complaints.keepLast(notes.errorOutput, text)
  if (fault === undefined) return { ...notes, errorOutput }
  // Progress on stderr may quote the model, so only a line that reads as an error can end the run.
  const alarms =
    notes.stdout === nothingPrinted &&
    (errorLabel.test(text) || Option.isSome(ErrorLines.find(text, context)))
  return { ...notes, errorOutput, remark: fault, alarm: alarms ? alarmOf(fault) : notes.alarm }
}

const judge = (
  notes: Notes,
  exit: Exit | undefined,
  context: Failures.Context,
): Either.Either<Answer, Fault> => {
  const text = textOf(notes.stdout).trimEnd()
  const crash = crashOf(exit)
  if (crash === undefined && text !== "")
    return Either.right({ text, toolCallsDenied: 0, usage: undefined })
  // Some agent CLIs print their own errors on stdout.
  const printed = Option.getOrUndefined(ErrorLines.find(text.slice(-65_536), context))?.fault
  const missing: Fault | undefined = exit?.code === 127 ? { reason: "runtime_missing" } : undefined
  return Either.left(
    notes.remark ??
      printed ??
      missing ??
      crash ?? { reason: "empty_output", detail: "it printed nothing" },
  )
}

export const parser = (question: Question): OutputParser => {
  const context = Complaints.contextOf(question)
  const isEcho = Prompts.echoOf(question.prompt, ["stderr"])
  const after = (notes: Notes): OutputParser => ({
    feed: (line) => {
      if (line.source === "stdout") return after(hearStdout(notes, line.text))
      return after(isEcho(line) ? notes : hearStderr(notes, line.text, context))
    },
    // It has no sign of a start-up, and none of a sign-in short of its exit.
    runState: notes.alarm === undefined ? initialRunState : { ...initialRunState, ...notes.alarm },
    errorOutput: notes.errorOutput.join("\n"),
    filesToRead: () => [],
    judge: (exit) => judge(notes, exit, context),
  })
  return after({ stdout: nothingPrinted, errorOutput: [] })
}
