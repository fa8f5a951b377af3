import { expect, it } from "vitest"
import { makeWorld } from "../support/World.js"

const until = "2999-01-01T00:00:00Z"

it("lifts the cooldowns of a lane of any name, and of its models", async () => {
  const world = makeWorld()
  const exec = () => world.call("exec", { lane: "nightly", command: ["/bin/true"] })
  const reset = async () => (await world.call("reset", { lane: "nightly" })).data
  world.write("state/cooldowns/nightly.json", JSON.stringify({ v: 1, until }))
  world.write(
    "state/model_cooldowns/nightly/default.json",
    JSON.stringify({ v: 1, model: null, until }),
  )
  expect(await exec()).toMatchObject({ reason: "quota" })
  expect(await reset()).toEqual({ lifted: true, models: [null] })
  expect(await exec()).toMatchObject({ data: { exit_code: 0 } })
  expect(await reset()).toEqual({ lifted: false, models: [] })
})

it("lifts a damaged cooldown, and takes no path for a name", async () => {
  const world = makeWorld()
  world.write("state/cooldowns/agy.json", "{")
  expect(await world.call("reset", { lane: "agy" })).toMatchObject({ data: { lifted: true } })
  expect(await world.call("reset", { lane: "../pins/agy" })).toMatchObject({ _tag: "InvalidInput" })
})
