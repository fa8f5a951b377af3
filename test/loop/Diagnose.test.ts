import * as Fs from "node:fs"
import { expect, it } from "vitest"
import { onLoopFailure } from "../../src/index.js"
import { makeSite, minutes } from "../support/Loops.js"
import { describeWithRedis } from "../support/Redis.js"
import { until } from "../support/World.js"

const codes = ({ data }) =>
  Object.fromEntries(data.loops.map(({ loop_id, diagnosis }) => [loop_id, diagnosis]))

describeWithRedis("loop diagnose", () => {
  it("tells apart loops that were really put in each state, side by side", async () => {
    const site = await makeSite({ signed: true })
    const { world, redis, inngest } = site
    await site.run("chain", "story.passed")
    await site.run("orphan", "tests.written")
    await site.run("unmerged", "story.passed", "S2")
    await site.run("cancelled", "tests.written")
    world.write("loops/cancelled/cancelled", "")
    await site.run("no-prd", "tests.written")
    await redis.client.del("agent-loop:prd:no-prd")
    await site.run("corrupt", "tests.written")
    await redis.client.set("agent-loop:prd:corrupt", '{"stories": [')
    await site.runTo("stuck", "implement")
    site.crash("stuck")
    await site.runTo("agent", "implement")
    await site.agent(site.folder("agent/plans"))
    await site.run("queued", "story.dispatched")
    inngest.addRun("agent-loop-test-writer", site.eventsOf("queued")[0], "QUEUED")
    await site.run("complete")
    // Its name starts with another loop's.
    await site.agent(Fs.mkdirSync(site.folder("chain-2"), { recursive: true }))
    await site.age(minutes(26))
    await site.runTo("young", "review")
    await site.run("between", "story.passed")
    world.write("loops/chain/notes/new.txt", "untracked")

    const result = await site.untouched(() => world.json(["loop", "diagnose", "all"]))
    expect(result).toMatchObject({ code: 1, ok: false, error: null, reason: "needs_repair" })
    expect(result.command).toBe("lanekeeper loop diagnose chain --fix")
    expect(codes(result)).toEqual({
      chain: "CHAIN_BROKEN",
      orphan: "ORPHANED_CLAIM",
      unmerged: "UNMERGED",
      cancelled: "CANCELLED",
      "no-prd": "NO_PRD",
      corrupt: "UNKNOWN",
      stuck: "STUCK_RUN",
      complete: "COMPLETE",
      agent: "RUNNING",
      queued: "RUNNING",
      young: "RUNNING",
      between: "RUNNING",
    })
    const loops = Object.fromEntries(result.data.loops.map((loop) => [loop.loop_id, loop]))
    expect(loops.chain).toMatchObject({
      broken_link: "judge → plan",
      fix_action: "refire-plan",
      fix_applied: false,
      story: { id: "S2" },
      prd: { title: "Shop", total: 2, passed: 1, pending: 1, project: site.project },
      progress: { entries: 1 },
      worktree: {
        exists: true,
        commits: [expect.stringMatching(/ Do S1$/)],
        uncommitted: 1,
        out_files: ["S1-1.out"],
      },
      runs: {
        running: [],
        recent_plans: [{ result: "dispatched" }],
        last_event: { name: "agent/loop.story.passed" },
      },
      agents: { running: [] },
      worker: { healthy: true, function_count: 6 },
    })
    expect(loops.orphan).toMatchObject({
      broken_link: "test-writer → implement",
      claims: [{ story: "S1" }],
    })
    expect(loops.corrupt.detail).toMatch(/PRD in Redis is corrupt/)
    expect(loops.agent.agents.running).toEqual([{ pid: expect.any(Number), name: "sh" }])
    expect(JSON.stringify(result)).not.toMatch(/secret prompt|made-up-event-key|abababab/)

    const compact = await world.cli(["loop", "diagnose", "orphan", "-c"])
    expect(compact.stdout).toMatch(
      /^ORPHANED_CLAIM orphan \| Shop \| 0\/2 passed\n {2}why +Story S1 is claimed/,
    )
    expect(compact.stdout).not.toMatch(/worktree/)

    await site.worker.deploy(5)
    expect(await site.diagnose("chain")).toMatchObject({
      diagnosis: "WORKER_UNHEALTHY",
      worker: { function_count: 5 },
    })
    await site.worker.stop()
    expect((await site.diagnose("chain")).detail).toMatch(/is down \(ECONNREFUSED\)/)
  })

  it("is UNKNOWN, and says which source failed, for every way in which one can", async () => {
    const site = await makeSite({ signed: true })
    const { world, inngest } = site
    await site.run("a", "tests.written")
    await site.age(minutes(5))
    const expectUnknown = async (detail) =>
      expect(await site.untouched(() => site.fix("a"))).toMatchObject({
        diagnosis: "UNKNOWN",
        fix_action: null,
        detail: expect.stringMatching(detail),
      })

    const failure = { error: "Unable to query events", data: null, status: 500 }
    for (const [path, answer] of [
      ["/v2/runs", [200, ""]],
      ["/v2/runs", [200, "<!doctype html>"]],
      ["/v2/runs", [422, { errors: [] }]],
      ["/v2/runs", [200, { page: { hasMore: true } }]],
      ["/v1/events", [200, failure]],
      ["/v2/apps", [500, { errors: [] }]],
    ]) {
      inngest.intercept = ({ pathname }) => (pathname === path ? answer : undefined)
      await expectUnknown(/^Inngest at .* gave no usable answer/)
    }
    inngest.intercept = () => undefined

    const stray = inngest.addRun(
      "agent-loop-review",
      { internal_id: "GONE", ts: Date.now() },
      "RUNNING",
    )
    await expectUnknown(`run ${stray.id}, which may be any loop's`)
    stray.function.id = "agent-loop-watchdog"
    expect((await site.diagnose("a")).diagnosis).toBe("ORPHANED_CLAIM")

    const key = world.env.INNGEST_SIGNING_KEY
    world.env.INNGEST_SIGNING_KEY = undefined
    await expectUnknown(/Inngest .* \(HTTP 401\).* worker .* \(HTTP 401\): set INNGEST_SIGNING_KEY/)
    world.env.INNGEST_SIGNING_KEY = key

    site.configure({ worker_url: `${inngest.url}/elsewhere` })
    await expectUnknown(/does not say its function_count \(HTTP 200\)/)
    site.configure()

    world.write("loops/a/.git", "gitdir: /nonexistent")
    await expectUnknown(/git status failed/)

    await site.redis.stop()
    expect(await site.call("diagnoseLoops")).toMatchObject({
      _tag: "ResourceFailed",
      reason: "redis_unreachable",
    })
  })

  it("finds a loop's run and event on any page, and a run that is days old", async () => {
    const site = await makeSite()
    const { inngest } = site
    await site.run("queued", "story.dispatched")
    inngest.addRun("agent-loop-test-writer", site.eventsOf("queued")[0], "QUEUED")
    await site.age(minutes(60 * 24 * 6))
    await site.run("lost", "story.dispatched")
    await site.age(minutes(90))
    for (let count = 0; count < 230; count++) {
      const event = inngest.addEvent({
        name: "agent/loop.story.dispatched",
        data: { loopId: `other-${count}` },
      })
      inngest.addRun("agent-loop-test-writer", event, "RUNNING")
    }
    expect((await site.diagnose("queued")).detail).toBe("agent-loop-test-writer is queued.")
    // Its claim has expired.
    expect(await site.diagnose("lost")).toMatchObject({
      diagnosis: "CHAIN_BROKEN",
      broken_link: "plan → test-writer",
    })
  })

  it("names the stage that failed, whose onFailure reports the right loop", async () => {
    const site = await makeSite({ onFailure: onLoopFailure })
    const release = await site.runTo("a", "review")
    release(new Error("typecheck blew up"))
    const { data } = await until(() =>
      site.inngest.events.find(({ name }) => name === "agent/loop.function.failed"),
    )
    expect(data).toMatchObject({ loopId: "a", storyId: "S1", functionName: "agent-loop-review" })
    expect(data.error).toBe("typecheck blew up")
    await until(() => site.inngest.runs.every(({ status }) => status !== "RUNNING"))
    await site.age(minutes(5))
    expect(await site.diagnose("a")).toMatchObject({
      diagnosis: "ORPHANED_CLAIM",
      broken_link: "review → judge",
      runs: { failed: [{ function: "agent-loop-review", result: "typecheck blew up" }] },
    })
  })

  it("reads odd keys without harm to the others, and shows their text as text", async () => {
    const { redis, world, call } = await makeSite({ loop: { grace: 0 } })
    const prd = JSON.stringify({ title: "\u001b[2Jone\ntwo", stories: [{ id: "api:v2" }] })
    await redis.client.mset(
      "agent-loop:prd:constructor",
      prd,
      "agent-loop:claim:constructor:api:v2",
      "token",
    )
    await redis.client.mset("agent-loop:prd:../up", prd, "agent-loop:prd:huge", " ".repeat(9 << 20))
    await redis.client.rpush("agent-loop:prd:list", "x")
    const { data } = await call("diagnoseLoops")
    expect(data.loops).toMatchObject([
      { loop_id: "../up", diagnosis: "UNKNOWN" },
      { diagnosis: "ORPHANED_CLAIM", claims: [{ story: "api:v2", token: "token" }] },
      { diagnosis: "UNKNOWN", detail: expect.stringMatching(/over the limit of 8 MiB/) },
      { diagnosis: "UNKNOWN", detail: expect.stringMatching(/not a string/) },
    ])
    const { stdout } = await world.cli(["loop", "status"])
    expect(stdout).toContain("ORPHANED_CLAIM constructor | \uFFFD[2Jone two | 0/1 passed\n")
  })

  it("shows the status of the newest loop with pending stories", async () => {
    const site = await makeSite()
    expect((await site.call("loopStatus")).data).toEqual({ loop: null, stories: [], all_loops: [] })
    await site.run("loop-1", "story.passed")
    await site.runTo("loop-2", "review")
    await site.run("loop-3")
    const { data } = await site.call("loopStatus")
    expect(data.loop).toMatchObject({ loop_id: "loop-2", stage: "review", story: { id: "S1" } })
    expect(data.all_loops.map(({ passed }) => passed)).toEqual([1, 0, 2])
    expect((await site.call("loopStatus", { id: "loop-1" })).data.stories).toEqual([
      { id: "S1", title: "First", status: "passed" },
      { id: "S2", title: "Second", status: "pending" },
    ])
  })
})

