// The rule that says what state a joelclaw loop is in, and why. It is a pure function of a
// snapshot.
import * as Arr from "effect/Array"
import * as Either from "effect/Either"
import { plural } from "../core/Plural.js"
import * as Events from "./Events.js"
import type { Limits } from "./LoopSettings.js"
import type { Agent } from "./observe/Agents.js"
import type { LoopRun } from "./observe/History.js"
import { shows } from "./observe/Observation.js"
import * as Prd from "./observe/Prd.js"
import { activeRuns, historyOf, type Snapshot, silentMillis } from "./observe/Snapshot.js"
import type { WorkerState } from "./observe/Worker.js"
import * as States from "./States.js"
import { type Diagnosis, formatMillis } from "./States.js"

/** Says what is wrong with the worker, if anything is. */
export const workerProblem = (worker: WorkerState, limits: Limits): string | undefined => {
  if (worker.state !== "up") return `${worker.detail}.`
  if (worker.functions < limits.minFunctions) {
    return `The worker has ${worker.functions} functions, fewer than min_functions (${limits.minFunctions}).`
  }
  const { missing = [] } = worker
  if (missing.length === 0) return undefined
  return `The worker has not registered these functions of the loop: ${missing.join(", ")}.`
}

/** The process in the worktree that the worker's pid file names, or else the first one. */
const mainAgent = ({ agents, folder }: Snapshot): Agent | undefined => {
  const all = Either.getOrElse(agents, () => [])
  return all.find(({ pid }) => pid === Either.getOrUndefined(folder)?.pid) ?? all[0]
}

/** Describes a process that is working in the loop's worktree, if there is one. */
export const liveAgent = (snapshot: Snapshot): string | undefined => {
  const agent = mainAgent(snapshot)
  return agent && `${States.nameOf(agent)} is at work in the worktree.`
}

/** Inngest calls a run queued or running for ever once a crash has lost its job. */
export const isStuck = ({ job }: LoopRun): boolean => job === "none"

const describeRun = (run: LoopRun, now: number): string => {
  const age = formatMillis(now - run.startedAt)
  if (run.status === "QUEUED") return "is queued"
  if (run.job === "asleep") return "is asleep"
  if (run.job === "backing-off") return "waits to retry"
  if (run.job === "waiting") return "waits for a slot"
  return `has been running for ${age}${run.job === "leased" ? ", and is in a step" : ""}`
}

/** Describes a run of the loop that is not shown to be stuck, if there is one. */
export const liveRun = (snapshot: Snapshot): string | undefined => {
  const run = activeRuns(snapshot).find((run) => !isStuck(run))
  return run && `${run.function} ${describeRun(run, snapshot.at)}.`
}

/** Describes the loop's last activity, if that is within the grace period. */
export const recentActivity = (snapshot: Snapshot, limits: Limits): string | undefined => {
  const silence = silentMillis(snapshot)
  if (silence >= limits.graceMillis) return undefined
  return `It was active ${formatMillis(silence)} ago, which is within the grace.`
}

/** Says why plan takes no further story of this loop and merges it, if that is so. */
export const whyFinished = (snapshot: Snapshot): string | undefined => {
  const prd = Either.getOrUndefined(snapshot.prd)
  if (prd === undefined) return undefined
  const pending = Prd.pendingStories(prd).length
  if (pending === 0) return "Every story has passed or was skipped."

  const { events } = historyOf(snapshot)
  const limit = Events.maxIterations(Events.loopParameters(events))
  const left = `with ${plural(pending, "story", "stories")} pending`
  if (prd.stories.length - pending >= limit) return `It reached maxIterations (${limit}), ${left}.`
  return events[0]?.name === Events.completed ? `Plan finished it, ${left}.` : undefined
}

/** Diagnoses a loop whose worktree is gone because it has finished. Only git says how that went. */
const diagnoseFinished = (snapshot: Snapshot): Diagnosis | undefined => {
  const prd = Either.getOrUndefined(snapshot.prd)
  if (prd === undefined || Either.getOrUndefined(snapshot.folder)?.isWorktree !== false) return
  const branches = Either.getOrUndefined(snapshot.unmerged)
  // Once its events have aged out, a merged branch is the only trace of how it ended.
  const hasNoEvents = shows(snapshot.history, ({ events }) => events.length === 0)
  const hasBegun = Prd.pendingStories(prd).length < prd.stories.length
  const leftNoTrace = hasNoEvents && hasBegun && branches?.length === 0
  const why = whyFinished(snapshot) ?? (leftNoTrace ? "It ended with stories pending." : undefined)
  if (why === undefined) return undefined

  if (branches === undefined) return States.unknownIfUnread([snapshot.unmerged])
  if (Arr.isNonEmptyReadonlyArray(branches)) return States.unmerged(why, branches)
  const code = Prd.nextStory(prd) === undefined ? "COMPLETE" : "ENDED"
  return { code, detail: `${why} Its worktree is gone, and its branch is merged or gone.` }
}

