import * as Fs from "node:fs"
import * as Effect from "effect/Effect"
import { expect, it } from "vitest"
import { git } from "../../../fixtures/inngest/worker.js"
import { limits, makeSite, minutes } from "../../support/Loops.js"
import { describeWithRedis } from "../../support/Redis.js"

const stalled = async (options) => {
  const site = await makeSite(options)
  await site.run("a", "code.committed")
  await site.age(minutes(5))
  return site
}

const refusal = (guidance) => ({ reason: "usage", guidance: expect.stringMatching(guidance) })

describeWithRedis("loop restart", () => {
  it("keeps commits and uncommitted files on a branch, and starts afresh with the loop's limits", async () => {
    const site = await stalled()
    site.world.write("loops/a/S1.txt", "edit\n")
    site.world.write("loops/a/new notes/é.md", "untracked\n")
    const { data, concern } = await site.call("restartLoop", { id: "a", yes: true })
    expect(concern).toBeUndefined()
    expect(data).toEqual({
      loop_id: "a",
      project: site.project,
      backup_branch: expect.stringMatching(/backup\/a\//),
    })
    const kept = (path) => site.git("show", `${data.backup_branch}:${path}`)
    expect([kept("S1.txt"), kept("new notes/é.md")]).toEqual(["edit", "untracked"])
    expect(site.git("log", "--format=%s", data.backup_branch)).toContain("Do S1")
    expect(site.resent()).toMatchObject([
      { name: "agent/loop.started", data: { project: site.project, ...limits } },
    ])
    // The old claim would have stopped the new plan.
    await site.settled("a")
    expect((await site.diagnose("a")).diagnosis).toBe("COMPLETE")
  })

  it("checks the project, the PRD and the event key before it deletes anything", async () => {
    const site = await stalled({ signed: true })
    const restart = (options) =>
      site.untouched(() => site.call("restartLoop", { id: "a", yes: true, ...options }))
    expect(await restart({ project: site.world.root })).toMatchObject(
      refusal(/not a folder of the project/),
    )
    expect(await restart({ project: site.folder("a") })).toMatchObject(
      refusal(/not a folder of the project/),
    )
    expect(await restart({ prd: "nope.json" })).toMatchObject(refusal(/no PRD at .*nope.json/))
    site.inngest.events.length = 0
    await site.redis.client.set(
      "agent-loop:prd:a",
      '{"adr":"7","stories":[{"id":"S1","passes":true,"tool":"pi"}]}',
    )
    expect(await restart()).toMatchObject(refusal(/Add --project/))
    const key = site.world.env.INNGEST_EVENT_KEY
    site.world.env.INNGEST_EVENT_KEY = "wrong"
    expect(await restart({ project: site.project })).toMatchObject({
      reason: "inngest_unreachable",
    })
    expect(site.world.exists("loops/a/S1.txt")).toBe(true)

    site.world.env.INNGEST_EVENT_KEY = key
    site.world.write("my project/done.json", '{"stories":[{"id":"S1","passes":true}]}')
    expect(await restart({ project: site.project, prd: "done.json" })).toMatchObject(
      refusal(/merge and push at once/),
    )

    // A PRD that is only in Redis is written to the project, with every story pending.
    site.hold("a", "test-writer")
    const { concern } = await site.call("restartLoop", {
      id: "a",
      yes: true,
      project: site.project,
    })
    expect(concern).toBeUndefined()
    expect(await site.redis.client.get("agent-loop:claim:a:S1")).toBe(
      `event:${site.resent()[0].id}`,
    )
    expect(JSON.parse(site.world.read("my project/prd.json"))).toEqual({
      adr: "7",
      stories: [{ id: "S1", passes: false, tool: "pi" }],
    })
  })

  it("refuses a PRD of only those stories that the finished loop left, which plan passes over", async () => {
    const site = await makeSite()
    site.options.maxIterations = 1
    await site.run("a")
    site.world.write("my project/rest.json", '{"stories":[{"id":"S2"}]}')
    const restart = () => site.call("restartLoop", { id: "a", yes: true, prd: "rest.json" })
    expect(await site.untouched(restart)).toMatchObject(refusal(/needs a new id/))
    site.world.write("my project/rest.json", '{"stories":[{"id":"S1","passes":true},{"id":"S3"}]}')
    expect(await site.untouched(restart)).toMatchObject(refusal(/reached maxIterations \(1\)/))
  })

  it("carries every option of the start, however old, and is not done until plan claims", async () => {
    const site = await makeSite()
    const more = { goal: "A shop", context: ["a.md"], maxStories: 3, toolAssignments: { G1: {} } }
    Object.assign(site.options, more)
    await site.run("a", "story.passed", "G1")
    await site.age(minutes(60 * 24 * 9))
    const { reached } = site.hold("a", "plan")
    const { concern } = await site.call("restartLoop", { id: "a", yes: true, timeout: "300ms" })
    expect(concern?.guidance).toMatch(/plan has claimed no story/)
    expect(site.resent()[0].data).toEqual({ loopId: "a", project: site.project, ...site.options })

    // With a goal, plan would write over the PRD that the user names.
    ;(await reached)(new Error("It broke"))
    await site.settled("a")
    await site.age(minutes(5))
    await site.call("restartLoop", { id: "a", yes: true, prd: "plans/prd.json", timeout: "1ms" })
    expect(site.resent()[0].data).not.toHaveProperty("goal")
    await site.settled("a")
  })
})

describeWithRedis("loop nuke", () => {
  it("leaves nothing of the loop but its backup, and nothing of another is touched", async () => {
    const site = await stalled()
    await site.run("a-2", "tests.written")
    const others = await site.dump("*a-2*")
    const { data } = await site.call("nukeLoops", { id: "a", confirm: () => Effect.succeed(true) })
    const [{ backup_branch }] = data.nuked
    expect(await site.dump()).toEqual(others)
    expect(Fs.readdirSync(site.root)).toEqual(["a-2"])
    expect(site.git("branch", "--format=%(refname:short)")).toBe(
      `${backup_branch}\nagent-loop/a-2\nmain`,
    )
    expect(site.git("worktree", "list").split("\n")).toHaveLength(2)
    expect(site.receipts()).toMatchObject([{ action: "loop.nuke", metadata: { backup_branch } }])
  })

  it("takes COMPLETE and CANCELLED loops for dead, but not UNMERGED ones or one with an agent", async () => {
    const site = await stalled()
    await site.run("unmerged", "story.passed", "S2")
    for (const id of ["cancelled", "winding-down"]) {
      await site.run(id, "tests.written")
      site.world.write(`loops/${id}/cancelled`, "by hand")
    }
    await site.agent(site.folder("winding-down"))
    await site.run("no-git", "code.committed")
    site.world.write("loops/no-git/cancelled", "by hand")
    Fs.rmSync(site.folder("no-git/.git"))
    await site.run("complete")
    await site.age(minutes(5))
    const { data, concern } = await site.call("nukeLoops", { id: "dead", yes: true })
    expect(data.nuked).toEqual(
      ["cancelled", "complete"].map((loop_id) => ({ loop_id, backup_branch: null })),
    )
    expect(data.kept[1].detail).toMatch(/^winding-down is live/)
    expect(concern.guidance).toMatch(/no-git is no git worktree/)
    expect(Fs.readdirSync(site.root).sort()).toEqual(["a", "no-git", "unmerged", "winding-down"])
  })

  it("deletes no work that a branch cannot hold, and no folder that is not a loop's", async () => {
    const site = await stalled()
    const nuke = (id) => site.untouched(() => site.call("nukeLoops", { id, yes: true }))
    const nested = site.world.path("loops/a/vendor")
    site.world.write("loops/a/vendor/file", "x")
    for (const line of ["init", "add .", "commit -m x"]) git(nested, ...line.split(" "))
    expect((await nuke("a")).guidance).toMatch(
      /vendor is a repository of its own. Nothing was deleted/,
    )
    site.world.write("loops/photos/cat.jpg", "x")
    expect(await nuke("photos")).toMatchObject(refusal(/no loop photos/))
    Fs.symlinkSync(site.project, site.folder("link"))
    expect(await nuke("link")).toMatchObject(refusal(/is a link/))
    expect(
      ["a/vendor/file", "photos/cat.jpg", "link/plans"].every((path) =>
        Fs.existsSync(site.folder(path)),
      ),
    ).toBe(true)
  })
})

describeWithRedis("both destructive commands", () => {
  it.each(["restartLoop", "nukeLoops"])(
    "%s refuses a folder without .git, and cancels a queued run that a crash left behind",
    async (name) => {
      const site = await makeSite()
      await site.runTo("a", "review")
      const run = site.crash("a", "QUEUED")
      await site.age(minutes(5))
      const call = () => site.call(name, { id: "a", yes: true })
      // It is lost while the question is open, and is then missing from the start.
      const lose = () => Fs.renameSync(site.folder("a/.git"), site.world.path("aside"))
      const confirm = () => Effect.as(Effect.sync(lose), true)
      expect(await site.call(name, { id: "a", confirm })).toMatchObject(
        refusal(/is no git worktree/),
      )
      expect(await site.untouched(call)).toMatchObject(refusal(/is no git worktree/))

      Fs.renameSync(site.world.path("aside"), site.folder("a/.git"))
      expect(await call()).not.toHaveProperty("reason")
      expect(run.status).toBe("CANCELLED")
      await site.settled("a")
    },
  )

  it.each(["restartLoop", "nukeLoops"])(
    "%s needs consent, a real id and a loop shown to have stopped",
    async (name) => {
      const site = await stalled()
      const call = (options) =>
        site.untouched(() => site.call(name, { id: "a", yes: true, ...options }))
      for (const id of ["..", "../my project", "a/../..", site.project, ".", "", "*"]) {
        expect(await call({ id })).toMatchObject(refusal(/not a loop's id/))
      }
      expect(await call({ yes: false })).toMatchObject(refusal(/Add --yes/))
      expect(await call({ yes: false, confirm: () => Effect.succeed(false) })).toMatchObject(
        refusal(/Not confirmed/),
      )
      await site.inngest.stop()
      expect(await call()).toMatchObject({ reason: "inngest_unreachable" })
      await site.inngest.start()
      await site.runTo("b", "review")
      expect(await call({ id: "b" })).toMatchObject(refusal(/b is live: agent-loop-review/))
      // It comes alive while the question is open.
      const confirm = () => Effect.promise(() => site.agent(site.folder("a")).then(() => true))
      expect(await call({ yes: false, confirm })).toMatchObject(refusal(/a is live: sh/))
      expect(site.world.exists("loops/a/S1.txt")).toBe(true)
    },
  )
})
