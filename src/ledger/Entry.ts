// One row of a ledger, which is ours or another tool's. Rows are checked by hand and not by Schema,
// because the gate loads no Effect, and because `health` must read a million rows in little more
// time than `JSON.parse` takes.
import { stripVTControlCharacters } from "node:util"
import { asString, type JsonObject, parseObject } from "../core/LooseJson.js"
import { timeOf } from "../core/TimeText.js"

/** A text field that the row lacks is the empty string. */
export interface Entry {
  /** The time of the row, in epoch milliseconds. */
  readonly time: number
  /** The name of the lane, as the row spells it. `KnownLanes.keyOf` says which lane that is. */
  readonly provider: string
  /** `ok`, an exit code, or some other word in lower case. */
  readonly status: string
  /** Whether another field says that the run failed, whatever its status is. */
  readonly markedFailed: boolean
  /** Whether another tool's row has no answer, and ends with the bare words `Not logged in`. */
  readonly signedOut: boolean
  readonly launched: boolean | undefined
  /** Whether a command succeeded without an answer of the lane's CLI, and so shows nothing of it. */
  readonly unanswered: boolean
  /** Whether lanekeeper wrote the row. Only then can `reason` be taken as the cause. */
  readonly ours: boolean
  /** The operation that wrote the row, such as `run` or `preflight`. */
  readonly op: string
  /** This is `isolation` on the last row of a probe that passed. */
  readonly proves: string
  readonly reason: string
  readonly subreason: string
  /** The guidance of an incident's error. */
  readonly guidance: string
  readonly stderrTail: string
  /** When the lane may be tried again, in epoch milliseconds. */
  readonly retryAt: number | undefined
  readonly cwd: string
  readonly label: string
  /** The machine that wrote the row, in a ledger that several share. */
  readonly host: string
  /** A figure that the row lacks is 0. */
  readonly inputTokens: number
  readonly cachedTokens: number
  readonly outputTokens: number
  readonly costUsd: number
}

/** A longer row counts as unreadable. Real rows are under a kilobyte. */
export const maxLength = 1024 * 1024

const asAmount = (value: unknown): number => (typeof value === "number" && value > 0 ? value : 0)

const showsAnswer = ({ out }: JsonObject): boolean => typeof out === "number" && out > 0

const statusOf = (row: JsonObject): string => {
  const { status } = row
  if (typeof status === "string" || typeof status === "number") {
    return String(status).trim().toLowerCase()
  }
  if (status === undefined) return "ok"
  // Some writers leave a field out by setting it to null. Node also reports null for a child that
  // never started or was killed, so null is a success only beside a sign of an answer.
  const answered = row.ok === true || showsAnswer(row)
  return status === null && answered ? "ok" : "error"
}

/** The words must be the whole last line, because a healthy CLI can log them inside another. */
const endsSignedOut = (text: string): boolean => {
  const end = text.slice(-200)
  // This runs on every row, and few rows pass the first test.
  if (!/logged in/i.test(end)) return false
  return /(?:^|[\r\n])\s*(?:error: )?not logged in[.!]?\s*$/i.test(stripVTControlCharacters(end))
}

/** Returns `undefined` unless the line is a JSON object with a time and a provider. */
export const parse = (line: string): Entry | undefined => {
  if (line.length > maxLength) return undefined
  const row = parseObject(line)
  if (row === undefined) return undefined
  const time = timeOf(row.t)
  // Two spellings of a name would be two lanes, and a success of one would not clear the other.
  const provider = asString(row.provider).trim().normalize()
  if (time === undefined || provider === "") return undefined
  const ours = typeof row.v === "number" && typeof row.op === "string"
  const reason = asString(row.reason)
  const stderrTail = asString(row.stderrTail)
  return {
    time,
    provider,
    status: statusOf(row),
    markedFailed: row.ok === false || row.timedOut === true || row.out === 0 || row.out === "0",
    signedOut: !ours && !showsAnswer(row) && (endsSignedOut(reason) || endsSignedOut(stderrTail)),
    launched: typeof row.launched === "boolean" ? row.launched : undefined,
    unanswered: ours && row.answered === false,
    ours,
    op: asString(row.op),
    proves: asString(row.proves),
    reason,
    subreason: asString(row.subreason),
    guidance: asString(row.guidance),
    stderrTail,
    retryAt: timeOf(row.retry_at),
    cwd: asString(row.cwd),
    label: asString(row.label),
    host: asString(row.host),
    inputTokens: asAmount(row.in),
    cachedTokens: asAmount(row.cached),
    outputTokens: asAmount(row.out),
    costUsd: asAmount(row.cost_usd),
  }
}

/** This is the one definition of success, which `health` and the gate share. */
export const isSuccess = ({ status, markedFailed, signedOut, launched }: Entry): boolean =>
  (status === "ok" || status === "0") && !markedFailed && !signedOut && launched !== false

/**
 * An `exec` that was run without `--lane` has the provider `exec`, which is not a lane. One that
 * succeeded without an answer of the lane's CLI neither counts for the lane nor against it.
 */
export const isAboutLane = ({ provider, ours, unanswered }: Entry): boolean =>
  !(ours && provider === "exec") && !unanswered

/** All that a row says about its failure. A long text keeps its end, where the cause stands. */
export const failureText = ({
  reason,
  stderrTail,
}: Pick<Entry, "reason" | "stderrTail">): string => {
  const text = `${reason.slice(-500)} ${stderrTail.slice(-2000)}`
  return stripVTControlCharacters(text).trim().normalize()
}
