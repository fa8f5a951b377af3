// Sends spans to a collector over OTLP/HTTP. `Tracing` loads this file only when a collector is
// set. The build inlines `@effect/opentelemetry` here, because installing that package would bring
// in the whole OpenTelemetry SDK.
import * as OtlpSerialization from "@effect/opentelemetry/OtlpSerialization"
import * as OtlpTracer from "@effect/opentelemetry/OtlpTracer"
import * as FetchHttpClient from "@effect/platform/FetchHttpClient"
import * as HttpClient from "@effect/platform/HttpClient"
import * as Clock from "effect/Clock"
import * as ConfigProvider from "effect/ConfigProvider"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import type * as Scope from "effect/Scope"
import type * as Tracer from "effect/Tracer"
import type { Environment } from "../core/Host.js"

/** Parses `a=1,b=2`. The text is percent-encoded, but unlike in a query, `+` stands for itself. */
const parsePairs = (text = ""): ReadonlyArray<readonly [string, string]> => {
  const query = text.replace(/[+&]/g, encodeURIComponent).replaceAll(",", "&")
  return Array.from(new URLSearchParams(query), ([key, value]) => [key.trim(), value.trim()])
}

const isInterruptedLabel = (item: unknown): boolean =>
  Predicate.hasProperty(item, "key") &&
  (item.key === "span.label" || item.key === "status.interrupted")

/** This version of the exporter labels every failed span as interrupted, so we remove the label. */
const withoutInterruptedLabels = (data: unknown): unknown => {
  if (Array.isArray(data)) {
    return data.filter((item) => !isInterruptedLabel(item)).map(withoutInterruptedLabels)
  }
  return Predicate.isRecord(data) ? Record.map(data, withoutInterruptedLabels) : data
}

/** Gives a tracer that posts to `url` in batches, and once more when its scope closes. */
export const tracer = (
  url: string,
  encoding: "json" | "protobuf",
  env: Environment,
  warn: (message: string) => void,
): Effect.Effect<Tracer.Tracer, never, Scope.Scope> => {
  const attributes = Object.fromEntries(parsePairs(env.OTEL_RESOURCE_ATTRIBUTES))
  const serviceName = env.OTEL_SERVICE_NAME || attributes["service.name"] || "lanekeeper"
  const headers = parsePairs(
    env.OTEL_EXPORTER_OTLP_TRACES_HEADERS || env.OTEL_EXPORTER_OTLP_HEADERS,
  )
  const serialization =
    encoding === "protobuf" ? OtlpSerialization.layerProtobuf : OtlpSerialization.layerJson

  let hasWarned = false
  // The exporter turns off its own logs, and the URL may hold a key.
  const warnOnce = (why: string) =>
    Effect.sync(() => {
      if (!hasWarned) warn(`The collector at ${new URL(url).origin} ${why}, so spans are lost.`)
      hasWarned = true
    })
  const reportRefusal = <A extends { readonly status: number }, E, R>(
    response: Effect.Effect<A, E, R>,
  ) =>
    Effect.tapBoth(response, {
      onFailure: () => warnOnce("cannot be reached"),
      onSuccess: ({ status }) =>
        status < 300 ? Effect.void : warnOnce(`answered with status ${status}`),
    })

  return OtlpTracer.make({
    url,
    headers,
    resource: { serviceName, attributes },
    shutdownTimeout: "700 millis",
  }).pipe(
    Effect.updateService(OtlpSerialization.OtlpSerialization, (original) => ({
      ...original,
      traces: (data) => original.traces(withoutInterruptedLabels(data)),
    })),
    // A defect is not retried, so a collector that refuses the connection costs no wait at all.
    Effect.updateService(
      HttpClient.HttpClient,
      HttpClient.transformResponse((response) => Effect.orDie(reportRefusal(response))),
    ),
    Effect.provide([FetchHttpClient.layer, serialization]),
    // The exporter takes its settings from `env` alone, and its time from the real clock.
    Effect.withConfigProvider(ConfigProvider.fromMap(new Map())),
    Effect.withClock(Clock.make()),
  )
}
