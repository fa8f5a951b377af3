import { expect, it } from "@effect/vitest"
import { FastCheck as fc } from "effect"
import * as Changes from "../../src/alerts/Changes.js"

const [minute, hour, day] = [60_000, 3_600_000, 86_400_000]
const problem = {
  event: "broken",
  lane: "codex",
  reason: "auth_required",
  guidance: "",
  recurs: true,
}

/** Each step is the time that passes, and then what is seen, if anything. */
const play = (steps, isRetired = () => false, isConfigured = () => true) => {
  let [state, now] = [Changes.empty, day]
  for (const [millis, seen] of steps) {
    now += millis
    const observations = seen
      ? [{ topic: "lane:codex", since: now - (seen.age ?? 0), ...seen }]
      : []
    state = Changes.apply(state, observations, {
      now,
      host: "here",
      newId: () => "id",
      isRetired,
      isConfigured,
    })
  }
  return state.outbox.map(({ alert }) => alert)
}
const eventsOf = (steps) => play(steps).map(({ event }) => event)
const [bad, good] = [{ problem }, {}]

const histories = fc.array(
  fc.tuple(fc.integer({ min: 1, max: 4 * minute }), fc.constantFrom(bad, good)),
  {
    maxLength: 200,
    size: "max",
  },
)

it.prop(
  "alternates, never floods, and ends on the truth, however a lane flaps",
  [histories],
  ([steps]) => {
    const events = eventsOf([...steps, [hour, undefined]])
    expect(events).toEqual(events.map((_, at) => (at % 2 === 0 ? "broken" : "recovered")))
    expect(events.at(-1) === "broken").toBe(steps.at(-1)?.[1] === bad)
    const hours = steps.reduce((sum, [millis]) => sum + millis, 0) / hour
    expect(events.length).toBeLessThanOrEqual(6 + 2 * Math.floor(hours))
  },
  { fastCheck: { seed: 18 } },
)

it("mentions a broken lane once a day, even if nothing tries it", () => {
  const idle = Array(50).fill([hour, undefined])
  expect(eventsOf([[0, bad], ...idle])).toEqual(["broken", "broken", "broken"])
  expect(
    play([
      [0, bad],
      [day, undefined],
    ]).at(-1).guidance,
  ).toContain("has lasted since 1970-01-02")
})

it("mentions a problem that nothing may ever close only when it is seen again", () => {
  const once = { problem: { ...problem, recurs: false } }
  expect(
    eventsOf([
      [0, once],
      [2 * day, undefined],
    ]),
  ).toHaveLength(1)
  expect(
    eventsOf([
      [0, once],
      [2 * day, once],
    ]),
  ).toHaveLength(2)
})

it("takes no news from work that began before the last change", () => {
  const late = (seen) => [1000, { ...seen, age: 5000 }]
  expect(eventsOf([[0, bad], late(good)])).toEqual(["broken"])
  expect(eventsOf([[0, bad], [minute, good], late(bad)])).toEqual(["broken", "recovered"])
})

it("needs three unexplained failures in a row", () => {
  const failure = [1, { problem, needsStreak: true }]
  expect(eventsOf([failure, failure, [1, good], failure, failure])).toEqual([])
  expect(eventsOf([failure, failure, failure])).toEqual(["broken"])
})

it("does not let a success clear a low reading", () => {
  expect(
    eventsOf([
      [0, bad],
      [1, { clearsOnly: "quota" }],
    ]),
  ).toEqual(["broken"])
})

it("drops the problem of a lane that is retired", () => {
  let calls = 0
  expect(
    play(
      [
        [0, bad],
        [day, bad],
      ],
      () => calls++ > 0,
    ),
  ).toHaveLength(1)
})

it("does not mention a lane again that is no longer in the configuration", () => {
  const steps = [
    [minute, bad],
    [day, undefined],
  ]
  expect([play(steps).length, play(steps, undefined, () => false).length]).toEqual([2, 1])
})
