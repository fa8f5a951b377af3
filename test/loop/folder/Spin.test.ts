import { Either } from "effect"
import { expect, it } from "vitest"
import * as Spin from "../../../src/loop/folder/Spin.js"

const script = (pid, parent) => ({ pid, parent, name: "sh", role: "script", startedAt: pid })
const other = (pid, parent, name) => ({ pid, parent, name, role: "other", startedAt: pid })

/** The rounds that five passes count, each of which finds a new `sleep` under the last script. */
const roundsOf = (lasting, lastLine) => {
  const parent = lasting.findLast(({ role }) => role === "script").pid
  const passes = [10, 11, 12, 13, 14].map((at) => ({
    at,
    processes: Either.right([...lasting, other(at, parent, "sleep")]),
    changes: Either.right({ digest: "" }),
    tasks: Either.right({ stories: [] }),
    log: Either.right({ lastLine }),
  }))
  return passes.reduce(Spin.next, undefined)?.rounds ?? 0
}

it.each([
  ["pauses between quick agents", [script(1)], "Iteration 3 complete.", 4],
  ["does that under another script", [script(1), script(2, 1)], "Iteration 3 complete.", 4],
  ["polls one slow agent", [script(1), other(2, 1, "my-agent")], "Reading", 0],
  ["counts down to a reset", [script(1)], "Time until reset: 59:01", 0],
])("counts the rounds of a script that %s", (_, lasting, lastLine, rounds) => {
  expect(roundsOf(lasting, lastLine)).toBe(rounds)
})

it("takes the innermost script that has lasted for the loop", () => {
  expect(Spin.driverOf([script(1), script(2, 1), script(20, 2)], 10).pid).toBe(2)
})
