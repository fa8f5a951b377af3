// Says what a pass of the watchdog has seen, in the terms of the alerts.
import * as Arr from "effect/Array"
import type { Observation } from "../alerts/Observation.js"
import type { ResourceFailed } from "../core/Errors.js"
import { safeExcerpt, safeName } from "../ledger/Untrusted.js"
import type { Problem } from "../state/AlertState.js"
import { nextCommand } from "./Diagnose.js"
import { isHealthy } from "./Diagnosis.js"
import type { LoopReport } from "./Report.js"

/** A fault of a server or of the worker stops every loop, and it gets one alert for all of them. */
const sharedTopic = "loops"

const hasSharedCause = ({ diagnosis, fix_applied }: LoopReport): boolean =>
  !fix_applied && (diagnosis === "UNKNOWN" || diagnosis === "WORKER_UNHEALTHY")

const stalled = { event: "loop_stalled", lane: null, message: null, recurs: false } as const

const problemOf = (report: LoopReport, others = 0): Problem => {
  const { loop_id, diagnosis, detail, fix } = report
  const sentences = [
    detail,
    fix?.detail,
    others > 0 && `Loops that are affected besides: ${others}.`,
  ]
  return {
    ...stalled,
    loop: safeName(loop_id),
    reason: diagnosis,
    title: `It is ${diagnosis}`,
    guidance: sentences.flatMap((sentence) => (sentence ? safeExcerpt(sentence) : [])).join(" "),
    command: nextCommand(report),
  }
}

/** A loop that the watchdog has repaired is reported too, so that its faults do not go unnoticed. */
const ofLoop = (report: LoopReport, now: number): ReadonlyArray<Observation> => {
  const well = { topic: `loop:${report.loop_id}`, since: now }
  if (isHealthy(report.diagnosis)) return [well]
  const unwell = { ...well, problem: problemOf(report) }
  // The recovery must count as later than the stall, which is timed when it is recorded.
  return report.fix_applied ? [unwell, { ...well, since: Number.POSITIVE_INFINITY }] : [unwell]
}

export const ofPass = (
  reports: ReadonlyArray<LoopReport>,
  now: number,
): ReadonlyArray<Observation> => {
  const [single, [first, ...others]] = Arr.partition(reports, hasSharedCause)
  return [
    { topic: sharedTopic, since: now, ...(first && { problem: problemOf(first, others.length) }) },
    ...single.flatMap((report) => ofLoop(report, now)),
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
