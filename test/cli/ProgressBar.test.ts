import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Logger from "effect/Logger"
import * as TestClock from "effect/TestClock"
import { beforeEach, vi } from "vitest"
import * as ProgressBar from "../../src/cli/ProgressBar.js"
import * as Progress from "../../src/core/Progress.js"

beforeEach(() => {
  vi.stubEnv("TERM", "xterm")
  return vi.unstubAllEnvs
})

const job = Effect.gen(function* () {
  yield* Progress.report("summaries", { lane: "agy", total: 4 })
  yield* TestClock.adjust("10 seconds")
  yield* Progress.report("summaries", { lane: "agy", total: 4, done: 1, failed: 1, path: "a.md" })
  yield* Effect.logWarning("A warning")
  yield* TestClock.adjust("5 seconds")
})

const shownOn = (screen) => {
  const written = []
  const logger = Logger.make(({ message }) => written.push(`${message}\n`))
  return ProgressBar.show(job, { ...screen, write: (text) => written.push(text) }).pipe(
    Effect.provide(Logger.replace(Logger.defaultLogger, logger)),
    Effect.map(() => written.join("")),
  )
}
const erase = "\r\u001b[K"

it.effect(
  "draws counts, lane and time left on a terminal, under the warnings, and leaves no trace",
  () =>
    Effect.map(shownOn({ isTTY: true, columns: 80 }), (text) => {
      const bar = (left) => `Summaries [#####---------------] 1/4 on agy, 1 failed, ${left} left`
      expect(text).toContain([bar("30s"), "A warning\n", bar("30s")].join(erase))
      expect(text.split(erase).slice(-2)).toEqual([bar("25s"), ""])
    }),
)

it.effect("never fills a narrow terminal's line, which would wrap", () =>
  Effect.map(shownOn({ isTTY: true, columns: 20 }), (text) => {
    expect(Math.max(...text.split(erase).map(({ length }) => length))).toBe(19)
  }),
)

it.effect("writes plain lines elsewhere", () =>
  Effect.map(shownOn({}), (text) =>
    expect(text).toBe("1/4 on agy, 1 failed, 30s left: a.md\nA warning\n"),
  ),
)
