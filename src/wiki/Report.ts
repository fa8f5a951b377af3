// What a sync says of itself.
import * as Either from "effect/Either"
import type {
  AuthRequired,
  CleanupUnverified,
  InvalidInput,
  LanekeeperError,
  ResourceFailed,
} from "../core/Errors.js"
import type { Cleanup } from "../core/Evidence.js"
import * as Result from "../core/Result.js"
import type * as Fallback from "../runner/Fallback.js"
import type * as Preflight from "../runner/Preflight.js"
import type { Incident } from "./Incidents.js"
import type { Action, Mirrored } from "./Mirror.js"
import * as Names from "./Names.js"
import * as Records from "./Records.js"

export type Counts = Readonly<
  Record<"added" | "updated" | "removed" | "unchanged" | "conflicts", number>
>

/** What a dry run would do. */
export interface Plan {
  /** Every file but the unchanged ones. */
  readonly changes: ReadonlyArray<Mirrored>
  /** The pages that the first lane would be given. */
  readonly summarize: ReadonlyArray<string>
}

export interface Data {
  readonly pages: Counts
  readonly images: Counts
  /** The files that were changed in the wiki by someone else, and left alone. */
  readonly conflicts: ReadonlyArray<string>
  /** Of the pages with text to summarise. */
  readonly summaries: { readonly current: number; readonly missing: number }
  readonly index: string
  /** What went gravely wrong on any lane, also on one that the sync then passed over. */
  readonly incidents: ReadonlyArray<Incident>
  /** Only in a dry run. */
  readonly plan?: Plan
}

/** The batch's preflight, with its evidence alongside. */
export interface Auth
  extends Pick<Result.Result, "lane" | "status" | "reason" | "guidance" | "command"> {
  readonly [evidence: string]: unknown
}

export interface PageAttempt {
  readonly path: string
  readonly lane: string
  readonly status: Exclude<Result.Status, "need_input">
  readonly reason: string | null
  /** The model saw only the page's opening and headings. */
  readonly shortened?: true
}

export type Stage = "preflight" | "page"

/** Why the summaries ended early. */
export interface Cause {
  readonly failed_stage?: "index_summary_auth" | "index_summary"
  readonly failure_reason?: string
  readonly next_recommendation?: string
  readonly next_command?: string
  readonly auth_command?: string
  readonly index_summary_retry_after_seconds?: number
}

export interface Evidence extends Cause, Fallback.Evidence {
  /** Null when no page needed a summary. */
  readonly index_summary_auth: Auth | null
  readonly index_summaries: ReadonlyArray<PageAttempt>
  readonly index_page_update: Readonly<
    Record<"total_attempts" | "succeeded" | "failed" | "skipped", number>
  >
  readonly skipped_links: ReadonlyArray<string>
  readonly skipped_images: ReadonlyArray<string>
  readonly progress_log: string
  readonly cleanup?: Cleanup
}

const countsOf = (files: ReadonlyArray<Mirrored>): Counts => {
  const count = (action: Action) => files.filter((file) => file.action === action).length
  return {
    added: count("added"),
    updated: count("updated"),
    removed: count("removed"),
    unchanged: count("unchanged"),
    conflicts: count("conflict"),
  }
}

export const dataOf = (
  mirrored: ReadonlyArray<Mirrored>,
  rows: ReadonlyArray<Records.Entry>,
  index: string,
): Omit<Data, "incidents"> => {
  const readable = rows.filter(({ problem }) => problem === undefined)
  const current = readable.filter(Records.hasSummary).length
  return {
    pages: countsOf(mirrored.filter(({ path }) => Names.isPage(path))),
    images: countsOf(mirrored.filter(({ path }) => !Names.isPage(path))),
    conflicts: mirrored.filter(({ action }) => action === "conflict").map(({ path }) => path),
    summaries: { current, missing: readable.length - current },
    index,
  }
}

export const missing = (
  count: number,
  { next_recommendation, next_command, auth_command }: Cause,
): Result.Concern => ({
  reason: "summaries_missing",
  guidance: `${count} ${count === 1 ? "page lacks its" : "pages lack their"} summary. ${next_recommendation ?? "The next sync tries again."}`,
  command: auth_command ?? next_command ?? null,
})

export const authOf = (preflight: Either.Either<Preflight.LaneReady, LanekeeperError>): Auth => {
  const { lane, status, reason, guidance, command, evidence } = Either.match(preflight, {
    onLeft: Result.fromError,
    onRight: Result.fromOutcome,
  })
  return { lane, status, reason, guidance, command, ...evidence }
}

export const failedAttempt = (path: string, lane: string, error: LanekeeperError): PageAttempt => {
  const status = Result.statusOf(error)
  return { path, lane, status: status === "need_input" ? "failed" : status, reason: error.reason }
}

export const tally = (attempts: ReadonlyArray<PageAttempt>): Evidence["index_page_update"] => {
  const succeeded = attempts.filter(({ status }) => status === "ok").length
  const skipped = attempts.filter(({ status }) => status === "skipped").length
  return {
    total_attempts: attempts.length,
    succeeded,
    failed: attempts.length - succeeded - skipped,
    skipped,
  }
}

export const causeOf = (error: LanekeeperError, stage: Stage): Cause => {
  const cause = { failure_reason: error.reason, next_recommendation: error.guidance }
  switch (error._tag) {
    case "Pending":
      return { ...cause, index_summary_retry_after_seconds: error.evidence.retry_after_seconds }
    case "CleanupUnverified":
      return cause
    case "AuthRequired":
      return {
        failed_stage: "index_summary_auth",
        ...cause,
        ...(error.command && { auth_command: error.command }),
      }
    default:
      return {
        failed_stage: stage === "preflight" ? "index_summary_auth" : "index_summary",
        ...cause,
        ...(error.command && { next_command: error.command }),
      }
  }
}

export type Failure = AuthRequired | CleanupUnverified | ResourceFailed | InvalidInput

/** Any other end of the summaries leaves the sync ok: the pages are there, and the evidence has the cause. */
export const failsTheSync = (error: LanekeeperError): error is Failure =>
  ["AuthRequired", "CleanupUnverified", "ResourceFailed", "InvalidInput"].includes(error._tag)
