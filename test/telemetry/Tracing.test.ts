// Tests where spans go, and that they hold nothing of the user's.
import { Effect, Logger, Tracer } from "effect"
import { expect, it } from "vitest"
import { Lanekeeper } from "../../src/index.js"
import { startCollector } from "../support/Collector.js"
import { startReceiver } from "../support/Receiver.js"
import { makeWorld } from "../support/World.js"

const exporting = ({ url }, scenario = {}, env = {}) =>
  makeWorld(scenario, { env: { OTEL_EXPORTER_OTLP_ENDPOINT: url, ...env } })

it("exports a sync's spans as one trace, with lane, status and reason, and nothing of the user's", async () => {
  const collector = await startCollector()
  const refusal = { stderr: "Error: authentication failed: private words\n", exit: 1 }
  const world = exporting(
    collector,
    { answer: "A private summary.", rules: [{ fromLaunch: 2, before: refusal }] },
    {
      OTEL_EXPORTER_OTLP_HEADERS: "authorization=Basic%20a+b==, x-team=7",
      OTEL_RESOURCE_ATTRIBUTES: "host.name=a",
    },
  )
  for (const page of [1, 2])
    world.write(`docs/private-${page}.md`, `# Private\n\nprivate text ${page}\n`)
  expect(await world.json(["wiki", "sync", "docs", "--out", "wiki", "--verbose"])).toMatchObject({
    code: 77,
  })

  const spans = collector.spans()
  const named = (name) =>
    spans.filter((span) => span.name === name).map(({ attributes }) => attributes)
  const signedOut = {
    lane: "agy",
    status: "need_input",
    reason: "auth_required",
    error: "AuthRequired",
  }
  expect(named("Preflight.check")).toEqual([{ lane: "agy", status: "ok" }])
  expect(named("Run.answer")).toEqual([{ lane: "agy", status: "ok" }, signedOut])
  expect(named("Batch.run")).toMatchObject([signedOut])
  expect(named("Guardian.cleanup").slice(-2)).toEqual(
    Array(2).fill({ lane: "agy", status: "verified" }),
  )

  const ids = new Set(spans.map(({ spanId }) => spanId))
  expect(new Set(spans.map(({ traceId }) => traceId)).size).toBe(1)
  expect(spans.filter(({ parentSpanId }) => !ids.has(parentSpanId))).toMatchObject([
    {
      name: "Lanekeeper.wikiSync",
      status: { code: 2, message: "auth_required" },
      resource: { "service.name": "lanekeeper", "host.name": "a" },
    },
  ])
  expect(collector.requests[0]).toMatchObject({
    url: "/v1/traces",
    headers: { authorization: "Basic a+b==", "x-team": "7" },
  })
  // The spans hold not even a path, a log line or a sentence of guidance.
  expect(collector.requests.map(({ body }) => body).join()).not.toMatch(
    /private|lk-test|made-up|marker|signed out|\//i,
  )
})

it("gives the result when the collector is silent, gone or misnamed", async () => {
  const collector = await startCollector({ silent: true })
  const preflight = (where) => exporting(where).call("preflight", { lane: "extract" })
  expect(await preflight(collector)).toMatchObject({ lane: "extract" })
  collector.close()
  expect(await preflight(collector)).toMatchObject({ lane: "extract" })
  expect(
    await exporting({ url: "collector" }).json(["preflight", "--lane", "extract"]),
  ).toMatchObject({
    ok: true,
    stderr: expect.stringMatching(/No spans are exported/),
  })
})

it("warns once of a collector that refuses the spans, and not of one that takes them", async () => {
  const warningsOf = async (status) => {
    const { url, origin } = await startReceiver(status)
    const { code, stderr } = await exporting({ url }).cli(["preflight", "--lane", "extract"])
    return [code, stderr.replace(origin, "ORIGIN")]
  }
  const warning = "warning: The collector at ORIGIN answered with status 401, so spans are lost.\n"
  expect([await warningsOf(401), await warningsOf(200)]).toEqual([
    [0, warning],
    [0, ""],
  ])
})

it("uses a caller's own tracer instead, and keeps free text out of our spans only", async () => {
  const collector = await startCollector()
  const spans = []
  const native = Effect.runSync(Effect.tracer)
  const tracer = Tracer.make({
    context: (work) => work(),
    span: (...args) => spans[spans.push(native.span(...args)) - 1],
  })
  await Effect.flatMap(Lanekeeper, (lanekeeper) =>
    lanekeeper.run({ prompt: "hi", lane: "private" }),
  ).pipe(
    Effect.catchAll(() => Effect.log("the caller's line")),
    Effect.withSpan("job"),
    Effect.provide([
      Lanekeeper.layerWith({ env: exporting(collector).env }),
      Logger.remove(Logger.defaultLogger),
    ]),
    Effect.withTracer(tracer),
    Effect.runPromise,
  )
  const [job, run] = spans
  expect(job.events).toHaveLength(1)
  expect(run).toMatchObject({
    name: "Lanekeeper.run",
    status: { exit: { cause: { error: { message: "usage" } } } },
  })
  expect(run.parent.value).toBe(job)
  expect(collector.requests).toEqual([])
})
