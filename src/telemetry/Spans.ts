// A tracer would record error messages and log lines, which may quote a path, a page or a child's words.
// Ours says how a span ended in fixed words only.
import * as Cause from "effect/Cause"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import * as Tracer from "effect/Tracer"
import * as Errors from "../core/Errors.js"
import * as Result from "../core/Result.js"

interface Ending {
  readonly lane?: string | null
  readonly status: string
  readonly reason?: string | undefined
  readonly error?: string
}

const isOutcome = Schema.is(
  Schema.Struct({
    lane: Schema.NullOr(Schema.String),
    concern: Schema.optional(Schema.Struct({ reason: Schema.String })),
  }),
)

const isOurs = Schema.is(
  Schema.Union(
    Errors.AuthRequired,
    Errors.Pending,
    Errors.VersionDrift,
    Errors.CleanupUnverified,
    Errors.TimedOut,
    Errors.LaneUnavailable,
    Errors.IsolationViolated,
    Errors.RunFailed,
    Errors.ResourceFailed,
    Errors.InvalidInput,
  ),
)

const ofValue = (value: unknown): Ending =>
  isOutcome(value)
    ? { lane: value.lane, status: value.concern ? "failed" : "ok", reason: value.concern?.reason }
    : { status: "ok" }

const ofCause = (cause: Cause.Cause<unknown>): Ending => {
  if (Cause.isInterruptedOnly(cause)) return { status: "failed", reason: "interrupted" }
  const error = Cause.squash(cause)
  if (isOurs(error))
    return {
      lane: error.lane,
      status: Result.statusOf(error),
      reason: error.reason,
      error: error._tag,
    }
  return {
    status: "failed",
    reason: Cause.isDie(cause) ? "internal_error" : undefined,
    error: "Error",
  }
}

const end = (span: Tracer.Span, time: bigint, exit: Exit.Exit<unknown, unknown>) => {
  const ending = Exit.match(exit, { onSuccess: ofValue, onFailure: ofCause })
  for (const [key, value] of Object.entries(ending)) {
    // What the work said of itself is more exact.
    if (Predicate.isNotNullable(value) && !span.attributes.has(key)) span.attribute(key, value)
  }
  const { error: name, reason = "failed" } = ending
  span.end(
    time,
    name ? Exit.fail(Object.assign(new Error(reason), { name, stack: "" })) : Exit.void,
  )
}

/** The same tracer, whose spans have a lane, a status and a reason, and no free text. */
export const discreet = (tracer: Tracer.Tracer): Tracer.Tracer =>
  Tracer.make({
    context: (work, fiber) => tracer.context(work, fiber),
    span: (...args) => {
      const span = tracer.span(...args)
      const parent = Option.getOrUndefined(span.parent)
      if (parent?._tag === "Span" && parent.attributes.has("lane"))
        span.attribute("lane", parent.attributes.get("lane"))
      const overrides: Pick<Tracer.Span, "attribute" | "event" | "end"> = {
        attribute: (key, value) => key === "code.stacktrace" || span.attribute(key, value),
        event: () => {},
        end: (time, exit) => end(span, time, exit),
      }
      // Tracers know their own spans by prototype.
      return Object.setPrototypeOf(overrides, span)
    },
  })
