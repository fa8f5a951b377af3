import * as Fs from "node:fs"
import { NodeFileSystem } from "@effect/platform-node"
import { Effect, Layer } from "effect"
import { expect, it } from "vitest"
import { Host } from "../../src/core/Host.js"
import * as Owner from "../../src/core/Owner.js"
import { Slots } from "../../src/state/Slots.js"
import { StateFolder } from "../../src/state/StateFolder.js"
import { makeWorld } from "../support/World.js"

const withSlots = (world, use) =>
  Effect.flatMap(Slots, use).pipe(
    Effect.scoped,
    Effect.provide(
      Slots.layer.pipe(Layer.provide(StateFolder.layer), Layer.provide([Host.layer(world.env), NodeFileSystem.layer])),
    ),
    Effect.runPromise,
  )

const winners = (world, size) =>
  withSlots(world, (slots) =>
    Effect.map(
      Effect.replicateEffect(slots.take("pool", size), 12, { concurrency: "unbounded" }),
      (held) => held.filter(Boolean).length,
    ),
  )

it("gives a crowd exactly as many slots as there are, and frees them with the scope", async () => {
  const world = makeWorld()
  expect([await winners(world, 3), await winners(world, 3)]).toEqual([3, 3])
  expect(Fs.readdirSync(world.path("state/slots/pool"), { recursive: true }).sort()).toEqual(["0", "1", "2"])
  expect(Fs.statSync(world.path("state")).mode & 0o777).toBe(0o700)
})

it("gives one contender the slot of a holder whose pid has passed to another process", async () => {
  const world = makeWorld()
  world.write(`state/slots/pool/0/${Effect.runSync(Owner.self).replace(/-\d+-/, "-1-")}-x`, "")
  expect(await winners(world, 1)).toBe(1)
})

it("respects a holder in another container for as long as it touches its file", async () => {
  const world = makeWorld()
  const holder = world.write("state/slots/pool/0/1-1-00000000-1-x", "")
  expect(await winners(world, 1)).toBe(0)
  Fs.utimesSync(holder, 0, 0)
  expect(await winners(world, 1)).toBe(1)
})
