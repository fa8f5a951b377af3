// The rules of `health`: a pure function from one lane's statistics to its state and its findings.
import * as Arr from "effect/Array"
import * as Order from "effect/Order"
import { iso } from "../core/TimeText.js"
import * as Causes from "../ledger/Causes.js"
import { type Entry, failureText } from "../ledger/Entry.js"
import * as KnownLanes from "../ledger/KnownLanes.js"
import * as RepairSteps from "../ledger/RepairSteps.js"
import { safeExcerpt, safeLine } from "../ledger/Untrusted.js"
import type { FailureGroup, LaneStats, Window } from "./LaneStats.js"

/** The worst comes first. */
export const severities = ["high", "medium", "low"] as const
export type Severity = (typeof severities)[number]

/** The worst comes first. */
export const states = [
  "broken",
  "failing",
  "waiting",
  "unsteady",
  "healthy",
  "idle",
  "disabled",
] as const
export type State = (typeof states)[number]

export interface Finding {
  readonly id:
    | Causes.Incident
    | Causes.EnvironmentFault
    | "lane_outage_unrepaired"
    | "lane_failing"
    | "quota"
  readonly provider: string
  readonly severity: Severity
  readonly title: string
  /**
   * The failures behind the finding. They are counted from the lane's last success or, for an
   * incident, from the last time that the lane passed the check that closes it.
   */
  readonly evidence: {
    readonly failures: number
    readonly first_failure: string
    readonly last_failure: string
    /** The redacted text of the last failure. For an incident, it is the guidance of its error. */
    readonly message: string
    readonly resets_at?: string
  }
  /** The numbered steps that repair the lane. */
  readonly fixTask: string
}

export interface LaneHealth {
  readonly provider: string
  readonly state: State
  /** The number of successes in the window. */
  readonly successes: number
  /** The number of attempts in the window. */
  readonly attempts: number
  readonly failures_since_success: number
  readonly last_success: string | null
  /** The first failure since the last success, or the first incident that is still open. */
  readonly failing_since: string | null
}

export interface Context extends Window {
  readonly lanes: KnownLanes.KnownLanes
  /** Further steps of every repair, which stand before its proof. */
  readonly notes: ReadonlyArray<string>
}

/** All that the rules know about one lane. */
interface Facts {
  readonly context: Context
  readonly lane: KnownLanes.KnownLane
  readonly stats: LaneStats
  /** The failures since the last success. The group that failed last comes first. */
  readonly failures: ReadonlyArray<FailureGroup>
  /** The incidents that are still open, in the same order. */
  readonly incidents: ReadonlyArray<FailureGroup<Causes.Incident>>
}

/** Fewer failures in a row than this may be chance. */
const minStreak = 3

const latestFirst: Order.Order<FailureGroup> = Order.combine(
  Order.mapInput(Order.reverse(Order.number), (group: FailureGroup) => group.latest.time),
  Order.mapInput(Order.string, (group: FailureGroup) => group.cause),
)

/** This is `Infinity` for no groups. A group may hold too many times to spread into `Math.min`. */
const firstFailureTime = (groups: ReadonlyArray<FailureGroup>): number => {
  let first = Infinity
  for (const { times } of groups) {
    for (const time of times) first = Math.min(first, time)
  }
  return first
}

const countFailures = (groups: ReadonlyArray<FailureGroup>, since = -Infinity): number => {
  let count = 0
  for (const { times } of groups) {
    for (const time of times) if (time >= since) count++
  }
  return count
}

/** An incident that no check can close stays open for as long as it is in the window. */
const openIncidents = (
  lane: KnownLanes.KnownLane,
  stats: LaneStats,
  window: Window,
): ReadonlyArray<FailureGroup<Causes.Incident>> =>
  Arr.sort(stats.incidents.values(), latestFirst).flatMap((group) => {
    const check = Causes.closingCheck(lane, group.cause)
    const openSince = check === undefined ? window.from : stats.lastPassed[check]
    const times = group.times.filter((time) => time >= openSince)
    return times.length > 0 ? [{ ...group, times }] : []
  })

/** Another tool's row may have no `retry_at`, and name the wait only in its text. */
const waitInText = (entry: Entry): number => {
  if (entry.retryAt !== undefined) return 0
  const seconds = Causes.faultInText(entry, [], entry.time)?.retryAfterSeconds ?? 0
  return seconds * 1000
}

/** When the lane's spent quota resets, if that is still ahead. */
const quotaResetTime = (stats: LaneStats, now: number): number | undefined => {
  const latest = stats.failures.get("quota")?.latest
  if (latest === undefined) return undefined
  let resetTime = latest.time + waitInText(latest)
  for (const { resetsAt } of stats.quotaResets) resetTime = Math.max(resetTime, resetsAt)
  return resetTime > now ? resetTime : undefined
}