describeWithRedis("the end of a joelclaw loop", () => {
  it("is COMPLETE only when git shows its branch merged or gone, and the watchdog says so", async () => {
    const site = await makeSite()
    const release = await site.runTo("a", "complete")
    site.clash()
    release()
    await site.settled("a")
    expect(site.inngest.runs[0].output.status).toBe("merge-failed")

    const unmerged = {
      diagnosis: "UNMERGED",
      detail: expect.stringMatching(/agent-loop\/a .* conflicts in S1\.txt/),
      branch: { name: "agent-loop/a", base: "main", conflicts: ["S1.txt"] },
      fix_applied: false,
    }
    const objects = site.git("count-objects")
    const { data, concern } = await site.untouched(() =>
      site.call("diagnoseLoops", { id: "a", fix: true, merge: true }),
    )
    expect(data.loops).toMatchObject([unmerged])
    expect(concern.command).toBe(`git -C '${site.project}' merge agent-loop/a`)
    expect(site.git("count-objects")).toBe(objects)
    expect((await site.call("nukeLoops", { id: "dead", yes: true })).data.nuked).toEqual([])
    expect((await site.call("checkLoops")).data.loops).toMatchObject([unmerged])
    await site.untouched(() => site.call("checkLoops"))

    site.git("merge", "--no-edit", "-X", "theirs", "agent-loop/a")
    expect((await site.call("checkLoops")).data.loops).toMatchObject([{ diagnosis: "COMPLETE" }])
    expect((await site.call("checkLoops")).data.loops).toEqual([])
    expect(site.receipts().map(({ metadata }) => metadata)).toMatchObject([
      { to: "UNMERGED", change: "stalled" },
      { to: "COMPLETE", change: "recovered" },
    ])

    Fs.renameSync(site.project, `${site.project}-moved`)
    expect((await site.diagnose("a")).diagnosis).toBe("UNKNOWN")
  })

  it("is ENDED at maxIterations, which needs no repair", async () => {
    const site = await makeSite()
    site.options.maxIterations = 1
    await site.run("a")
    await site.age(minutes(5))
    const { data, concern } = await site.untouched(() => site.call("diagnoseLoops", { fix: true }))
    expect(data.loops).toMatchObject([
      { diagnosis: "ENDED", detail: expect.stringMatching(/maxIterations \(1\)/), fix: null },
    ])
    expect(concern).toBeUndefined()
    // Its PRD may be the only record of the stories that are left.
    expect((await site.call("nukeLoops", { id: "dead", yes: true })).data.nuked).toEqual([])
    await site.age(minutes(60 * 24 * 8))
    expect((await site.diagnose("a")).diagnosis).toBe("ENDED")
  })
})

