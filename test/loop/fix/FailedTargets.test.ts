// Plan merges and pushes when it finds no story to take, so no fix may lead it there unasked.
import * as Fs from "node:fs"
import { expect, it } from "vitest"
import { makeSite, minutes } from "../../support/Loops.js"
import { until } from "../../support/World.js"

const setStories = (site, passesById) => {
  const stories = Object.entries(passesById).map(([id, passes], priority) => ({
    id,
    priority,
    passes,
  }))
  site.world.write("my project/plans/prd.json", JSON.stringify({ title: "Shop", stories }))
  site.git("commit", "-qam", "Plan")
}

/** Runs a loop that ends with its second story, S2, pending. */
const endEarly = async (site, id) => {
  site.options.maxIterations = 1
  await site.run(id)
  await until(() => !Fs.existsSync(site.folder(id)))
  site.options.maxIterations = 7
}

const restart = (site) => site.call("restartLoop", { id: "a", yes: true, timeout: "5s" })
const refusal = { reason: "usage", guidance: expect.stringContaining("would merge and push") }

it("fixes a stall although a later story had passed before the loop began", async () => {
  const site = await makeSite()
  setStories(site, { S1: false, S2: false, S3: true })
  await site.run("a", "story.passed")
  await site.age(minutes(15))
  expect((await site.fix("a")).fix.outcome).toBe("fixed")
})

it("fixes a stall although an earlier loop has lost its worktree", async () => {
  const site = await makeSite()
  await site.run("old", "code.committed")
  site.git("worktree", "remove", "--force", site.folder("old"))
  await site.run("a", "code.committed")
  await site.age(minutes(15))
  expect((await site.fix("a")).fix.outcome).toBe("fixed")
})

it("restarts no loop whose only story another loop has left", async () => {
  const site = await makeSite()
  await endEarly(site, "old")
  setStories(site, { S9: false, S2: false })
  await site.run("a", "code.committed", "S9")
  await site.age(minutes(15))
  setStories(site, { S9: true, S2: false })
  expect(await restart(site)).toMatchObject(refusal)
})

it("checks a PRD that is only in Redis too", async () => {
  const site = await makeSite()
  await endEarly(site, "a")
  await site.age(minutes(15))
  const prd = { project: site.project, stories: [{ id: "S2", priority: 1, passes: false }] }
  await site.redis.client.set("agent-loop:prd:a", JSON.stringify(prd))
  Fs.rmSync(`${site.project}/plans/prd.json`)
  expect(await restart(site)).toMatchObject(refusal)
})

it("does not call it a restart when plan merges at once, for a loop that Redis has lost", async () => {
  const site = await makeSite()
  await endEarly(site, "old")
  await site.redis.client.del("agent-loop:prd:old")
  setStories(site, { S9: false, S2: false })
  await site.run("a", "code.committed", "S9")
  await site.age(minutes(15))
  setStories(site, { S9: true, S2: false })
  const { concern } = await site.call("restartLoop", { id: "a", yes: true, timeout: "1m" })
  expect(concern).toMatchObject({ guidance: expect.stringContaining("is merged") })
})
