import { describe, expect, it } from "vitest"
import * as Events from "../../src/loop/Events.js"

const event = (name, data = {}, at = 0) => ({ id: name, name: `agent/loop.${name}`, at, data })

describe("a loop's events", () => {
  it.each([
    [["code.committed", "story.implemented"], "implement → review"],
    [["checks.completed", "story.reviewed"], "review → judge"],
    [["story.retried", "story.retry"], "judge → implement"],
    [["story.passed", "story.failed"], "judge → plan"],
  ])("name the link of %j", (names, link) => {
    for (const name of names) {
      expect(Events.names).toContain(`agent/loop.${name}`)
      expect(Events.findBreak({ events: [event(name)], runs: [] }).link).toBe(link)
    }
  })

  it("give the limits of the latest start, and not those of another tool's re-send", () => {
    const events = [
      event("story.passed", { storyId: "_diagnose-refire", maxRetries: 2 }),
      event("checks.completed", { maxRetries: 2 }),
      event("tests.written", { project: "/p", runToken: "t", maxIterations: null }),
      event("started", { maxRetries: 5, maxIterations: 9 }),
      event("started", { retryLadder: ["pi"] }),
    ]
    expect(Events.loopParameters(events)).toEqual({
      project: "/p",
      maxRetries: 5,
      maxIterations: 9,
    })
  })
})
