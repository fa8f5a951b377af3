// The built package, by its name, as a worker would use it.
import { Effect, Fiber } from "effect"
import { AuthRequired, Lanekeeper } from "lanekeeper"
import { expect, it } from "vitest"
import { makeWorld, until } from "./support/World.js"

const use = (world, program) =>
  Effect.provide(Effect.flatMap(Lanekeeper, program), Lanekeeper.layerWith({ env: world.env }))

it("fails a signed-out sync with a tagged error that still counts the pages", async () => {
  const world = makeWorld({}, { signedIn: false })
  world.pages(3)
  const error = await use(world, (lanekeeper) =>
    lanekeeper.wikiSync({ docs: world.path("docs"), out: world.path("wiki") }),
  ).pipe(Effect.catchTag("AuthRequired", Effect.succeed), Effect.runPromise)
  expect(error).toBeInstanceOf(AuthRequired)
  expect(error).toMatchObject({ lane: "agy", data: { pages: { added: 3 } } })
})

it("has cleaned up by the time that an interruption returns", async () => {
  const world = makeWorld({ thinksMillis: 100_000, mischief: ["daemon", "ignoreSigterm"] })
  const fiber = Effect.runFork(use(world, (lanekeeper) => lanekeeper.run({ prompt: "hi" })))
  await until(() => world.agy.events().some(({ name }) => name === "context"))
  await Effect.runPromise(Fiber.interrupt(fiber))
  world.expectClean()
})

it.each([
  [{ default_lanes: ["x"], lanes: { x: { kind: "claude" } } }, {}, /"claude" is not a kind that this version runs/],
  [{ lanes: { agy: { base_url: "http://127.0.0.1:1" } } }, {}, /base_url does not apply/],
  [{ lanes: { agy: { disabled: true } } }, {}, /disables agy/],
  [{}, { lanes: ["agy"] }, /lanes: is unexpected/],
])("refuses the configuration %j with the options %j", async (config, options, guidance) => {
  const error = await Effect.flatMap(Lanekeeper, (lanekeeper) => lanekeeper.preflight(options)).pipe(
    Effect.provide(Lanekeeper.layerWith({ env: makeWorld().env, config })),
    Effect.flip,
    Effect.runPromise,
  )
  expect(error).toMatchObject({ _tag: "InvalidInput", guidance: expect.stringMatching(guidance) })
})
