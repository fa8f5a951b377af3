// A snapshot and its diagnosis, as callers get them.

import * as Either from "effect/Either"
import { iso } from "../core/IsoTime.js"
import * as Chain from "./Chain.js"
import { type Code, type Diagnosis, isWell, workerFault } from "./Diagnosis.js"
import * as Prd from "./Prd.js"
import * as Remedy from "./Remedy.js"
import type { Limits } from "./Settings.js"
import { historyOf, type Run, type Seen, type Snapshot, silence } from "./Snapshot.js"

export interface Unread {
  readonly error: string
}

const observed = <A, B>(seen: Seen<A>, show: (value: A) => B): B | Unread =>
  Either.match(seen, { onLeft: (error) => ({ error }), onRight: show })

export const tally = ({ title, stories }: Prd.Prd) => {
  const count = (wanted: Prd.Story["status"]) =>
    stories.filter(({ status }) => status === wanted).length
  return {
    title,
    total: stories.length,
    passed: count("passed"),
    skipped: count("skipped"),
    pending: count("pending"),
  }
}

const runOf = (run: Run) => ({
  id: run.id,
  function: run.function,
  started_at: iso(run.startedAt),
  result: run.result ?? null,
})

const observations = (snapshot: Snapshot, limits: Limits) => ({
  prd: observed(snapshot.prd, (prd) =>
    prd ? { ...tally(prd), project: prd.project ?? null } : null,
  ),
  claims: snapshot.claims.map(({ story, token, renewedAt }) => ({
    story,
    token,
    renewed_at: renewedAt === undefined ? null : iso(renewedAt),
  })),
  progress: { entries: snapshot.progress.entries, last: snapshot.progress.last ?? null },
  worktree: observed(Either.all([snapshot.folder, snapshot.work]), ([folder, work]) => ({
    path: folder.path,
    exists: folder.isWorktree,
    cancelled: folder.cancelled,
    out_files: folder.names.filter((name) => name.endsWith(".out")).sort(),
    ...work,
  })),
  runs: observed(snapshot.history, ({ events: [last], runs }) => {
    const those = (status: string) => runs.filter((run) => run.status === status)
    const plans = those("COMPLETED").filter((run) => Chain.isPlan(run.function))
    return {
      queued: those("QUEUED").map(runOf),
      running: those("RUNNING").map(runOf),
      failed: those("FAILED").slice(0, 20).map(runOf),
      recent_plans: plans.slice(0, 5).map(runOf),
      last_event: last ? { name: last.name, at: iso(last.at) } : null,
    }
  }),
  agents: observed(snapshot.agents, (running) => ({ running })),
  worker: observed(snapshot.worker, (worker) => ({
    healthy: workerFault(worker, limits) === undefined,
    function_count: worker.state === "up" ? worker.functions : null,
  })),
})

/** An observation whose source could not be read is `{ error }`. */
export interface LoopReport extends Readonly<ReturnType<typeof observations>> {
  readonly loop_id: string
  readonly diagnosis: Code
  readonly detail: string
  readonly broken_link: string | null
  /** The story in hand, or next in turn, and the function that has it. */
  readonly story: Prd.Story | null
  readonly stage: string | null
  readonly silent_seconds: number | null
  readonly fix_action: Remedy.Action | null
  /** True only for a fix that was seen to work. */
  readonly fix_applied: boolean
  readonly fix: Remedy.Fix | null
}

export const of = (
  snapshot: Snapshot,
  { code, detail, link }: Diagnosis,
  limits: Limits,
): LoopReport => {
  const quiet = silence(snapshot)
  const prd = Either.getOrUndefined(snapshot.prd)
  const claimed = prd?.stories.find(({ id }) => snapshot.claims.some(({ story }) => story === id))
  return {
    loop_id: snapshot.id,
    diagnosis: code,
    detail,
    broken_link: link ?? null,
    story: claimed ?? Prd.next(prd) ?? null,
    stage: Chain.stage(historyOf(snapshot)) ?? null,
    silent_seconds: Number.isFinite(quiet) ? Math.max(0, Math.round(quiet / 1000)) : null,
    fix_action: Remedy.actions[code] ?? null,
    fix_applied: false,
    fix: null,
    ...observations(snapshot, limits),
  }
}

export const needsRepair = ({ diagnosis, fix_applied }: LoopReport): boolean =>
  !isWell(diagnosis) && !fix_applied