const diagnoseAgent = (snapshot: Snapshot, agent: Agent, limits: Limits): Diagnosis => {
  const { at, history, changes } = snapshot
  const isAccountedFor = liveRun(snapshot) ?? recentActivity(snapshot, limits)
  if (Either.isRight(history) && isAccountedFor === undefined) {
    const { link, detail: where } = Events.findBreak(history.right)
    const detail = `${States.nameOf(agent)} is in the worktree, but no run accounts for it. ${where}`
    return { code: "HUNG", link, detail, command: `kill ${agent.pid}` }
  }
  const signs = [
    Either.getOrUndefined(changes)?.last,
    States.newestStart(Either.getOrElse(snapshot.agents, () => [])),
    { what: "a step of the loop", at: at - silentMillis(snapshot) },
  ]
  const diagnosis = States.runningOrHung(agent, signs, at, limits)
  if (diagnosis.code === "RUNNING") return diagnosis
  return States.unknownIfUnread([history, changes]) ?? diagnosis
}

/** Diagnoses a loop that has no agent, no active run and no recent activity. */
const diagnoseIdle = (snapshot: Snapshot): Diagnosis => {
  const { link, detail: where } = Events.findBreak(historyOf(snapshot))
  const why = whyFinished(snapshot)
  if (why !== undefined) {
    return { code: "UNMERGED", link, detail: `${why} Its worktree was never merged. ${where}` }
  }
  const [claim] = snapshot.claims
  if (claim !== undefined) {
    const detail = `Story ${claim.story} is claimed, but has no agent and no run. ${where}`
    return { code: "ORPHANED_CLAIM", link, detail }
  }
  const story = Prd.nextStory(Either.getOrUndefined(snapshot.prd))
  const detail = `Story ${story?.id} is pending, and nothing is running. ${where}`
  return { code: "CHAIN_BROKEN", link, detail }
}

/** The first check that fits decides. The table in docs/joelclaw.md has them in the same order. */
export const diagnose = (snapshot: Snapshot, limits: Limits): Diagnosis => {
  const { prd, folder, work, history, agents, worker } = snapshot
  if (shows(folder, ({ cancelled }) => cancelled)) {
    return { code: "CANCELLED", detail: "Its worktree holds a cancel flag." }
  }
  const finished = diagnoseFinished(snapshot)
  if (finished !== undefined) return finished

  const agent = mainAgent(snapshot)
  if (agent !== undefined) return diagnoseAgent(snapshot, agent, limits)

  const unknown = States.unknownIfUnread([prd, folder, work, history, agents, worker])
  if (unknown !== undefined) return unknown

  const runs = activeRuns(snapshot)
  if (Either.getOrUndefined(prd) === undefined && runs.length === 0) {
    return { code: "NO_PRD", detail: "Redis holds no PRD for it: it was deleted, or never made." }
  }

  const problem = Either.isRight(worker) ? workerProblem(worker.right, limits) : undefined
  if (problem !== undefined) return { code: "WORKER_UNHEALTHY", detail: problem }

  const unclear = runs.find(({ job }) => job === "unreadable")
  if (unclear !== undefined) {
    return { code: "UNKNOWN", detail: `Inngest does not give the jobs of run ${unclear.id}.` }
  }

  const signOfLife = liveRun(snapshot) ?? recentActivity(snapshot, limits)
  if (signOfLife !== undefined) return { code: "RUNNING", detail: signOfLife }

  const [stuck] = runs
  if (stuck === undefined) return diagnoseIdle(snapshot)
  const age = formatMillis(snapshot.at - stuck.startedAt)
  const state = `${stuck.function} has been ${stuck.status.toLowerCase()} for ${age}`
  return { code: "STUCK_RUN", detail: `${state}, but Inngest has no job for it.` }
}
