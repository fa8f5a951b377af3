// The errors that an operation can fail with. Code reads their typed fields. `data` and `evidence`
// are what the command line and MCP print.
import type * as Duration from "effect/Duration"
import { dual } from "effect/Function"
import * as Match from "effect/Match"
import * as Schema from "effect/Schema"
import * as Evidence from "./Evidence.js"
import * as Reasons from "./Reasons.js"

/**
 * What an operation had done by the time that it failed, such as the pages of a signed-out sync. A
 * job that reports such data adds its keys to this interface, beside its own result type.
 */
// biome-ignore lint/suspicious/noEmptyInterface: the jobs fill it by declaration merging.
export interface PartialData {}

type Data = PartialData & { readonly [key: string]: unknown }

const textOrNull = Schema.optionalWith(Schema.NullOr(Schema.String), { default: () => null })

const fields = {
  lane: textOrNull,
  /** What to do next. */
  guidance: Schema.String,
  /** What a person should run. */
  command: textOrNull,
  /** The underlying error. One that could quote a secret is left out. */
  cause: Schema.optional(Schema.Defect),
  ...Evidence.common,
  data: Schema.optionalWith(Evidence.objectOf<Data>(), { default: () => ({}) }),
  evidence: Schema.optionalWith(Evidence.objectOf<Evidence.Evidence>(), { default: () => ({}) }),
}

const reasonOf = <Tag extends Reasons.ErrorTag>(tag: Tag) => Schema.Literal(...Reasons.keysOf(tag))

/** The arguments of an error's constructor. `Own` holds the fields that only its class has. */
type Props<
  Tag extends Reasons.ErrorTag,
  Own extends Schema.Struct.Fields = Record<never, never>,
> = Schema.Struct.Constructor<typeof fields & Own> & { readonly reason: Reasons.Of<Tag> }

/** A person has to sign in. */
export class AuthRequired extends Schema.TaggedError<AuthRequired>()("AuthRequired", {
  ...fields,
  ...Evidence.ofSilence,
  reason: reasonOf("AuthRequired"),
}) {
  constructor(
    props: Props<"AuthRequired", typeof Evidence.ofSilence>,
    options?: Schema.MakeOptions,
  ) {
    super(Evidence.derive(props), options)
  }

  override get message(): string {
    return this.guidance
  }
}

interface PendingEvidence {
  readonly retry_after_seconds: number
}

/** Nothing is broken, and the lane can be tried again after `retryAfter`. */
export class Pending extends Schema.TaggedError<Pending>()("Pending", {
  ...fields,
  ...Evidence.ofPending,
  reason: reasonOf("Pending"),
}) {
  // The constructor requires one of these two, and derives the other from it.
  declare readonly retryAfter: Duration.Duration
  declare readonly evidence: Evidence.Evidence & PendingEvidence

  constructor(
    props: Props<"Pending", typeof Evidence.ofPending> &
      ({ readonly retryAfter: Duration.Duration } | { readonly evidence: PendingEvidence }),
    options?: Schema.MakeOptions,
  ) {
    super(Evidence.derive(props), options)
    if (this.retryAfter === undefined) throw new TypeError("Pending needs a retryAfter.")
  }

  override get message(): string {
    return this.guidance
  }
}

/** The lane's binary is too old, is not the pinned one, or changed during the run. */
export class VersionDrift extends Schema.TaggedError<VersionDrift>()("VersionDrift", {
  ...fields,
  ...Evidence.ofVersionDrift,
  reason: reasonOf("VersionDrift"),
}) {
  constructor(
    props: Props<"VersionDrift", typeof Evidence.ofVersionDrift>,
    options?: Schema.MakeOptions,
  ) {
    super(Evidence.derive(props), options)
  }

  override get message(): string {
    return this.guidance
  }
}

/**
 * Something of the run is still there, or cannot be shown gone. This wins over any other outcome.
 */
export class CleanupUnverified extends Schema.TaggedError<CleanupUnverified>()(
  "CleanupUnverified",
  {
    ...fields,
    reason: reasonOf("CleanupUnverified"),
  },
) {
  constructor(props: Props<"CleanupUnverified">, options?: Schema.MakeOptions) {
    super(Evidence.derive(props), options)
  }

  override get message(): string {
    return this.guidance
  }
}

/** The run passed one of its time limits. */
export class TimedOut extends Schema.TaggedError<TimedOut>()("TimedOut", {
  ...fields,
  ...Evidence.ofSilence,
  reason: reasonOf("TimedOut"),
}) {
  constructor(props: Props<"TimedOut", typeof Evidence.ofSilence>, options?: Schema.MakeOptions) {
    super(Evidence.derive(props), options)
  }

  override get message(): string {
    return this.guidance
  }
}

