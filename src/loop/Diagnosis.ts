// Why a loop is as it is: a pure function of a snapshot.
import * as Either from "effect/Either"
import * as Durations from "../core/Durations.js"
import * as Chain from "./Chain.js"
import * as Prd from "./Prd.js"
import type { Limits } from "./Settings.js"
import {
  historyOf,
  type Run,
  runsThatAre,
  type Snapshot,
  silence,
  type WorkerState,
} from "./Snapshot.js"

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
  /** The link of the event chain that broke, such as `judge → plan`. */
  readonly link?: string | undefined
}

export const isWell = (code: Code): boolean =>
  code === "RUNNING" || code === "COMPLETE" || code === "CANCELLED"

/** A length of time, to the second. */
export const spell = (millis: number): string =>
  Durations.format(Math.max(0, Math.round(millis / 1000)) * 1000)

/** Why each source that could not be read could not. */
const failures = ({
  prd,
  folder,
  work,
  history,
  agents,
  worker,
}: Snapshot): ReadonlyArray<string> => [
  ...new Set(
    [prd, folder, work, history, agents, worker].flatMap((seen) =>
      seen._tag === "Left" ? [seen.left] : [],
    ),
  ),
]

export const workerFault = (worker: WorkerState, { minFunctions }: Limits): string | undefined => {
  if (worker.state !== "up") return `${worker.why}.`
  return worker.functions < minFunctions
    ? `The worker has ${worker.functions} functions, fewer than min_functions (${minFunctions}).`
    : undefined
}

export const isYoung = (run: Run, now: number, { stuckMillis }: Limits): boolean =>
  now - run.startedAt < stuckMillis

// Each of these three gives the sign of life that it finds, in words.

export const liveAgent = ({ agents }: Snapshot): string | undefined => {
  const [agent] = Either.getOrElse(agents, () => [])
  return agent && `${agent.name} (pid ${agent.pid}) is at work in the worktree.`
}

export const liveRun = (snapshot: Snapshot, limits: Limits): string | undefined => {
  const [queued] = runsThatAre("QUEUED", snapshot)
  const young = runsThatAre("RUNNING", snapshot).find((run) => isYoung(run, snapshot.at, limits))
  if (young !== undefined)
    return `${young.function} has been running for ${spell(snapshot.at - young.startedAt)}.`
  return queued && `${queued.function} is queued.`
}

export const recentActivity = (snapshot: Snapshot, { graceMillis }: Limits): string | undefined => {
  const quiet = silence(snapshot)
  return quiet < graceMillis
    ? `It was active ${spell(quiet)} ago, which is within the grace.`
    : undefined
}

/** The first row that fits decides. */
export const diagnose = (snapshot: Snapshot, limits: Limits): Diagnosis => {
  const folder = Either.getOrUndefined(snapshot.folder)
  const prd = Either.getOrUndefined(snapshot.prd)
  const story = Prd.next(prd)
  if (folder?.cancelled) return { code: "CANCELLED", detail: "Its worktree holds a cancel flag." }
  if (prd !== undefined && story === undefined && folder?.isWorktree === false) {
    return {
      code: "COMPLETE",
      detail: "Every story has passed or was skipped, and the worktree is gone.",
    }
  }
  const agent = liveAgent(snapshot)
  if (agent !== undefined) return { code: "RUNNING", detail: agent }

  const unread = failures(snapshot)
  if (unread.length > 0 || Either.isLeft(snapshot.worker))
    return { code: "UNKNOWN", detail: `${unread.join(". ")}.` }

  const [running] = runsThatAre("RUNNING", snapshot)
  if (prd === undefined && running === undefined && runsThatAre("QUEUED", snapshot).length === 0) {
    return { code: "NO_PRD", detail: "Redis holds no PRD for it: it was deleted, or never made." }
  }
  const fault = workerFault(snapshot.worker.right, limits)
  if (fault !== undefined) return { code: "WORKER_UNHEALTHY", detail: fault }

  const life = liveRun(snapshot, limits) ?? recentActivity(snapshot, limits)
  if (life !== undefined) return { code: "RUNNING", detail: life }
  if (running !== undefined) {
    const age = spell(snapshot.at - running.startedAt)
    return {
      code: "STUCK_RUN",
      detail: `${running.function} has been running for ${age}, and no agent is at work.`,
    }
  }

  const { link, how } = Chain.broken(historyOf(snapshot))
  if (story === undefined) {
    return {
      code: "UNMERGED",
      link,
      detail: `Every story is done, but the worktree was never merged. ${how}`,
    }
  }
  const [claim] = snapshot.claims
  return claim === undefined
    ? {
        code: "CHAIN_BROKEN",
        link,
        detail: `Story ${story.id} is pending, and nothing is running. ${how}`,
      }
    : {
        code: "ORPHANED_CLAIM",
        link,
        detail: `Story ${claim.story} is claimed, but has no agent and no run. ${how}`,
      }
}