describeWithRedis("a process in a joelclaw loop's worktree", () => {
  it("is HUNG if no run accounts for it, and nothing is fixed", async () => {
    const site = await makeSite()
    await site.run("a", "story.passed")
    await site.agent(site.folder("a"))
    expect((await site.diagnose("a")).diagnosis).toBe("RUNNING")
    await site.age(minutes(11))
    const { data, concern } = await site.untouched(() => site.call("diagnoseLoops", { fix: true }))
    const [{ pid }] = data.loops[0].agents.running
    expect(data.loops).toMatchObject([
      { diagnosis: "HUNG", detail: expect.stringContaining(`sh (pid ${pid})`), fix_action: null },
    ])
    expect(concern.command).toBe(`kill ${pid}`)
    await site.call("checkLoops")
    expect(site.resent()).toEqual([])
  })

  it("is HUNG once it has changed nothing for stuck_after, and RUNNING while it works", async () => {
    const site = await makeSite()
    await site.runTo("a", "implement")
    await site.agent(site.folder("a"))
    // A claim's age comes from Redis's clock, which does not move with ours.
    await site.redis.client.del("agent-loop:claim:a:S1")
    const after = async (count) => (await site.fix("a", {}, { ahead: minutes(count) })).diagnosis
    expect([await after(24), await site.untouched(() => after(26))]).toEqual(["RUNNING", "HUNG"])
    const later = new Date(Date.now() + minutes(20))
    Fs.utimesSync(site.world.write("loops/a/src/draft.ts", ""), later, later)
    expect(await after(26)).toBe("RUNNING")
  })
})

