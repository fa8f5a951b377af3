// The rule that says what state a loop is in, and why. It is a pure function of a snapshot.
import * as Either from "effect/Either"
import * as Durations from "../core/Durations.js"
import * as Events from "./Events.js"
import type { Limits } from "./LoopSettings.js"
import { isYoung } from "./observe/History.js"
import type { Observation } from "./observe/Observation.js"
import * as Prd from "./observe/Prd.js"
import { historyOf, runsWithStatus, type Snapshot, silentMillis } from "./observe/Snapshot.js"
import type { WorkerState } from "./observe/Worker.js"

export type Code =
  | "CANCELLED"
  | "COMPLETE"
  | "RUNNING"
  | "UNKNOWN"
  | "NO_PRD"
  | "WORKER_UNHEALTHY"
  | "STUCK_RUN"
  | "UNMERGED"
  | "ORPHANED_CLAIM"
  | "CHAIN_BROKEN"

export interface Diagnosis {
  readonly code: Code
  readonly detail: string
  /** The step between two stages that did not happen, such as `judge → plan`. */
  readonly link?: string | undefined
}

/** Whether the loop has ended. `loop nuke dead` deletes such loops. */
export const isDead = (code: Code): boolean => code === "COMPLETE" || code === "CANCELLED"

export const isHealthy = (code: Code): boolean => code === "RUNNING" || isDead(code)

/** Formats a length of time, rounded to the second. */
export const formatMillis = (millis: number): string => {
  const seconds = Math.max(0, Math.round(millis / 1000))
  return Durations.format(seconds * 1000)
}

/** Says what is wrong with the worker, if anything is. */
export const workerProblem = (worker: WorkerState, limits: Limits): string | undefined => {
  if (worker.state !== "up") return `${worker.detail}.`
  if (worker.functions >= limits.minFunctions) return undefined
  return `The worker has ${worker.functions} functions, fewer than min_functions (${limits.minFunctions}).`
}

/** Describes an agent that is working in the loop's worktree, if there is one. */
export const liveAgent = ({ agents }: Snapshot): string | undefined => {
  const [agent] = Either.getOrElse(agents, () => [])
  return agent && `${agent.name} (pid ${agent.pid}) is at work in the worktree.`
}

/** Describes a run of the loop that is young or queued, if there is one. */
export const liveRun = (snapshot: Snapshot, limits: Limits): string | undefined => {
  const young = runsWithStatus(snapshot, "RUNNING").find((run) => isYoung(run, snapshot.at, limits))
  if (young !== undefined) {
    return `${young.function} has been running for ${formatMillis(snapshot.at - young.startedAt)}.`
  }
  const [queued] = runsWithStatus(snapshot, "QUEUED")
  return queued && `${queued.function} is queued.`
}

/** Describes the loop's last activity, if that is within the grace period. */
export const recentActivity = (snapshot: Snapshot, limits: Limits): string | undefined => {
  const silence = silentMillis(snapshot)
  if (silence >= limits.graceMillis) return undefined
  return `It was active ${formatMillis(silence)} ago, which is within the grace.`
}

/** Says why each source that could not be read failed, without repeating a message. */
const readFailures = (snapshot: Snapshot): ReadonlyArray<string> => {
  const { prd, folder, work, history, agents, worker } = snapshot
  const sources: ReadonlyArray<Observation<unknown>> = [prd, folder, work, history, agents, worker]
  const messages = sources.filter(Either.isLeft).map(({ left }) => left.message)
  return [...new Set(messages)]
}

/** Diagnoses a loop that has no agent, no active run and no recent activity. */
const diagnoseIdle = (snapshot: Snapshot, nextStory: Prd.Story | undefined): Diagnosis => {
  const { link, detail: where } = Events.findBreak(historyOf(snapshot))
  if (nextStory === undefined) {
    const detail = `Every story is done, but the worktree was never merged. ${where}`
    return { code: "UNMERGED", link, detail }
  }
  const [claim] = snapshot.claims
  if (claim !== undefined) {
    const detail = `Story ${claim.story} is claimed, but has no agent and no run. ${where}`
    return { code: "ORPHANED_CLAIM", link, detail }
  }
  const detail = `Story ${nextStory.id} is pending, and nothing is running. ${where}`
  return { code: "CHAIN_BROKEN", link, detail }
}

/** The first check that fits decides. The table in docs/loops.md has them in the same order. */
export const diagnose = (snapshot: Snapshot, limits: Limits): Diagnosis => {
  const folder = Either.getOrUndefined(snapshot.folder)
  if (folder?.cancelled) return { code: "CANCELLED", detail: "Its worktree holds a cancel flag." }

  const prd = Either.getOrUndefined(snapshot.prd)
  const nextStory = Prd.nextStory(prd)
  if (prd !== undefined && nextStory === undefined && folder?.isWorktree === false) {
    const detail = "Every story has passed or was skipped, and the worktree is gone."
    return { code: "COMPLETE", detail }
  }

  const agent = liveAgent(snapshot)
  if (agent !== undefined) return { code: "RUNNING", detail: agent }

  const failures = readFailures(snapshot)
  if (failures.length > 0 || Either.isLeft(snapshot.worker)) {
    return { code: "UNKNOWN", detail: `${failures.join(". ")}.` }
  }

  const [running] = runsWithStatus(snapshot, "RUNNING")
  const [queued] = runsWithStatus(snapshot, "QUEUED")
  if (prd === undefined && running === undefined && queued === undefined) {
    return { code: "NO_PRD", detail: "Redis holds no PRD for it: it was deleted, or never made." }
  }

  const problem = workerProblem(snapshot.worker.right, limits)
  if (problem !== undefined) return { code: "WORKER_UNHEALTHY", detail: problem }

  const signOfLife = liveRun(snapshot, limits) ?? recentActivity(snapshot, limits)
  if (signOfLife !== undefined) return { code: "RUNNING", detail: signOfLife }

  if (running !== undefined) {
    const age = formatMillis(snapshot.at - running.startedAt)
    const detail = `${running.function} has been running for ${age}, and no agent is at work.`
    return { code: "STUCK_RUN", detail }
  }

  return diagnoseIdle(snapshot, nextStory)
}
