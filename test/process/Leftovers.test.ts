// Tests what is left when a run's supervisor and guardian are both killed, and who clears it.
import { randomUUID } from "node:crypto"
import * as Fs from "node:fs"
import { expect, it } from "vitest"
import * as ProcStat from "../../src/core/ProcStat.js"
import { misbehaving, PATH } from "../support/Misbehaving.js"
import { isRunning, makeWorld, scratch, until } from "../support/World.js"

const running = async (world, behaviour = "double-fork") => {
  const child = misbehaving(behaviour)
  const run = world.start(
    ["exec", "--grace", "50ms", "--report", "report", "--", ...child.command],
    { env: { PATH } },
  )
  await until(child.isReady)
  return { ...run, ...child, guardian: ProcStat.read(child.pidOf("child")).parent }
}

const abandon = async ({ child, ended, guardian }, signal = "SIGKILL") => {
  // Each would clean up after the other, given a moment.
  child.kill("SIGSTOP")
  process.kill(guardian, signal)
  child.kill("SIGKILL")
  await ended
  if (signal === "SIGKILL") await until(() => !isRunning(guardian))
}

// Other tests start unreadable processes, which a sweep by an ordinary user cannot rule out.
const sweep = async (world, options) => {
  const result = await world.call("sweep", options)
  if (result._tag) expect(result.guidance).toMatch(/cannot be inspected/)
  return result.data
}

it("sweeps a dead run, says so, and leaves a live one alone", async () => {
  const world = makeWorld()
  const [live, dead] = [await running(world), await running(world)]
  await abandon(dead)

  const plan = await world.cli(["sweep", "--dry-run"])
  expect(plan.stdout).toMatch(new RegExp(`Would end pid .*\\b${dead.pidOf("left")}\\b`))
  expect(plan.stdout).toContain(`Left alone: a live run of pid ${live.child.pid}.`)
  expect([dead.survivors(), Fs.readdirSync(world.tmp).length]).toEqual([["child", "left"], 2])

  expect(await sweep(world)).toMatchObject({
    swept: [
      {
        owner_pid: dead.child.pid,
        processes: expect.arrayContaining([dead.pidOf("child"), dead.pidOf("left")]),
      },
    ],
    left_alone: [{ owner_pid: live.child.pid, owner: "alive" }],
  })
  expect([dead.survivors(), live.survivors(), Fs.readdirSync(world.tmp).length]).toEqual([
    [],
    ["child", "left"],
    1,
  ])
  live.child.kill()
  await live.ended
})

it("wakes a guardian that was stopped", async () => {
  const world = makeWorld()
  const run = await running(world)
  await abandon(run, "SIGSTOP")
  await sweep(world)
  expect([run.survivors(), isRunning(run.guardian), Fs.readdirSync(world.tmp)]).toEqual([
    [],
    false,
    [],
  ])
})

it("is done by a later run too, which returns the token that the dead run had saved over our link", async () => {
  const world = makeWorld()
  world.agy.become({
    refreshesTo: "the-next-token",
    refreshesAfter: world.path("go"),
    thinksMillis: 100_000,
  })
  const run = world.start(["run", "hi"])
  await until(() => world.agy.launches().length > 0)
  const [{ pid, env }] = world.agy.launches()
  await abandon({ ...run, guardian: ProcStat.read(pid).parent })
  world.write("go", "")
  await until(() =>
    Fs.lstatSync(`${env.HOME}/.gemini/antigravity-cli/antigravity-oauth-token`).isFile(),
  )
  expect(Fs.readFileSync(world.tokenFile, "utf8")).not.toContain("the-next-token")

  expect(await world.call("exec", { command: ["/bin/true"], stdin: "" })).toMatchObject({
    data: { exit_code: 0 },
  })
  expect(Fs.readFileSync(world.tokenFile, "utf8")).toContain("the-next-token")
  world.expectClean()
})

it("reports a killed guardian over the command's own outcome, and sweeps what is marked", async () => {
  const world = makeWorld()
  const run = await running(world)
  process.kill(run.guardian, "SIGKILL")
  expect((await run.ended).code).toBe(70)
  expect(JSON.parse(world.read("report"))).toMatchObject({
    reason: "cleanup_unverified",
    guidance: expect.stringMatching(/guardian/),
  })
  expect([run.survivors(), Fs.readdirSync(world.tmp)]).toEqual([[], []])
})

it("removes only what is provably a dead run's", async () => {
  const world = makeWorld()
  const named = (owner) => `${world.tmp}/lanekeeper-${owner}-${randomUUID()}`
  const [earlierBoot, elsewhere, link] = [1, 2, 3].map((pid) => named(`${pid}-5-00000000-1`))
  const precious = scratch()
  Fs.writeFileSync(`${precious}/file`, "")
  for (const folder of [earlierBoot, elsewhere, `${world.tmp}/lanekeeper-notes`])
    Fs.mkdirSync(folder)
  Fs.symlinkSync(precious, link)
  Fs.symlinkSync(precious, `${earlierBoot}/link`)
  for (const path of [earlierBoot, link]) Fs.lutimesSync(path, 1, 1)

  expect(await sweep(world)).toMatchObject({
    swept: [{ folder: earlierBoot, processes: [] }],
    left_alone: [{ folder: elsewhere, owner: "unknown" }],
  })
  expect([Fs.readdirSync(world.tmp).length, Fs.readdirSync(precious)]).toEqual([3, ["file"]])
})
