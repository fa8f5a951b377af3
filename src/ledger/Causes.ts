// Why a ledger row failed, and what ends that failure. `health` and the gate both judge by these
// rules. What each reason means comes from `core/Reasons`.
import * as Reasons from "../core/Reasons.js"
import * as Failures from "../lanes/Failures.js"
import type { Fault } from "../lanes/Fault.js"
import { type Entry, failureText } from "./Entry.js"
import type { KnownLane } from "./KnownLanes.js"
import * as Noise from "./Noise.js"

/** A cause that has a title and repair steps. */
export type KnownCause = Reasons.ReportableKey | Reasons.NotFound

/** The cause of a failure that is the task's own, or that nothing explains. */
export const unexplained = "failed"

export type Cause = KnownCause | typeof unexplained

/** The lane did its part, and the prompt was too long or was refused, or its answer was cut off. */
export const inputFault = "input"

/** Why a row is not a success. */
export type RowCause = Cause | typeof inputFault

/** A fault that no retry gets past, so someone has to repair the lane. */
export type EnvironmentFault = Reasons.KeyWhere<{ lasts: "until_repaired" }> | Reasons.NotFound

/**
 * A failure that has done harm: a tool may have run, a process may be left, or a token was not
 * saved. The lane's next run usually succeeds and undoes none of that, so only a check that someone
 * runs on purpose closes an incident.
 */
export type Incident = Reasons.KeyWhere<{ lasts: "until_probe" | "until_deep_preflight" }>

const reasonsThatLast = (...wanted: ReadonlyArray<Reasons.Lasts>): ReadonlyArray<string> => {
  const rows = Object.entries(Reasons.table)
  return rows.filter(([, { lasts }]) => wanted.includes(lasts)).map(([reason]) => reason)
}

/** Makes a guard for the reasons that last so long. It uses a set, because it runs on every row. */
const guardFor = <Lasts extends Reasons.Lasts>(...wanted: ReadonlyArray<Lasts>) => {
  const reasons = new Set(reasonsThatLast(...wanted))
  return (word: string): word is Reasons.KeyWhere<{ lasts: Lasts }> => reasons.has(word)
}

const lastsUntilRepaired = guardFor("until_repaired")
const isTemporary = guardFor("temporarily")

export const isIncident: (word: string) => word is Incident = guardFor(
  "until_probe",
  "until_deep_preflight",
)

export const isEnvironmentFault = (word: string): word is EnvironmentFault =>
  lastsUntilRepaired(word) || Reasons.isNotFound(word)

export const isKnown = (word: string): word is KnownCause =>
  isEnvironmentFault(word) || isTemporary(word) || isIncident(word)

/** A reason that names no fault of a lane, such as `exit_code`, gives the cause `unexplained`. */
export const fromReason = (reason: string): Cause => (isKnown(reason) ? reason : unexplained)

const neverCounts = guardFor("never")

/** Whether this reason says that a run reached the model, and that its input was at fault. */
export const isInputFault = (word: string): boolean =>
  neverCounts(word) && Reasons.table[word].error === "RunFailed"

const rowCauseOf = (reason: string): RowCause =>
  isInputFault(reason) ? inputFault : fromReason(reason)

/** The incident that a row records. Another tool's row records none, whatever its reason says. */
export const incidentOf = ({ ours, reason }: Entry): Incident | undefined =>
  ours && isIncident(reason) ? reason : undefined

const withoutNoise = (text: string): string =>
  Noise.withoutToolRefusals(Noise.withoutMcp(text.slice(-2000)))

/** What a row says about its lane: its status, and its text without the errors of others. */
const textOf = (entry: Entry): string => {
  const status = entry.status.slice(0, 40).replace("http_", "http ")
  const reason = withoutNoise(entry.reason)
  const stderrTail = withoutNoise(entry.stderrTail)
  return `${status} ${failureText({ reason, stderrTail })}`
}

/** The fault that a row's status and text name. With `now`, it includes the wait that they name. */
export const faultInText = (
  entry: Entry,
  programs: ReadonlyArray<string>,
  now?: number,
): Fault | undefined => {
  const { provider } = entry
  const text = textOf(entry)
  return Failures.classify(text, { programs: [...programs, provider, provider.toLowerCase()], now })
}

