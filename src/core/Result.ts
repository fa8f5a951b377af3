// What an operation succeeds with, and the one JSON document that the command line and MCP make of
// an outcome or an error. The gate bundles this file, so it imports only types.
import type { LanekeeperError } from "./Errors.js"
import type { Status } from "./Evidence.js"

/** The operation worked, and found that its subject is not well. */
export interface Concern {
  readonly reason:
    | "needs_repair"
    | "summaries_missing"
    | "conflicts"
    | "probe_failed"
    | "delivery_failed"
    | "rows_failed"
  readonly guidance: string
  readonly command: string | null
}

/**
 * What an operation succeeds with: its product as `data`, and the facts behind it as `evidence`.
 */
export interface Outcome<Data extends object = object, Evidence extends object = object> {
  readonly lane: string | null
  readonly data: Data
  readonly evidence: Evidence
  /** If there is one, the command line reports `failed` and exits 1. */
  readonly concern?: Concern
}

export type { Status }

/** The one document that every command prints with `--json`. */
export interface Result extends Omit<Outcome, "concern"> {
  readonly ok: boolean
  readonly status: Status
  readonly error: LanekeeperError["_tag"] | null
  readonly reason: string | null
  readonly guidance: string | null
  readonly command: string | null
}

const byError = {
  AuthRequired: { status: "need_input", exit: 77 },
  Pending: { status: "skipped", exit: 75 },
  VersionDrift: { status: "failed", exit: 78 },
  CleanupUnverified: { status: "failed", exit: 70 },
  TimedOut: { status: "timeout", exit: 124 },
  LaneUnavailable: { status: "failed", exit: 69 },
  IsolationViolated: { status: "failed", exit: 1 },
  RunFailed: { status: "failed", exit: 1 },
  ResourceFailed: { status: "failed", exit: 74 },
  InvalidInput: { status: "failed", exit: 2 },
} as const satisfies Record<LanekeeperError["_tag"], { status: Status; exit: number }>

export const statusOf = (error: LanekeeperError): Exclude<Status, "ok"> =>
  byError[error._tag].status

export const exitCodeOf = (error: LanekeeperError): number => byError[error._tag].exit

export const fromOutcome = ({ lane, data, evidence, concern }: Outcome): Result => ({
  ok: concern === undefined,
  status: concern === undefined ? "ok" : "failed",
  error: null,
  reason: concern?.reason ?? null,
  lane,
  guidance: concern?.guidance ?? null,
  command: concern?.command ?? null,
  data,
  evidence,
})

export const fromError = (error: LanekeeperError): Result => ({
  ...fromOutcome(error),
  ok: false,
  status: statusOf(error),
  error: error._tag,
  reason: error.reason,
  guidance: error.guidance,
  command: error.command,
})

/** The result of a command that a signal or a defect ended. */
export const aborted = (reason: "interrupted" | "internal_error", guidance: string): Result => ({
  ...fromOutcome({ lane: null, data: {}, evidence: {} }),
  ok: false,
  status: "failed",
  reason,
  guidance,
})
