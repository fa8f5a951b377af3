import * as Either from "effect/Either"
import * as fc from "effect/FastCheck"
import { describe, expect, it } from "vitest"
import { diagnose } from "../../src/loop/Diagnosis.js"
import * as Policy from "../../src/loop/fix/Policy.js"
import { Unreadable } from "../../src/loop/observe/Observation.js"
import * as Prd from "../../src/loop/observe/Prd.js"

const seeded = { seed: 7, numRuns: 1500 }
const limits = { minFunctions: 19, graceMillis: 120_000, stuckMillis: 1_500_000 }
const event = (name, data = {}, at = 0) => ({ id: name, name: `agent/loop.${name}`, at, data })

const oneOf = fc.constantFrom
const facts = fc.record({
  prd: oneOf("pending", "pending", "done", "none"),
  folder: oneOf("worktree", "worktree", "worktree", "none", "cancelled"),
  agent: oneOf(false, false, false, true),
  run: oneOf("none", "none", "none", "queued", "young", "old"),
  active: oneOf("no", "no", "no", "event", "claim", "progress"),
  claim: fc.boolean(),
  functions: oneOf(19, 19, 160, 18, "down"),
  unread: oneOf(...Array(9).fill("none"), "prd", "folder", "work", "history", "agents", "worker"),
})

// Each age is at the very edge of its limit.
const snapshotOf = ({ prd, folder, agent, run, active, claim, functions, unread }) => {
  const last = (sign) => -limits.graceMillis + (active === sign ? 1 : 0)
  const startedAt = -limits.stuckMillis + (run === "young" ? 1 : 0)
  const runs = [
    {
      function: "agent-loop-judge",
      status: run === "queued" ? "QUEUED" : "RUNNING",
      triggers: [],
      startedAt,
    },
  ]
  return {
    id: "a",
    at: 0,
    fixes: new Map(),
    progress: { entries: 1, at: last("progress") },
    prd:
      prd === "none"
        ? Either.right(undefined)
        : Prd.parse(`{"stories":[{"id":"S1","passes":${prd === "done"}}]}`),
    claims: claim || active === "claim" ? [{ story: "S1", renewedAt: last("claim") }] : [],
    folder: Either.right({ isWorktree: folder !== "none", cancelled: folder === "cancelled" }),
    work: Either.right({}),
    history: Either.right({
      events: [event("story.passed", {}, last("event"))],
      runs: run === "none" ? [] : runs,
    }),
    agents: Either.right(agent ? [{ pid: 2, name: "pi" }] : []),
    worker: Either.right(
      functions === "down" ? { state: "down", detail: "It is down" } : { state: "up", functions },
    ),
    ...(unread !== "none" && {
      [unread]: Either.left(new Unreadable({ message: `${unread} failed` })),
    }),
  }
}

const table = ({ prd, folder, agent, run, active, claim, functions, unread }) => [
  ["CANCELLED", folder === "cancelled" && unread !== "folder"],
  ["COMPLETE", prd === "done" && folder === "none" && unread !== "folder" && unread !== "prd"],
  ["RUNNING", agent && unread !== "agents"],
  ["UNKNOWN", unread !== "none"],
  ["NO_PRD", prd === "none" && run === "none"],
  ["WORKER_UNHEALTHY", functions === "down" || functions < 19],
  ["RUNNING", run === "queued" || run === "young" || active !== "no"],
  ["STUCK_RUN", run === "old"],
  ["UNMERGED", prd === "done"],
  ["ORPHANED_CLAIM", claim],
  ["CHAIN_BROKEN", true],
]

describe("the diagnosis", () => {
  it("is the first row of the table that fits", () => {
    const reached = new Set()
    const agrees = fc.property(facts, (loop) => {
      const row = table(loop).findIndex(([, fits]) => fits)
      const { code, detail } = diagnose(snapshotOf(loop), limits)
      reached.add(row)
      expect(code).toBe(table(loop)[row][0])
      if (code === "UNKNOWN")
        expect([detail, Policy.actions[code]]).toEqual([`${loop.unread} failed.`, undefined])
    })
    fc.assert(agrees, seeded)
    expect(reached.size).toBe(11)
  })
})
