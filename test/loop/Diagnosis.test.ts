import * as Either from "effect/Either"
import * as fc from "effect/FastCheck"
import { describe, expect, it } from "vitest"
import { diagnose } from "../../src/loop/Diagnosis.js"
import * as Policy from "../../src/loop/fix/Policy.js"
import { Unreadable } from "../../src/loop/observe/Observation.js"
import * as Prd from "../../src/loop/observe/Prd.js"

const seeded = { seed: 7, numRuns: 2000 }
const limits = { minFunctions: 19, graceMillis: 120_000, stuckMillis: 1_500_000 }
const event = (name, data = {}, at = 0) => ({ id: name, name: `agent/loop.${name}`, at, data })

const oneOf = fc.constantFrom
const facts = fc.record({
  prd: oneOf("pending", "pending", "done", "none"),
  folder: oneOf("worktree", "worktree", "worktree", "none", "none", "cancelled"),
  agent: oneOf(false, false, false, true),
  run: oneOf("none", "none", "none", "queued", "leased", "jobless"),
  branch: oneOf("merged", "unmerged"),
  lastChange: oneOf("recent", "old"),
  active: oneOf("no", "no", "no", "event", "claim", "progress"),
  claim: fc.boolean(),
  functions: oneOf(19, 19, 160, 18, "down"),
  unread: oneOf(...Array(9).fill("none"), "prd", "folder", "work", "history", "agents", "worker"),
})

// Each age is at the very edge of its limit.
const snapshotOf = (loop) => {
  const { prd, folder, agent, run, active, claim, functions, unread, branch, lastChange } = loop
  const startedAt = -limits.stuckMillis
  const last = (sign) => (active === sign ? 1 - limits.graceMillis : silentSince)
  const silentSince = agent ? startedAt : -limits.graceMillis
  const runs = [
    {
      function: "agent-loop-judge",
      status: run === "queued" ? "QUEUED" : "RUNNING",
      triggers: [],
      startedAt,
      job: { queued: "waiting", leased: "leased", jobless: "none" }[run],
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
    unmerged: Either.right(branch === "merged" ? [] : [{ folder: "/p", name: "a", base: "main" }]),
    changes: Either.right({ last: { at: startedAt + (lastChange === "recent" ? 1 : 0) } }),
    history: Either.right({
      events: [event("story.passed", {}, last("event"))],
      runs: run === "none" ? [] : runs,
    }),
    agents: Either.right(agent ? [{ pid: 2, name: "pi", startedAt }] : []),
    worker: Either.right(
      functions === "down" ? { state: "down", detail: "It is down" } : { state: "up", functions },
    ),
    ...(unread !== "none" && {
      [unread]: Either.left(new Unreadable({ message: `${unread} failed` })),
    }),
  }
}

const table = (loop) => {
  const { prd, folder, run, active, claim, functions, unread, branch, lastChange } = loop
  const isFinished = prd === "done" && folder === "none" && unread !== "folder" && unread !== "prd"
  const agent = loop.agent && unread !== "agents"
  const isLive = run === "queued" || run === "leased" || active !== "no"
  const hasChanged =
    lastChange === "recent" || (active !== "no" && !(active === "event" && unread === "history"))
  return [
    ["CANCELLED", folder === "cancelled" && unread !== "folder"],
    ["UNMERGED", isFinished && branch === "unmerged"],
    ["COMPLETE", isFinished],
    ["HUNG", agent && unread !== "history" && !isLive],
    ["RUNNING", agent && hasChanged],
    ["HUNG", agent && unread !== "history"],
    ["UNKNOWN", unread !== "none"],
    ["NO_PRD", prd === "none" && run === "none"],
    ["WORKER_UNHEALTHY", functions === "down" || functions < 19],
    ["RUNNING", isLive],
    ["STUCK_RUN", run === "jobless"],
    ["UNMERGED", prd === "done"],
    ["ORPHANED_CLAIM", claim],
    ["CHAIN_BROKEN", true],
  ]
}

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
    expect(reached.size).toBe(14)
  })
})
