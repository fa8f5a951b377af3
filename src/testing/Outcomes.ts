// What each method gives when it had nothing to do. `Testing.ok` fills in a step from these, and the
// compiler keeps them whole.
import type * as Effect from "effect/Effect"
import type { Outcome } from "../core/Result.js"
import type { Operations } from "../Lanekeeper.js"
import { countLeftOut } from "../wiki/FilesReport.js"

type Parts<K extends Name> =
  Effect.Effect.Success<ReturnType<Operations[K]>> extends Outcome<infer Data, infer Evidence>
    ? { readonly data: Data; readonly evidence: Evidence }
    : never

/** The watchdog never ends, so it has no outcome. */
export type Name = Exclude<keyof Operations, "watchLoops">

const time = "1970-01-01T00:00:00.000Z"
const cleanup = { status: "verified" } as const
const attempts = [] as const
const request_id = "scripted"

const launch = {
  request_id,
  launched: true,
  version: "0.0.0",
  credential_store: "none",
  auth_route: "none",
  cleanup,
  tool_calls_denied: 0,
  usage: null,
  attempts,
} as const

const run = { ...launch, isolation: "tool_less", auth_marker: "success" } as const

const counts = { added: 0, updated: 0, removed: 0, unchanged: 0, conflicts: 0 }

const sync: Parts<"wikiSync"> = {
  data: {
    host: "folder",
    pages: counts,
    images: counts,
    files: counts,
    links: { rewritten: 0, broken: [], missing_anchors: [] },
    conflicts: [],
    left_out: countLeftOut([]),
    summaries: { current: 0, missing: 0, excerpts: 0, by_lane: {} },
    index: "Index.md",
    incidents: [],
  },
  evidence: {
    attempts,
    skipped_links: [],
    skipped_images: [],
    left_out: [],
    index_summary_auth: null,
    index_summaries: [],
    index_summaries_postponed: [],
    index_page_update: { total_attempts: 0, succeeded: 0, failed: 0, skipped: 0 },
    progress_log: "",
  },
}

const loops: Parts<"diagnoseLoops"> = { data: { loops: [] }, evidence: { receipts: [] } }

export const empty: { readonly [K in Name]: Parts<K> } = {
  preflight: { data: {}, evidence: { preflight_method: "none", auth_marker: "none", attempts } },
  run: { data: { text: "" }, evidence: run },
  batch: { data: { done: 0, failed: 0, left: 0, skipped: 0, usage: null }, evidence: { attempts } },
  probe: { data: { checks: [], prompts: 0 }, evidence: { cleanup } },
  pin: { data: { pinned: false }, evidence: {} },
  exec: { data: { exit_code: 0, signal: null }, evidence: { request_id, launched: true, cleanup } },
  delegate: {
    data: { text: "", session_id: null, tool_calls: 0, changed_files: [] },
    evidence: launch,
  },
  sweep: { data: { dry_run: false, swept: [], left_alone: [] }, evidence: {} },
  wikiSync: sync,
  wikiPublish: {
    data: { ...sync.data, wiki_sync: sync.evidence, commit: null, pushed: false },
    evidence: {
      checkout: "",
      branch: "master",
      remote: null,
      remote_ref: null,
      ignored: [],
      refused: [],
    },
  },
  summarize: { data: { summary: "" }, evidence: { ...run, shortened: false } },
  health: {
    data: { healthy: true, no_data: false, lanes: [], findings: [] },
    evidence: { from: time, now: time, rows: 0, unreadable_rows: 0, later_rows: 0, ledgers: [] },
  },
  status: {
    data: { lanes: [], recent: [], problems: [], first_command: null },
    evidence: { from: time, now: time },
  },
  init: { data: { path: "", lanes: [] }, evidence: { programs: {}, backup: null } },
  reset: { data: { lifted: false, models: [] }, evidence: {} },
  alertTest: { data: { deliveries: [] }, evidence: {} },
  alertSend: { data: { deliveries: [] }, evidence: {} },
  diagnoseLoops: loops,
  checkLoops: loops,
  loopStatus: { data: { loop: null, stories: [], all_loops: [] }, evidence: {} },
  restartLoop: {
    data: { loop_id: "", project: "", backup_branch: null },
    evidence: { event_id: "", plan_run: null },
  },
  nukeLoops: { data: { nuked: [], kept: [] }, evidence: {} },
}
