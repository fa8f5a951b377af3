import * as Effect from "effect/Effect"
import { expect, it } from "vitest"
import { Config, Host } from "../../src/index.js"
import { LoopSettings } from "../../src/loop/LoopSettings.js"

const redisOf = (env, loop) =>
  LoopSettings.pipe(
    Effect.provide(LoopSettings.layer),
    Effect.match({ onSuccess: ({ redisUrl }) => redisUrl.value, onFailure: (e) => e.guidance }),
    Effect.provideService(Host, { env }),
    Effect.provideService(Config, { loop }),
    Effect.runSync,
  )

it.each([
  [{}, "redis://localhost:6379"],
  [{ REDIS_HOST: "cache", REDIS_PORT: " 6380\r" }, "redis://cache:6380"],
  [{ REDIS_HOST: "::1" }, "redis://[::1]:6379"],
  [{ REDIS_PORT: "tcp://cache:6380" }, "redis://localhost:6380"],
  [{ REDIS_HOST: "cache", REDIS_URL: "redis://other" }, "redis://other"],
  [{ REDIS_PORT: "six" }, expect.stringMatching(/^REDIS_PORT must be/)],
  [{ REDIS_PORT: "70000" }, expect.stringMatching(/^REDIS_PORT must be/)],
  [{ REDIS_HOST: "user:hunter2@cache" }, expect.stringMatching(/^REDIS_HOST must be(?!.*hunter)/)],
])("finds Redis by %j", (env, expected) => {
  expect(redisOf(env)).toEqual(expected)
  expect(redisOf(env, { redis_url: "redis://configured" })).toBe("redis://configured")
})
