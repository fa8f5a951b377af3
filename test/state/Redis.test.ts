import { it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { expect } from "vitest"
import * as Redis from "../../src/state/Redis.js"
import { describeWithRedis, startRedis } from "../support/Redis.js"
import { until } from "../support/World.js"

const ping = (redis) => redis.use((client) => client.ping())

describeWithRedis("a Redis connection", () => {
  it.scopedLive("names the cause of an outage, and works again after it", () =>
    Effect.gen(function* () {
      const server = yield* Effect.promise(() => startRedis())
      const redis = yield* Redis.connect(server.url, "THE_URL")
      const add = redis.script("return redis.call('INCRBY', KEYS[1], ARGV[1])", Schema.Number)
      expect(yield* add(["n"], [2])).toBe(2)
      yield* Effect.promise(server.stop)
      yield* Effect.flip(ping(redis))
      expect(yield* Effect.flip(ping(redis))).toMatchObject({
        reason: "redis_unreachable",
        guidance: expect.stringMatching(/ECONNREFUSED.*THE_URL/),
      })
      yield* Effect.promise(server.start)
      expect(yield* add(["n"], [3])).toBe(5)
    }),
  )

  it("shares one connection, and closes it with its scope", async () => {
    const server = await startRedis()
    const ids = await Effect.flatMap(Redis.connect(server.url, "THE_URL"), (redis) =>
      Effect.replicateEffect(
        redis.use((client) => client.client("ID")),
        5,
        { concurrency: 5 },
      ),
    ).pipe(Effect.scoped, Effect.runPromise)
    expect(new Set(ids).size).toBe(1)
    await until(async () => (await server.client.client("LIST", "ID", ids[0])) === "")
  })

  it.scopedLive("refuses a wrong password or database, and never repeats a password", () =>
    Effect.gen(function* () {
      const server = yield* Effect.promise(() => startRedis({ password: "right" }))
      const failure = (url) => Effect.flip(Effect.flatMap(Redis.connect(url, "THE_URL"), ping))
      const wrong = yield* failure(`${server.socket}?password=hunter2`)
      expect(wrong.guidance).toMatch(/WRONGPASS/)
      expect(wrong.guidance).not.toMatch(/hunter2/)
      expect((yield* failure(`${server.url}&db=99`)).guidance).toMatch(/DB index is out of range/)
      for (const url of [
        "hunter2",
        "http://:hunter2@h",
        "redis://hunter2:1/x@h",
        "redis://hunter2#x@h",
      ]) {
        const error = yield* Effect.flip(Redis.connect(url, "THE_URL"))
        expect(error.reason).toBe("config_invalid")
        expect(error.guidance).not.toMatch(/hunter2/)
      }
    }),
  )
})
