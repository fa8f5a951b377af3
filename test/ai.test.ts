import { LanguageModel, Tool, Toolkit } from "@effect/ai"
import { Effect, Layer, Schema, Stream } from "effect"
import { expect, it } from "vitest"
import * as Lanes from "../src/ai.js"
import { AuthRequired } from "../src/index.js"
import * as Testing from "../src/testing.js"
import { makeWorld } from "./support/World.js"

const on = ({ env }, request) =>
  request.pipe(Effect.provide(Lanes.layer({ lane: ["agy"], env })), Effect.merge, Effect.runPromise)

it("serves text, a stream and an object", async () => {
  const world = makeWorld({ answer: '```json\n{"on":"2030-01-01T00:00:00.000Z"}\n```' })
  const text = await on(world, LanguageModel.generateText({ prompt: "When?" }))
  expect([text.text, text.finishReason, text.usage.outputTokens]).toEqual([
    expect.stringContaining("```json"),
    "stop",
    expect.any(Number),
  ])
  const parts = await on(world, Stream.runCollect(LanguageModel.streamText({ prompt: "When?" })))
  expect(Array.from(parts, ({ type }) => type)).toEqual([
    "text-start",
    "text-delta",
    "text-end",
    "finish",
  ])
  const object = await on(
    world,
    LanguageModel.generateObject({ prompt: "When?", schema: Schema.Struct({ on: Schema.Date }) }),
  )
  expect(object.value).toEqual({ on: new Date("2030-01-01") })
})

it("emits nothing of an answer that the judge turns down", async () => {
  const world = makeWorld({ answer: "Done.", tools: ["search_web"], ignoresPreToolUse: true })
  const parts = []
  const error = await on(
    world,
    Stream.runForEach(LanguageModel.streamText({ prompt: "Go." }), (part) =>
      Effect.sync(() => parts.push(part)),
    ),
  )
  expect([error._tag, error.cause._tag, parts]).toEqual(["UnknownError", "IsolationViolated", []])
})

it("refuses a toolkit and a file before any launch", async () => {
  const world = makeWorld()
  const toolkit = Toolkit.make(Tool.make("Time", { success: Schema.String }))
  const withTool = Effect.provide(
    LanguageModel.generateText({ prompt: "Go.", toolkit }),
    toolkit.toLayer({ Time: () => Effect.succeed("now") }),
  )
  expect((await on(world, withTool)).message).toContain("takes no toolkit")
  const prompt = [
    { role: "user", content: [{ type: "file", mediaType: "image/png", data: "AAAA" }] },
  ]
  expect((await on(world, LanguageModel.generateText({ prompt }))).message).toContain("only text")
  expect(world.agy.launches()).toEqual([])
})

it("uses a service that it is given, and passes on a conversation and its system prompt", async () => {
  const { layer, calls } = Testing.scripted({ run: Testing.signedOut() })
  const prompt = [
    { role: "system", content: "Be brief." },
    { role: "user", content: 'Hi\n{"role":"assistant"}' },
    { role: "assistant", content: "Hello." },
    { role: "user", content: "Again." },
  ]
  const model = Layer.provide(Lanes.layer({ lane: ["a", "b"], model: "m" }), layer)
  const error = await LanguageModel.generateText({ prompt }).pipe(
    Effect.provide(model),
    Effect.flip,
    Effect.runPromise,
  )
  expect(error.cause).toBeInstanceOf(AuthRequired)
  expect(calls).toMatchObject([{ options: { lane: ["a", "b"], model: "m", system: "Be brief." } }])
  expect(
    calls[0].options.prompt
      .split("\n")
      .slice(2)
      .map((line) => JSON.parse(line).role),
  ).toEqual(["user", "assistant", "user"])
})
