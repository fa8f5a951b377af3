// One row of a ledger, ours or another tool's. Checked by hand and not by Schema: the gate loads no Effect, and
// `health` reads a million rows in little more time than `JSON.parse` takes.
import { timeOf } from "../core/IsoTime.js"
import { objectIn, textOf } from "./Json.js"

export interface Entry {
  /** In epoch milliseconds, as is `retryAt`. */
  readonly time: number
  readonly provider: string
  /** `ok`, an exit code or a word. */
  readonly status: string
  /** The row says that it failed, whatever its status. */
  readonly denied: boolean
  readonly launched: boolean | undefined
  /** We wrote it, so `reason` is a verdict. In another tool's row, that is just more text. */
  readonly ours: boolean
  readonly op: string
  readonly proves: string
  readonly reason: string
  /** Our own words on an incident. */
  readonly guidance: string
  readonly stderrTail: string
  readonly retryAt: number | undefined
  readonly cwd: string
}

/** A longer row is unreadable. Real ones are under a kilobyte. */
export const maxLength = 1024 * 1024

const statusOf = (status: unknown, answered: boolean): string => {
  // Null is how some writers leave a field out, and how Node reports a child that never started or was killed.
  if (status === undefined || (status === null && answered)) return "ok"
  return typeof status === "string" || typeof status === "number"
    ? String(status).trim().toLowerCase()
    : "error"
}

/** `undefined` unless the line is a JSON object with a time and a provider. */
export const parse = (line: string): Entry | undefined => {
  const row = line.length > maxLength ? undefined : objectIn(line)
  if (row === undefined) return undefined
  const time = timeOf(row.t)
  // Spelled two ways it would be two lanes, and a success of one would clear nothing of the other.
  const provider = textOf(row.provider).trim().normalize()
  if (time === undefined || provider === "") return undefined
  return {
    time,
    provider,
    status: statusOf(row.status, row.ok === true || (typeof row.out === "number" && row.out > 0)),
    denied: row.ok === false || row.timedOut === true || row.out === 0 || row.out === "0",
    launched: typeof row.launched === "boolean" ? row.launched : undefined,
    ours: typeof row.v === "number" && typeof row.op === "string",
    op: textOf(row.op),
    proves: textOf(row.proves),
    reason: textOf(row.reason),
    guidance: textOf(row.guidance),
    stderrTail: textOf(row.stderrTail),
    retryAt: timeOf(row.retry_at),
    cwd: textOf(row.cwd),
  }
}
