// biome-ignore-all lint/suspicious/noUnsafeDeclarationMerging: `addTypedFields` sets those members.
// The errors that an operation can fail with. Code builds and reads them by their typed fields,
// which `Evidence` declares. `data` and `evidence` are the JSON that is printed and encoded.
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

const TextOrNull = Schema.optionalWith(Schema.NullOr(Schema.String), { default: () => null })

const { JsonObject } = Evidence
const cleanup = Schema.optional(Evidence.Cleanup)

const AnyEvidence = Schema.make<Evidence.Evidence>(Schema.Struct({ cleanup }, JsonObject).ast)

const PendingEvidence = Schema.make<Evidence.Evidence & { readonly retry_after_seconds: number }>(
  Schema.Struct({ cleanup, retry_after_seconds: Schema.Number }, JsonObject).ast,
)

const fields = {
  lane: TextOrNull,
  /** What to do next. */
  guidance: Schema.String,
  /** What a person should run. */
  command: TextOrNull,
  data: Schema.optionalWith(Evidence.objectOf<PartialData & typeof JsonObject.Type>(), {
    default: () => ({}),
  }),
  evidence: Schema.optionalWith(AnyEvidence, { default: () => ({}) }),
}

const reasonOf = <Tag extends Reasons.ErrorTag>(tag: Tag) => Schema.Literal(...Reasons.keysOf(tag))

/** The arguments of an error's constructor. `Own` names the facts that only its class has. */
type Props<
  Tag extends Reasons.ErrorTag,
  Own extends Evidence.FactName = never,
> = Evidence.Facts<Own> & {
  readonly reason: Reasons.Of<Tag>
  readonly guidance: string
  readonly lane?: string | null | undefined
  readonly command?: string | null | undefined
  /** The underlying error. Leave out one that could quote a secret. */
  readonly cause?: unknown
  readonly data?: object | undefined
  /** Further details. A fact may also be given here, under its JSON name. */
  readonly evidence?: object | undefined
}

/** The fields of the class's schema, with the evidence derived from the facts that were given. */
const encodedFields = <Tag extends Reasons.ErrorTag>(props: Props<Tag>) => ({
  reason: props.reason,
  lane: props.lane ?? null,
  guidance: props.guidance,
  command: props.command ?? null,
  data: { ...props.data },
  evidence: { ...props.evidence, ...Evidence.fromFacts(props) },
})

/**
 * Adds the facts, the cause and the message. Like the `cause` of any `Error` they are not
 * enumerable, so they stay out of JSON, and a copy with other evidence gets the facts of that.
 */
const addTypedFields = (
  error: { readonly guidance: string; readonly evidence: Evidence.Evidence },
  { cause }: { readonly cause?: unknown },
): void => {
  const typed = { ...Evidence.toFacts(error.evidence), cause, message: error.guidance }
  for (const [name, value] of Object.entries(typed)) {
    if (value !== undefined)
      Object.defineProperty(error, name, { value, configurable: true, writable: true })
  }
}

/** A person has to sign in. */
export class AuthRequired extends Schema.TaggedError<AuthRequired>()("AuthRequired", {
  ...fields,
  reason: reasonOf("AuthRequired"),
}) {
  constructor(props: Props<"AuthRequired", "possibleAuthHang">, options?: Schema.MakeOptions) {
    super(encodedFields(props), options)
    addTypedFields(this, props)
  }
}
export interface AuthRequired extends Evidence.Facts<"possibleAuthHang"> {}

/** Nothing is broken, and the lane can be tried again after `retryAfter`. */
export class Pending extends Schema.TaggedError<Pending>()("Pending", {
  ...fields,
  reason: reasonOf("Pending"),
  evidence: PendingEvidence,
}) {
  constructor(
    props: Props<"Pending", "cooldownUntil"> &
      (
        | { readonly retryAfter: Duration.Duration }
        | { readonly evidence: typeof JsonObject.Type & { readonly retry_after_seconds: number } }
      ),
    options?: Schema.MakeOptions,
  ) {
    const encoded = encodedFields(props)
    super({ ...encoded, evidence: Schema.validateSync(PendingEvidence)(encoded.evidence) }, options)
    addTypedFields(this, props)
  }
}
export interface Pending extends Evidence.Facts<"cooldownUntil"> {
  /** How long until this lane is due again, or one before it in the fallback order. */
  readonly retryAfter: Duration.Duration
}

/** The lane's binary is too old, is not the pinned one, or changed during the run. */
export class VersionDrift extends Schema.TaggedError<VersionDrift>()("VersionDrift", {
  ...fields,
  reason: reasonOf("VersionDrift"),
}) {
  constructor(props: Props<"VersionDrift", "pinned" | "sha256">, options?: Schema.MakeOptions) {
    super(encodedFields(props), options)
    addTypedFields(this, props)
  }
}
export interface VersionDrift extends Evidence.Facts<"pinned" | "sha256"> {}