/** Works out the cause of a row that we did not classify ourselves. */
const inferCause = (entry: Entry, programs: ReadonlyArray<string>): RowCause => {
  const { reason, status, provider, time, retryAt } = entry
  if (entry.signedOut) return "auth_required"
  // Another tool's `file_not_found` is not about the lane's program.
  const isAboutOtherThing =
    Reasons.isNotFound(reason) && reason.toLowerCase() !== `${provider.toLowerCase()}_not_found`
  if (isEnvironmentFault(reason) && !isAboutOtherThing) return reason

  const fault = faultInText(entry, programs)
  if (fault === undefined && isInputFault(reason)) return inputFault
  if (fault === undefined) return [reason, status].find(isTemporary) ?? unexplained
  if (retryAt === undefined) return rowCauseOf(fault.reason)
  // A rate limit with a long wait is a spent quota.
  const waitSeconds = (retryAt - time) / 1000
  return rowCauseOf(Failures.withWait(fault, waitSeconds).reason)
}

/** `programs` are those whose absence is a lane's fault. */
export const causeOf = (entry: Entry, programs: ReadonlyArray<string>): RowCause => {
  // We classified our own rows by the lane's error lines alone. Their text is not read again,
  // because it may be a task's output, which can quote any error.
  const isClassified = entry.ours && entry.reason !== ""
  return isClassified ? rowCauseOf(entry.reason) : inferCause(entry, programs)
}

/** The words that mark a deliberate stop. Only other tools' ledgers use the last two. */
const skipWords: ReadonlySet<string> = new Set([
  ...reasonsThatLast("never"),
  "cooldown",
  "interrupted",
  "no-cheap-executor",
  "spec-missing-context",
])

const failedStatus = /^(?:-?\d+|http_\d+|network|time-?out)$|error|fail/i

/**
 * Whether a row that is not a success counts against its lane. A deliberate stop and a fault of the
 * input do not. A launch that failed for want of a runtime looks just like a stop, so the cause
 * decides there.
 */
export const countsAgainstLane = (entry: Entry, cause: RowCause): cause is Cause => {
  const { ours, status, reason, launched, signedOut } = entry
  if (cause === inputFault) return false
  const isSkipped = skipWords.has(status) || (ours && skipWords.has(reason))
  if (isSkipped) return cause === "runtime_missing" || signedOut
  return launched !== false || failedStatus.test(status) || isEnvironmentFault(cause)
}

const inputFaultPatterns = Failures.table
  .filter(([meaning]) => isInputFault(meaning))
  .map(([, patterns]) => new RegExp(patterns.map(({ source }) => source).join("|"), "i"))

/**
 * Whether a failure counts against its lane whatever its cause is. This reads only a few rows of
 * the table, so it is much cheaper than `causeOf`. If it says no, `countsAgainstLane` has to decide.
 */
export const surelyCounts = (entry: Entry): boolean => {
  if (entry.ours || isInputFault(entry.reason)) return false
  if (!countsAgainstLane(entry, unexplained)) return false
  const text = textOf(entry)
  return !inputFaultPatterns.some((pattern) => pattern.test(text))
}

/** A command whose success closes an incident. */
export type Check = "probe" | "deep_preflight"

const checkByLasts: Record<(typeof Reasons.table)[Incident]["lasts"], Check> = {
  until_probe: "probe",
  until_deep_preflight: "deep_preflight",
}

/** The check that closes an incident. There is none for a lane that only `exec` uses. */
export const closingCheck = (lane: KnownLane, incident: Incident): Check | undefined =>
  lane.runnable ? checkByLasts[Reasons.table[incident].lasts] : undefined

/** When a lane last passed each check, in epoch milliseconds. */
export type LastPassed = Readonly<Record<Check, number>>

export const neverPassed: LastPassed = { probe: -Infinity, deep_preflight: -Infinity }

/** The check that a successful row records, if it is a check's. */
export const checkPassedBy = ({ ours, op, proves }: Entry): Check | undefined => {
  if (!ours) return undefined
  if (proves === "isolation") return "probe"
  // Of all preflights, only a deep one writes a success to the ledger.
  return op === "preflight" ? "deep_preflight" : undefined
}

/** Updates the times with a successful row, if that row is a check's. */
export const updateLastPassed = (lastPassed: LastPassed, success: Entry): LastPassed => {
  const check = checkPassedBy(success)
  if (check === undefined) return lastPassed
  return { ...lastPassed, [check]: Math.max(lastPassed[check], success.time) }
}
