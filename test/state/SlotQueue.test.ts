// Holds the queue of waiters to one behaviour, in files and in Redis.
import * as Fs from "node:fs"
import {
  Clock,
  Duration,
  Effect,
  Either,
  Exit,
  Fiber,
  FastCheck as fc,
  Option,
  Scope,
  TestClock,
  TestContext,
} from "effect"
import { describe, expect, it } from "vitest"
import { ResourceFailed } from "../../src/core/Errors.js"
import * as Services from "../../src/Services.js"
import * as SlotQueue from "../../src/state/SlotQueue.js"
import { Slots } from "../../src/state/Slots.js"
import { describeWithRedis, startRedis } from "../support/Redis.js"
import { makeWorld } from "../support/World.js"

const using = (world, use) =>
  Effect.flatMap(Slots, Effect.fnUntraced(use)).pipe(
    Effect.scoped,
    Effect.provide(Services.layerWith({ env: world.env })),
    Effect.runPromise,
  )

const request = (pool, size = 1, more = {}) => ({ pool, size, linger: Duration.zero, ...more })
const close = (scope) => Scope.close(scope, Exit.void)

/** Plays the steps on the store, and compares each answer with that of a plain list. */
const play = Effect.fnUntraced(function* ({ queue, anyFree }, asked, steps) {
  const [waiters, holders] = [[], []]
  const newScope = Effect.tap(Scope.make(), (scope) => Effect.addFinalizer(() => close(scope)))
  const expectTurn = Effect.fnUntraced(function* (look, ahead) {
    const scope = yield* newScope
    const isTaken = Either.isRight(yield* Scope.extend(look, scope))
    expect(isTaken).toBe(holders.length + ahead < asked.size)
    if (isTaken) holders.push(scope)
    return isTaken
  })

  for (const [step, pick] of steps) {
    const at = pick % waiters.length
    if (step === "join") {
      const scope = yield* newScope
      waiters.push({ scope, ...(yield* Scope.extend(queue.join(asked, undefined), scope)) })
    }
    if (step === "take") {
      const isFree = yield* anyFree(asked.pool, asked.size)
      expect(yield* expectTurn(queue.take(asked), waiters.length)).toBe(isFree)
    }
    if (step === "release" && holders.length > 0) yield* close(holders.pop())
    if (step === "leave" && waiters.length > 0) yield* close(waiters.splice(at, 1)[0].scope)

    // The last to arrive looks first, which is its best chance to jump the queue.
    for (const [ahead, waiter] of [...waiters.entries()].reverse()) {
      const looks = step === "join" ? ahead === waiters.length - 1 : step === "look"
      if (!looks || !(yield* expectTurn(waiter.look, ahead))) continue
      yield* close(waiters.splice(ahead, 1)[0].scope)
      if (step === "join") break
    }
  }
}, Effect.scoped)

/** `silence` makes every waiter look as if it had stopped a while ago. */
const behavesAsQueue = (open) => {
  it("gives each slot to the earliest waiter, and none to a newcomer before it", async () => {
    const { world } = await open()
    const step = fc.constantFrom("join", "join", "look", "take", "release", "leave")
    const plan = fc.array(fc.tuple(step, fc.nat(9)), { minLength: 8, maxLength: 14 })
    const samples = fc.sample(fc.tuple(fc.integer({ min: 1, max: 3 }), plan), {
      seed: 3,
      numRuns: 15,
    })
    await using(world, function* (slots) {
      const playOne = ([size, steps]) => play(slots, request("pool", size), steps)
      yield* Effect.provide(Effect.forEach(samples, playOne), TestContext.TestContext)
    })
  })

  it("passes over a silent waiter, which has its place again when it next looks", async () => {
    const { world, silence } = await open()
    await using(world, function* ({ queue, take }) {
      const holder = yield* Scope.make()
      yield* Scope.extend(take("pool", 1), holder)
      const first = yield* queue.join(request("pool"), undefined)
      yield* first.look
      yield* Effect.promise(silence)
      const second = yield* queue.join(request("pool"), undefined)
      expect(yield* second.look).toEqual(Either.left({ ahead: 0 }))
      yield* first.look
      yield* close(holder)
      expect(yield* second.look).toEqual(Either.left({ ahead: 1 }))
    })
  })

  it("keeps the place of a caller who comes back for a second wait", async () => {
    const { world } = await open()
    await using(world, function* (slots) {
      const [holder, tickets] = [yield* Scope.make(), new Map()]
      const wait = (own) => SlotQueue.awaitAny(slots, [request("pool")], Duration.zero, own)
      yield* Scope.extend(slots.take("pool", 1), holder)
      yield* wait(tickets)
      yield* Effect.sleep(2)
      yield* (yield* slots.queue.join(request("pool"), undefined)).look
      yield* close(holder)
      expect(Option.isSome(yield* wait(new Map()))).toBe(false)
      expect(Option.isSome(yield* wait(tickets))).toBe(true)
    })
  })

  it("lends a slot to one borrower at a time, and only while it is held", async () => {
    const { world } = await open()
    await using(world, function* (slots) {
      const holder = yield* Scope.make()
      const { loan } = (yield* Scope.extend(slots.queue.take(request("pool")), holder)).right
      const borrow = Effect.map(SlotQueue.takeAny(slots, [request(loan)]), Option.isSome)
      expect(yield* Effect.scoped(Effect.all([borrow, borrow]))).toEqual([true, false])
      yield* close(holder)
      expect(yield* borrow).toBe(false)
    })
  })

  it("stores a label with each holder and waiter", async () => {
    const { world, records } = await open()
    await using(world, function* ({ queue }) {
      yield* queue.take(request("pool", 1, { label: "holds" }))
      yield* (yield* queue.join(request("pool", 1, { label: "waits" }), undefined)).look
      const stored = (yield* Effect.promise(records)).sort((a, b) => a.localeCompare(b))
      expect(stored.map((record) => JSON.parse(record))).toMatchObject([
        { v: 1, pid: process.pid, label: "holds" },
        { v: 1, pid: process.pid, label: "waits" },
      ])
    })
    expect(await records()).toEqual([])
  })
}

