// The one table that says which fault an error text names. It joins `CommonErrors` and the words of
// each lane. Classify only a program's own errors, because a model can quote any of these texts.
// The gate bundles this file, so it must not import Effect.
import * as Reasons from "../core/Reasons.js"
import * as Subreasons from "../core/Subreasons.js"
import * as CommonErrors from "./CommonErrors.js"
import type { Meaning } from "./ErrorFacts.js"
import type { Fault } from "./Fault.js"
import * as MissingProgram from "./MissingProgram.js"
import * as Programs from "./Programs.js"
import * as RetryTime from "./RetryTime.js"

const lanes = Programs.allFacts.flatMap(({ errors }) => errors ?? [])

const withLaneWords = ([meaning, patterns]: CommonErrors.Row, index: number): CommonErrors.Row => {
  const isFirst = CommonErrors.rows.findIndex(([other]) => other === meaning) === index
  const words = lanes.flatMap(({ messages, codes }) => [messages[meaning], codes?.[meaning]])
  return [meaning, isFirst ? [...patterns, ...words.flatMap((each) => each ?? [])] : patterns]
}

/** Every pattern, with its meaning. The first row that matches decides. */
export const table: ReadonlyArray<CommonErrors.Row> = CommonErrors.rows.map(withLaneWords)

const anyOf = (patterns: ReadonlyArray<RegExp>): RegExp =>
  new RegExp(patterns.map(({ source }) => source).join("|"), "i")

const compiled = table.map(([meaning, patterns]) => ({ meaning, pattern: anyOf(patterns) }))

/** Whether a text says that WSL, or its distribution, is missing. */
export const isAboutWsl = (text: string): boolean =>
  compiled.some(({ meaning, pattern }) => meaning === "wsl_missing" && pattern.test(text))

const modelLimit = anyOf([
  ...CommonErrors.modelLimits,
  ...lanes.flatMap(({ modelLimits }) => modelLimits ?? []),
])

export interface Context extends RetryTime.Moment {
  /** The programs of any lanes besides the built-in agent CLIs. */
  readonly programs?: ReadonlyArray<string> | undefined
}

const meaningOf = (text: string, { programs = [] }: Context): Meaning | undefined => {
  const missing = MissingProgram.namedIn(text, [...Programs.names, ...programs])
  if (missing !== undefined) return "runtime_missing"
  const meaning = compiled.find(({ pattern }) => pattern.test(text))?.meaning
  // A spending limit that resets needs no person.
  return meaning === "spend_cap" && /\bresets? /i.test(text) ? "quota" : meaning
}

const toFault = (meaning: Meaning): Fault =>
  Subreasons.isSubreason(meaning)
    ? { reason: Subreasons.table[meaning].reason, subreason: meaning }
    : { reason: meaning }

const serverSetsWait: Readonly<Record<Reasons.Of<"Pending">, boolean>> = {
  quota: true,
  rate_limited: true,
  capacity: true,
  network: true,
  keyring_timeout: false,
  concurrency: false,
  reserve: false,
}

const canHaveWait = (reason: Fault["reason"]): boolean =>
  Reasons.isOf("Pending")(reason) && serverSetsWait[reason]

/** Servers use the same words for a pause of seconds and for a lockout of hours. */
const longestRateLimitSeconds = 300

/** Adds the wait that the server asked for, if waiting can mend such a fault. */
export const withWait = (fault: Fault, retryAfterSeconds: number | undefined): Fault => {
  if (retryAfterSeconds === undefined || !canHaveWait(fault.reason)) return fault
  const isLockout = fault.reason === "rate_limited" && retryAfterSeconds > longestRateLimitSeconds
  return { ...fault, reason: isLockout ? "quota" : fault.reason, retryAfterSeconds }
}

/** Google asks for a pause of seconds even when the quota is the day's. */
const googleDailyQuota = /PerDay|_per_day|daily quota on this model/

const waitIn = (text: string, context: Context): number | undefined => {
  const seconds = RetryTime.secondsIn(text, context)
  const isPause = seconds !== undefined && seconds <= longestRateLimitSeconds
  return isPause && googleDailyQuota.test(text) ? undefined : seconds
}

/** Cuts a line short so that the patterns stay fast. No program names a cause later than this. */
export const truncate = (text: string): string => text.slice(0, 2000)

/** The fault that an error text names, if it names one. */
export const classify = (text: string, context: Context = {}): Fault | undefined => {
  const meaning = meaningOf(text, context)
  if (meaning === undefined) return undefined
  const named = toFault(meaning)
  const fault = withWait(named, canHaveWait(named.reason) ? waitIn(text, context) : undefined)
  const isOneModel = fault.reason === "quota" && modelLimit.test(text)
  return isOneModel ? { ...fault, subreason: "model_quota" } : fault
}
