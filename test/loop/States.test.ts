import { expect, it } from "vitest"
import { newestStart } from "../../src/loop/States.js"

it("takes the start of a tool for a sign of work, but not the sleep of a process that polls", () => {
  const processes = ["claude", "cargo", "sleep"].map((name, at) => ({
    name,
    pid: at,
    startedAt: at,
  }))
  expect(newestStart(processes)).toEqual({ what: "the start of cargo (pid 1)", at: 1 })
})
