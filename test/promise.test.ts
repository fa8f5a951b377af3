import { expect, it, vi } from "vitest"
import { AuthRequired, createLanekeeper, InvalidInput } from "../src/promise.js"
import { makeWorld, until } from "./support/World.js"

it("resolves with an outcome, rejects with the real error, and logs to stderr alone", async () => {
  const world = makeWorld({ revoked: true })
  world.scripts({ spare: "echo Fine." })
  const [stderr, log] = [
    vi.spyOn(process.stderr, "write").mockReturnValue(true),
    vi.spyOn(console, "log"),
  ]
  const lanekeeper = await createLanekeeper({ env: world.env })
  await expect(lanekeeper.run({ prompt: "hi", lane: "agy" })).rejects.toBeInstanceOf(AuthRequired)
  await expect(lanekeeper.run({ prompt: "hi", lane: ["agy", "spare"] })).resolves.toMatchObject({
    data: { text: "Fine." },
  })
  expect(stderr).toHaveBeenCalledWith(
    expect.stringMatching(/^lanekeeper: warning: Passing over agy/),
  )
  expect(log).not.toHaveBeenCalled()

  const onProgress = vi.fn()
  const files = { in: world.write("in", '{"id":1,"prompt":"hi"}'), out: world.path("out") }
  await lanekeeper.batch({ ...files, onProgress })
  expect(onProgress).toHaveBeenLastCalledWith(expect.objectContaining({ stage: "rows", done: 1 }))
  await lanekeeper.close()
  await expect(lanekeeper.health()).rejects.toBeInstanceOf(InvalidInput)
})

it.each(["an abort", "close"])("has cleaned up when it rejects after %s", async (how) => {
  const world = makeWorld({ after: { hang: true } })
  const lanekeeper = await createLanekeeper({ env: world.env })
  const controller = new AbortController()
  const atRejection = lanekeeper
    .run({ prompt: "hi", signal: controller.signal })
    .catch((error) => [error.name, world.leftovers()])
  await until(() => world.agy.launches().length === 1)
  if (how === "close") await lanekeeper.close()
  else controller.abort()
  expect(await atRejection).toEqual(["AbortError", { folders: [], processes: [] }])
  await lanekeeper.close()
})

it("launches nothing with a signal that is aborted, and rejects a bad configuration", async () => {
  const world = makeWorld()
  const lanekeeper = await createLanekeeper({ env: world.env })
  await expect(lanekeeper.run({ prompt: "hi", signal: AbortSignal.abort("stop") })).rejects.toBe(
    "stop",
  )
  expect(world.ledger()).toEqual([])
  await lanekeeper.close()
  await expect(createLanekeeper({ env: world.env, config: { lane: {} } })).rejects.toBeInstanceOf(
    InvalidInput,
  )
})
