// What each runner leaves of a misbehaving child, and what lanekeeper leaves when it is killed or
// used for long.
import { deepEqual, ok } from "node:assert/strict"
import { spawn } from "node:child_process"
import { once } from "node:events"
import { readdirSync, readFileSync } from "node:fs"
import { Writable } from "node:stream"
import { setTimeout as sleep } from "node:timers/promises"
import { fileURLToPath } from "node:url"
import { setFlagsFromString } from "node:v8"
import { runInNewContext } from "node:vm"
import * as Effect from "effect/Effect"
import { Lanekeeper } from "../../dist/lib/index.js"
import { matrix, stage } from "../../fixtures/misbehaving/stage.js"
import { binary, scratch, table, timed } from "./support/measure.js"

const env = { PATH: process.env.PATH, HOME: scratch(), TMPDIR: scratch() }
const rival = fileURLToPath(new URL("support/rival.js", import.meta.url))
const runners = {
  execa: [process.execPath, rival, "execa"],
  "GNU timeout": ["timeout", "--kill-after=0.3", "1"],
  "Effect `Command`": [process.execPath, rival, "effect"],
  lanekeeper: [process.execPath, binary, "exec", "--timeout=1s", "--grace=300ms", "--"],
}

const start = ([file, ...args], child) => {
  const supervisor = spawn(file, [...args, ...child.command], {
    env,
    stdio: ["ignore", "pipe", "ignore"],
  })
  supervisor.stdout.resume()
  return { supervisor, closed: once(supervisor, "close") }
}

const within = async (millis, condition) => {
  for (const deadline = Date.now() + millis; !condition(); await sleep(5))
    if (Date.now() > deadline) return false
  return true
}

const cell = async (runner, { deed, signal }) => {
  const child = stage(scratch(), deed)
  const { supervisor, closed } = start(runner, child)
  ok(await within(20_000, child.isReady), `the child never did its deed: ${deed}`)
  if (signal) supervisor.kill(signal)
  const hung = await Promise.race([closed.then(() => false), sleep(3000, true)])
  // A runner that was killed cannot wait for its own cleanup.
  if (signal === "SIGKILL") await sleep(1000)
  const left = [
    child.survivors().length,
    hung && "hung",
    readdirSync(env.TMPDIR).length > 0 && "folder",
  ]
  supervisor.kill("SIGKILL")
  child.strike()
  return left.filter((part) => part !== false).join(", ")
}

const row = table("The child", ...Object.keys(runners))
for (const one of matrix) {
  const cells = []
  for (const runner of Object.values(runners)) cells.push(await cell(runner, one))
  row(one.name, ...cells)
  deepEqual(cells.at(-1), "0")
}

// This counts the guardians of any other lanekeeper too, so none may be running.
const isGuardian = (pid) => {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, "latin1").includes("dist/guardian.cjs")
  } catch {
    return false
  }
}

const wholeRun = await timed(() => start(runners.lanekeeper, stage(scratch(), "daemon")).closed)
const kills = { before: 0, after: 0, leaks: 0 }
for (let round = 0; round < 100; round++) {
  const child = stage(scratch(), matrix[round % matrix.length].deed)
  const { supervisor, closed } = start(runners.lanekeeper, child)
  await sleep(Math.random() * wholeRun)
  kills[child.isReady() ? "after" : "before"]++
  supervisor.kill("SIGKILL")
  await closed
  const over = await within(10_000, () => !readdirSync("/proc").some(isGuardian))
  if (!over || child.survivors().length > 0 || readdirSync(env.TMPDIR).length > 0) kills.leaks++
  child.strike()
}
console.log(
  `\n100 SIGKILLs at random moments (${kills.before} before the child's deed, ${kills.after} after): ${kills.leaks} leaked.\n`,
)
deepEqual(kills.leaks, 0)

setFlagsFromString("--expose-gc")
const collect = runInNewContext("gc")
const stdout = new Writable({ write: (_, __, done) => done() })
const census = table("After runs", "Descriptors", "Listeners", "Heap MB", "Process MB")
await Effect.gen(function* () {
  const { exec } = yield* Lanekeeper
  for (let runs = 1; runs <= 200; runs++) {
    yield* exec({ command: ["echo", "hello"], stdin: "", stdout })
    if (runs % 50 !== 0) continue
    collect()
    const { heapUsed, rss } = process.memoryUsage()
    const listeners = [process, stdout].flatMap((it) =>
      it.eventNames().flatMap((name) => it.listeners(name)),
    )
    census(
      runs,
      readdirSync("/proc/self/fd").length,
      listeners.length,
      (heapUsed / 1e6).toFixed(1),
      Math.round(rss / 1e6),
    )
  }
}).pipe(Effect.provide(Lanekeeper.layerWith({ env })), Effect.runPromise)
