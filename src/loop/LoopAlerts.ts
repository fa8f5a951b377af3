// Says what a pass of the watchdog has seen, in the terms of the alerts.
import * as Os from "node:os"
import * as Arr from "effect/Array"
import type { Observation } from "../alerts/Observation.js"
import type { ResourceFailed } from "../core/Errors.js"
import { safeExcerpt, safeLine } from "../ledger/Untrusted.js"
import type { Problem } from "../state/AlertState.js"
import type { LoopReport } from "./Report.js"
import { isHealthy } from "./States.js"

/** A fault of a server or of the worker stops every loop, and it gets one alert for all of them. */
const sharedTopic = "loops"

const hasSharedCause = ({ diagnosis, fix_applied }: LoopReport): boolean =>
  !fix_applied && (diagnosis === "UNKNOWN" || diagnosis === "WORKER_UNHEALTHY")

const stalled = { event: "loop_stalled", lane: null, message: null, recurs: false } as const

const problemOf = (report: LoopReport, others = 0): Problem => {
  const { loop_id, diagnosis, detail, fix, command } = report
  const sentences = [
    detail,
    fix?.detail,
    others > 0 && `Loops that are affected besides: ${others}.`,
  ]
  return {
    ...stalled,
    loop: safeLine(loop_id),
    reason: diagnosis,
    title: `It is ${diagnosis}`,
    guidance: sentences.flatMap((sentence) => (sentence ? safeExcerpt(sentence) : [])).join(" "),
    command: command && safeLine(command),
  }
}

/** A loop that the watchdog has repaired is reported too, so that its faults do not go unnoticed. */
const ofLoop = (topic: string, report: LoopReport, now: number): ReadonlyArray<Observation> => {
  const well = { topic, since: now }
  if (isHealthy(report.diagnosis)) return [well]
  const unwell = { ...well, problem: problemOf(report) }
  // The recovery must count as later than the stall, which is timed when it is recorded.
  return report.fix_applied ? [unwell, { ...well, since: Number.POSITIVE_INFINITY }] : [unwell]
}

/** Machines that share the alerts' state may each have a folder of the same path. */
export const ofFolders = (
  reports: ReadonlyArray<LoopReport>,
  now: number,
): ReadonlyArray<Observation> =>
  reports.flatMap((report) => ofLoop(`folder:${Os.hostname()}:${report.loop_id}`, report, now))

export const ofJoelclaw = (
  reports: ReadonlyArray<LoopReport>,
  now: number,
): ReadonlyArray<Observation> => {
  const [single, [first, ...others]] = Arr.partition(reports, hasSharedCause)
  return [
    { topic: sharedTopic, since: now, ...(first && { problem: problemOf(first, others.length) }) },
    ...single.flatMap((report) => ofLoop(`loop:${report.loop_id}`, report, now)),
  ]
}

export const ofOutage = (
  { reason, guidance, command }: ResourceFailed,
  now: number,
): Observation => ({
  topic: sharedTopic,
  since: now,
  problem: {
    ...stalled,
    reason,
    title: "It cannot see the loops",
    guidance: safeExcerpt(guidance),
    command,
  },
})