const longLinger = request("pool", 1, { linger: Duration.minutes(10) })

describe("in files", () => {
  const filesOf = (world) =>
    Fs.readdirSync(world.path("state/slots"), { recursive: true })
      .map((name) => world.path("state/slots", name))
      .filter((path) => Fs.statSync(path).isFile())

  behavesAsQueue(() => {
    const world = makeWorld()
    return {
      world,
      silence: async () => {
        for (const file of filesOf(world)) Fs.utimesSync(file, 0, 0)
      },
      records: async () => filesOf(world).map((file) => Fs.readFileSync(file, "utf8")),
    }
  })

  it("outlasts a long grace for those who can judge the holder only by its heartbeat", async () => {
    const world = makeWorld()
    const startedAt = Date.now()
    await using(world, function* ({ queue }) {
      yield* queue.take(longLinger)
      expect(Fs.statSync(filesOf(world)[0]).mtimeMs + 60_000).toBeGreaterThan(startedAt + 600_000)
    })
  })
})

describeWithRedis("in Redis", () => {
  const open = async () => {
    const { url, client } = await startRedis()
    return {
      client,
      world: makeWorld({}, { env: { LANEKEEPER_STATE_URL: url } }),
      silence: async () => client.del(await client.keys("lanekeeper:v1:waiter:*")),
      records: async () => {
        const keys = await client.keys("lanekeeper:v1:*er:*")
        return Promise.all(keys.map((key) => client.get(key)))
      },
    }
  }
  behavesAsQueue(open)

  it("gives a lease that outlasts a grace longer than slot_lease", async () => {
    const { world, client } = await open()
    const startedAt = Date.now()
    await using(world, function* ({ queue }) {
      yield* queue.take(longLinger)
      const read = () => client.zrange("lanekeeper:v1:slots:pool", 0, 0, "WITHSCORES")
      const [, leaseEndsAt] = yield* Effect.promise(read)
      expect(Number(leaseEndsAt)).toBeGreaterThan(startedAt + 600_000)
    })
  })
})

it("sits out a short outage of the store, and not a long one", async () => {
  const waitThrough = (outageMillis) =>
    Effect.gen(function* () {
      const down = new ResourceFailed({ reason: "redis_unreachable", guidance: "" })
      const take = () =>
        Effect.flatMap(Clock.currentTimeMillis, (now) =>
          now < outageMillis ? down : Effect.succeed(true),
        )
      const wait = yield* Effect.fork(
        SlotQueue.awaitAny({ take }, [request("pool")], Duration.hours(1)),
      )
      yield* TestClock.adjust("1 minute")
      return yield* Effect.isSuccess(Fiber.join(wait))
    }).pipe(Effect.scoped, Effect.provide(TestContext.TestContext), Effect.runPromise)
  expect([await waitThrough(5000), await waitThrough(20_000)]).toEqual([true, false])
})
