// The rules: from one lane's tally to its state and its findings.
import { iso } from "../core/IsoTime.js"
import type { Entry } from "../runner/upkeep/Entry.js"
import * as Meaning from "../runner/upkeep/Meaning.js"
import * as Repair from "../runner/upkeep/Repair.js"
import * as Roster from "../runner/upkeep/Roster.js"
import * as Text from "../runner/upkeep/Text.js"
import type * as Tally from "./Tally.js"

export const severities = ["high", "medium", "low"] as const

export interface Finding {
  /** An environment fault's reason, `lane_outage_unrepaired`, `lane_failing` or `quota`. */
  readonly id: string
  readonly provider: string
  readonly severity: (typeof severities)[number]
  readonly title: string
  /** Of the failures behind the finding, all of them since the lane's last success. */
  readonly evidence: {
    readonly failures: number
    readonly first_failure: string
    readonly last_failure: string
    /** The last one's own words, redacted. */
    readonly message: string
    readonly resets_at?: string
  }
  readonly fixTask: string
}

export const states = ["broken", "failing", "waiting", "unsteady", "healthy", "idle", "disabled"] as const

export interface LaneHealth {
  readonly provider: string
  readonly state: (typeof states)[number]
  /** In the window, as is `attempts`. */
  readonly successes: number
  readonly attempts: number
  readonly failures_since_success: number
  readonly last_success: string | null
  /** The first failure since the last success. */
  readonly failing_since: string | null
}

export interface Setting extends Tally.Window {
  readonly roster: Roster.Roster
  /** Further steps of every fix, before its proof. */
  readonly notes: ReadonlyArray<string>
}

interface Trail extends Tally.Trail {
  readonly cause: string
}

/** This many failures are no accident. */
const streak = 3

const isoIfAny = (time: number) => (Number.isFinite(time) ? iso(time) : null)
const firstOf = (trails: ReadonlyArray<Trail>) =>
  Math.min(...trails.map(({ times }) => times.reduce((a, b) => Math.min(a, b))))
const countOf = (trails: ReadonlyArray<Trail>, from = -Infinity) =>
  trails.reduce((sum, { times }) => times.reduce((count, time) => count + Number(time >= from), sum), 0)

const messageOf = (entry: Entry) =>
  Text.excerpt(entry.stderrTail.slice(-2000) || entry.reason || `status ${entry.status}`)

/** When a spent quota resets, if that is still ahead. Another tool's row may say so only in its words. */
const resetOf = ({ trails, resets }: Tally.Lane, now: number): number | undefined => {
  const last = trails.get("quota")?.latest
  if (last === undefined) return undefined
  const wait = last.retryAt === undefined ? Meaning.faultIn(last, [], last.time)?.retryAfterSeconds : undefined
  const reset = resets.reduce((furthest, { at }) => Math.max(furthest, at), last.time + (wait ?? 0) * 1000)
  return reset > now ? reset : undefined
}

const findingsOf = (lane: Tally.Lane, trails: ReadonlyArray<Trail>, setting: Setting): ReadonlyArray<Finding> => {
  const member = Roster.find(setting.roster, lane.provider)
  const report = (id: string, severity: Finding["severity"], behind: ReadonlyArray<Trail>, title?: string) =>
    behind.slice(0, 1).map((last): Finding => {
      // The fix is for the cause that most needs one.
      const { cause, latest } = behind.find((trail) => Meaning.isEnvironmentFault(trail.cause)) ?? last
      const repair = Repair.of(member, cause, Meaning.wordsOf(latest), setting.notes)
      const evidence = {
        failures: countOf(behind),
        first_failure: iso(firstOf(behind)),
        last_failure: iso(last.latest.time),
        message: messageOf(last.latest),
      }
      return { id, provider: lane.provider, severity, title: title ?? repair.title, evidence, fixTask: repair.task }
    })

  const faults = trails
    .filter(({ cause }) => Meaning.isEnvironmentFault(cause))
    .flatMap((trail) => report(trail.cause, "high", [trail]))

  // Waiting excuses failures only if every one of them is the spent quota.
  const reset = resetOf(lane, setting.now)
  const isRun = (from?: number) =>
    countOf(trails, from) >= streak &&
    (reset === undefined || trails.some((trail) => trail.cause !== "quota" && countOf([trail], from) > 0))

  if (lane.successes === 0 && isRun(setting.from))
    return [...faults, ...report("lane_outage_unrepaired", "high", trails, `No success in ${lane.attempts} attempts`)]
  if (isRun()) return [...faults, ...report("lane_failing", "medium", trails, `${countOf(trails)} failures in a row`)]
  if (faults.length > 0 || reset === undefined) return faults
  const spent = trails.filter(({ cause }) => cause === "quota")
  return report("quota", "low", spent).map((low) => ({ ...low, evidence: { ...low.evidence, resets_at: iso(reset) } }))
}

const stateOf = (lane: Tally.Lane, findings: ReadonlyArray<Finding>): LaneHealth["state"] => {
  const has = (severity: Finding["severity"]) => findings.some((finding) => finding.severity === severity)
  if (has("high")) return "broken"
  if (has("medium")) return "failing"
  if (has("low")) return "waiting"
  if (lane.trails.size > 0) return "unsteady"
  return Number.isFinite(lane.lastSuccess) ? "healthy" : "idle"
}

export const of = (lane: Tally.Lane, setting: Setting) => {
  const trails = [...lane.trails]
    .map(([cause, trail]) => ({ cause, ...trail }))
    .sort((a, b) => b.latest.time - a.latest.time || (a.cause < b.cause ? -1 : 1))
  const { disabled } = Roster.find(setting.roster, lane.provider)
  const findings = disabled ? [] : findingsOf(lane, trails, setting)
  const health: LaneHealth = {
    provider: lane.provider,
    state: disabled ? "disabled" : stateOf(lane, findings),
    successes: lane.successes,
    attempts: lane.attempts,
    failures_since_success: countOf(trails),
    last_success: isoIfAny(lane.lastSuccess),
    failing_since: isoIfAny(firstOf(trails)),
  }
  return { health, findings }
}
