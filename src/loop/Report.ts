// The report on one loop: its snapshot and its diagnosis, in the shape that callers get as JSON.
import * as Either from "effect/Either"
import { iso } from "../core/TimeText.js"
import { type Code, diagnose, isHealthy, workerProblem } from "./Diagnosis.js"
import * as Events from "./Events.js"
import * as Policy from "./fix/Policy.js"
import type { Limits } from "./LoopSettings.js"
import type { Agent } from "./observe/Agents.js"
import type { History } from "./observe/History.js"
import type { Run } from "./observe/Inngest.js"
import type { Claim } from "./observe/LoopRedis.js"
import type { Observation } from "./observe/Observation.js"
import * as Prd from "./observe/Prd.js"
import { historyOf, type Snapshot, silentMillis } from "./observe/Snapshot.js"
import type { WorkerState } from "./observe/Worker.js"
import type { Folder, UnmergedWork } from "./observe/Worktrees.js"

/** This stands in the report for a source that could not be read. */
export interface Unread {
  readonly error: string
}

/** A PRD's title, and the number of its stories in each state. */
export interface Tally {
  readonly title: string
  readonly total: number
  readonly passed: number
  readonly skipped: number
  readonly pending: number
}

interface PrdReport extends Tally {
  readonly project: string | null
}

interface ClaimReport {
  readonly story: string
  readonly token: string
  readonly renewed_at: string | null
}

interface WorktreeReport extends UnmergedWork {
  readonly path: string
  readonly exists: boolean
  readonly cancelled: boolean
  /** The files in which the worker keeps its agents' output. */
  readonly out_files: ReadonlyArray<string>
}

interface RunReport {
  readonly id: string
  readonly function: string
  readonly started_at: string
  readonly result: string | null
}

interface RunsReport {
  readonly queued: ReadonlyArray<RunReport>
  readonly running: ReadonlyArray<RunReport>
  readonly failed: ReadonlyArray<RunReport>
  readonly recent_plans: ReadonlyArray<RunReport>
  readonly last_event: { readonly name: string; readonly at: string } | null
}

interface WorkerReport {
  readonly healthy: boolean
  readonly function_count: number | null
}

/** An observation whose source could not be read is `{ error }`. */
export interface LoopReport {
  readonly loop_id: string
  readonly diagnosis: Code
  readonly detail: string
  readonly broken_link: string | null
  /** The story that is claimed, or else the next pending one. */
  readonly story: Prd.Story | null
  /** The stage that has the loop, or should have it. */
  readonly stage: string | null
  readonly silent_seconds: number | null
  readonly fix_action: Policy.FixAction | null
  /** This is true only for a fix that was seen to work. */
  readonly fix_applied: boolean
  readonly fix: Policy.FixResult | null
  readonly prd: PrdReport | null | Unread
  readonly claims: ReadonlyArray<ClaimReport>
  readonly progress: { readonly entries: number; readonly last: string | null }
  readonly worktree: WorktreeReport | Unread
  readonly runs: RunsReport | Unread
  readonly agents: { readonly running: ReadonlyArray<Agent> } | Unread
  readonly worker: WorkerReport | Unread
}

const maxFailedRuns = 20
const maxPlanRuns = 5

export const tally = ({ title, stories }: Prd.Prd): Tally => {
  const count = (status: Prd.Story["status"]) =>
    stories.filter((story) => story.status === status).length
  return {
    title,
    total: stories.length,
    passed: count("passed"),
    skipped: count("skipped"),
    pending: count("pending"),
  }
}

const reportOrUnread = <A, B>(observation: Observation<A>, report: (value: A) => B): B | Unread =>
  Either.match(observation, { onLeft: ({ message }) => ({ error: message }), onRight: report })

const reportPrd = (prd: Prd.Prd | undefined): PrdReport | null =>
  prd === undefined ? null : { ...tally(prd), project: prd.project ?? null }

const reportClaim = ({ story, token, renewedAt }: Claim): ClaimReport => ({
  story,
  token,
  renewed_at: renewedAt === undefined ? null : iso(renewedAt),
})

const reportWorktree = ([folder, work]: readonly [Folder, UnmergedWork]): WorktreeReport => ({
  path: folder.path,
  exists: folder.isWorktree,
  cancelled: folder.cancelled,
  out_files: folder.names.filter((name) => name.endsWith(".out")).sort(),
  commits: work.commits,
  uncommitted: work.uncommitted,
})

const reportRun = (run: Run): RunReport => ({
  id: run.id,
  function: run.function,
  started_at: iso(run.startedAt),
  result: run.result ?? null,
})

const reportRuns = ({ events: [last], runs }: History): RunsReport => {
  const withStatus = (status: string) => runs.filter((run) => run.status === status)
  const plans = withStatus("COMPLETED").filter((run) => Events.isPlan(run.function))
  return {
    queued: withStatus("QUEUED").map(reportRun),
    running: withStatus("RUNNING").map(reportRun),
    failed: withStatus("FAILED").slice(0, maxFailedRuns).map(reportRun),
    recent_plans: plans.slice(0, maxPlanRuns).map(reportRun),
    last_event: last ? { name: last.name, at: iso(last.at) } : null,
  }
}

const reportWorker = (worker: WorkerState, limits: Limits): WorkerReport => ({
  healthy: workerProblem(worker, limits) === undefined,
  function_count: worker.state === "up" ? worker.functions : null,
})

const currentStory = (snapshot: Snapshot): Prd.Story | undefined => {
  const prd = Either.getOrUndefined(snapshot.prd)
  const isClaimed = ({ id }: Prd.Story) => snapshot.claims.some(({ story }) => story === id)
  return prd?.stories.find(isClaimed) ?? Prd.nextStory(prd)
}

/** Diagnoses a loop, and reports on it as it is before any fix. */
export const fromSnapshot = (snapshot: Snapshot, limits: Limits): LoopReport => {
  const { code, detail, link } = diagnose(snapshot, limits)
  const silence = silentMillis(snapshot)
  return {
    loop_id: snapshot.id,
    diagnosis: code,
    detail,
    broken_link: link ?? null,
    story: currentStory(snapshot) ?? null,
    stage: Events.currentStage(historyOf(snapshot)) ?? null,
    silent_seconds: Number.isFinite(silence) ? Math.max(0, Math.round(silence / 1000)) : null,
    fix_action: Policy.actions[code] ?? null,
    fix_applied: false,
    fix: null,
    prd: reportOrUnread(snapshot.prd, reportPrd),
    claims: snapshot.claims.map(reportClaim),
    progress: { entries: snapshot.progress.entries, last: snapshot.progress.last ?? null },
    worktree: reportOrUnread(Either.all([snapshot.folder, snapshot.work]), reportWorktree),
    runs: reportOrUnread(snapshot.history, reportRuns),
    agents: reportOrUnread(snapshot.agents, (running) => ({ running })),
    worker: reportOrUnread(snapshot.worker, (worker) => reportWorker(worker, limits)),
  }
}

export const needsRepair = ({ diagnosis, fix_applied }: LoopReport): boolean =>
  !isHealthy(diagnosis) && !fix_applied
