// The rule that says what state a loop in a folder is in, and why. It is a pure function of a
// snapshot. A false alarm costs these users most, so each alarm needs evidence of its own.
import * as Path from "node:path"
import * as Arr from "effect/Array"
import * as Either from "effect/Either"
import { plural } from "../../core/Plural.js"
import * as Reasons from "../../core/Reasons.js"
import * as Sh from "../../core/Sh.js"
import { iso } from "../../core/TimeText.js"
import * as Programs from "../../lanes/Programs.js"
import type { Limits } from "../LoopSettings.js"
import { shows } from "../observe/Observation.js"
import * as Prd from "../observe/Prd.js"
import * as States from "../States.js"
import { type Diagnosis, formatMillis, nameOf } from "../States.js"
import type { LaneFailure } from "./Log.js"
import type { LoopProcess } from "./Processes.js"
import { lastChange, processesOf, type Snapshot } from "./Snapshot.js"
import * as Spin from "./Spin.js"

const agentOf = (snapshot: Snapshot): LoopProcess | undefined =>
  processesOf(snapshot).find(({ role }) => role === "agent")

const readLog = ({ target: { log } }: Snapshot) => log && `tail -n 40 ${Sh.word(log)}`

/** The `lanekeeper loop` command that looks at this same loop. */
export const commandFor = (verb: "diagnose" | "watch", { target }: Snapshot): string => {
  const flags = Object.entries({ dir: target.folder, tasks: target.tasks, log: target.log })
  const words = flags.flatMap(([name, path]) => (path ? [`--${name}`, Sh.word(path)] : []))
  return ["lanekeeper loop", verb, ...words].join(" ")
}

/** Describes a lanekeeper that holds the loop until a lane is back, which can take hours. */
export const describeHold = (snapshot: Snapshot, limits: Limits): string | undefined => {
  const processes = processesOf(snapshot)
  if (processes.length === 0) return undefined
  const wait = Either.getOrUndefined(snapshot.log)?.wait
  if (wait !== undefined && snapshot.at < wait.until + limits.graceMillis) {
    return `lanekeeper is waiting for ${wait.lane} (${wait.reason}) until ${iso(wait.until)}.`
  }
  // A lanekeeper that has started nothing in the folder is between two launches.
  const holder = processes.findLast(({ waitMillis }) => waitMillis !== undefined)
  if (holder === undefined || processes.some(({ isGuarded }) => isGuarded)) return undefined
  const since = Math.max(holder.startedAt, lastChange(snapshot)?.at ?? 0)
  const isOverdue = snapshot.at - since >= (holder.waitMillis ?? 0) + limits.stuckMillis
  return isOverdue
    ? undefined
    : `lanekeeper (pid ${holder.pid}) is waiting for a lane, under --wait.`
}

const passesByItself = (reason: Reasons.Reason) =>
  Reasons.isOf("Pending")(reason) && reason !== "quota"

/** The failure at the end of the log, unless the loop shows that it has got past it. */
const standingFailure = (snapshot: Snapshot, limits: Limits): LaneFailure | undefined => {
  const failure = Either.getOrUndefined(snapshot.log)?.failure
  if (failure === undefined) return undefined
  if (failure.resetsAt !== undefined && failure.resetsAt <= snapshot.at) return undefined
  if (processesOf(snapshot).length === 0) return failure

  if (passesByItself(failure.reason) && !failure.isRepeated) return undefined
  const workedAt = Either.getOrUndefined(snapshot.changes)?.lastWork?.at ?? 0
  if (workedAt > failure.at) return undefined
  // Many agents print nothing until they finish. One that outlives the grace has not failed at
  // once.
  const agent = agentOf(snapshot)
  if (agent === undefined || snapshot.at - agent.startedAt < limits.graceMillis) return failure
  return failure.isLast && agent.startedAt < failure.at ? failure : undefined
}

const describeFailure = ({ reason, subreason, lane, line, resetsAt }: LaneFailure): string => {
  const reset = resetsAt === undefined ? "" : `, with a reset at ${iso(resetsAt)}`
  return `The log ends in a failure of ${lane ?? "its agent"} (${subreason ?? reason})${reset}: "${line}".`
}

const laneDown = (snapshot: Snapshot, failure: LaneFailure): Diagnosis => {
  const lane = failure.lane ?? Programs.forProgram(agentOf(snapshot)?.name ?? "")?.program
  const driver = Spin.driverOf(processesOf(snapshot))
  const loop = driver ? `${nameOf(driver)} is still alive.` : "The loop has stopped."
  const isSignedOut = Reasons.isOf("AuthRequired")(failure.reason)
  const signIn = isSignedOut ? Programs.forKind(lane ?? "")?.signIn : undefined
  const preflight = lane && `lanekeeper preflight --lane ${Sh.word(lane)}`
  const command = signIn ?? preflight ?? readLog(snapshot)
  return { code: "LANE_DOWN", detail: `${describeFailure(failure)} ${loop}`, command }
}

