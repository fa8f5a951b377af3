// The build inlines `@effect/opentelemetry` here: installing it would bring in the whole OpenTelemetry SDK.
import * as OtlpSerialization from "@effect/opentelemetry/OtlpSerialization"
import * as OtlpTracer from "@effect/opentelemetry/OtlpTracer"
import * as FetchHttpClient from "@effect/platform/FetchHttpClient"
import * as HttpClient from "@effect/platform/HttpClient"
import * as Clock from "effect/Clock"
import * as ConfigProvider from "effect/ConfigProvider"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import type { Environment } from "../core/Host.js"

/** `a=1,b=2`, percent-encoded, in which `+` is itself. */
const pairsOf = (text = "") =>
  [...new URLSearchParams(text.replace(/[+&]/g, encodeURIComponent).replaceAll(",", "&"))].map(
    ([key, value]) => [key.trim(), value.trim()] as const,
  )

// This version of the exporter labels every failed span as interrupted.
const isMislabel = (item: unknown) =>
  Predicate.hasProperty(item, "key") &&
  (item.key === "span.label" || item.key === "status.interrupted")

const corrected = (data: unknown): unknown => {
  if (Array.isArray(data)) return data.filter((item) => !isMislabel(item)).map(corrected)
  return Predicate.isRecord(data) ? Record.map(data, corrected) : data
}

/** A tracer that posts to `url` in batches, and once more when its scope closes. */
export const tracer = (url: string, protobuf: boolean, env: Environment) => {
  const attributes = Object.fromEntries(pairsOf(env.OTEL_RESOURCE_ATTRIBUTES))
  return OtlpTracer.make({
    url,
    headers: pairsOf(env.OTEL_EXPORTER_OTLP_TRACES_HEADERS || env.OTEL_EXPORTER_OTLP_HEADERS),
    resource: {
      serviceName: env.OTEL_SERVICE_NAME || attributes["service.name"] || "lanekeeper",
      attributes,
    },
    shutdownTimeout: "700 millis",
  }).pipe(
    Effect.updateService(OtlpSerialization.OtlpSerialization, (plain) => ({
      ...plain,
      traces: (data) => plain.traces(corrected(data)),
    })),
    // A defect is not retried, so a collector that refuses the connection costs no wait at all.
    Effect.updateService(HttpClient.HttpClient, HttpClient.transformResponse(Effect.orDie)),
    Effect.provide([
      FetchHttpClient.layer,
      protobuf ? OtlpSerialization.layerProtobuf : OtlpSerialization.layerJson,
    ]),
    Effect.withConfigProvider(ConfigProvider.fromMap(new Map())),
    Effect.withClock(Clock.make()),
  )
}