/** Something of the run is still there, or cannot be shown gone. It wins over any other outcome. */
export class CleanupUnverified extends Schema.TaggedError<CleanupUnverified>()(
  "CleanupUnverified",
  {
    ...fields,
    reason: reasonOf("CleanupUnverified"),
  },
) {
  constructor(props: Props<"CleanupUnverified">, options?: Schema.MakeOptions) {
    super(encodedFields(props), options)
    addTypedFields(this, props)
  }
}
export interface CleanupUnverified extends Evidence.Facts {}

/** The run passed one of its time limits. */
export class TimedOut extends Schema.TaggedError<TimedOut>()("TimedOut", {
  ...fields,
  reason: reasonOf("TimedOut"),
}) {
  constructor(props: Props<"TimedOut", "possibleAuthHang">, options?: Schema.MakeOptions) {
    super(encodedFields(props), options)
    addTypedFields(this, props)
  }
}
export interface TimedOut extends Evidence.Facts<"possibleAuthHang"> {}

/** The lane will not work until someone repairs it. */
export class LaneUnavailable extends Schema.TaggedError<LaneUnavailable>()("LaneUnavailable", {
  ...fields,
  reason: Schema.Union(
    Schema.TemplateLiteral(Schema.String, "_not_found"),
    reasonOf("LaneUnavailable"),
  ),
}) {
  constructor(props: Props<"LaneUnavailable", "errno">, options?: Schema.MakeOptions) {
    super(encodedFields(props), options)
    addTypedFields(this, props)
  }
}
export interface LaneUnavailable extends Evidence.Facts<"errno"> {}

/** The run cannot be shown to have been tool-less. */
export class IsolationViolated extends Schema.TaggedError<IsolationViolated>()(
  "IsolationViolated",
  {
    ...fields,
    reason: reasonOf("IsolationViolated"),
  },
) {
  constructor(props: Props<"IsolationViolated">, options?: Schema.MakeOptions) {
    super(encodedFields(props), options)
    addTypedFields(this, props)
  }
}
export interface IsolationViolated extends Evidence.Facts {}

/** The lane ran, and gave no answer that can be trusted. */
export class RunFailed extends Schema.TaggedError<RunFailed>()("RunFailed", {
  ...fields,
  reason: reasonOf("RunFailed"),
}) {
  constructor(props: Props<"RunFailed">, options?: Schema.MakeOptions) {
    super(encodedFields(props), options)
    addTypedFields(this, props)
  }
}
export interface RunFailed extends Evidence.Facts {}

/** A folder or service that lanekeeper itself needs has failed. */
export class ResourceFailed extends Schema.TaggedError<ResourceFailed>()("ResourceFailed", {
  ...fields,
  reason: reasonOf("ResourceFailed"),
}) {
  constructor(props: Props<"ResourceFailed">, options?: Schema.MakeOptions) {
    super(encodedFields(props), options)
    addTypedFields(this, props)
  }
}
export interface ResourceFailed extends Evidence.Facts {}

/** An option, a file or the configuration is wrong. */
export class InvalidInput extends Schema.TaggedError<InvalidInput>()("InvalidInput", {
  ...fields,
  reason: reasonOf("InvalidInput"),
}) {
  constructor(props: Props<"InvalidInput">, options?: Schema.MakeOptions) {
    super(encodedFields(props), options)
    addTypedFields(this, props)
  }
}
export interface InvalidInput extends Evidence.Facts {}

/** What can be wrong with a lane. Another lane may still work. */
export type LaneError =
  AuthRequired | Pending | VersionDrift | TimedOut | LaneUnavailable | IsolationViolated | RunFailed

export type LanekeeperError = LaneError | CleanupUnverified | ResourceFailed | InvalidInput

const classes: Record<Reasons.ErrorTag, abstract new (props: never) => LanekeeperError> = {
  AuthRequired,
  Pending,
  VersionDrift,
  CleanupUnverified,
  TimedOut,
  LaneUnavailable,
  IsolationViolated,
  RunFailed,
  ResourceFailed,
  InvalidInput,
}

export const isLanekeeperError = (value: unknown): value is LanekeeperError =>
  Object.values(classes).some((errorClass) => value instanceof errorClass)

/** What a caller knows about an error from further down. An operation's outcome has this shape. */
export interface Context {
  readonly lane?: string | null
  readonly data?: PartialData
  /** The facts among these keys also become the error's typed fields. */
  readonly evidence?: object
  /** Unlike the rest, this replaces the error's own, because another lane may be due sooner. */
  readonly retryAfter?: Duration.Duration | undefined
}

const merge = <E extends LanekeeperError>(error: E, context: Context) => ({
  ...error,
  retryAfter: context.retryAfter,
  cause: error.cause,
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
