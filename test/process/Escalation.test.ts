// Tests single steps of the escalation. `Marker.test.ts` runs it whole, as part of a sweep.
import { expect, it } from "vitest"
import * as Escalation from "../../src/process/Escalation.js"

it("does not take a time in which it was stopped for a process that outlived SIGKILL", () => {
  const member = (alive) => [{ pid: 7, start: 7, alive }]
  const killed = Escalation.step(Escalation.begin(0, 0), 0, member(true))
  const continued = Escalation.step(killed.next, 60_000, member(false))
  expect(continued._tag).toBe("Act")
  expect(Escalation.step(continued.next, 60_001, member(false))._tag).toBe("Clear")
})

it("never calls a list clear while its dead keep changing", () => {
  let step = { _tag: "Act", next: Escalation.begin(0, 100) }
  for (let now = 0; step._tag === "Act"; now += 50)
    step = Escalation.step(step.next, now, [{ pid: now, start: now, alive: false }])
  expect(step._tag).toBe("Survivors")
})
