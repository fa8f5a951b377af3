// Listens to a program whose stdout is the answer, and whose exit code says whether it is one.
import { stripVTControlCharacters } from "node:util"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import type { Exit } from "../../core/Launch.js"
import * as ErrorLines from "../ErrorLines.js"
import * as Failures from "../Failures.js"
import { crashOf, type Fault, isPassing } from "../Fault.js"
import { type Answer, type Listener, noSigns, type Question, type Signs } from "../Lane.js"
import * as Prompts from "../Prompts.js"
import * as Complaints from "./Complaints.js"

interface Notes {
  readonly stdout: string
  /** The last failure that any line on stderr named. It explains only a run that failed anyway. */
  readonly remark?: Fault | undefined
  /** From a line that calls itself an error, with no answer begun since. */
  readonly alarm?: Pick<Signs, "doubt" | "retry"> | undefined
  readonly lastWords: ReadonlyArray<string>
}

const errorLabel = /^\W{0,3}(?:[\w.-]{1,40}: )?(?:\w{0,30}error|fatal|HTTP|[45]\d\d)\b|\bretry/i

const alarmOf = (fault: Fault): Notes["alarm"] =>
  isPassing(fault)
    ? {
        doubt: undefined,
        retry: { fault, pauseMillis: fault.retryAfterSeconds && fault.retryAfterSeconds * 1000, mendsSilently: false },
      }
    : { doubt: { fault, patience: "500 millis" } }

const hearStderr = (notes: Notes, raw: string, context: Failures.Context): Notes => {
  const text = stripVTControlCharacters(Failures.opening(raw))
  const fault = Failures.classify(text, context)
  const lastWords = Complaints.keepLast(notes.lastWords, text)
  if (fault === undefined) return { ...notes, lastWords }
  // Progress on stderr may quote the model, so only a line that reads as an error can end the run.
  const alarms = notes.stdout === "" && (errorLabel.test(text) || Option.isSome(ErrorLines.find(text, context)))
  return { ...notes, lastWords, remark: fault, alarm: alarms ? alarmOf(fault) : notes.alarm }
}

const judge = (notes: Notes, exit: Exit | undefined, context: Failures.Context): Either.Either<Answer, Fault> => {
  const text = notes.stdout.trimEnd()
  const crash = crashOf(exit)
  if (crash === undefined && text !== "") return Either.right({ text, toolCallsDenied: 0, usage: undefined })
  // Some agent CLIs print their own errors on stdout.
  const printed = Option.getOrUndefined(ErrorLines.find(text.slice(-65_536), context))?.fault
  const missing: Fault | undefined = exit?.code === 127 ? { reason: "runtime_missing" } : undefined
  return Either.left(
    notes.remark ?? printed ?? missing ?? crash ?? { reason: "empty_output", detail: "it printed nothing" },
  )
}

export const listen = (question: Question): Listener => {
  const context = Complaints.contextOf(question)
  const isEcho = Prompts.echoOf(question.prompt, ["stderr"])
  const after = (notes: Notes): Listener => ({
    hear: (line) => {
      if (line.source === "stdout")
        return after({ ...notes, stdout: `${notes.stdout}${line.text}\n`, alarm: undefined })
      return after(isEcho(line) ? notes : hearStderr(notes, line.text, context))
    },
    // It has no sign of a start-up, and none of a sign-in short of its exit.
    signs: { ...noSigns, ...notes.alarm },
    get lastWords() {
      return notes.lastWords.join("\n")
    },
    exhibits: () => [],
    judge: (exit) => judge(notes, exit, context),
  })
  return after({ stdout: "", lastWords: [] })
}
