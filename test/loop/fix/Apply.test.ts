import * as Fs from "node:fs"
import { expect, it, onTestFinished } from "vitest"
import { limits, makeSite, minutes } from "../../support/Loops.js"
import { describeWithRedis } from "../../support/Redis.js"
import { isRunning, until } from "../../support/World.js"

const stalled = async (event, story, options) => {
  const site = await makeSite(options)
  await site.run("a", event, story)
  await site.age(minutes(5))
  return site
}

const expectMerged = async (site) => {
  await site.settled("a")
  expect(site.git("ls-files", "*.txt")).toBe("S1.txt\nS2.txt")
}

const claim = "agent-loop:claim:a:S1"

describeWithRedis("loop diagnose --fix", () => {
  it("re-sends a lost event with the loop's own project and limits", async () => {
    const site = await stalled("story.passed", "S1", { signed: true })
    const result = await site.call("diagnoseLoops", { fix: true })
    expect(result.concern).toBeUndefined()
    expect(result.data.loops).toMatchObject([{ diagnosis: "CHAIN_BROKEN", fix_applied: true }])
    await expectMerged(site)
    expect(site.resent()).toMatchObject([
      { name: "agent/loop.story.passed", data: { loopId: "a", project: site.project, ...limits } },
    ])
    expect(site.receipts()).toMatchObject([
      {
        v: 1,
        action: "loop.fix",
        success: true,
        metadata: { loop_id: "a", event_id: site.resent()[0].id },
      },
    ])
    expect(await site.redis.client.keys("*:lock:*")).toEqual([])
  })

  it("sends one event for three fixers at once", async () => {
    const site = await stalled("tests.written")
    const held = site.hold("a", "test-writer")
    // None goes on until all three have seen the orphaned claim.
    let requests = 0
    site.inngest.intercept = async ({ pathname }) => {
      if (pathname.startsWith("/v2/events/") && ++requests < 3) await until(() => requests >= 3)
    }
    const results = await Promise.all([1, 2, 3].map(() => site.fix("a")))
    expect(results.map(({ diagnosis }) => diagnosis)).toEqual(Array(3).fill("ORPHANED_CLAIM"))
    expect(results.map(({ fix }) => fix.outcome).sort()).toEqual(["fixed", "waiting", "waiting"])
    expect(site.resent()).toHaveLength(1)
    expect(await site.redis.client.get(claim)).toBe(`event:${site.resent()[0].id}`)
    const release = await held.reached
    release()
    await expectMerged(site)
  })

  it.each([
    ["RUNNING", 3],
    ["QUEUED", 3],
    ["QUEUED", 60 * 24 * 9],
  ])("cancels a %s run that has had no job for %i minutes, then re-sends", async (status, age) => {
    const site = await makeSite()
    await site.runTo("a", "implement")
    const stuck = site.crash("a", status)
    expect((await site.untouched(() => site.fix("a"))).diagnosis).toBe("RUNNING")
    await site.age(minutes(age))

    const atSending = []
    site.inngest.intercept = ({ pathname }) =>
      void (pathname.startsWith("/e/") && atSending.push(stuck.status))
    const { diagnosis, fix_applied } = await site.fix("a")
    // A first look goes back seven days, and the fix looks further.
    expect([diagnosis, fix_applied]).toEqual([age === 3 ? "STUCK_RUN" : "CHAIN_BROKEN", true])
    expect(atSending[0]).toBe("CANCELLED")
    await expectMerged(site)
  })

  it("cancels no run that has a job, or whose jobs cannot be read, at any age", async () => {
    const site = await makeSite()
    await site.runTo("a", "implement")
    await site.age(minutes(60 * 30))
    const fix = () => site.untouched(() => site.fix("a"))
    const words = { lease: /step/, sleep: /asleep/, backoff: /retry/, slot: /slot/ }
    for (const [job, detail] of Object.entries(words)) {
      site.inngest.jobs.set(site.inngest.runs[0].id, job)
      expect(await fix()).toMatchObject({
        diagnosis: "RUNNING",
        detail: expect.stringMatching(detail),
      })
    }
    site.inngest.intercept = ({ pathname }) => (pathname.endsWith("/jobs") ? [200, ""] : undefined)
    expect((await fix()).diagnosis).toBe("UNKNOWN")
  })

  it("calls a merge that fails failed, and names the conflict", async () => {
    const site = await stalled("story.passed", "S2")
    site.clash()
    expect(await site.fix("a", { merge: true })).toMatchObject({
      fix_applied: false,
      fix: { outcome: "failed", detail: expect.stringMatching(/conflicts in S1\.txt/) },
      command: `git -C '${site.project}' merge agent-loop/a`,
    })
  })

  it("does not call a merge done before it has ended", async () => {
    const site = await stalled("story.passed", "S2")
    site.inngest.loses = ({ name }) => name === "agent/loop.completed"
    const { fix } = await site.fix("a", { merge: true, timeout: "500ms" })
    expect(fix.outcome).toBe("unconfirmed")
  })

  it("needs --merge where plan would finish the loop with stories pending", async () => {
    const site = await makeSite()
    site.options.maxIterations = 1
    await site.run("limit", "story.passed")
    site.options.maxIterations = 7
    await site.run("targets", "story.passed")
    // This loop ends with S2 pending, which plan will therefore never take again.
    site.options.maxIterations = 1
    await site.run("earlier")
    await site.age(minutes(11))

    const { data } = await site.untouched(() => site.call("diagnoseLoops", { fix: true }))
    const refused = { fix: { outcome: "refused", detail: expect.stringMatching(/--merge/) } }
    expect(data.loops).toMatchObject([
      { diagnosis: "ENDED" },
      { ...refused, diagnosis: "UNMERGED" },
      { ...refused, command: "lanekeeper loop diagnose targets --fix --merge" },
    ])
    await site.call("checkLoops")
    expect(site.resent()).toEqual([])
    expect((await site.fix("limit", { merge: true })).fix.outcome).toBe("fixed")
    expect((await site.diagnose("limit")).diagnosis).toBe("ENDED")
  })

  it("finishes an UNMERGED loop only with --merge", async () => {
    const site = await stalled("story.passed", "S2")
    const { concern } = await site.untouched(() => site.call("diagnoseLoops", { fix: true }))
    expect(concern.command).toBe("lanekeeper loop diagnose a --fix --merge")
    expect(await site.call("diagnoseLoops", { merge: true })).toMatchObject({ reason: "usage" })
    // Plan makes no claim here, and a server need not give its output.
    site.inngest.intercept = ({ searchParams }) => void searchParams.delete("includeOutput")
    expect((await site.fix("a", { merge: true })).fix).toMatchObject({
      outcome: "fixed",
      detail: expect.stringMatching(/agent-loop\/a is merged/),
    })
    expect(site.git("ls-files", "*.txt")).toBe("S1.txt\nS2.txt")
  })

  it("needs --merge where plan has passed over the only pending story", async () => {
    const site = await stalled("story.passed")
    const stories = [{ id: "S0" }, { id: "S1", passes: true }]
    await site.redis.client.set("agent-loop:prd:a", JSON.stringify({ stories }))
    expect((await site.untouched(() => site.fix("a"))).fix.detail).toMatch(/failed target/)
  })

  it("does not call a loop fixed that is still stalled once its worker is well", async () => {
    const site = await stalled("story.passed", "S2")
    await site.worker.stop()
    site.configure({ restart_command: ["touch", site.world.path("restarted")] })
    const fixing = site.fix("a")
    await until(() => site.world.exists("restarted"))
    await site.worker.start()
    expect(await fixing).toMatchObject({
      fix: { outcome: "fixed" },
      fix_applied: false,
      after_restart: { diagnosis: "UNMERGED", fix: { outcome: "refused" } },
      command: "lanekeeper loop diagnose a --fix --merge",
    })
  })

  it("leaves a healthy loop alone in every stage, with each source down in turn", async () => {
    const site = await makeSite()
    const { inngest, redis, worker } = site
    const expectUntouched = async () => {
      const fix = () => site.fix("a", { merge: true })
      const found = [await site.untouched(fix)]
      await inngest.stop()
      found.push(await site.untouched(fix))
      await inngest.start()
      site.configure({ restart_command: ["/bin/false"], min_functions: 99 })
      found.push(await site.untouched(fix))
      site.configure()
      worker.refuse()
      found.push(await site.untouched(fix))
      await worker.start()
      Fs.renameSync(site.root, `${site.root}-away`)
      found.push(await site.untouched(fix))
      Fs.renameSync(`${site.root}-away`, site.root)
      expect(found.map(({ diagnosis }) => diagnosis)).toEqual([
        "RUNNING",
        "UNKNOWN",
        "WORKER_UNHEALTHY",
        "WORKER_UNHEALTHY",
        "RUNNING",
      ])
      await site.untouched(async () => {
        await redis.stop()
        expect(await site.call("diagnoseLoops", { fix: true })).toMatchObject({
          reason: "redis_unreachable",
        })
        await redis.start()
      })
    }
    Fs.mkdirSync(site.root)
    let release = await site.runTo("a", "plan")
    for (const next of ["test-writer", "implement", "review", "judge", "plan", "complete"]) {
      await site.age(minutes(4))
      await expectUntouched()
      const { reached } = site.hold("a", next)
      release()
      release = await reached
    }
    release()
    await expectMerged(site)
    expect(site.resent()).toEqual([])
    expect((await site.untouched(() => site.fix("a"))).diagnosis).toBe("COMPLETE")
  })

  it.each([
    ["taken over", (client) => client.set(claim, "event:another", "KEEPTTL")],
    ["renewed", (client) => client.expire(claim, 1800)],
  ])("keeps a claim that is %s after the second snapshot", async (_, change) => {
    const site = await stalled("tests.written")
    const { client } = site.redis
    // The second snapshot reads Redis once, under the lock. Inngest's answer waits for that.
    const scripts = async () =>
      Number(/cmdstat_eval:calls=(\d+)/.exec(await client.info("commandstats"))?.[1])
    site.inngest.intercept = async ({ search }) => {
      if (!search.includes("QUEUED") || !(await client.exists("lanekeeper:loop:v1:lock:a"))) return
      await until(async () => (await scripts()) === 2)
      await change(client)
    }
    expect((await site.fix("a")).fix).toMatchObject({ outcome: "waiting" })
    expect(await client.exists(claim)).toBe(1)
    expect(site.resent()).toEqual([])
  })

  it("gives the claim back, and spends no attempt, when the event is refused", async () => {
    const site = await stalled("tests.written", "S1", { signed: true })
    const before = await site.dump()
    site.world.env.INNGEST_EVENT_KEY = "wrong"
    expect(await site.fix("a")).toMatchObject({
      fix_applied: false,
      fix: { outcome: "failed", detail: expect.stringMatching(/check INNGEST_EVENT_KEY/) },
    })
    expect(await site.dump()).toEqual(before)
    expect(site.receipts()).toMatchObject([{ success: false }])
  })

  it("calls no fix done that plan did not take up, backs off, and stops at three", async () => {
    const site = await stalled("story.passed")
    site.inngest.loses = () => true
    const outcomes = []
    for (const wait of [0, 3, 2, 7, 2, 600]) {
      await site.age(minutes(wait))
      outcomes.push((await site.fix("a", { timeout: "1ms" })).fix.outcome)
    }
    expect(outcomes).toEqual([
      "unconfirmed",
      "waiting",
      "unconfirmed",
      "waiting",
      "unconfirmed",
      "refused",
    ])
    expect(new Set(site.resent().map(({ id }) => id)).size).toBe(3)
  })

  it("touches nothing when a re-send could not work, or could not be recorded", async () => {
    const site = await stalled("tests.written")
    site.world.write("state/loop", "a file in the folder's way")
    expect(await site.untouched(() => site.call("diagnoseLoops", { fix: true }))).toMatchObject({
      reason: "state_unavailable",
    })
    Fs.rmSync(site.world.path("state/loop"))

    const refusal = async () => (await site.untouched(() => site.fix("a"))).fix
    site.inngest.events.length = 0
    await site.redis.client.set("agent-loop:prd:a", JSON.stringify({ stories: [{ id: "S1" }] }))
    expect(await refusal()).toMatchObject({
      outcome: "refused",
      detail: expect.stringMatching(/--project/),
    })
    site.git("worktree", "remove", "--force", site.folder("a"))
    expect(await refusal()).toMatchObject({
      outcome: "refused",
      detail: expect.stringMatching(/its worktree/),
    })
  })

  it("restarts the worker once for all loops, never under a live agent, and leaves its daemon running", async () => {
    const site = await stalled("story.passed")
    const { world, worker } = site
    await site.run("b", "story.passed")
    await site.run("busy", "tests.written")
    await worker.stop()
    expect((await site.fix("a")).fix).toMatchObject({ outcome: "refused" })

    const pids = () =>
      world.exists("pids") ? world.read("pids").split("\n").filter(Boolean).map(Number) : []
    site.configure({
      restart_command: ["sh", "-c", 'sleep 100 & echo $! >> "$0"', world.path("pids")],
    })
    const endAgent = await site.agent(site.folder("busy"))
    expect((await site.untouched(() => site.fix("a"))).fix.detail).toMatch(
      /^Not while busy has a live agent/,
    )
    await endAgent()

    const fixing = world.json(["loop", "diagnose", "all", "--fix"])
    const daemon = await until(() => pids()[0])
    onTestFinished(() => void process.kill(daemon, "SIGKILL"))
    await worker.start()
    const { code, data } = await fixing
    expect(data.loops).toMatchObject(
      Array(3).fill({ fix_action: "restart-worker", fix_applied: true }),
    )
    expect([code, pids(), isRunning(daemon)]).toEqual([0, [daemon], true])
    // Only this loop has been silent for longer than the grace.
    expect(data.loops[0].after_restart).toMatchObject({
      diagnosis: "CHAIN_BROKEN",
      fix: { outcome: "fixed" },
    })
    await expectMerged(site)
    expect(site.receipts().map(({ metadata }) => metadata.loop_id)).toEqual([null, "a"])

    await worker.stop()
    site.configure({ restart_command: ["false"] })
    expect((await site.fix("b")).fix.outcome).toBe("waiting")
    await site.age(minutes(5))
    expect((await site.fix("b")).fix).toMatchObject({
      outcome: "failed",
      detail: expect.stringMatching(/exit code 1/),
    })
  })
})
