import { it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Logger from "effect/Logger"
import * as LogLevel from "effect/LogLevel"
import * as Tracer from "effect/Tracer"
import { expect, onTestFinished } from "vitest"
import { Lanekeeper } from "../../src/index.js"
import { makeSite, minutes } from "../support/Loops.js"
import { startReceiver } from "../support/Receiver.js"
import { describeWithRedis } from "../support/Redis.js"
import { until } from "../support/World.js"

const recorded = (site) =>
  site.receipts().map(({ action, metadata }) => `${action} ${metadata.to ?? metadata.outcome}`)

describeWithRedis("loop watch", () => {
  it("fixes only a loop that has been silent for stall_after, and records only changes and fixes", async () => {
    const site = await makeSite()
    const pass = () => site.call("checkLoops")
    await site.run("done")
    await site.runTo("healthy", "implement")
    await site.run("a", "story.passed")
    expect((await site.untouched(pass)).data.loops.map(({ loop_id }) => loop_id)).toEqual([
      "a",
      "healthy",
    ])

    await site.age(minutes(5))
    await pass()
    await site.untouched(pass)
    expect(recorded(site)).toEqual(["loop.state_changed CHAIN_BROKEN"])

    await site.age(minutes(6))
    expect(await site.world.json(["loop", "watch", "--once"])).toMatchObject({ code: 0, ok: true })
    await site.settled("a")
    await site.untouched(pass)
    expect(recorded(site)).toEqual(["loop.state_changed CHAIN_BROKEN", "loop.fix fixed"])
    expect(site.resent()).toHaveLength(1)
  })

  it("alerts once on a stalled loop and once on its repair, and once for all loops on an outage", async () => {
    const site = await makeSite()
    const receiver = await startReceiver()
    site.configure({}, { alerts: [{ url: receiver.url }] })
    const told = async () => {
      await site.world.json(["loop", "watch", "--once"])
      const alerts = receiver.alerts()
      receiver.posts.length = 0
      return alerts.map(({ event, loop = "", reason }) => `${event} ${loop} ${reason}`)
    }
    await site.run("a", "story.passed")
    await site.age(minutes(5))
    expect(await told()).toEqual(["loop_stalled a CHAIN_BROKEN"])
    expect(await told()).toEqual([])

    await site.run("b", "story.passed")
    await site.age(minutes(11))
    await site.inngest.stop()
    expect(await told()).toEqual(["loop_stalled a UNKNOWN"])
    await site.inngest.start()
    expect(await told()).toEqual([
      "recovered a UNKNOWN",
      "recovered a CHAIN_BROKEN",
      "loop_stalled b CHAIN_BROKEN",
      "recovered b CHAIN_BROKEN",
    ])
    await site.settled("a")
    await site.settled("b")
    await site.redis.stop()
    expect(await told()).toEqual(["loop_stalled  redis_unreachable"])
  })

  it("outlives an outage of Redis and of Inngest, with a span for each receipt and none for a quiet pass", async () => {
    const site = await makeSite()
    const { inngest, redis } = site
    await site.run("a", "story.passed")
    const spans = []
    const plain = Effect.runSync(Effect.tracer)
    const span = (...args) => spans[spans.push(plain.span(...args)) - 1]
    const receipts = (count) => until(() => site.receipts().length >= count)

    await redis.stop()
    const watching = Effect.flatMap(Lanekeeper, (lanekeeper) =>
      lanekeeper.watchLoops({ interval: "20ms" }),
    ).pipe(
      Effect.provide(Lanekeeper.layerWith({ env: site.world.env })),
      Effect.withTracer(Tracer.make({ context: plain.context, span })),
      Logger.withMinimumLogLevel(LogLevel.None),
      Effect.runFork,
    )
    const stop = () => Effect.runPromise(Fiber.interrupt(watching))
    onTestFinished(stop)
    await receipts(1)
    await inngest.stop()
    await redis.start()
    await receipts(3)
    await site.age(minutes(11))
    await inngest.start()
    await receipts(4)
    await site.settled("a")
    await stop()

    expect(site.receipts().slice(0, 4)).toMatchObject([
      { action: "loop.watch", success: false, metadata: { error: "redis_unreachable" } },
      { action: "loop.state_changed", metadata: { to: "UNKNOWN" } },
      { action: "loop.watch", success: true },
      { action: "loop.fix", success: true },
    ])
    const isFix = ({ name }) => name === "Repair.apply"
    expect(spans.filter(isFix).map(({ attributes }) => Object.fromEntries(attributes))).toEqual([
      { loop_id: "a", fix_action: "refire-plan", reason: "CHAIN_BROKEN", status: "ok" },
    ])
    expect(spans.filter((span) => !isFix(span)).map(({ name }) => name)).toEqual(
      site.receipts().map(({ action }) => action),
    )
  })
})