describeWithRedis("the system around a joelclaw loop", () => {
  it("may be a large server, with large outputs of other functions", async () => {
    const site = await makeSite()
    const { inngest } = site
    await site.run("a", "story.passed")
    await site.age(minutes(5))
    inngest.isLarge = true
    const [event, output] = [inngest.addEvent({ name: "chore", data: {} }), "x".repeat(400_000)]
    for (let count = 0; count < 100; count++) inngest.addRun("chore", event, "COMPLETED", output)
    const expected = {
      diagnosis: "CHAIN_BROKEN",
      runs: { recent_plans: [{ result: "dispatched" }] },
    }
    expect(await site.diagnose("a")).toMatchObject(expected)
    // A server before 1.40 does not list its apps, so its runs cannot be asked for by function.
    inngest.intercept = ({ pathname }) => (pathname === "/v2/apps" ? [404, "{}"] : undefined)
    expect(await site.diagnose("a")).toMatchObject(expected)
  })

  it("has an unhealthy worker if that lacks a stage, however many functions it has", async () => {
    const site = await makeSite()
    await site.run("a", "story.passed")
    await site.worker.deploy(4, 110)
    expect(await site.diagnose("a")).toMatchObject({
      diagnosis: "WORKER_UNHEALTHY",
      detail: expect.stringMatching(/agent-loop-judge, agent-loop-complete/),
      worker: { healthy: false, function_count: 114 },
    })
    await site.worker.deploy(6, 110)
    expect((await site.diagnose("a")).worker.healthy).toBe(true)
  })
})
