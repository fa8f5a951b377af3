import * as Either from "effect/Either"
import * as fc from "effect/FastCheck"
import { describe, expect, it } from "vitest"
import * as Agents from "../../src/loop/Agents.js"
import * as Chain from "../../src/loop/Chain.js"
import { diagnose } from "../../src/loop/Diagnosis.js"
import * as Prd from "../../src/loop/Prd.js"
import * as Remedy from "../../src/loop/Remedy.js"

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
    ...{ id: "a", at: 0, fixes: new Map(), progress: { entries: 1, at: last("progress") } },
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
      functions === "down" ? { state: "down", why: "It is down" } : { state: "up", functions },
    ),
    ...(unread !== "none" && { [unread]: Either.left(`${unread} failed`) }),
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
        expect([detail, Remedy.actions[code]]).toEqual([`${loop.unread} failed.`, undefined])
    })
    fc.assert(agrees, seeded)
    expect(reached.size).toBe(11)
  })

  it.each([
    [["code.committed", "story.implemented"], "implement → review"],
    [["checks.completed", "story.reviewed"], "review → judge"],
    [["story.retried", "story.retry"], "judge → implement"],
    [["story.passed", "story.failed"], "judge → plan"],
  ])("names the link of %j", (names, link) => {
    for (const name of names) {
      expect(Chain.names).toContain(`agent/loop.${name}`)
      expect(Chain.broken({ events: [event(name)], runs: [] }).link).toBe(link)
    }
  })

  it("takes the limits from the latest start, and not from another tool's re-send", () => {
    const events = [
      event("story.passed", { storyId: "_diagnose-refire", maxRetries: 2 }),
      event("tests.written", { project: "/p", runToken: "t", maxIterations: null }),
      event("started", { maxRetries: 5, maxIterations: 9 }),
      event("started", { retryLadder: ["pi"] }),
    ]
    expect(Chain.carried(events)).toEqual({ project: "/p", maxRetries: 5, maxIterations: 9 })
  })
})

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
      expect(Prd.next(prd)?.id).toBe(first?.id)
      const afresh = Either.getOrThrow(Prd.parse(Prd.afresh(prd)))
      expect(afresh.stories.map(({ status }) => status)).toEqual(stories.map(() => "pending"))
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

describe("a loop's agents", () => {
  const agents = (found, folder = {}, uid = 1000) =>
    Agents.lookup({ residents: [], hidden: [], ...found }, "/root", uid)("a", folder)

  it.each([
    ["pi --prompt x", [], 1],
    ["node /usr/bin/lanekeeper exec -- codex", [], 1],
    ["node /app/bin/lanekeeper.js loop watch", [], 0],
    ["git status", ["LANEKEEPER_ONLOOKER=1"], 0],
  ])("%s %j counts as %i", (line, environ, count) => {
    const residents = [{ pid: -1, name: "x", cwd: "/root/a/src", argv: line.split(" "), environ }]
    expect(agents({ residents }).right).toHaveLength(count)
  })

  it("are unknown when they could be among the processes that are closed to us", () => {
    const hidden = [{ pid: 9, uid: 1000 }]
    expect(agents({ hidden }, { owner: 1000 })).toEqual(Either.right([]))
    expect(agents({ hidden }, { owner: 1000, pid: 9 }).left).toMatch(/process 9/)
    expect(agents({}, { owner: 1001 }).left).toMatch(/run this as that user/)
  })
})
