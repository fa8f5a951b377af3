// The report on one loop: its snapshot and its diagnosis, in the shape that callers get as JSON.
import * as Either from "effect/Either"
import type { Reason } from "../core/Reasons.js"
import { iso } from "../core/TimeText.js"
import { diagnose, workerProblem } from "./Diagnosis.js"
import * as Events from "./Events.js"
import * as Policy from "./fix/Policy.js"
import type { Limits } from "./LoopSettings.js"
import type { Agent } from "./observe/Agents.js"
import type { UnmergedBranch } from "./observe/Branches.js"
import type { Change } from "./observe/Changes.js"
import { failedRuns, type History, recentPlans } from "./observe/History.js"
import type { Run } from "./observe/InngestReplies.js"
import type { Claim } from "./observe/LoopRedis.js"
import type { Observation } from "./observe/Observation.js"
import * as Prd from "./observe/Prd.js"
import { historyOf, type Snapshot, silentMillis } from "./observe/Snapshot.js"
import type { WorkerState } from "./observe/Worker.js"
import type { Folder, UnmergedWork } from "./observe/Worktrees.js"
import { type Code, type Diagnosis, isHealthy } from "./States.js"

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

export interface LogReport {
  readonly path: string
  readonly last_line: string | null
  /** The failure of a lane in which the log ends, even if the loop has got past it. */
  readonly failure: {
    readonly reason: Reason
    readonly lane: string | null
    readonly line: string
    readonly resets_at: string | null
  } | null
}

interface BranchReport {
  readonly name: string
  readonly base: string
  /** This is null if git cannot tell. */
  readonly conflicts: ReadonlyArray<string> | null
}

/** What a loop needed once its worker was well again, and how that fix ended. */
type AfterRestart = Pick<LoopReport, "diagnosis" | "detail" | "fix_action" | "fix">

/** The part of a report that is made in the same way for every kind of loop. */
interface Common {
  /** For a loop in a folder, this is the folder's path. */
  readonly loop_id: string
  readonly diagnosis: Code
  readonly detail: string
  readonly broken_link: string | null
  readonly silent_seconds: number | null
  readonly last_change: { readonly what: string; readonly at: string } | null
  /** The branch that git shows to be unmerged, once the loop has ended. */
  readonly branch: BranchReport | null
  readonly agents: { readonly running: ReadonlyArray<Pick<Agent, "pid" | "name">> } | Unread
  /** This is true only for a fix that was seen to work. */
  readonly fix_applied: boolean
  readonly fix: Policy.FixResult | null
  readonly after_restart: AfterRestart | null
}

/** An observation whose source could not be read is `{ error }`. */
export interface LoopReport extends Common {
  readonly kind: "folder" | "joelclaw"
  /** What a person should run next. */
  readonly command: string | null
  /** The story that is claimed, or else the next pending one. */
  readonly story: Prd.Story | null
  /** The stage that has the loop, or should have it. */
  readonly stage: string | null
  readonly fix_action: Policy.FixAction | null
  readonly prd: PrdReport | null | Unread
  readonly task_file: string | null
  readonly log: LogReport | null | Unread
  readonly claims: ReadonlyArray<ClaimReport>
  readonly progress: { readonly entries: number; readonly last: string | null }
  readonly worktree: WorktreeReport | Unread
  readonly runs: RunsReport | Unread
  readonly worker: WorkerReport | Unread
}

export const tally = ({ title, stories }: Pick<Prd.Prd, "title" | "stories">): Tally => {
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

export const orUnread = <A, B>(observation: Observation<A>, report: (value: A) => B): B | Unread =>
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
  return {
    queued: withStatus("QUEUED").map(reportRun),
    running: withStatus("RUNNING").map(reportRun),
    failed: failedRuns(runs).map(reportRun),
    recent_plans: recentPlans(runs).map(reportRun),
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

interface Evidence {
  readonly silentMillis: number
  readonly last: Change | undefined
  readonly unmerged: Observation<ReadonlyArray<UnmergedBranch>>
  readonly agents: Observation<ReadonlyArray<Agent>>
}

export const common = (id: string, diagnosis: Diagnosis, evidence: Evidence): Common => {
  const { silentMillis: silence, last } = evidence
  const [branch] = Either.getOrElse(evidence.unmerged, () => [])
  return {
    loop_id: id,
    diagnosis: diagnosis.code,
    detail: diagnosis.detail,
    broken_link: diagnosis.link ?? null,
    silent_seconds: Number.isFinite(silence) ? Math.max(0, Math.round(silence / 1000)) : null,
    last_change: last ? { what: last.what, at: iso(last.at) } : null,
    branch: branch
      ? { name: branch.name, base: branch.base, conflicts: branch.conflicts ?? null }
      : null,
    agents: orUnread(evidence.agents, (all) => ({
      running: all.map(({ pid, name }) => ({ pid, name })),
    })),
    fix_applied: false,
    fix: null,
    after_restart: null,
  }
}

const fixCommand = (id: string, action: Policy.FixAction | null): string | null =>
  action && `lanekeeper loop diagnose ${id} --fix${action === "merge" ? " --merge" : ""}`

/** Diagnoses a joelclaw loop, and reports on it as it is before any fix. */
export const fromSnapshot = (snapshot: Snapshot, limits: Limits): LoopReport => {
  const { id, unmerged, agents } = snapshot
  const diagnosis = diagnose(snapshot, limits)
  const action = Policy.actionFor(diagnosis)
  const last = Either.getOrUndefined(snapshot.changes)?.last
  return {
    ...common(id, diagnosis, { silentMillis: silentMillis(snapshot), last, unmerged, agents }),
    kind: "joelclaw",
    command: diagnosis.command ?? fixCommand(id, action),
    story: currentStory(snapshot) ?? null,
    stage: Events.currentStage(historyOf(snapshot)) ?? null,
    fix_action: action,
    prd: orUnread(snapshot.prd, reportPrd),
    task_file: null,
    log: null,
    claims: snapshot.claims.map(reportClaim),
    progress: { entries: snapshot.progress.entries, last: snapshot.progress.last ?? null },
    worktree: orUnread(Either.all([snapshot.folder, snapshot.work]), reportWorktree),
    runs: orUnread(snapshot.history, reportRuns),
    worker: orUnread(snapshot.worker, (worker) => reportWorker(worker, limits)),
  }
}

export const needsRepair = ({ diagnosis, fix_applied }: LoopReport): boolean =>
  !isHealthy(diagnosis) && !fix_applied

/** Adds how a fix ended. `later` is the loop as it was once its worker had been restarted. */
export const withFix = (
  report: LoopReport,
  fix: Policy.FixResult,
  later?: LoopReport,
): LoopReport => {
  const status = `lanekeeper loop status ${report.loop_id}`
  if (later === undefined) {
    return { ...report, fix, fix_applied: fix.outcome === "fixed", command: fix.command ?? status }
  }
  const { diagnosis, detail, fix_action } = later
  const sentences = [fix.detail, `The loop was then ${diagnosis}.`, later.fix?.detail ?? detail]
  return {
    ...report,
    fix: { ...fix, detail: sentences.join(" ") },
    fix_applied: !needsRepair(later),
    after_restart: { diagnosis, detail, fix_action, fix: later.fix },
    command: later.command ?? status,
  }
}
