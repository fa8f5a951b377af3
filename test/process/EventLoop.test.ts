// Stops or blocks a supervisor while its child works, so that all its timers have expired when it
// goes on.
import * as Fs from "node:fs"
import { Writable } from "node:stream"
import { Clock, Duration, Effect } from "effect"
import { expect, it } from "vitest"
import { defineKind, Lanekeeper } from "../../src/index.js"
import { PATH } from "../support/Misbehaving.js"
import { isRunning, makeWorld, until } from "../support/World.js"

const sleep = (millis) => new Promise((resolve) => setTimeout(resolve, millis))
const block = (millis) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, millis)

const limit = 3000

// The supervisor is the parent of the child's guardian. The pause lets it set its timers first.
const stopSupervisor =
  'sleep 0.2; kill -STOP $(cut -d" " -f4 /proc/$PPID/stat); touch "$ROOT/stopped"'

/** Runs the binary on a script that stops it, and continues it once the limit has passed. */
const stoppedDuring = async (script, args) => {
  const world = makeWorld()
  const whole = `${stopSupervisor}; ${script}`
  world.scripts({ slow: whole })
  const line = args[0] === "exec" ? [...args, "--", "sh", "-c", whole] : args
  const { child, ended } = world.start(line, { env: { PATH, ROOT: world.root } })
  await until(() => world.exists("stopped"))
  await sleep(limit)
  child.kill("SIGCONT")
  const { code, stdout } = await ended
  return [code, stdout.length > 100 ? stdout.length : stdout]
}

it("after SIGSTOP, keeps the work that ended in time and still ends the work that did not", async () => {
  const [timeout, idleTimeout] = [`--timeout=${limit}ms`, `--idle-timeout=${limit}ms`]
  const cases = {
    run: ["echo done", ["run", "hi", timeout]],
    runOnFullPipe: ["yes | head -c 1000000", ["run", "hi", timeout]],
    exec: ["echo done; exit 3", ["exec", timeout]],
    execOnFullPipe: ["yes | head -c 1000000", ["exec", timeout]],
    execNeverIdle: ["for i in 1 2 3 4; do echo $i; sleep 1; done", ["exec", idleTimeout]],
    execOverdue: ["while echo; do sleep 0.01; done >&2", ["exec", timeout]],
  }
  const results = Object.entries(cases).map(async ([name, given]) => [
    name,
    await stoppedDuring(...given),
  ])
  expect(Object.fromEntries(await Promise.all(results))).toEqual({
    run: [0, "done\n"],
    runOnFullPipe: [0, 1_000_000],
    exec: [3, "done\n"],
    execOnFullPipe: [0, 1_000_000],
    execNeverIdle: [0, "1\n2\n3\n4\n"],
    execOverdue: [124, ""],
  })
})

/**
 * Gives the real clock of a caller that blocks the event loop once, from the first sleep that
 * `startsAt` picks until `endsAt` holds. That counts as an hour, so that the test need not wait for
 * limits of ten seconds and more.
 */
const blockedClock = ({ startsAt, endsAt }) => {
  const sleepers = new Set()
  let [armed, skipped] = [true, 0]
  const stall = () => {
    const giveUpAt = Date.now() + 60_000
    do block(400)
    while (!endsAt() && Date.now() < giveUpAt)
    skipped = 3_600_000
    for (const wake of [...sleepers]) wake()
  }
  const millis = () => Date.now() + skipped
  const nanos = () => process.hrtime.bigint() + BigInt(skipped) * 1_000_000n
  const sleep = (duration) =>
    Effect.async((resume) => {
      const forget = () => sleepers.delete(wake) && clearTimeout(timer)
      const wake = () => {
        forget()
        resume(Effect.void)
      }
      const timer = setTimeout(wake, Duration.toMillis(duration))
      sleepers.add(wake)
      if (armed && startsAt(Math.ceil(Duration.toSeconds(duration)))) {
        armed = false
        setImmediate(stall)
      }
      return Effect.sync(forget)
    })
  return {
    [Clock.ClockTypeId]: Clock.ClockTypeId,
    sleep,
    hasBlocked: () => skipped > 0,
    unsafeCurrentTimeMillis: millis,
    currentTimeMillis: Effect.sync(millis),
    unsafeCurrentTimeNanos: nanos,
    currentTimeNanos: Effect.sync(nanos),
  }
}

const hasExited = (world, name) => world.exists(name) && !isRunning(Number(world.read(name)))

// Each wait is known by its length in seconds.
it.each([
  ["the guardian's first report", "run", 112, (world) => Fs.readdirSync(world.tmp).length > 0],
  ["the version", "run", 50, (world) => hasExited(world, "version")],
  ["the answer", "run", 70, (world) => hasExited(world, "answer")],
  ["the canary", "preflight", 70, (world) => hasExited(world, "answer")],
])(
  "in a caller that blocks the event loop, reads %s before it believes a timer",
  async (_, operation, seconds, isDone) => {
    const world = makeWorld()
    const script = `name=\${1:-answer}; sleep 0.1; echo 1.2.3; echo $$ > "${world.root}/$name"`
    const bin = world.write("program", `#!/bin/sh\n${script}\n`)
    Fs.chmodSync(bin, 0o700)
    const kinds = {
      own: defineKind({
        program: "own",
        args: () => [],
        version: { args: ["version"], minimum: "1.0.0" },
      }),
    }
    const config = { lanes: { own: { bin, env: { PATH }, grace: "100s", canary_timeout: "50s" } } }
    const clock = blockedClock({
      startsAt: (length) => length === seconds,
      endsAt: () => isDone(world),
    })

    const options = {
      lane: "own",
      timeout: "70s",
      ...(operation === "run" ? { prompt: "hi" } : { canary: true }),
    }
    const { evidence } = await Effect.flatMap(Lanekeeper, (lanekeeper) =>
      lanekeeper[operation](options),
    ).pipe(
      Effect.provide(Lanekeeper.layerWith({ env: world.env, kinds, config })),
      Effect.withClock(clock),
      Effect.runPromise,
    )
    expect([clock.hasBlocked(), evidence.version, evidence.cleanup.status]).toEqual([
      true,
      "1.2.3",
      "verified",
    ])
  },
)

it("still times out in a caller that blocks the event loop again and again", async () => {
  const world = makeWorld({}, { env: { PATH } })
  const blocker = setInterval(
    () => world.exists("started") && !hasExited(world, "started") && block(310),
    50,
  )
  const command = ["sh", "-c", `echo $$ > "${world.path("started")}"; exec sleep 600`]
  const stdout = new Writable({ write: (_bytes, _encoding, done) => done() })
  const result = await world.call("exec", { command, stdin: "", stdout, timeout: "500ms" })
  clearInterval(blocker)
  expect(result).toMatchObject({
    reason: "outer_timeout",
    evidence: { cleanup: { status: "verified" } },
  })
})
