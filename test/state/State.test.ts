// Holds the slots, the cooldowns and the ledger to one behaviour, in files and in Redis.
import * as Fs from "node:fs"
import { hostname } from "node:os"
import { Duration, Effect, Option, Stream, TestClock, TestContext } from "effect"
import { describe, expect, it } from "vitest"
import * as Owner from "../../src/core/Owner.js"
import * as Services from "../../src/Services.js"
import { Ledger } from "../../src/state/Ledger.js"
import { LocalSlots, Slots } from "../../src/state/Slots.js"
import { Cooldowns } from "../../src/state/Stores.js"
import { describeWithRedis, startRedis } from "../support/Redis.js"
import { makeWorld, until } from "../support/World.js"

/** Each call has services of its own, as another process would. */
const using = (world, tag, use) =>
  Effect.flatMap(tag, use).pipe(
    Effect.scoped,
    Effect.provide(Services.layerWith({ env: world.env })),
    Effect.runPromise,
  )

const winners = (world, size, tag = Slots) =>
  using(world, tag, (slots) =>
    Effect.map(
      Effect.replicateEffect(slots.take("pool", size), 12, { concurrency: "unbounded" }),
      (held) => held.filter(Boolean).length,
    ),
  )

const whileHolding = (world, check) =>
  using(world, Slots, (slots) => Effect.andThen(slots.take("pool", 1), () => check()))

const append = (world, rows) =>
  using(world, Ledger, (ledger) => Effect.forEach(rows, ledger.append))

const rowsOf = async (world) => {
  const chunks = await using(world, Ledger, (ledger) => Stream.runCollect(ledger.read))
  return Buffer.concat([...chunks])
    .toString()
    .split("\n")
    .slice(0, -1)
    .map(JSON.parse)
}

const sharing = ({ url }) => makeWorld({}, { env: { LANEKEEPER_STATE_URL: url } })

/** `twoUsers` gives two worlds that have one state. */
const behavesAsState = (twoUsers) => {
  it("gives a crowd exactly as many slots as there are, and frees them with the scope", async () => {
    const [one, other] = await twoUsers()
    expect([await winners(one, 3), await winners(other, 3)]).toEqual([3, 3])
  })

  it("counts another process's slot, in that pool only", async () => {
    const [one, other] = await twoUsers()
    const ask = (slots) =>
      Effect.all([
        slots.anyFree("pool", 1),
        slots.anyFree("else", 1),
        slots.anyFree("pool", 2),
        slots.take("pool", 1),
      ])
    expect(await whileHolding(one, () => using(other, Slots, ask))).toEqual([
      false,
      true,
      true,
      false,
    ])
    expect(await using(other, Slots, ask)).toEqual([true, true, true, true])
  })

  it("keeps a lane's cooldown until it is lifted", async () => {
    const [one, other] = await twoUsers()
    const until = new Date(Date.now() + 3_600_000)
    const get = (lane) =>
      using(other, Cooldowns, (cooldowns) => cooldowns.get(lane)).then(Option.getOrNull)
    await using(one, Cooldowns, (cooldowns) => cooldowns.set("agy", { until }))
    expect(Math.abs((await get("agy")).until - until)).toBeLessThan(60_000)
    expect(await get("codex")).toBeNull()
    await using(one, Cooldowns, (cooldowns) => cooldowns.remove("agy"))
    expect(await get("agy")).toBeNull()
  })

  it("lists the cooldowns of a lane's models, whatever their names, until each is lifted", async () => {
    const [one, other] = await twoUsers()
    const until = new Date(Date.now() + 3_600_000)
    const names = [null, "default", "../../pins/agy", `Gemini 3 (Low) ${"長".repeat(300)}`]
    await using(one, Cooldowns, ({ models }) =>
      Effect.forEach(names, (model) => models.set("agy", { model, until })),
    )
    const list = (lane) => using(other, Cooldowns, ({ models }) => models.list(lane))
    const listed = await list("agy")
    expect(new Set(listed.map(({ model }) => model))).toEqual(new Set(names))
    expect(Math.abs(listed[0].until - until)).toBeLessThan(60_000)
    expect(await list("ag")).toEqual([])
    expect(one.exists("state/pins")).toBe(false)

    await using(one, Cooldowns, ({ models }) => models.remove("agy", null))
    expect(new Set((await list("agy")).map(({ model }) => model))).toEqual(new Set(names.slice(1)))
  })

  it("reads back everyone's rows, whole and in order, however many chunks they take", async () => {
    const [one, other] = await twoUsers()
    expect(await rowsOf(other)).toEqual([])
    const rows = Array.from({ length: 1003 }, (_, secs) => ({
      secs,
      stderrTail: `残高\n${"x".repeat(300)}`,
    }))
    await append(one, rows.slice(0, 2))
    await append(other, rows.slice(2))
    expect(await rowsOf(one)).toMatchObject(rows.map((row) => ({ v: 1, ...row })))
  })
}

