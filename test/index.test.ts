// The built package, by its name, as a worker would use it.
import * as Fs from "node:fs"
import { join } from "node:path"
import { Effect, Fiber, Layer, Stream } from "effect"
import { execa } from "execa"
import { AuthRequired, Lanekeeper, Ledger, Progress } from "lanekeeper"
import * as Testing from "lanekeeper/testing"
import { expect, it } from "vitest"
import { checkout, makeConsumer } from "./support/Consumer.js"
import { manual } from "./support/Manual.js"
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
  [{ default_lanes: ["x"], lanes: { x: { kind: "other" } } }, {}, /"other" is not a kind/],
  [{ lanes: { agy: { base_url: "http://127.0.0.1:1" } } }, {}, /base_url does not apply/],
  [{ lanes: { agy: { disabled: true } } }, {}, /disables agy/],
  [{}, { lanes: ["agy"] }, /lanes: is unexpected/],
])("refuses the configuration %j with the options %j", async (config, options, guidance) => {
  const error = await Effect.flatMap(Lanekeeper, (lanekeeper) =>
    lanekeeper.preflight(options),
  ).pipe(
    Effect.provide(Lanekeeper.layerWith({ env: makeWorld().env, config })),
    Effect.flip,
    Effect.runPromise,
  )
  expect(error).toMatchObject({ _tag: "InvalidInput", guidance: expect.stringMatching(guidance) })
})

it("writes to and reads from a caller's own ledger, and leaves the usual one alone", async () => {
  const world = makeWorld({}, { signedIn: false })
  const rows = []
  const ownLedger = Layer.succeed(Ledger, {
    location: "memory",
    ready: Effect.void,
    append: (row) => Effect.sync(() => rows.push(row)),
    read: Stream.suspend(() =>
      Stream.fromIterable(rows.map((row) => Buffer.from(`${JSON.stringify(row)}\n`))),
    ),
  })
  const layer = Lanekeeper.layerWithoutDependencies.pipe(
    Layer.provide(ownLedger),
    Layer.provide(Lanekeeper.dependencies({ env: world.env })),
  )
  const { data, evidence } = await Effect.gen(function* () {
    const lanekeeper = yield* Lanekeeper
    yield* Effect.flip(lanekeeper.run({ prompt: "hi" }))
    return yield* lanekeeper.health()
  }).pipe(Effect.provide(layer), Effect.runPromise)

  expect(rows).toMatchObject([{ provider: "agy", op: "run", reason: "auth_required" }])
  expect(evidence.ledgers).toMatchObject([{ ledger: "memory", rows: 1 }])
  expect(data.findings).toMatchObject([{ provider: "agy", id: "auth_required" }])
  expect(world.exists("state/ledger.jsonl")).toBe(false)
})

it.each([
  ["layerWith", (env) => Lanekeeper.layerWith({ env })],
  [
    "layerWithoutDependencies",
    (env) => Layer.provide(Lanekeeper.layerWithoutDependencies, Lanekeeper.dependencies({ env })),
  ],
])("keeps two uses of %s apart in one graph of layers", async (_, layerFor) => {
  const worlds = [makeWorld(), makeWorld()]
  const oneRun = () =>
    Layer.effectDiscard(Effect.flatMap(Lanekeeper, ({ run }) => run({ prompt: "hi" })))
  const users = worlds.map(({ env }) => Layer.provide(oneRun(), layerFor(env)))
  await Layer.build(Layer.mergeAll(...users)).pipe(Effect.scoped, Effect.runPromise)
  expect(worlds.map((world) => world.ledger().length)).toEqual([1, 1])
})

it("gives the caller the system's error as the cause", async () => {
  const world = makeWorld()
  world.write("state", "This file is where the folder should be.")
  const error = await Effect.runPromise(Effect.flip(use(world, ({ run }) => run({ prompt: "hi" }))))
  expect(error).toMatchObject({ reason: "state_unavailable", lane: "agy" })
  expect(error.cause).toMatchObject({ _tag: "SystemError", method: "makeDirectory" })
})

it("reports progress to each call's own observer, and not to the one that built the layer", async () => {
  const world = makeWorld()
  world.pages(1)
  const heard = new Set()
  const observer = (name) => ({ report: () => Effect.sync(() => heard.add(name)) })
  const options = { docs: world.path("docs"), out: world.path("wiki"), lane: "extract" }
  await use(world, ({ wikiSync }) =>
    Effect.provideService(wikiSync(options), Progress, observer("call")),
  ).pipe(Effect.provideService(Progress, observer("layer")), Effect.runPromise)
  expect([...heard]).toEqual(["call"])
})

