// Where an operation's spans go: to the caller's own tracer, else to a collector, else nowhere.
import * as Context from "effect/Context"
import * as DefaultServices from "effect/DefaultServices"
import * as Effect from "effect/Effect"
import * as Tracer from "effect/Tracer"
import { type Environment, Host } from "../core/Host.js"

const urlOf = (env: Environment) => {
  if (env.OTEL_SDK_DISABLED?.toLowerCase() === "true" || env.OTEL_TRACES_EXPORTER === "none")
    return undefined
  const base = env.OTEL_EXPORTER_OTLP_ENDPOINT
  return (
    env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT ||
    (base && `${base.trim().replace(/\/+$/, "")}/v1/traces`)
  )
}

// A fault here is a warning: telemetry is no reason to refuse work.
const exporter = Effect.gen(function* () {
  const { env } = yield* Host
  const url = urlOf(env)
  if (!url) return undefined
  const protocol = env.OTEL_EXPORTER_OTLP_TRACES_PROTOCOL || env.OTEL_EXPORTER_OTLP_PROTOCOL
  if (protocol === "grpc" || !/^https?:\/\//i.test(url) || !URL.canParse(url)) {
    yield* Effect.logWarning(
      "No spans are exported: OTEL_EXPORTER_OTLP_ENDPOINT must be an OTLP/HTTP address, such as http://localhost:4318, not gRPC.",
    )
    return undefined
  }
  return yield* (yield* Effect.promise(() => import("./Otlp.js"))).tracer(
    url,
    protocol === "http/protobuf",
    env,
  )
})

const nowhere = Context.get(DefaultServices.liveServices, Tracer.Tracer)

/** Gives the function that traces one operation. The caller's own spans are left alone. */
export const make = Effect.gen(function* () {
  const ours = yield* exporter
  return <A, E>(operation: Effect.Effect<A, E>) =>
    Effect.tracerWith((theirs) => {
      const tracer = theirs === nowhere ? ours : theirs
      if (tracer === undefined) return Effect.withTracerEnabled(operation, false)
      return Effect.flatMap(
        Effect.promise(() => import("./Spans.js")),
        ({ discreet }) => Effect.withTracer(operation, discreet(tracer)),
      )
    })
})
