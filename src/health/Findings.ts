// The rules: from one lane's tally to its state and its findings.
import { iso } from "../core/IsoTime.js"
import type { Entry } from "../ledger/Entry.js"
import * as Incident from "../ledger/Incident.js"
import * as Meaning from "../ledger/Meaning.js"
import * as Repair from "../ledger/Repair.js"
import * as Roster from "../ledger/Roster.js"
import * as Text from "../ledger/Text.js"
import type * as Tally from "./Tally.js"

export const severities = ["high", "medium", "low"] as const

export interface Finding {
  /** The reason of an incident or of an environment fault, `lane_outage_unrepaired`, `lane_failing` or `quota`. */
  readonly id: string
  readonly provider: string
  readonly severity: (typeof severities)[number]
  readonly title: string
  /** Of the failures behind the finding, all of them since the lane's last success, or an incident's proof. */
  readonly evidence: {
    readonly failures: number
    readonly first_failure: string
    readonly last_failure: string
    /** The last one's own words, redacted. For an incident, the guidance of its error. */
    readonly message: string
    readonly resets_at?: string
  }
  readonly fixTask: string
}

export const states = [
  "broken",
  "failing",
  "waiting",
  "unsteady",
  "healthy",
  "idle",
  "disabled",
] as const

export interface LaneHealth {
  readonly provider: string
  readonly state: (typeof states)[number]
  /** In the window, as is `attempts`. */
  readonly successes: number
  readonly attempts: number
  readonly failures_since_success: number
  readonly last_success: string | null
  /** The first failure since the last success, or the first incident that is still open. */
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
  trails.reduce(
    (sum, { times }) => times.reduce((count, time) => count + Number(time >= from), sum),
    0,
  )

// Our own guidance holds no secret, and redaction could shred the path that it names.
const messageOf = (entry: Entry) =>
  Incident.isRecordedIn(entry) && entry.guidance !== ""
    ? Text.plain(entry.guidance.slice(0, 2000))
    : Text.excerpt(entry.stderrTail.slice(-2000) || entry.reason || `status ${entry.status}`)

const latestFirst = (trails: ReadonlyMap<string, Tally.Trail>): ReadonlyArray<Trail> =>
  [...trails]
    .map(([cause, trail]) => ({ cause, ...trail }))
    .sort((a, b) => b.latest.time - a.latest.time || (a.cause < b.cause ? -1 : 1))

/** The incidents that no later proof has closed. One that can have no proof stays open while it is in the window. */
const openIncidents = (lane: Tally.Lane, { roster, from }: Setting): ReadonlyArray<Trail> =>
  latestFirst(lane.incidents).flatMap((trail) => {
    const proof = Incident.proofNeeded(Roster.find(roster, lane.provider), trail.cause)
    const since = proof === undefined ? from : lane.passed[proof]
    const times = trail.times.filter((time) => time >= since)
    return times.length > 0 ? [{ ...trail, times }] : []
  })

/** When a spent quota resets, if that is still ahead. Another tool's row may say so only in its words. */
const resetOf = ({ trails, resets }: Tally.Lane, now: number): number | undefined => {
  const last = trails.get("quota")?.latest
  if (last === undefined) return undefined
  const wait =
    last.retryAt === undefined ? Meaning.faultIn(last, [], last.time)?.retryAfterSeconds : undefined
  const reset = resets.reduce(
    (furthest, { at }) => Math.max(furthest, at),
    last.time + (wait ?? 0) * 1000,
  )
  return reset > now ? reset : undefined
}

const findingsOf = (
  lane: Tally.Lane,
  trails: ReadonlyArray<Trail>,
  incidents: ReadonlyArray<Trail>,
  setting: Setting,
): ReadonlyArray<Finding> => {
  const member = Roster.find(setting.roster, lane.provider)
  const report = (
    id: string,
    severity: Finding["severity"],
    behind: ReadonlyArray<Trail>,
    title?: string,
  ) =>
    behind.slice(0, 1).map((last): Finding => {
      // The fix is for the cause that most needs one.
      const { cause, latest } =
        behind.find((trail) => Meaning.isEnvironmentFault(trail.cause)) ?? last
      const repair = Repair.of(member, cause, Meaning.wordsOf(latest), setting.notes)
      const evidence = {
        failures: countOf(behind),
        first_failure: iso(firstOf(behind)),
        last_failure: iso(last.latest.time),
        message: messageOf(last.latest),
      }
      return {
        id,
        provider: lane.provider,
        severity,
        title: title ?? repair.title,
        evidence,
        fixTask: repair.task,
      }
    })

  const environmentFaults = trails.filter(({ cause }) => Meaning.isEnvironmentFault(cause))
  const faults = [...incidents, ...environmentFaults].flatMap((trail) =>
    report(trail.cause, "high", [trail]),
  )

  // Waiting excuses failures only if every one of them is the spent quota.
  const reset = resetOf(lane, setting.now)
  const isRun = (from?: number) =>
    countOf(trails, from) >= streak &&
    (reset === undefined ||
      trails.some((trail) => trail.cause !== "quota" && countOf([trail], from) > 0))

  if (lane.successes === 0 && isRun(setting.from))
    return [
      ...faults,
      ...report(
        "lane_outage_unrepaired",
        "high",
        trails,
        `No success in ${lane.attempts} attempts`,
      ),
    ]
  if (isRun())
    return [
      ...faults,
      ...report("lane_failing", "medium", trails, `${countOf(trails)} failures in a row`),
    ]
  if (faults.length > 0 || reset === undefined) return faults
  const spent = trails.filter(({ cause }) => cause === "quota")
  return report("quota", "low", spent).map((low) => ({
    ...low,
    evidence: { ...low.evidence, resets_at: iso(reset) },
  }))
}

const stateOf = (lane: Tally.Lane, findings: ReadonlyArray<Finding>): LaneHealth["state"] => {
  const has = (severity: Finding["severity"]) =>
    findings.some((finding) => finding.severity === severity)
  if (has("high")) return "broken"
  if (has("medium")) return "failing"
  if (has("low")) return "waiting"
  if (lane.trails.size > 0) return "unsteady"
  return Number.isFinite(lane.lastSuccess) ? "healthy" : "idle"
}

export const of = (lane: Tally.Lane, setting: Setting) => {
  const trails = latestFirst(lane.trails)
  const incidents = openIncidents(lane, setting)
  const { disabled } = Roster.find(setting.roster, lane.provider)
  const findings = disabled ? [] : findingsOf(lane, trails, incidents, setting)
  const health: LaneHealth = {
    provider: lane.provider,
    state: disabled ? "disabled" : stateOf(lane, findings),
    successes: lane.successes,
    attempts: lane.attempts,
    failures_since_success: countOf(trails),
    last_success: isoIfAny(lane.lastSuccess),
    failing_since: isoIfAny(firstOf([...trails, ...incidents])),
  }
  return { health, findings }
}
