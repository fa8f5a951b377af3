import { expect, it } from "@effect/vitest"
import {
  Clock,
  Duration,
  Effect,
  Either,
  Fiber,
  FastCheck as fc,
  Logger,
  LogLevel,
  TestClock,
} from "effect"
import { CleanupUnverified, usage } from "../../src/core/Errors.js"
import { Host } from "../../src/core/Host.js"
import * as Admission from "../../src/runner/Admission.js"
import * as Fallback from "../../src/runner/Fallback.js"
import { Slots } from "../../src/state/Slots.js"
import * as Testing from "../../src/testing.js"
import { makeWorld } from "../support/World.js"

const failures = {
  signedOut: Testing.signedOut(),
  unclean: new CleanupUnverified({ reason: "cleanup_survivor", guidance: "" }),
  invalid: usage(""),
}

/** Each lane fails as it is told, or is pending until so many seconds have passed. */
const play = (plans, waitSeconds) =>
  Effect.gen(function* () {
    const began = yield* Clock.currentTimeMillis
    const tries = []
    const work = ({ name, plan }) =>
      Effect.flatMap(Clock.currentTimeMillis, (now) => {
        const at = (now - began) / 1000
        tries.push({ name, plan, at })
        return failures[plan] ?? (at >= plan ? Effect.succeed(name) : Testing.pending(plan - at))
      })
    const lanes = plans.map((plan, name) => ({ name, plan }))
    const fiber = yield* Effect.fork(Fallback.tryEach(lanes, work, Duration.seconds(waitSeconds)))
    yield* TestClock.adjust("1 hour")
    return { ...(yield* Fiber.join(fiber)), tries }
  }).pipe(Effect.provideService(Slots, {}), Logger.withMinimumLogLevel(LogLevel.None))

it.effect.prop(
  "gives the work to the first lane that is ready within the wait, and names each try before it",
  [
    fc.array(fc.oneof(fc.nat(90), fc.constantFrom(0, ...Object.keys(failures))), {
      minLength: 1,
      maxLength: 4,
    }),
    fc.nat(90),
  ],
  ([plans, wait]) =>
    Effect.map(play(plans, wait), ({ result, attempts, tries }) => {
      expect(attempts).toHaveLength(tries.length - 1)
      expect(tries.at(-1).at).toBeLessThanOrEqual(wait)
      const decisive = plans.findIndex((plan) => [0, "unclean", "invalid"].includes(plan))
      const soonest = Math.min(...plans.filter(Number.isInteger))
      if (decisive >= 0)
        expect(tries.map(({ name }) => name)).toEqual([...Array(decisive + 1).keys()])
      else if (soonest <= wait)
        expect(tries.at(-1)).toEqual({ name: plans.indexOf(soonest), plan: soonest, at: soonest })
      else expect(tries).toHaveLength(plans.length)
      expect(Either.isRight(result)).toBe(decisive >= 0 ? plans[decisive] === 0 : soonest <= wait)
      if (Either.isRight(result)) return
      const comesBack = decisive < 0 && Number.isFinite(soonest)
      expect(result.left.retryAfter).toEqual(comesBack ? Duration.seconds(soonest) : undefined)
      expect(result.left.evidence.retry_after_seconds).toBe(comesBack ? soonest : undefined)
    }),
  { fastCheck: { seed: 4, numRuns: 200 } },
)

