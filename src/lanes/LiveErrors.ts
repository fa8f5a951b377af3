// Says what an agent CLI that is still running is stuck on. A tool or a test can print any error,
// so this believes only the CLI's own structured events and its dated log, and only the latest.
import type { OwnError, Retried, RetryLog } from "./ErrorFacts.js"
import * as ErrorLines from "./ErrorLines.js"
import type * as Failures from "./Failures.js"
import * as OwnLines from "./OwnLines.js"
import * as Programs from "./Programs.js"

/** The end of what a running command has written so far. */
export interface Written {
  readonly outputs: ReadonlyArray<string>
  /** The file that its CLI was asked to log to. */
  readonly log: string
}

export interface Context extends Failures.Context {
  readonly cli: Programs.Program
  readonly now: number
  /** The command is the CLI itself. Otherwise it may be any script, which could replay events. */
  readonly isDirect: boolean
  /** A line of a log that is older than this is history. */
  readonly maxAgeMillis: number
}

export interface Stuck extends ErrorLines.Match {
  /** The number of the try that failed. It is absent if the CLI has given up. */
  readonly attempt: number | undefined
}

interface Reported {
  readonly error: OwnError
  readonly attempt?: number | undefined
}

/** Only whole lines count, and only so many, because this is asked again as the output grows. */
const lastLines = (output: string): ReadonlyArray<string> => output.split("\n").slice(-200, -1)

const lastEvent = (output: string, { cli, isDirect }: Context): Reported | undefined => {
  const read = OwnLines.reader({ cli })
  const allLines = lastLines(output).filter((line) => line.trim() !== "")
  // The CLI's own log may stand among its events. In a script, any later line is further work.
  const lines = isDirect ? allLines.filter((line) => line.startsWith("{")) : allLines
  const last = read(lines.at(-1) ?? "")
  const hasOpened = lines.slice(0, -1).some((line) => line.startsWith('{"type":'))
  if (last.kind !== "event" || !(isDirect || hasOpened)) return undefined

  const [report] = last.reports
  if (report?.kind === "error" && report.attempt !== undefined) return report
  // A script goes on by itself after its CLI has given up.
  return report?.kind === "failed" && isDirect ? { error: report.error } : undefined
}

const lastLogged = (text: string, log: RetryLog, context: Context): Retried | undefined => {
  if (log.toolHeading?.test(text)) return undefined
  const retries = lastLines(text).flatMap((line) => {
    const [, time = "", message = ""] = /^(\S{20,40}) +(.*)/.exec(line) ?? []
    const isRecent = Math.abs(context.now - Date.parse(time)) <= context.maxAgeMillis
    return (isRecent && log.read(message)) || []
  })
  return retries.at(-1)
}

export const retryLogOf = (cli: Programs.Program): RetryLog | undefined =>
  Programs.allFacts.find((facts) => facts.cli === cli)?.errors?.forms.retryLog

/** The latest error in each output and in the log, where its cause is known. */
export const find = ({ outputs, log }: Written, context: Context): ReadonlyArray<Stuck> => {
  const retryLog = context.isDirect ? retryLogOf(context.cli) : undefined
  // A CLI logs either among its steps or to the file, and its answer could look like a log.
  const logs = retryLog?.toolHeading === undefined ? [log] : outputs
  const reported = [
    ...outputs.map((output) => lastEvent(output, context)),
    ...logs.map((text) => retryLog && lastLogged(text, retryLog, context)),
  ]
  return reported.flatMap((each) => {
    const match = each && ErrorLines.matchOf(each.error, context)
    return match ? [{ ...match, attempt: each.attempt }] : []
  })
}
