// The `loop` commands, and their reports for a person.
import * as Schema from "effect/Schema"
import * as Durations from "../../core/Durations.js"
import * as Field from "../../core/Field.js"
import * as Diagnose from "../../loop/Diagnose.js"
import { LoopId } from "../../loop/Fields.js"
import * as Nuke from "../../loop/Nuke.js"
import { type LoopReport, needsRepair, type Unread } from "../../loop/Report.js"
import * as Restart from "../../loop/Restart.js"
import * as Status from "../../loop/Status.js"
import * as Watch from "../../loop/Watch.js"
import * as Define from "../Define.js"
import * as Guard from "../Guard.js"
import * as Output from "../Output.js"
import * as Stdin from "../Stdin.js"

/** A labelled line of a loop's report. A row without text is left out. */
type Row = readonly [label: string, text: string | false | null | undefined]

/** Titles and errors are other people's text, which must stay on its own line. */
const oneLine = (text: string): string => Output.printable(text.replace(/\s+/g, " "))

const labelled = (label: string, text: string): string => `  ${label.padEnd(9)}${oneLine(text)}`

const ifRead = <A extends object>(observed: A | Unread, describe: (value: A) => string): string =>
  "error" in observed ? "cannot be read" : describe(observed)

const headline = ({ loop_id, diagnosis, prd }: LoopReport): string => {
  const stories =
    prd &&
    ifRead(prd, ({ title, passed, total }) => `${title || "untitled"} | ${passed}/${total} passed`)
  return oneLine(`${diagnosis} ${loop_id} | ${stories ?? "no PRD"}`)
}

const summaryRows = (report: LoopReport): ReadonlyArray<Row> => {
  const { detail, story, stage, claims, runs, fix, fix_action } = report
  const failed = "error" in runs ? [] : runs.failed.slice(0, 3)
  return [
    ["why", detail],
    ["story", story && `${story.id} ${story.title}${stage ? ` (at ${stage})` : ""}`],
    ["claims", claims.map((claim) => `${claim.story} → ${claim.token}`).join(", ")],
    ["failed", failed.map((run) => `${run.function} (${run.result})`).join(", ")],
    ["fix", fix ? `${fix_action}, ${fix.outcome}. ${fix.detail}` : fix_action],
  ]
}

const worktreeRows = ({ worktree }: LoopReport): ReadonlyArray<Row> => {
  if ("error" in worktree) return [["worktree", "cannot be read"]]
  return [
    [
      "worktree",
      worktree.exists ? `${worktree.path}, uncommitted: ${worktree.uncommitted}` : "none",
    ],
    ...worktree.commits.map((commit): Row => ["commit", commit]),
    ["outputs", worktree.out_files.join(", ")],
  ]
}

const runRows = ({ runs }: LoopReport): ReadonlyArray<Row> => {
  if ("error" in runs) return [["runs", "cannot be read"]]
  const { running, queued, recent_plans, last_event } = runs
  const names = (some: typeof queued) => some.map((run) => run.function).join(", ") || "none"
  return [
    [
      "runs",
      `running: ${names(running)}; queued: ${names(queued)}; recent plans: ${recent_plans.length}`,
    ],
    ["event", last_event && `${last_event.name} at ${last_event.at}`],
  ]
}

const logRows = ({ log }: LoopReport): ReadonlyArray<Row> => [
  ["log", log && ifRead(log, ({ last_line }) => last_line ?? "empty")],
]

