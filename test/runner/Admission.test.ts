// The cooldown of one model, which leaves the lane's other models free.
import { chmodSync } from "node:fs"
import { Writable } from "node:stream"
import { Duration, Effect, Layer, Option } from "effect"
import { expect, it } from "vitest"
import { Pending } from "../../src/core/Errors.js"
import * as Admission from "../../src/runner/Admission.js"
import * as Services from "../../src/Services.js"
import { Cooldowns } from "../../src/state/Stores.js"
import { makeWorld } from "../support/World.js"

const spent = "You have exhausted your capacity on this model. Your quota will reset after 46m11s."

it("cools the model that a run asked for, until a deep preflight of that model answers", async () => {
  const world = makeWorld()
  const script = `[ {model} = pro ] && [ ! -e "$ROOT/reset" ] && { echo "Error: ${spent}" >&2; exit 1; }; echo Hi`
  world.scripts({ big: script }, { model: "flash" })
  const ask = (model) => world.call("run", { prompt: "hi", model })
  const guidance = expect.stringMatching(/for the model pro\. .* Another model may work/)

  expect(await ask("pro")).toMatchObject({ guidance, evidence: { launched: true } })
  expect(await world.call("health", {})).toMatchObject({ data: { lanes: [{ state: "waiting" }] } })
  world.write("reset", "")
  expect((await world.call("preflight", { deep: true })).evidence.deep).toBe(true)
  expect(await ask("pro")).toMatchObject({
    guidance,
    evidence: { subreason: "model_quota", cooldown_until: expect.any(String) },
  })
  expect(await world.call("preflight", { model: "pro" })).toMatchObject({ guidance })

  await world.call("preflight", { deep: true, model: "pro" })
  expect((await ask("pro")).data.text).toBe("Hi")
})

it("cools the model on a command's line, or else the default and not the lane's own", async () => {
  const world = makeWorld()
  world.configure({ lanes: { gemini: { model: "flash" } } })
  const gemini = world.write(
    "bin/gemini",
    `#!/bin/sh\necho "✕ [API Error: ${spent}]" >&2; exit 1\n`,
  )
  chmodSync(gemini, 0o755)
  const stderr = new Writable({ write: (_, __, done) => done() })
  const exec = (...args) =>
    world.call("exec", { lane: "gemini", command: [gemini, ...args], stdin: "", stderr })

  expect((await exec()).guidance).toContain("for its default model")
  expect((await exec("-m", "flash")).guidance).toContain("for the model flash")
  await exec("--model=flash")
  await exec()
  expect(world.ledger().map(({ status }) => status)).toEqual([1, 1, "cooldown", "cooldown"])
})

const lane = { name: "gemini" }

const start = (model, minutes, subreason) =>
  Admission.startCooldown(
    lane,
    model,
    new Pending({
      reason: "quota",
      guidance: "Wait.",
      retryAfter: Duration.minutes(minutes),
      subreason,
    }),
  )

/** The hours for which the model is stopped, and whether the error says that it alone is. */
const stopOf = (model) =>
  Effect.match(Admission.checkCooldown(lane, model), {
    onSuccess: () => "free",
    onFailure: ({ retryAfter, subreason = "lane" }) =>
      `${Math.round(Duration.toHours(retryAfter))}h ${subreason}`,
  })

const inFiles = () => Services.layerWith({ env: makeWorld().env })

it("stops every model with the lane's cooldown, and keeps the longer of a model's two", () =>
  Effect.gen(function* () {
    yield* start("pro", 180, "model_quota")
    yield* start("pro", 60, "model_quota")
    const stops = Effect.all(["pro", "flash", undefined].map(stopOf))
    expect(yield* stops).toEqual(["3h model_quota", "free", "free"])
    yield* start("flash", 120)
    expect(yield* stops).toEqual(["3h lane", "2h lane", "2h lane"])
    yield* Admission.liftCooldown(lane, "flash")
    expect(yield* stops).toEqual(["3h model_quota", "free", "free"])
  }).pipe(Effect.provide(inFiles()), Effect.runPromise))

it("cools the whole lane in a caller's store that knows no models", () => {
  const kept = new Map()
  const store = Layer.succeed(Cooldowns, {
    get: (key) => Effect.sync(() => Option.fromNullable(kept.get(key))),
    set: (key, value) => Effect.sync(() => void kept.set(key, value)),
    remove: (key) => Effect.sync(() => void kept.delete(key)),
  })
  return Effect.gen(function* () {
    expect((yield* start("pro", 60, "model_quota")).guidance).toBe("Wait.")
    expect([[...kept.keys()], yield* stopOf("flash")]).toEqual([["gemini"], "1h lane"])
    yield* Admission.liftCooldown(lane, "flash")
    expect(yield* stopOf("pro")).toBe("free")
  }).pipe(Effect.provide(store), Effect.runPromise)
})