const messageOf = (entry: Entry): string => {
  // Our own guidance holds no secret, and redaction could destroy the path that it names.
  if (Causes.incidentOf(entry) !== undefined && entry.guidance !== "") {
    return safeLine(entry.guidance.slice(0, 2000))
  }
  return safeExcerpt(entry.stderrTail.slice(-2000) || entry.reason || `status ${entry.status}`)
}

const isEnvironmentFault = (group: FailureGroup): group is FailureGroup<Causes.EnvironmentFault> =>
  Causes.isEnvironmentFault(group.cause)

/** Without a title, the finding takes that of its cause. */
type Heading = Pick<Finding, "id" | "severity"> & { readonly title?: string }

const buildFinding = (
  { lane, context }: Facts,
  { id, severity, title }: Heading,
  groups: Arr.NonEmptyReadonlyArray<FailureGroup>,
): Finding => {
  const [newest] = groups
  // An environment fault needs its repair more than any other cause does.
  const { cause, latest } = groups.find(isEnvironmentFault) ?? newest
  const failure = { cause, message: failureText(latest), subreason: latest.subreason }
  const repair = RepairSteps.forFailure(lane, failure, context.notes)
  return {
    id,
    provider: lane.name,
    severity,
    title: title ?? repair.title,
    evidence: {
      failures: countFailures(groups),
      first_failure: iso(firstFailureTime(groups)),
      last_failure: iso(newest.latest.time),
      message: messageOf(newest.latest),
    },
    fixTask: repair.steps,
  }
}

/** One incident or one environment fault is enough for a finding. */
const faultFindings = (facts: Facts): ReadonlyArray<Finding> => {
  const groups = [...facts.incidents, ...facts.failures.filter(isEnvironmentFault)]
  return groups.map((group) => buildFinding(facts, { id: group.cause, severity: "high" }, [group]))
}

/** Several failures in a row are a finding, whatever their causes are. */
const streakFinding = (facts: Facts, isWaitingForQuota: boolean): Finding | undefined => {
  const { stats, failures, context } = facts
  if (!Arr.isNonEmptyReadonlyArray(failures)) return undefined

  const otherThanQuota = failures.filter(({ cause }) => cause !== "quota")
  const hasStreakSince = (since: number) => {
    // Waiting for the reset excuses the failures only if the spent quota caused all of them.
    const isExcused = isWaitingForQuota && countFailures(otherThanQuota, since) === 0
    return countFailures(failures, since) >= minStreak && !isExcused
  }

  if (stats.successes === 0 && hasStreakSince(context.from)) {
    const title = `No success in ${stats.attempts} attempts`
    return buildFinding(facts, { id: "lane_outage_unrepaired", severity: "high", title }, failures)
  }
  if (hasStreakSince(-Infinity)) {
    const title = `${countFailures(failures)} failures in a row`
    return buildFinding(facts, { id: "lane_failing", severity: "medium", title }, failures)
  }
  return undefined
}

const findingsOf = (facts: Facts): ReadonlyArray<Finding> => {
  const faults = faultFindings(facts)
  const resetTime = quotaResetTime(facts.stats, facts.context.now)
  const streak = streakFinding(facts, resetTime !== undefined)
  if (streak !== undefined) return [...faults, streak]
  if (faults.length > 0) return faults

  // A spent quota is reported only when nothing worse is.
  const quota = facts.stats.failures.get("quota")
  if (quota === undefined || resetTime === undefined) return []
  const finding = buildFinding(facts, { id: "quota", severity: "low" }, [quota])
  return [{ ...finding, evidence: { ...finding.evidence, resets_at: iso(resetTime) } }]
}

const stateOf = ({ lane, stats }: Facts, findings: ReadonlyArray<Finding>): State => {
  const has = (severity: Severity) => findings.some((finding) => finding.severity === severity)
  if (lane.disabled) return "disabled"
  if (has("high")) return "broken"
  if (has("medium")) return "failing"
  if (has("low")) return "waiting"
  if (stats.failures.size > 0) return "unsteady"
  return Number.isFinite(stats.lastSuccess) ? "healthy" : "idle"
}

const isoOrNull = (time: number): string | null => (Number.isFinite(time) ? iso(time) : null)

export interface Assessment {
  readonly health: LaneHealth
  readonly findings: ReadonlyArray<Finding>
}

export const assess = (stats: LaneStats, context: Context): Assessment => {
  const lane = KnownLanes.get(context.lanes, stats.provider)
  const failures = Arr.sort(stats.failures.values(), latestFirst)
  const incidents = openIncidents(lane, stats, context)
  const facts = { context, lane, stats, failures, incidents }

  const findings = lane.disabled ? [] : findingsOf(facts)
  const health = {
    provider: lane.name,
    state: stateOf(facts, findings),
    successes: stats.successes,
    attempts: stats.attempts,
    failures_since_success: countFailures(failures),
    last_success: isoOrNull(stats.lastSuccess),
    failing_since: isoOrNull(firstFailureTime([...failures, ...incidents])),
  }
  return { health, findings }
}
