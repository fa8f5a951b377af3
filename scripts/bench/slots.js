// Starts many runs at once on a lane with few slots, and compares the time until all have ended
// with that of slots that are never idle.
import assert from "node:assert/strict"
import { execFile, spawn } from "node:child_process"
import { once } from "node:events"
import { readFileSync } from "node:fs"
import { loadavg } from "node:os"
import { join } from "node:path"
import { promisify } from "node:util"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Services from "../../dist/lib/Services.js"
import * as SlotQueue from "../../dist/lib/state/SlotQueue.js"
import { Slots } from "../../dist/lib/state/Slots.js"
import { binary, median, put, scratch, table, timed } from "./support/measure.js"

const [runs, slots, workMillis, rounds] = [24, 2, 1000, 3]
const ideal = (runs / slots) * workMillis

const startRedis = async () => {
  const socket = join(scratch(), "redis.sock")
  const server = spawn("redis-server", ["--port", "0", "--unixsocket", socket, "--save", ""])
  process.on("exit", () => server.kill("SIGKILL"))
  let log = ""
  while (!/ready to accept/i.test(log)) log += await once(server.stdout, "data")
  return { socket, stop: () => server.kill("SIGKILL") }
}

/** Gives the wall time of all the runs, and the most that were at work together. */
const crowd = async (state, concurrency, millis) => {
  const home = scratch()
  const log = join(home, "log")
  const script = `echo 1 >>'${log}'; /bin/sleep ${millis / 1000}; echo -1 >>'${log}'; echo Done.`
  const lane = { kind: "command", command: ["/bin/sh", "-c", script], concurrency }
  put(join(home, ".config/lanekeeper/config.json"), JSON.stringify({ lanes: { lane } }))
  const env = { HOME: home, TMPDIR: scratch(), ...state }
  const line = [binary, "run", "Hello.", "--lane", "lane", "--wait", "10m"]
  const run = () => promisify(execFile)(process.execPath, line, { env })
  const wall = await timed(() => Promise.all(Array.from({ length: runs }, run)))

  let [atWork, most] = [0, 0]
  for (const change of readFileSync(log, "utf8").trim().split("\n")) {
    atWork += Number(change)
    most = Math.max(most, atWork)
  }
  return { wall, most }
}

/** Gives the times from the end of a holder's work until a waiter has its slot. */
const handOvers = (state) =>
  Effect.gen(function* () {
    const store = yield* Slots
    const requests = [{ pool: "pool", size: 1, linger: Duration.zero }]
    const now = Effect.sync(() => performance.now())
    const wait = Effect.zipRight(SlotQueue.awaitAny(store, requests, Duration.minutes(1)), now)
    const [waiter, freedAt] = yield* Effect.gen(function* () {
      yield* store.take("pool", 1)
      const fiber = yield* Effect.fork(Effect.scoped(wait))
      yield* Effect.sleep(50 + Math.random() * 50)
      return [fiber, yield* now]
    }).pipe(Effect.scoped)
    return (yield* Fiber.join(waiter)) - freedAt
  }).pipe(
    Effect.replicateEffect(41),
    Effect.provide(Services.layerWith({ env: { HOME: scratch(), ...state } })),
    Effect.runPromise,
  )

const redis = await startRedis()
const row = table(
  "State",
  "Start-up, s",
  "All runs, s",
  "× (ideal + start-up)",
  "× ideal",
  "Load",
  "Hand-over, ms (most)",
)
for (const [name, state] of [
  ["Files", {}],
  ["Redis", { LANEKEEPER_STATE_URL: redis.socket }],
]) {
  const [startUps, walls] = [[], []]
  for (let round = 0; round < rounds; round++) {
    startUps.push((await crowd(state, runs, 0)).wall)
    const { wall, most } = await crowd(state, slots, workMillis)
    assert.equal(most, slots)
    walls.push(wall)
  }
  const [startUp, wall] = [median(startUps), median(walls)]
  const figures = [
    startUp / 1000,
    wall / 1000,
    wall / (ideal + startUp),
    wall / ideal,
    loadavg()[0],
  ]
  const gaps = await handOvers(state)
  const handOver = `${median(gaps).toFixed(0)} (${Math.max(...gaps).toFixed(0)})`
  row(name, ...figures.map((figure) => figure.toFixed(2)), handOver)
}
redis.stop()
