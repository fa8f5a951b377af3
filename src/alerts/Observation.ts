// What a command has seen of a lane, its quota or a loop. `Changes` decides which of it is news.
import * as Durations from "../core/Durations.js"
import * as Quota from "../core/Quota.js"
import * as Causes from "../ledger/Causes.js"
import { type Entry, isAboutLane, isSuccess } from "../ledger/Entry.js"
import type { KnownLane } from "../ledger/KnownLanes.js"
import * as RepairSteps from "../ledger/RepairSteps.js"
import { safeExcerpt, safeLine } from "../ledger/Untrusted.js"
import type { Problem } from "../state/AlertState.js"

export interface Observation {
  /** What it is about, such as `lane:codex`. One topic has at most one open problem. */
  readonly topic: string
  /** It is absent if all is well. */
  readonly problem?: Problem
  /** When the work began. Work that began before the topic's last change says nothing new. */
  readonly since: number
  /** The problem counts only if it is seen several times in a row. */
  readonly needsStreak?: boolean
  /** All is well only as far as a problem with this reason is concerned. */
  readonly clearsOnly?: string
}

const laneTopic = (lane: string) => `lane:${lane}`
const quotaTopic = (lane: string) => `quota:${lane}`

/** A later success does not close an incident, so each closing check has a topic of its own. */
const topicOf = (lane: KnownLane, cause: Causes.Cause): string => {
  if (!Causes.isIncident(cause)) return laneTopic(lane.name)
  return `${Causes.closingCheck(lane, cause) ?? "incident"}:${lane.name}`
}

/** What an error says of a failure. */
export interface Explained {
  readonly reason: string
  readonly guidance: string
  readonly command: string | null
}

/** `failure.message` holds the program's own words. */
export const ofFailure = (
  lane: KnownLane,
  failure: RepairSteps.Failure,
  since: number,
  error?: Explained,
): Observation => {
  const { cause, message } = failure
  const { title, steps } = RepairSteps.forFailure(lane, failure)
  const problem: Problem = {
    event: "broken",
    lane: lane.name,
    reason: error?.reason ?? cause,
    title,
    guidance: error ? `${safeLine(error.guidance)}\n${steps}` : steps,
    command: error?.command ?? RepairSteps.proofCommand(lane, cause) ?? null,
    message: message === "" ? null : safeExcerpt(message),
    // No command can close the problem of a lane that only `exec` names, if that is never used again.
    recurs: lane.runnable,
  }
  return { topic: topicOf(lane, cause), problem, since }
}

const lowQuota = (lane: string, reason: string, title: string, guidance: string): Problem => ({
  event: "quota_low",
  lane,
  reason,
  title,
  guidance,
  command: `lanekeeper status --lane ${lane} --refresh`,
  message: null,
  recurs: false,
})

const lessWork = "Wait for the reset, or give the work to another lane."

/** `low` are those of a reading's windows that are low. */
export const ofReading = (
  lane: string,
  low: ReadonlyArray<Quota.Window>,
  now: number,
): Observation => {
  const topic = quotaTopic(lane)
  if (low.length === 0) return { topic, since: now }
  const sentences = low.map(({ name, remaining, resets_at }) => {
    const reset = resets_at
      ? `, and it resets in ${Durations.format(resets_at.getTime() - now)}`
      : ""
    return `${lane} has ${Quota.percent(remaining)} of its ${name} quota left${reset}.`
  })
  const guidance = [...sentences, lessWork].join(" ")
  return { topic, problem: lowQuota(lane, "quota_low", "Its quota is low", guidance), since: now }
}

/** What one of our own ledger rows shows. It follows the rules of `health`. */
export const ofRow = (
  lane: KnownLane,
  entry: Entry,
  since: number,
  error: Explained | undefined,
): ReadonlyArray<Observation> => {
  const { subreason, stderrTail: message } = entry
  const incident = Causes.incidentOf(entry)
  if (incident !== undefined)
    return [ofFailure(lane, { cause: incident, message }, entry.time, error)]
  if (!isAboutLane(entry)) return []
  if (isSuccess(entry)) {
    const check = Causes.checkPassedBy(entry)
    return [
      { topic: laneTopic(lane.name), since },
      { topic: quotaTopic(lane.name), since, clearsOnly: "quota" },
      ...(check === undefined ? [] : [{ topic: `${check}:${lane.name}`, since }]),
    ]
  }

  const cause = Causes.causeOf(entry, [])
  if (!Causes.countsAgainstLane(entry, cause)) return []
  if (cause !== "quota") {
    const failure = ofFailure(lane, { cause, message, subreason }, since, error)
    return [{ ...failure, needsStreak: !Causes.isEnvironmentFault(cause) }]
  }
  // The lane's other models go on working.
  if (subreason === "model_quota") return []
  const guidance = `${safeLine(error?.guidance ?? "")} ${lessWork}`.trim()
  const problem = lowQuota(lane.name, "quota", "Its quota is spent", guidance)
  return [{ topic: quotaTopic(lane.name), problem, since }]
}