const detailRows = (report: LoopReport): ReadonlyArray<Row> => {
  const isJoelclaw = report.kind === "joelclaw"
  const { task_file, prd, progress, agents, worker, silent_seconds } = report
  const stories =
    prd &&
    ifRead(
      prd,
      (count) => `${count.passed} passed, ${count.skipped} skipped, ${count.pending} pending`,
    )
  const lastEntry = progress.last?.replace(/^### /, "").slice(0, 160)
  const processes = ifRead(agents, ({ running }) =>
    running.map(({ name, pid }) => `${name} (pid ${pid})`).join(", "),
  )
  const functions = ifRead(worker, ({ function_count }) =>
    function_count === null ? "down" : `${function_count} functions`,
  )
  return [
    task_file ? ["tasks", `${stories}, in ${task_file}`] : ["prd", stories],
    ["progress", progress.last && `${lastEntry} (entry ${progress.entries})`],
    ...worktreeRows(report),
    ...(isJoelclaw ? runRows(report) : logRows(report)),
    ["silent", silent_seconds !== null && Durations.format(silent_seconds * 1000)],
    ["agents", processes || "none"],
    ["worker", isJoelclaw && functions],
  ]
}

const describeLoop = (report: LoopReport, compact: boolean): string => {
  const rows = compact ? summaryRows(report) : [...summaryRows(report), ...detailRows(report)]
  const lines = rows.flatMap(([label, text]) => (text ? [labelled(label, text)] : []))
  return [headline(report), ...lines].join("\n")
}

const describeDiagnoses = ({ data, concern }: Diagnose.Diagnosed, compact: boolean): string => {
  const reports = data.loops.map((report) => {
    // The first command to run closes the whole report.
    const isNamedHere = report.command !== null && report.command !== concern?.command
    const next = isNamedHere && needsRepair(report) ? [labelled("next", report.command)] : []
    return [describeLoop(report, compact), ...next].join("\n")
  })
  const text = reports.join(compact ? "\n" : "\n\n") || "No loops."
  return concern?.command ? `${text}\n\nNext: ${Output.printable(concern.command)}` : text
}

const describeStatus = ({ data }: Status.LoopStatus, compact: boolean): string => {
  const { loop } = data
  if (loop === null) return "No loops."
  const stories = data.stories.map(({ id, title, status }) => labelled(status, `${id} ${title}`))
  const others = data.all_loops
    .filter(({ loop_id }) => !compact && loop_id !== loop.loop_id)
    .map(({ loop_id, title, passed, total }) => `${loop_id} | ${title} | ${passed}/${total} passed`)
    .map((text) => `  ${oneLine(text)}`)
  const section = (title: string, rows: ReadonlyArray<string>) =>
    rows.length > 0 ? [title, ...rows] : []
  return [
    describeLoop(loop, compact),
    ...section("Stories", stories),
    ...section("Other loops", others),
  ].join("\n")
}

const describeBackup = (branch: string | null): string =>
  branch === null ? "It had no unmerged work." : `Its work is kept on the branch ${branch}.`

const compact = Field.toggle("Print a few lines for each loop", "c")

const diagnose = Define.operation({
  name: "loop diagnose",
  summary: "Say why an agent loop has stalled",
  example: "lanekeeper loop diagnose --dir . --log loop.log",
  options: Schema.Struct({
    compact,
    ...Diagnose.Options.fields,
    id: Field.optionalArgument("ID", LoopId, "A joelclaw loop's id, or all"),
  }),
  // A person must type `all`, since `--fix` then acts on every loop.
  call: (lanekeeper, { compact: _, ...options }) =>
    options.id === undefined && !options.dir?.length
      ? Guard.refusal(["loop", "diagnose"], "loop diagnose needs ID, or --dir FOLDER.")
      : lanekeeper.diagnoseLoops(options),
  describe: (diagnosed, { compact = false }) => describeDiagnoses(diagnosed, compact),
})

const status = Define.operation({
  name: "loop status",
  summary: "Show a joelclaw loop's stories and stage",
  example: "lanekeeper loop status -c",
  options: Schema.Struct({ ...Status.Options.fields, compact }),
  call: (lanekeeper, { compact: _, ...options }) => lanekeeper.loopStatus(options),
  describe: (outcome, { compact = false }) => describeStatus(outcome, compact),
})

const restart = Define.operation({
  name: "loop restart",
  summary: "Back up a stopped joelclaw loop's work, and start it afresh",
  example: "lanekeeper loop restart loop-mjl2k9x0-4f7a2c --yes",
  options: Restart.Options,
  call: (lanekeeper, options) =>
    lanekeeper.restartLoop({ ...options, confirm: Stdin.confirmation() }),
  describe: ({ data, concern }) => {
    const what = concern?.guidance ?? `started afresh in ${data.project}.`
    return oneLine(`${data.loop_id}: ${what} ${describeBackup(data.backup_branch)}`)
  },
})

const nuke = Define.operation({
  name: "loop nuke",
  summary: "Delete a stopped joelclaw loop's worktree, branch and Redis keys",
  example: "lanekeeper loop nuke dead --yes",
  options: Nuke.Options,
  call: (lanekeeper, options) =>
    lanekeeper.nukeLoops({ ...options, confirm: Stdin.confirmation() }),
  describe: ({ data: { nuked, kept } }) => {
    const lines = [
      ...nuked.map((loop) => `${loop.loop_id}: deleted. ${describeBackup(loop.backup_branch)}`),
      ...kept.map((loop) => `${loop.loop_id}: kept. ${loop.detail}`),
    ]
    return lines.map(oneLine).join("\n") || "No dead loops."
  },
})

const watch = Define.operation({
  name: "loop watch",
  summary: "Watch loops, and fix joelclaw's when they stall",
  example: "lanekeeper loop watch --dir . --log loop.log",
  options: Schema.Struct({
    ...Watch.Options.fields,
    once: Field.toggle("Make one pass and exit, for cron"),
  }),
  call: (lanekeeper, { once, interval, ...options }) =>
    once ? lanekeeper.checkLoops(options) : lanekeeper.watchLoops({ ...options, interval }),
  describe: (diagnosed) => describeDiagnoses(diagnosed, true),
})

export const commands: Define.Commands = [diagnose, status, restart, nuke, watch]