/** The lane will not work until someone repairs it. */
export class LaneUnavailable extends Schema.TaggedError<LaneUnavailable>()("LaneUnavailable", {
  ...fields,
  ...Evidence.ofLaneUnavailable,
  reason: Schema.Union(
    Schema.TemplateLiteral(Schema.String, "_not_found"),
    reasonOf("LaneUnavailable"),
  ),
}) {
  constructor(
    props: Props<"LaneUnavailable", typeof Evidence.ofLaneUnavailable>,
    options?: Schema.MakeOptions,
  ) {
    super(Evidence.derive(props), options)
  }

  override get message(): string {
    return this.guidance
  }
}

/** The run cannot be shown to have been tool-less. */
export class IsolationViolated extends Schema.TaggedError<IsolationViolated>()(
  "IsolationViolated",
  {
    ...fields,
    reason: reasonOf("IsolationViolated"),
  },
) {
  constructor(props: Props<"IsolationViolated">, options?: Schema.MakeOptions) {
    super(Evidence.derive(props), options)
  }

  override get message(): string {
    return this.guidance
  }
}

/** The lane ran, and gave no answer that can be trusted. */
export class RunFailed extends Schema.TaggedError<RunFailed>()("RunFailed", {
  ...fields,
  reason: reasonOf("RunFailed"),
}) {
  constructor(props: Props<"RunFailed">, options?: Schema.MakeOptions) {
    super(Evidence.derive(props), options)
  }

  override get message(): string {
    return this.guidance
  }
}

/** A folder or service that lanekeeper itself needs has failed. */
export class ResourceFailed extends Schema.TaggedError<ResourceFailed>()("ResourceFailed", {
  ...fields,
  reason: reasonOf("ResourceFailed"),
}) {
  constructor(props: Props<"ResourceFailed">, options?: Schema.MakeOptions) {
    super(Evidence.derive(props), options)
  }

  override get message(): string {
    return this.guidance
  }
}

/** An option, a file or the configuration is wrong. */
export class InvalidInput extends Schema.TaggedError<InvalidInput>()("InvalidInput", {
  ...fields,
  reason: reasonOf("InvalidInput"),
}) {
  constructor(props: Props<"InvalidInput">, options?: Schema.MakeOptions) {
    super(Evidence.derive(props), options)
  }

  override get message(): string {
    return this.guidance
  }
}

/** What can be wrong with a lane. Another lane may still work. */
export type LaneError =
  AuthRequired | Pending | VersionDrift | TimedOut | LaneUnavailable | IsolationViolated | RunFailed

export type LanekeeperError = LaneError | CleanupUnverified | ResourceFailed | InvalidInput

/** What a caller knows about an error from further down. An operation's outcome has this shape. */
export interface Context {
  readonly lane?: string | null
  readonly data?: PartialData
  /** The facts among these keys also become the error's typed fields. */
  readonly evidence?: object
}

const merge = <E extends LanekeeperError>(error: E, context: Context) => ({
  ...error,
  lane: error.lane ?? context.lane ?? null,
  data: { ...context.data, ...error.data },
  evidence: { ...context.evidence, ...error.evidence },
})

/**
 * Copies an error, and adds what the caller knows. Where both name a key, the error's value stays.
 */
export const withContext: {
  (context: Context): <E extends LanekeeperError>(error: E) => E
  <E extends LanekeeperError>(error: E, context: Context): E
} = dual(
  2,
  (error: LanekeeperError, context: Context): LanekeeperError =>
    Match.valueTags(error, {
      AuthRequired: (self) => new AuthRequired(merge(self, context)),
      Pending: (self) => new Pending(merge(self, context)),
      VersionDrift: (self) => new VersionDrift(merge(self, context)),
      CleanupUnverified: (self) => new CleanupUnverified(merge(self, context)),
      TimedOut: (self) => new TimedOut(merge(self, context)),
      LaneUnavailable: (self) => new LaneUnavailable(merge(self, context)),
      IsolationViolated: (self) => new IsolationViolated(merge(self, context)),
      RunFailed: (self) => new RunFailed(merge(self, context)),
      ResourceFailed: (self) => new ResourceFailed(merge(self, context)),
      InvalidInput: (self) => new InvalidInput(merge(self, context)),
    }),
)

export const usage = (guidance: string): InvalidInput =>
  new InvalidInput({ reason: "usage", guidance })
