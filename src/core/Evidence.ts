// The typed facts that an error carries, and the JSON `evidence` that is derived from them. Each
// fact is one field, whose `fromKey` is its name in the JSON.
import * as Duration from "effect/Duration"
import * as Schema from "effect/Schema"
import type { ErrorTag, Reason } from "./Reasons.js"

/** A refreshed token that could not be written to the user's file at `path`. */
const UnsavedCredential = Schema.Struct({
  path: Schema.String,
  kept_at: Schema.String,
  cause: Schema.String,
})
export type UnsavedCredential = typeof UnsavedCredential.Type

/** What became of the processes and the folder of a launch. */
export const Cleanup = Schema.Struct({
  status: Schema.Literal("verified", "best_effort", "survivor", "unverified"),
  detail: Schema.optional(Schema.String),
  unsaved_credentials: Schema.optional(Schema.Array(UnsavedCredential)),
})
export type Cleanup = typeof Cleanup.Type

/** The `status` of a result. */
export const Status = Schema.Literal("ok", "need_input", "skipped", "timeout", "failed")
export type Status = typeof Status.Type

/** A lane that could not work, and so was waited for or gave way to the next. */
export interface FailedAttempt {
  readonly lane: string | null
  readonly status: Status
  readonly error: ErrorTag
  readonly reason: Reason
  readonly guidance: string
  readonly command: string | null
}

/** Any JSON object, typed as `A`. It serves values that our own code builds and only reports. */
export const objectOf = <A extends object>(): Schema.Schema<A> =>
  Schema.make(Schema.Record({ key: Schema.String, value: Schema.Unknown }).ast)

/** The facts that any error may have. Each is absent where the work did not get that far. */
export const common = {
  /** The id of the run's row in the ledger. An error that has one is recorded already. */
  requestId: Schema.optional(Schema.String).pipe(Schema.fromKey("request_id")),
  /** Whether the lane's program was started. */
  launched: Schema.optional(Schema.Boolean),
  /** The version of the lane's program. */
  version: Schema.optional(Schema.String),
  /** This is null if the program did not exit by itself. */
  exitCode: Schema.optional(Schema.NullOr(Schema.Number)).pipe(Schema.fromKey("exit_code")),
  /** The end of the program's error output, with its secrets removed. */
  stderrTail: Schema.optional(Schema.String).pipe(Schema.fromKey("stderr_tail")),
  cleanup: Schema.optional(Cleanup),
  /** The lanes that failed before this one. */
  attempts: Schema.optional(Schema.Array(objectOf<FailedAttempt>())),
}

const Seconds = Schema.transform(Schema.Number, Schema.DurationFromSelf, {
  decode: Duration.seconds,
  encode: Duration.toSeconds,
})

export const ofPending = {
  /** How long to wait before trying the lane again. */
  retryAfter: Schema.optional(Seconds).pipe(Schema.fromKey("retry_after_seconds")),
  /** This is set if the lane was not launched because an earlier run had spent its quota. */
  cooldownUntil: Schema.optional(Schema.Date).pipe(Schema.fromKey("cooldown_until")),
}

export const ofSilence = {
  /** The program printed nothing, which is also how some programs wait for a sign-in. */
  possibleAuthHang: Schema.optional(Schema.Boolean).pipe(Schema.fromKey("possible_auth_hang")),
}

export const ofVersionDrift = {
  /** The pin that the binary does not match. */
  pinned: Schema.optional(Schema.Struct({ version: Schema.String, sha256: Schema.String })),
  /** The hash of the binary that was found instead. */
  sha256: Schema.optional(Schema.String),
}

export const ofLaneUnavailable = {
  /** The system's code for a program that could not be started, such as `ENOENT`. */
  errno: Schema.optional(Schema.String),
}

const Facts = Schema.Struct({
  ...common,
  ...ofPending,
  ...ofSilence,
  ...ofVersionDrift,
  ...ofLaneUnavailable,
})
type Facts = typeof Facts.Type

/** An error's facts under their JSON names. */
export type FactsAsJson = typeof Facts.Encoded

/** The evidence also holds further details, which are only reported. */
export type Evidence = FactsAsJson & { readonly [detail: string]: unknown }

/**
 * Completes the arguments of an error's constructor, so that its fields and its `evidence` agree.
 * A fact may also be given in the evidence, which is how a caller of release 0.1.0 builds an error.
 */
export const derive = <Given extends Facts & { readonly evidence?: object | undefined }>(
  given: Given,
): Given & Facts & { readonly evidence: Evidence } => {
  const fields = { ...Schema.decodeUnknownSync(Facts)(given.evidence ?? {}), ...given }
  return { ...fields, evidence: { ...given.evidence, ...Schema.encodeSync(Facts)(fields) } }
}