it("plays a script step by step, and dies where the script is silent", async () => {
  const { layer, calls } = Testing.scripted({
    run: [Testing.signedOut(), Testing.pending(5), ({ prompt }) => Testing.ok({ text: prompt })],
    health: Testing.ok({ healthy: true }),
  })
  const call = (method, options = undefined) =>
    Effect.flatMap(Lanekeeper, (lanekeeper) => lanekeeper[method](options)).pipe(
      Effect.merge,
      Effect.provide(layer),
      Effect.runPromise,
    )
  expect(await call("run", { prompt: "a" })).toBeInstanceOf(AuthRequired)
  expect((await call("run", { prompt: "b" })).evidence).toEqual({ retry_after_seconds: 5 })
  expect(await call("run", { prompt: "c" })).toMatchObject({
    lane: "scripted",
    data: { text: "c" },
    evidence: { attempts: [], cleanup: { status: "verified" } },
  })
  expect([await call("health"), await call("health")]).toMatchObject(
    Array(2).fill({ data: { healthy: true } }),
  )
  expect(calls.slice(2, 4)).toEqual([
    { method: "run", options: { prompt: "c" } },
    { method: "health" },
  ])
  await expect(call("run", { prompt: "d" })).rejects.toThrow(/no step for call 4 of run/)
  await expect(call("pin")).rejects.toThrow(/Unimplemented method "pin"/)
})

const examples = Object.entries(manual).flatMap(([page, text]) =>
  [...text.matchAll(/^```ts\n(.*?)^```/gms)].map(([, code], index) => ({
    name: `${page.replace(/\W/g, "-")}-${index + 1}`,
    code,
    prints: [...code.matchAll(/^\/\/ Prints: (.*)/gm)].map(([, line]) => line),
  })),
)

// One process does both, since loading Effect is most of the cost.
const program = `
  const state = () => JSON.stringify([process.eventNames().map((name) => [name, process.listenerCount(name)]),
    process.getActiveResourcesInfo().filter((kind) => !/Req/.test(kind)), process.env, Object.keys(globalThis)])
  await import("effect/Effect") // It has a global of its own.
  const before = state()
  await import("lanekeeper")
  await import("lanekeeper/testing")
  const { existsSync } = await import("node:fs")
  const { createRequire } = await import("node:module")
  const heavy = Object.keys(createRequire(import.meta.url).cache).filter((path) => /ioredis|koffi|yaml/.test(path))
  console.log({ same: state() === before, stored: existsSync(process.env.LANEKEEPER_STATE_DIR), heavy })
  for (const name of process.argv.slice(2)) await import(\`./\${name}.js\`)`

it("has exact types, no effect when imported, and examples that compile and print what they say", async () => {
  const world = makeWorld()
  const cwd = makeConsumer(world)
  const closed = "http://127.0.0.1:0"
  const loop = {
    redis_url: world.path("none"),
    inngest_url: closed,
    worker_url: closed,
    worktree_root: world.tmp,
  }
  world.configure({ loop })
  world.write("app/docs/page.md", "# Page\n\nText.\n")
  world.write("app/main.js", program)
  for (const { name, code } of examples) world.write(`app/${name}.ts`, code)
  for (const folder of ["examples", "test/types"])
    Fs.cpSync(join(checkout, folder), cwd, { recursive: true })
  const options = {
    strict: true,
    module: "nodenext",
    target: "es2022",
    types: ["node"],
    skipLibCheck: true,
  }
  world.write("app/tsconfig.json", JSON.stringify({ compilerOptions: options }))

  const node = execa({ cwd, env: world.env, extendEnv: false, all: true, reject: false })
  const compiled = await node(process.execPath, [join(checkout, "node_modules/typescript/bin/tsc")])
  expect(compiled).toMatchObject({ all: "", exitCode: 0 })

  const ran = await node(process.execPath, ["main.js", ...examples.map(({ name }) => name)])
  const printed = examples.flatMap(({ prints }) => prints)
  expect(printed.length).toBeGreaterThanOrEqual(2)
  expect(ran.all.split("\n")).toEqual(["{ same: true, stored: false, heavy: [] }", ...printed])
  expect(ran.exitCode).toBe(0)
  world.expectClean()
})

it("fills in the whole outcome of a scripted success", async () => {
  const { layer } = Testing.scripted({ wikiSync: Testing.ok({ index: "Home.md" }) })
  const synced = Effect.flatMap(Lanekeeper, ({ wikiSync }) => wikiSync({ docs: "a", out: "b" }))
  expect(await Effect.runPromise(Effect.provide(synced, layer))).toMatchObject({
    data: { index: "Home.md", pages: { added: 0 } },
    evidence: { attempts: [] },
  })
})
