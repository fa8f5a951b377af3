import * as Schema from "effect/Schema"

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

const Facts = Schema.Record({ key: Schema.String, value: Schema.Unknown })

const fields = {
  lane: Schema.optionalWith(Schema.NullOr(Schema.String), { default: () => null }),
  /** What to do next. */
  guidance: Schema.String,
  /** What a person should run. */
  command: Schema.optionalWith(Schema.NullOr(Schema.String), { default: () => null }),
  data: Schema.optionalWith(Facts, { default: () => ({}) }),
  evidence: Schema.optionalWith(Schema.Struct({ cleanup: Schema.optional(Cleanup) }, Facts), {
    default: () => ({}),
  }),
}

/** A person has to sign in. */
export class AuthRequired extends Schema.TaggedError<AuthRequired>()("AuthRequired", {
  ...fields,
  reason: Schema.Literal("auth_required", "auth_canary_timeout", "keyring_unavailable"),
}) {
  override get message() {
    return this.guidance
  }
}

/** Nothing is broken: try again after `evidence.retry_after_seconds`. */
export class Pending extends Schema.TaggedError<Pending>()("Pending", {
  ...fields,
  reason: Schema.Literal(
    "quota",
    "rate_limited",
    "capacity",
    "network",
    "keyring_timeout",
    "concurrency",
  ),
  evidence: Schema.Struct(
    { cleanup: Schema.optional(Cleanup), retry_after_seconds: Schema.Number },
    Facts,
  ),
}) {
  override get message() {
    return this.guidance
  }
}

/** The lane's binary is too old, is not the pinned one, or changed during the run. */
export class VersionDrift extends Schema.TaggedError<VersionDrift>()("VersionDrift", {
  ...fields,
  reason: Schema.Literal("version_drift"),
}) {
  override get message() {
    return this.guidance
  }
}

/** Something of the run is still there, or cannot be shown gone. It wins over every other outcome. */
export class CleanupUnverified extends Schema.TaggedError<CleanupUnverified>()(
  "CleanupUnverified",
  {
    ...fields,
    reason: Schema.Literal("cleanup_survivor", "cleanup_unverified"),
  },
) {
  override get message() {
    return this.guidance
  }
}

export class TimedOut extends Schema.TaggedError<TimedOut>()("TimedOut", {
  ...fields,
  reason: Schema.Literal("outer_timeout", "inner_timeout", "idle_timeout", "startup_hang"),
}) {
  override get message() {
    return this.guidance
  }
}

/** The lane will not work until someone repairs it. */
export class LaneUnavailable extends Schema.TaggedError<LaneUnavailable>()("LaneUnavailable", {
  ...fields,
  reason: Schema.Union(
    Schema.TemplateLiteral(Schema.String, "_not_found"),
    Schema.Literal(
      "spawn_failed",
      "runtime_missing",
      "account_ineligible",
      "credits_depleted",
      "model_invalid",
      "canary_failed",
      "sign_in_unsupported",
    ),
  ),
}) {
  override get message() {
    return this.guidance
  }
}

/** The run cannot be shown to have been tool-less. */
export class IsolationViolated extends Schema.TaggedError<IsolationViolated>()(
  "IsolationViolated",
  {
    ...fields,
    reason: Schema.Literal("tool_ran", "deny_profile_invalid", "isolation_unproven"),
  },
) {
  override get message() {
    return this.guidance
  }
}

/** The lane ran, and gave no answer that can be trusted. */
export class RunFailed extends Schema.TaggedError<RunFailed>()("RunFailed", {
  ...fields,
  reason: Schema.Literal(
    "exit_code",
    "agent_error",
    "stop_event_count",
    "stop_event_invalid",
    "termination_reason",
    "transcript_unreadable",
    "conversation_mismatch",
    "no_done_response",
    "empty_output",
    "output_too_large",
    "summary_rejected",
  ),
}) {
  override get message() {
    return this.guidance
  }
}

/** A folder or service that lanekeeper itself needs has failed. */
export class ResourceFailed extends Schema.TaggedError<ResourceFailed>()("ResourceFailed", {
  ...fields,
  reason: Schema.Literal(
    "state_unavailable",
    "temp_unavailable",
    "write_failed",
    "git_failed",
    "push_rejected",
    "remote_rewritten",
    "credential_not_saved",
    "redis_unreachable",
    "inngest_unreachable",
  ),
}) {
  override get message() {
    return this.guidance
  }
}

export class InvalidInput extends Schema.TaggedError<InvalidInput>()("InvalidInput", {
  ...fields,
  reason: Schema.Literal("usage", "config_invalid", "input_too_large", "input_unreadable"),
}) {
  override get message() {
    return this.guidance
  }
}

/** What can be wrong with a lane. Another lane may still work. */
export type LaneError =
  AuthRequired | Pending | VersionDrift | TimedOut | LaneUnavailable | IsolationViolated | RunFailed

export type LanekeeperError = LaneError | CleanupUnverified | ResourceFailed | InvalidInput

export interface Context {
  readonly lane?: string | null
  readonly data?: object
  readonly evidence?: object
}

/** The same error, told more by a caller that knows more. What the error says itself wins. */
export const within =
  (context: Context) =>
  <E extends LanekeeperError>(error: E): E => {
    // TypeScript types every `constructor` as `Function`.
    const Same = error.constructor as new (fields: object) => E
    return new Same({
      ...error,
      lane: error.lane ?? context.lane ?? null,
      data: { ...context.data, ...error.data },
      evidence: { ...context.evidence, ...error.evidence },
    })
  }

export const usage = (guidance: string) => new InvalidInput({ reason: "usage", guidance })
