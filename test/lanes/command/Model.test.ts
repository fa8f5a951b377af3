import { Schema } from "effect"
import { expect, it } from "vitest"
import { ModelName } from "../../../src/core/ModelName.js"
import { makeWorld } from "../../support/World.js"

/** The lane `local` creates the file `ran`, and answers with its model through a shell. */
const shellWorld = (settings) => {
  const world = makeWorld()
  world.scripts({ local: 'touch "$ROOT/ran"; echo {model}' }, settings)
  return world
}

it.each([
  "claude-sonnet-4-5[1m]",
  "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
  "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/a1b2c3",
  "claude-sonnet-4-5@20250929",
  "hf.co/org/model:Q4_K_M",
  "@cf/meta/llama-3.1-8b-instruct",
  "/models/qwen3.gguf",
  "org/model?rev=2",
  "通義千問",
])("passes %s to a command", async (model) => {
  expect((await shellWorld().call("run", { prompt: "hi", model })).data).toEqual({ text: model })
})

it.each(
  [..."\n\0;|&<>$`'\"\\*{}!"]
    .map((character) => `m${character}x`)
    .concat("--yolo", " -m", "m --yolo", "m".repeat(3000)),
)("refuses the model %#", (model) => expect(Schema.is(ModelName)(model)).toBe(false))

it("refuses a script in place of a model, for any lane, before a launch", async () => {
  const world = shellWorld()
  for (const lane of ["local", "agy"]) {
    expect(await world.call("run", { prompt: "hi", lane, model: "m;id" })).toMatchObject({
      reason: "usage",
      guidance: expect.stringMatching(/^model: must be a model's name/),
    })
  }
  expect([world.exists("ran"), world.agy.launches()]).toEqual([false, []])
})

it("gives agy a label with spaces and parentheses, but never a command", async () => {
  const world = shellWorld()
  const model = "Gemini 3.8 Flash (Low)"
  expect(await world.json(["run", "hi", "--lane", "agy", "--model", model])).toMatchObject({
    code: 0,
  })
  expect(world.agy.launches()[0].args).toContain(model)
  expect(await world.json(["run", "hi", "--model", model])).toMatchObject({
    code: 2,
    reason: "usage",
  })
  expect(world.exists("ran")).toBe(false)
})

it.each([
  [undefined, /lanes\.local\.command has \{model\}.* lanes\.local\.model/],
  ["two words", /lanes\.local\.model .*no space/],
  ["m;id", /lanes\.local\.model must be a model's name/],
])("launches nothing on any route when the lane's own model is %j", async (model, guidance) => {
  const world = shellWorld({ model })
  world.pages(1)
  for (const args of [["run", "hi"], ["preflight"], ["wiki", "sync", "docs", "--out", "wiki"]]) {
    expect(JSON.stringify(await world.json(args))).toMatch(guidance)
  }
  expect(world.exists("ran")).toBe(false)
})

it("checks a configured model only when its lane is used, and only for what can do harm there", async () => {
  const world = makeWorld()
  const model = "org/模型?rev=2&q=4"
  world.configure({ lanes: { agy: { model }, dashed: { kind: "agy", model: "--yolo" } } })
  expect(await world.call("run", { prompt: "hi", lane: "dashed" })).toMatchObject({
    reason: "config_invalid",
    guidance: expect.stringMatching(/^lanes\.dashed\.model .*dash/),
  })
  await world.call("run", { prompt: "hi", lane: "agy" })
  expect(world.agy.launches().map(({ args }) => args.includes(model))).toEqual([true])
})