/** The process to blame for a silence: the agent, or else the newest that has lasted through it. */
const suspectOf = (snapshot: Snapshot, driver: LoopProcess, limits: Limits): LoopProcess => {
  const hasLasted = ({ startedAt }: LoopProcess) => snapshot.at - startedAt >= limits.stuckMillis
  return agentOf(snapshot) ?? processesOf(snapshot).findLast(hasLasted) ?? driver
}

const spinning = (snapshot: Snapshot, driver: LoopProcess, spin: Spin.Spin): Diagnosis => {
  const story = Prd.nextStory(Either.getOrUndefined(snapshot.tasks))
  const failure = Either.getOrUndefined(snapshot.log)?.failure
  const time = formatMillis(snapshot.at - spin.since)
  const sentences = [
    `The loop has begun at least ${spin.rounds} new rounds in ${time}, and nothing but its notes and logs has changed.`,
    story && `Task ${story.id} is still pending.`,
    failure && describeFailure(failure),
  ]
  const hasLoopProcess = driver.role === "script" || driver.role === "other"
  const command = hasLoopProcess ? `kill ${driver.pid}` : readLog(snapshot)
  return { code: "SPINNING", detail: sentences.filter(Boolean).join(" "), command }
}

const diagnoseLive = (
  snapshot: Snapshot,
  driver: LoopProcess,
  limits: Limits,
  spin: Spin.Spin | undefined,
): Diagnosis => {
  const signs = [lastChange(snapshot), States.newestStart(processesOf(snapshot))]
  const judge = (subject: LoopProcess) => States.runningOrHung(subject, signs, snapshot.at, limits)
  const ofSuspect = judge(suspectOf(snapshot, driver, limits))
  const isHung = ofSuspect.code === "HUNG"

  const hasHungAgent = isHung && agentOf(snapshot) !== undefined
  if (spin !== undefined && Spin.isSpinning(spin, limits) && !hasHungAgent) {
    return spinning(snapshot, Spin.driverOf(processesOf(snapshot), spin.since) ?? driver, spin)
  }
  if (isHung) return States.unknownIfUnread([snapshot.changes]) ?? ofSuspect
  return judge(agentOf(snapshot) ?? driver)
}

const stopped = (snapshot: Snapshot, pending: ReadonlyArray<Prd.Story>): Diagnosis => {
  const { target, script } = snapshot
  const last = lastChange(snapshot)
  const log = Either.getOrUndefined(snapshot.log)
  const sentences = [
    `No process of the loop is in its folder, with ${plural(pending.length, "task")} pending.`,
    last && `The last sign of work was ${States.describeChange(last, snapshot.at)}.`,
    log?.failure
      ? describeFailure(log.failure)
      : log?.lastLine && `The log ends: "${log.lastLine}"`,
  ]
  const start =
    script &&
    `cd ${Sh.word(target.folder)} && ${Sh.word(`./${Path.relative(target.folder, script)}`)}`
  const command = start ?? readLog(snapshot) ?? `ls -lt ${Sh.word(target.folder)}`
  return { code: "STOPPED", detail: sentences.filter(Boolean).join(" "), command }
}

const diagnoseDone = ({ unmerged }: Snapshot): Diagnosis => {
  const lead = "Every task is done."
  const branches = Either.getOrElse(unmerged, () => [])
  if (Arr.isNonEmptyReadonlyArray(branches)) return States.unmerged(lead, branches)
  const detail = `${lead} No agent is at work, and no branch of the loop is unmerged.`
  return States.unknownIfUnread([unmerged]) ?? { code: "COMPLETE", detail }
}

/**
 * The first check that fits decides, in the order of the table in docs/loops.md. Only the watchdog
 * has a `spin`.
 */
export const diagnose = (snapshot: Snapshot, limits: Limits, spin?: Spin.Spin): Diagnosis => {
  const unknown = States.unknownIfUnread([snapshot.processes, snapshot.log])
  if (unknown !== undefined) return unknown

  const processes = processesOf(snapshot)
  const pending = Either.map(snapshot.tasks, Prd.pendingStories)
  // A program that we do not know, beside a finished list, is likelier a leftover than the loop.
  const isIdle = processes.every(({ role }) => role === "other")
  if (isIdle && shows(pending, Arr.isEmptyReadonlyArray)) return diagnoseDone(snapshot)

  const hold = describeHold(snapshot, limits)
  if (hold !== undefined) return { code: "RUNNING", detail: hold }

  const failure = standingFailure(snapshot, limits)
  if (failure !== undefined) return laneDown(snapshot, failure)

  const driver = Spin.driverOf(processes)
  if (driver !== undefined) return diagnoseLive(snapshot, driver, limits, spin)

  return Either.match(pending, {
    onRight: (stories) => stopped(snapshot, stories),
    onLeft: ({ message }): Diagnosis => ({
      code: "UNKNOWN",
      detail: `No process of the loop is in its folder. ${message}.`,
    }),
  })
}