describe("in files", () => {
  behavesAsState(() => Array(2).fill(makeWorld()))

  it("leaves only empty slots, in a private folder", async () => {
    const world = makeWorld()
    await winners(world, 3)
    expect(Fs.readdirSync(world.path("state/slots/pool"), { recursive: true }).sort()).toEqual([
      "0",
      "1",
      "2",
    ])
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
})

describeWithRedis("in Redis", () => {
  const pool = "lanekeeper:v1:slots:pool"
  const onTestClock = Effect.provide(TestContext.TestContext)

  behavesAsState(async () => {
    const redis = await startRedis()
    return [sharing(redis), sharing(redis)]
  })

  it("respects a lease until it ends", async () => {
    const redis = await startRedis()
    await redis.client.zadd(pool, Date.now() + 600_000, "elsewhere")
    expect(await winners(sharing(redis), 1)).toBe(0)
    await redis.client.zadd(pool, Date.now() - 1, "elsewhere")
    expect(await winners(sharing(redis), 1)).toBe(1)
  })

  it("times leases and cooldowns by Redis's clock, when a machine's own is decades out", async () => {
    const redis = await startRedis()
    const [early, other] = [sharing(redis), sharing(redis)]
    const contend = Effect.promise(() => winners(other, 1))
    expect(
      await using(early, Slots, (slots) =>
        onTestClock(Effect.andThen(slots.take("pool", 1), contend)),
      ),
    ).toBe(0)

    // The later reset wins.
    const coolFor = (hours) =>
      using(early, Cooldowns, (cooldowns) =>
        onTestClock(cooldowns.set("agy", { until: new Date(hours * 3_600_000) })),
      )
    await coolFor(2).then(() => coolFor(1))
    const { until } = Option.getOrThrow(
      await using(other, Cooldowns, (cooldowns) => cooldowns.get("agy")),
    )
    expect((until - Date.now()) / 3_600_000).toBeCloseTo(2, 1)
  })

  it("counts a live holder again after Redis has lost it", async () => {
    const redis = await startRedis()
    const holding = Effect.fnUntraced(function* (slots) {
      yield* slots.take("pool", 1)
      yield* Effect.promise(() => redis.client.flushall())
      yield* TestClock.adjust(Duration.seconds(5))
      return yield* Effect.promise(() => until(() => redis.client.zcard(pool)))
    }, onTestClock)
    expect(await using(sharing(redis), Slots, holding)).toBe(1)
    expect(await redis.client.zcard(pool)).toBe(0)
  })

  it("keeps a machine's own slots and a copy of its rows at home", async () => {
    const redis = await startRedis()
    const world = sharing(redis)
    await append(world, [{ provider: "agy" }])
    expect(await rowsOf(world)).toEqual([{ v: 1, provider: "agy", host: hostname() }])
    await redis.stop()
    await expect(append(world, [{ provider: "late" }])).rejects.toThrow(/Cannot use Redis/)
    expect(world.ledger().map(({ provider }) => provider)).toEqual(["agy", "late"])
    expect(await winners(world, 2, LocalSlots)).toBe(2)
  })

  it("launches nothing while Redis is down, and says so without its password", async () => {
    const redis = await startRedis({ password: "hunter2" })
    const world = sharing(redis)
    await redis.stop()
    const result = await world.json(["run", "hi"])
    expect(result).toMatchObject({ code: 74, error: "ResourceFailed", reason: "redis_unreachable" })
    expect(result.guidance).toMatch(/redis\.sock.*LANEKEEPER_STATE_URL/)
    expect(JSON.stringify(result)).not.toContain("hunter2")
    expect(world.agy.launches()).toEqual([])
  })
})