/** Each lane is busy or cooled until its time. The slots are a user's own, which have no queue. */
const playBusy = Effect.fnUntraced(function* (plans, waitSeconds) {
  const began = yield* Clock.currentTimeMillis
  const elapsed = Effect.map(Clock.currentTimeMillis, (now) => (now - began) / 1000)
  const settings = { concurrency: 1, slot_wait: Duration.zero, grace: Duration.zero }
  const lanes = plans.map(([isBusy, at], index) => ({ name: `${index}`, settings, isBusy, at }))
  const held = new Set()
  const take = Effect.fnUntraced(function* (pool) {
    const { at } = lanes.find(({ name }) => pool === `lane-${name}`)
    if (held.has(pool) || (yield* elapsed) < at) return false
    held.add(pool)
    return yield* Effect.as(
      Effect.addFinalizer(() => Effect.sync(() => held.delete(pool))),
      true,
    )
  })

  let tries = 0
  const work = Effect.fnUntraced(function* (lane) {
    tries += 1
    const now = yield* elapsed
    if (!lane.isBusy && now < lane.at) return yield* Testing.pending(lane.at - now)
    // Two launches at once must not both get the one slot that was waited for.
    const launch = Effect.scoped(Effect.zipRight(Admission.takeSlot(lane), Effect.sleep(1)))
    const [first, second] = yield* Effect.all([launch, launch], { concurrency: 2, mode: "either" })
    expect(Either.isLeft(second)).toBe(true)
    return yield* Effect.as(first, { now, at: lane.at })
  })

  const fiber = yield* Fallback.tryEach(lanes, work, Duration.seconds(waitSeconds)).pipe(
    Effect.provideService(Slots, { take, anyFree: () => Effect.die("unused") }),
    Effect.provideService(Host, { env: {} }),
    Logger.withMinimumLogLevel(LogLevel.None),
    Effect.fork,
  )
  yield* TestClock.adjust("1 minute")
  return { ...(yield* Fiber.join(fiber)), tries, held }
})

it.effect.prop(
  "waits for all busy lanes at once, and runs the work in the first slot that comes free",
  [
    fc.array(fc.tuple(fc.boolean(), fc.integer({ min: 1, max: 3 })), {
      minLength: 1,
      maxLength: 3,
    }),
    fc.nat(3),
  ],
  ([plans, wait]) =>
    Effect.map(playBusy(plans, wait), ({ result, tries, held }) => {
      const soonest = Math.min(...plans.map(([, at]) => at))
      const works = soonest <= wait
      expect(Either.getOrNull(result)).toEqual(works ? { now: soonest, at: soonest } : null)
      expect(tries).toBe(plans.length + Number(works))
      expect(held.size).toBe(0)
    }),
  { fastCheck: { seed: 4, numRuns: 25 } },
)

it("warns of one --model for lanes of different kinds", async () => {
  const world = makeWorld()
  world.scripts({ first: "echo One.", second: "echo Two." })
  const ask = (next) => world.cli(["run", "Hi.", "--model", "m", "--lane", "first", "--lane", next])
  const [mixed, alike] = await Promise.all([ask("agy"), ask("second")])
  expect(mixed.stderr).toContain("lanes of different kinds (command, agy)")
  expect(alike.stderr).toBe("")
})

it("moves on in the middle of a batch, and says so in the evidence, on stderr and in the ledger", async () => {
  const world = makeWorld()
  const spent = `test -e "$ROOT/b" && { echo "Error: usage limit" >&2; exit 1; }; test -e "$ROOT/a" && : >"$ROOT/b"`
  world.scripts(
    { first: `${spent}; : >"$ROOT/a"; echo By first.`, second: "echo By second." },
    { concurrency: 1 },
  )
  world.pages(3)
  const result = await world.json(["wiki", "sync", "docs", "--out", "wiki", "--strict"])
  expect(result).toMatchObject({
    code: 0,
    lane: "second",
    evidence: { attempts: [{ lane: "first", reason: "quota" }] },
  })
  expect(world.read("wiki/Index.md").match(/By \w+/g)).toEqual([
    "By first",
    "By second",
    "By second",
  ])
  expect(result.stderr).toContain("Passing over first for second (quota)")
  expect(world.ledger().filter(({ ok }) => !ok)).toMatchObject([
    { provider: "first", reason: "quota" },
  ])
})

it("waits out a pending lane with --wait", async () => {
  const world = makeWorld()
  world.scripts({
    only: `test -e "$ROOT/a" && exec echo Ready.; : >"$ROOT/a"; echo "429 Too Many Requests, retry after 1s" >&2; exit 1`,
  })
  expect(await world.json(["run", "Hello.", "--wait", "1m"])).toMatchObject({
    data: { text: "Ready." },
    evidence: { attempts: [{ lane: "only", reason: "rate_limited" }] },
    stderr: expect.stringMatching(/Waiting .* for only/),
  })
})
