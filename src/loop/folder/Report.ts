// The report on a loop in a folder. It has the keys of any loop's report, so that one reader serves
// both.
import * as Either from "effect/Either"
import { iso } from "../../core/TimeText.js"
import * as Prd from "../observe/Prd.js"
import * as Report from "../Report.js"
import type { Diagnosis } from "../States.js"
import { commandFor } from "./Diagnosis.js"
import type { Log } from "./Log.js"
import { lastChange, processesOf, type Snapshot } from "./Snapshot.js"

const reportLog = (log: Log | undefined): Report.LogReport | null => {
  if (log === undefined) return null
  const { path, lastLine, failure } = log
  return {
    path,
    last_line: lastLine ?? null,
    failure:
      failure === undefined
        ? null
        : {
            reason: failure.reason,
            lane: failure.lane ?? null,
            line: failure.line,
            resets_at: failure.resetsAt === undefined ? null : iso(failure.resetsAt),
          },
  }
}

const usualCommand = (snapshot: Snapshot, { code }: Diagnosis): string | null => {
  if (code === "COMPLETE") return null
  return commandFor(code === "RUNNING" ? "watch" : "diagnose", snapshot)
}

export const fromSnapshot = (snapshot: Snapshot, diagnosis: Diagnosis): Report.LoopReport => {
  const { target, at, tasks, changes, uncommitted } = snapshot
  const last = lastChange(snapshot)
  const work = Either.all([changes, uncommitted])
  return {
    ...Report.common(target.folder, diagnosis, {
      silentMillis: at - (last?.at ?? -Infinity),
      last,
      unmerged: snapshot.unmerged,
      agents: snapshot.processes,
    }),
    kind: "folder",
    command: diagnosis.command ?? usualCommand(snapshot, diagnosis),
    story: Prd.nextStory(Either.getOrUndefined(tasks)) ?? null,
    prd: Report.orUnread(tasks, (list) => ({ ...Report.tally(list), project: target.folder })),
    task_file: Either.getOrUndefined(tasks)?.path ?? null,
    log: Report.orUnread(snapshot.log, reportLog),
    worktree: Report.orUnread(work, ([{ commits }, count]) => ({
      path: target.folder,
      exists: count !== undefined,
      cancelled: false,
      out_files: [],
      commits,
      uncommitted: count ?? 0,
    })),
    // Such a loop is its own worker, and has nothing in Redis or Inngest.
    worker: { healthy: processesOf(snapshot).length > 0, function_count: null },
    stage: null,
    fix_action: null,
    claims: [],
    progress: { entries: 0, last: null },
    runs: { queued: [], running: [], failed: [], recent_plans: [], last_event: null },
  }
}
