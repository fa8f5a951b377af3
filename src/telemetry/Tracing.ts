// Decides where an operation's spans go, and what they may say. They go to the caller's own tracer,
// or else to a collector, or else nowhere. A tracer would record error messages and log lines,
// which may quote a path, a page or a child's output, so our spans say how they ended in fixed
// words only.
import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as DefaultServices from "effect/DefaultServices"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Runtime from "effect/Runtime"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import * as Tracer from "effect/Tracer"
import * as Errors from "../core/Errors.js"
import { type Environment, Host } from "../core/Host.js"
import * as Result from "../core/Result.js"

/** The attributes that say how a span ended. */
interface EndAttributes {
  readonly lane?: string | null
  readonly status: string
  readonly reason?: string | undefined
  readonly error?: string
}

// Both schemas are suspended, because every command loads this file and few are traced.
const Outcome = Schema.suspend(() =>
  Schema.Struct({
    lane: Schema.NullOr(Schema.String),
    concern: Schema.optional(Schema.Struct({ reason: Schema.String })),
  }),
)

const attributesOfSuccess = (value: unknown): EndAttributes => {
  if (!Schema.is(Outcome)(value)) return { status: "ok" }
  const { lane, concern } = value
  return { lane, status: concern ? "failed" : "ok", reason: concern?.reason }
}

const attributesOfFailure = (cause: Cause.Cause<unknown>): EndAttributes => {
  if (Cause.isInterruptedOnly(cause)) return { status: "failed", reason: "interrupted" }
  const error = Cause.squash(cause)
  if (Errors.isLanekeeperError(error)) {
    const { lane, reason, _tag } = error
    return { lane, status: Result.statusOf(error), reason, error: _tag }
  }
  const reason = Cause.isDie(cause) ? "internal_error" : undefined
  return { status: "failed", reason, error: "Error" }
}

/** Gives the exit that the tracer sees. Its error has a name and a reason, and no stack. */
const redactedExit = ({ error, reason = "failed" }: EndAttributes): Exit.Exit<void, Error> => {
  if (!error) return Exit.void
  return Exit.fail(Object.assign(new Error(reason), { name: error, stack: "" }))
}

const endSpan = (span: Tracer.Span, time: bigint, exit: Exit.Exit<unknown, unknown>): void => {
  const attributes = Exit.match(exit, {
    onSuccess: attributesOfSuccess,
    onFailure: attributesOfFailure,
  })
  for (const [key, value] of Object.entries(attributes)) {
    // An attribute that the work has set itself is more exact, so it stays.
    if (Predicate.isNotNullable(value) && !span.attributes.has(key)) span.attribute(key, value)
  }
  span.end(time, redactedExit(attributes))
}

const inheritLane = (span: Tracer.Span): void => {
  const parent = Option.getOrUndefined(span.parent)
  if (parent?._tag === "Span" && parent.attributes.has("lane")) {
    span.attribute("lane", parent.attributes.get("lane"))
  }
}

const redactedSpan = (span: Tracer.Span): Tracer.Span => {
  const overrides: Pick<Tracer.Span, "attribute" | "event" | "end"> = {
    attribute: (key, value) => {
      if (key !== "code.stacktrace") span.attribute(key, value)
    },
    event: () => {},
    end: (time, exit) => endSpan(span, time, exit),
  }
  // A tracer recognises its own spans by their prototype, so a copy would not do.
  return Object.setPrototypeOf(overrides, span)
}

/** Wraps a tracer, so that its spans have a lane, a status and a reason, and no free text. */
const redactedTracer = (tracer: Tracer.Tracer): Tracer.Tracer =>
  Tracer.make({
    context: (work, fiber) => tracer.context(work, fiber),
    span: (...args) => {
      const span = tracer.span(...args)
      inheritLane(span)
      return redactedSpan(span)
    },
  })

const collectorUrl = (env: Environment): string | undefined => {
  const isDisabled = env.OTEL_SDK_DISABLED?.toLowerCase() === "true"
  if (isDisabled || env.OTEL_TRACES_EXPORTER === "none") return undefined
  if (env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT) return env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT
  if (!env.OTEL_EXPORTER_OTLP_ENDPOINT) return undefined
  const base = env.OTEL_EXPORTER_OTLP_ENDPOINT.trim().replace(/\/+$/, "")
  return `${base}/v1/traces`
}

/** A wrong setting is only a warning, because telemetry is no reason to refuse work. */
const startExporter = Effect.fnUntraced(function* (
  env: Environment,
): Effect.fn.Return<Tracer.Tracer | undefined, never, Scope.Scope> {
  const url = collectorUrl(env)
  if (url === undefined) return undefined

  const protocol = env.OTEL_EXPORTER_OTLP_TRACES_PROTOCOL || env.OTEL_EXPORTER_OTLP_PROTOCOL
  const isHttpUrl = /^https?:\/\//i.test(url) && URL.canParse(url)
  if (protocol === "grpc" || !isHttpUrl) {
    yield* Effect.logWarning(
      "No spans are exported: OTEL_EXPORTER_OTLP_ENDPOINT must be an OTLP/HTTP address, such as http://localhost:4318, not gRPC.",
    )
    return undefined
  }

  const Otlp = yield* Effect.promise(() => import("./Otlp.js"))
  const runtime = yield* Effect.runtime()
  const warn = (message: string) => Runtime.runSync(runtime, Effect.logWarning(message))
  return yield* Otlp.tracer(url, protocol === "http/protobuf" ? "protobuf" : "json", env, warn)
})

/** The tracer that Effect uses when the caller has set none. It sends its spans nowhere. */
const defaultTracer = Context.get(DefaultServices.liveServices, Tracer.Tracer)

/** Traces one operation. The caller's own spans are left alone. */
export type WithTracer = <A, E>(operation: Effect.Effect<A, E>) => Effect.Effect<A, E>

/** Starts the exporter if a collector is set. Closing the scope sends the last spans. */
export const start: Effect.Effect<WithTracer, never, Host | Scope.Scope> = Effect.gen(function* () {
  const { env } = yield* Host
  const exporter = yield* startExporter(env)
  return <A, E>(operation: Effect.Effect<A, E>) =>
    Effect.tracerWith((callersTracer) => {
      const tracer = callersTracer === defaultTracer ? exporter : callersTracer
      if (tracer === undefined) return Effect.withTracerEnabled(operation, false)
      return Effect.withTracer(operation, redactedTracer(tracer))
    })
})
