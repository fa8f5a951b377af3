import * as Either from "effect/Either"
import * as fc from "effect/FastCheck"
import { describe, expect, it } from "vitest"
import * as Prd from "../../../src/loop/observe/Prd.js"

const seeded = { seed: 7 }
const oneOf = fc.constantFrom

describe("a PRD", () => {
  const done = oneOf(
    { passes: true },
    { skipped: true },
    { status: "passed" },
    { status: "skipped" },
  )
  const story = fc.record({
    id: fc.string({ minLength: 1 }),
    priority: fc.nat(5),
    done: fc.option(done),
  })

  it("gives the pending story of the lowest priority as the next", () => {
    const agrees = fc.property(fc.array(story), fc.jsonValue(), (stories, more) => {
      const text = JSON.stringify({
        more,
        stories: stories.map(({ done, ...rest }) => ({ ...rest, ...done, more })),
      })
      const prd = Either.getOrThrow(Prd.parse(text))
      const [first] = stories.filter(({ done }) => !done).sort((a, b) => a.priority - b.priority)
      expect(Prd.nextStory(prd)?.id).toBe(first?.id)
      const reset = Either.getOrThrow(Prd.parse(Prd.resetStories(prd)))
      expect(reset.stories.map(({ status }) => status)).toEqual(stories.map(() => "pending"))
    })
    fc.assert(agrees, { ...seeded, numRuns: 100 })
  })

  it("is corrupt, and never done, when it is cut short or has another shape", () => {
    const whole = '{"stories":[{"id":"S1","passes":true}]}'
    const cut = fc.nat(whole.length - 1).map((length) => whole.slice(0, length))
    const spoilt = fc.oneof(
      cut,
      fc.json(),
      oneOf(whole.replace("true", '"false"'), '{"stories":[null]}'),
    )
    fc.assert(
      fc.property(spoilt, (text) => Either.isLeft(Prd.parse(text))),
      { ...seeded, numRuns: 200 },
    )
  })
})
