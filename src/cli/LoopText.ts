// Loops, for a person.
import * as Durations from "../core/Durations.js"
import type { Diagnosed } from "../loop/Diagnose.js"
import type { LoopReport, Unread } from "../loop/Report.js"
import * as Output from "./Output.js"

type Row = readonly [label: string, text: string | false | null | undefined]

/** Titles and errors are other people's text, and stay on their line. */
export const flat = (text: string) => Output.harmless(text.replace(/\s+/g, " "))

const shown = <A extends object>(seen: A | Unread, show: (value: A) => string) =>
  "error" in seen ? "cannot be read" : show(seen)

const list = (items: ReadonlyArray<string>) => items.join(", ")

const headline = ({ loop_id, diagnosis, prd }: LoopReport): string => {
  const stories =
    prd &&
    shown(prd, ({ title, passed, total }) => `${title || "untitled"} | ${passed}/${total} passed`)
  return flat(`${diagnosis} ${loop_id} | ${stories ?? "no PRD"}`)
}

const brief = ({
  detail,
  story,
  stage,
  claims,
  runs,
  fix,
  fix_action,
}: LoopReport): ReadonlyArray<Row> => [
  ["why", detail],
  ["story", story && `${story.id} ${story.title}${stage ? ` (at ${stage})` : ""}`],
  ["claims", list(claims.map(({ story, token }) => `${story} → ${token}`))],
  [
    "failed",
    !("error" in runs) &&
      list(runs.failed.slice(0, 3).map((run) => `${run.function} (${run.result})`)),
  ],
  ["fix", fix ? `${fix_action}, ${fix.outcome}. ${fix.detail}` : fix_action],
]

const observations = ({
  prd,
  progress,
  worktree,
  runs,
  agents,
  worker,
  silent_seconds,
}: LoopReport): ReadonlyArray<Row> => [
  [
    "prd",
    prd &&
      shown(
        prd,
        ({ passed, skipped, pending }) =>
          `${passed} passed, ${skipped} skipped, ${pending} pending`,
      ),
  ],
  [
    "progress",
    progress.last &&
      `${progress.last.replace(/^### /, "").slice(0, 160)} (entry ${progress.entries})`,
  ],
  [
    "worktree",
    shown(worktree, (tree) =>
      tree.exists ? `${tree.path}, uncommitted: ${tree.uncommitted}` : "none",
    ),
  ],
  ...("error" in worktree ? [] : worktree.commits.map((commit): Row => ["commit", commit])),
  ["outputs", !("error" in worktree) && list(worktree.out_files)],
  [
    "runs",
    shown(runs, ({ queued, running, recent_plans }) => {
      const names = (some: typeof queued) => list(some.map((run) => run.function)) || "none"
      return `running: ${names(running)}; queued: ${names(queued)}; recent plans: ${recent_plans.length}`
    }),
  ],
  [
    "event",
    !("error" in runs) && runs.last_event && `${runs.last_event.name} at ${runs.last_event.at}`,
  ],
  ["silent", silent_seconds !== null && Durations.format(silent_seconds * 1000)],
  [
    "agents",
    shown(
      agents,
      ({ running }) => list(running.map(({ name, pid }) => `${name} (pid ${pid})`)) || "none",
    ),
  ],
  [
    "worker",
    shown(worker, ({ function_count }) =>
      function_count === null ? "down" : `${function_count} functions`,
    ),
  ],
]

export const loop = (report: LoopReport, compact: boolean): string => {
  const rows = [...brief(report), ...(compact ? [] : observations(report))]
  const lines = rows.flatMap(([label, text]) => (text ? [`  ${label.padEnd(9)}${flat(text)}`] : []))
  return [headline(report), ...lines].join("\n")
}

export const diagnosed = ({ data, concern }: Diagnosed, compact: boolean): string => {
  const loops =
    data.loops.map((report) => loop(report, compact)).join(compact ? "\n" : "\n\n") || "No loops."
  return concern?.command ? `${loops}\n\nNext: ${concern.command}` : loops
}

export const backup = (branch: string | null): string =>
  branch === null ? "It had no unmerged work." : `Its work is kept on the branch ${branch}.`
