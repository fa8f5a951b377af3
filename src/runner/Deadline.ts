// The pure rule for when and how a launch ends, given what has been observed of it so far.
// `Monitor` makes the observations and acts on the rule. All times are milliseconds since launch.
import * as Arr from "effect/Array"
import * as Data from "effect/Data"
import * as Duration from "effect/Duration"
import * as Order from "effect/Order"
import * as Durations from "../core/Durations.js"
import type { Exit, Line } from "../core/ProcessSpec.js"
import type { Fault } from "../lanes/Fault.js"
import type { LineParser, Retry } from "../lanes/Lane.js"

export interface Limits {
  /** How long the program may take to give its first sign of life. */
  readonly startup: Duration.Duration
  readonly overall: Duration.Duration
  /** How long the program may go on with its own retries, counted from the first failure. */
  readonly retry: Duration.Duration
  /** The program is ended as soon as it has signed in, which is all that a canary asks. */
  readonly untilSignedIn: boolean
  /** How long the program may print nothing. */
  readonly idle?: Duration.Duration | undefined
  /** How long a program that has finished may take to write its last records and exit (2s). */
  readonly exit?: Duration.Duration
  /** The size limit applies only to unread output, so that a long task can print any amount. */
  readonly boundsOnlyUnread?: boolean
}

/** The limits of a program that has one time limit for everything. */
export const singleLimit = (limit: Duration.Duration): Limits => ({
  startup: limit,
  overall: limit,
  retry: limit,
  untilSignedIn: false,
})

/** What has been observed of a program so far. */
export interface Observed<Parser> {
  /** The lane's parser, after all the lines that have been read. */
  readonly parser: Parser
  /** Some bytes came on stdout, although perhaps not yet a whole line. */
  readonly hasPrinted: boolean
  /** When the last line came on stdout or stderr. */
  readonly lastLineAt: number
  /** Some of the output was not read, because there was too much. */
  readonly outputTooLarge: boolean
  readonly exit: Exit | undefined
  readonly provisionalFaultAt: number | undefined
  readonly finishedAt: number | undefined
  /** The first and the latest of the failures that the program is still retrying. */
  readonly failedAt: { readonly first: number; readonly last: number } | undefined
}

export const initial = <Parser>(parser: Parser): Observed<Parser> => ({
  parser,
  hasPrinted: false,
  lastLineAt: 0,
  outputTooLarge: false,
  exit: undefined,
  provisionalFaultAt: undefined,
  finishedAt: undefined,
  failedAt: undefined,
})

const isPrinted = ({ source }: Line): boolean => source === "stdout" || source === "stderr"

/** Feeds lines to the parser, and notes the time of each change that starts a countdown. */
export const feed = <Parser extends LineParser<Parser>>(
  before: Observed<Parser>,
  lines: ReadonlyArray<Line>,
  now: number,
): Observed<Parser> => {
  const parser = lines.reduce((current, line) => current.feed(line), before.parser)
  const { provisionalFault, finished, retry } = parser.runState
  const isNewFailure = retry !== before.parser.runState.retry
  const failedAt = isNewFailure
    ? { first: before.failedAt?.first ?? now, last: now }
    : before.failedAt
  return {
    ...before,
    parser,
    lastLineAt: lines.some(isPrinted) ? now : before.lastLineAt,
    provisionalFaultAt: provisionalFault ? (before.provisionalFaultAt ?? now) : undefined,
    finishedAt: finished ? (before.finishedAt ?? now) : undefined,
    failedAt: retry ? failedAt : undefined,
  }
}

export type Ending = Data.TaggedEnum<{
  Exited: { readonly exit: Exit }
  /** The program has given all that we need, and is still running. */
  Finished: object
  /** The program's output shows that it cannot succeed. */
  Failed: { readonly fault: Fault }
  /** The program passed a time limit. */
  Overdue: { readonly fault: Fault }
}>
export const Ending = Data.taggedEnum<Ending>()

export interface Deadline {
  readonly at: number
  readonly ending: Ending
}

/** The `at` of a launch that ends without any wait. */
export const immediately = 0

export const outputTooLarge: Fault = {
  reason: "output_too_large",
  detail: "its output passed the size limit",
}

const timeToExit = Duration.seconds(2)

const byTime = Order.mapInput(Order.number, ({ at }: Deadline) => at)

/** Says when and how the launch ends, unless something more is observed first. */
export const next = (observed: Observed<LineParser<unknown>>, limits: Limits): Deadline => {
  const ending = immediateEnding(observed, limits)
  if (ending !== undefined) return { at: immediately, ending }

  const { alive, provisionalFault, retry } = observed.parser.runState
  const { finishedAt, provisionalFaultAt, failedAt } = observed
  const overall = timeLimit("outer_timeout", limits.overall)
  const candidates: Array<Deadline> = []
  if (finishedAt !== undefined) {
    const at = Math.min(finishedAt + Duration.toMillis(limits.exit ?? timeToExit), overall.at)
    candidates.push({ at, ending: Ending.Finished() })
  }
  if (provisionalFault !== undefined && provisionalFaultAt !== undefined) {
    const at = provisionalFaultAt + Duration.toMillis(provisionalFault.countsAfter)
    candidates.push({ at, ending: Ending.Failed({ fault: provisionalFault.fault }) })
  }
  if (retry !== undefined && failedAt !== undefined) {
    const budgetEndsAt = Math.min(failedAt.first + Duration.toMillis(limits.retry), overall.at)
    const at = endOfRetries(retry, failedAt.last, budgetEndsAt)
    candidates.push({ at, ending: Ending.Failed({ fault: retry.fault }) })
  }
  if (!alive && !observed.hasPrinted) candidates.push(timeLimit("startup_hang", limits.startup))
  if (limits.idle !== undefined && finishedAt === undefined && retry === undefined) {
    const idle = timeLimit("idle_timeout", limits.idle)
    candidates.push({ ...idle, at: observed.lastLineAt + idle.at })
  }

  // The first of equal deadlines wins, so the overall limit, which says the least, stands last.
  return Arr.min(Arr.append(candidates, overall), byTime)
}

const immediateEnding = (
  observed: Observed<LineParser<unknown>>,
  limits: Limits,
): Ending | undefined => {
  const { marker, fault } = observed.parser.runState
  if (observed.exit !== undefined) return Ending.Exited({ exit: observed.exit })
  if (limits.untilSignedIn && marker === "success") return Ending.Finished()
  if (fault !== undefined) return Ending.Failed({ fault })
  if (observed.outputTooLarge) return Ending.Failed({ fault: outputTooLarge })
  return undefined
}

const timeLimit = (reason: Fault["reason"], limit: Duration.Duration): Deadline => ({
  at: Duration.toMillis(limit),
  ending: Ending.Overdue({ fault: { reason, detail: Durations.format(limit) } }),
})

/** Says when to give up on a program that is retrying. */
const endOfRetries = (retry: Retry, lastFailureAt: number, budgetEndsAt: number): number => {
  if (retry.pauseMillis === undefined) return budgetEndsAt
  const nextTryAt = lastFailureAt + retry.pauseMillis
  if (nextTryAt > budgetEndsAt) return lastFailureAt
  // A try that began in time may have got through, and be silent because the model is thinking.
  return retry.mendsSilently ? Number.POSITIVE_INFINITY : budgetEndsAt
}
