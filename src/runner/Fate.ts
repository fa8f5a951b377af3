// When a run's fate is known: a pure decision on what has been heard, and when.
import * as Arr from "effect/Array"
import * as Data from "effect/Data"
import * as Duration from "effect/Duration"
import * as Order from "effect/Order"
import * as Durations from "../core/Durations.js"
import type { Exit, Line } from "../core/Launch.js"
import type { Fault } from "../lanes/Fault.js"
import type { LineParser, Retry } from "../lanes/Lane.js"

export interface Limits {
  /** For the first sign of life. */
  readonly startup: Duration.Duration
  readonly overall: Duration.Duration
  /** For the program's own retries, from the first failure. */
  readonly retry: Duration.Duration
  /** A canary has what it came for at the success marker. */
  readonly untilSignedIn: boolean
}

/** Times are milliseconds since the launch. */
export interface Heard<L> {
  readonly parser: L
  /** Bytes came on stdout, perhaps not yet a whole line. */
  readonly printing: boolean
  /** Some of its output was not read, because there was too much. */
  readonly flooded: boolean
  readonly exit: Exit | undefined
  readonly doubtedAt: number | undefined
  readonly finishedAt: number | undefined
  /** The first and the latest of the failures that it has not got past. */
  readonly failedAt: { readonly first: number; readonly last: number } | undefined
}

export type Ending = Data.TaggedEnum<{
  Exited: { readonly exit: Exit }
  /** We have what we came for, and the program is still running. */
  Satisfied: object
  Failed: { readonly fault: Fault }
  Overdue: { readonly fault: Fault }
}>
export const Ending = Data.taggedEnum<Ending>()

/** How long a program that has finished may take to write its last records and exit. */
const linger = Duration.seconds(2)

export const flood: Fault = {
  reason: "output_too_large",
  detail: "its output passed the size limit",
}

export const begin = <L>(parser: L): Heard<L> => ({
  parser,
  printing: false,
  flooded: false,
  exit: undefined,
  doubtedAt: undefined,
  finishedAt: undefined,
  failedAt: undefined,
})

export const feed = <L extends LineParser<L>>(
  heard: Heard<L>,
  lines: ReadonlyArray<Line>,
  now: number,
): Heard<L> => {
  const parser = lines.reduce((before, line) => before.feed(line), heard.parser)
  const { provisionalFault, finished, retry } = parser.runState
  const isNews = retry !== undefined && retry !== heard.parser.runState.retry
  return {
    ...heard,
    parser,
    doubtedAt: provisionalFault === undefined ? undefined : (heard.doubtedAt ?? now),
    finishedAt: finished ? (heard.finishedAt ?? now) : undefined,
    failedAt: isNews ? { first: heard.failedAt?.first ?? now, last: now } : retry && heard.failedAt,
  }
}

export interface Due {
  readonly at: number
  readonly ending: Ending
}

/** When to give up on a program that is retrying. Not on a try that began in time and may be thinking. */
const giveUpAt = ({ pauseMillis, mendsSilently }: Retry, lastFailure: number, spentAt: number) => {
  if (pauseMillis === undefined) return spentAt
  if (lastFailure + pauseMillis > spentAt) return lastFailure
  return mendsSilently ? Number.POSITIVE_INFINITY : spentAt
}

/** How and when the run ends, unless something more is heard first. */
export const next = (heard: Heard<LineParser<unknown>>, limits: Limits): Due => {
  const { alive, marker, fault, provisionalFault, retry } = heard.parser.runState
  if (heard.exit !== undefined) return { at: 0, ending: Ending.Exited({ exit: heard.exit }) }
  if (limits.untilSignedIn && marker === "success") return { at: 0, ending: Ending.Satisfied() }
  if (fault !== undefined || heard.flooded)
    return { at: 0, ending: Ending.Failed({ fault: fault ?? flood }) }

  const overdue = (reason: Fault["reason"], limit: Duration.Duration): Due => ({
    at: Duration.toMillis(limit),
    ending: Ending.Overdue({ fault: { reason, detail: Durations.format(limit) } }),
  })
  const overall = overdue("outer_timeout", limits.overall)
  const due: Array<Due> = []
  if (heard.finishedAt !== undefined) {
    due.push({
      at: Math.min(heard.finishedAt + Duration.toMillis(linger), overall.at),
      ending: Ending.Satisfied(),
    })
  }
  if (provisionalFault !== undefined && heard.doubtedAt !== undefined) {
    due.push({
      at: heard.doubtedAt + Duration.toMillis(provisionalFault.patience),
      ending: Ending.Failed({ fault: provisionalFault.fault }),
    })
  }
  if (retry !== undefined && heard.failedAt !== undefined) {
    const spentAt = Math.min(heard.failedAt.first + Duration.toMillis(limits.retry), overall.at)
    due.push({
      at: giveUpAt(retry, heard.failedAt.last, spentAt),
      ending: Ending.Failed({ fault: retry.fault }),
    })
  }
  if (!alive && !heard.printing) due.push(overdue("startup_hang", limits.startup))
  return Arr.min(
    Arr.append(due, overall),
    Order.mapInput(Order.number, ({ at }: Due) => at),
  )
}
