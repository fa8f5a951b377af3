// Tests the guardian on real processes. Survivors are counted by the pids that the simulator noted,
// and not by our marker.
import { spawn } from "node:child_process"
import * as Fs from "node:fs"
import { expect, it, onTestFinished } from "vitest"
import { isRunning, makeWorld, refreshToken, until } from "../support/World.js"

const thinking = (world) => until(() => world.agy.events().some(({ name }) => name === "context"))

it("ends a detached updater and a daemon without a marker, and leaves strangers alone", async () => {
  const world = makeWorld({ updaterIgnoresSwitch: true, mischief: ["daemon", "litter"] })
  const stranger = spawn("/bin/sleep", ["120"], { env: { LANEKEEPER_REQUEST_ID: "another-run" } })
  onTestFinished(() => void stranger.kill())

  expect(await world.call("run", { prompt: "hi" })).toMatchObject({
    evidence: { cleanup: { status: "verified" } },
  })
  expect(world.agy.events().filter(({ name }) => name === "child")).toHaveLength(2)
  world.expectClean()
  expect(isRunning(stranger.pid)).toBe(true)
  // The run left a link to this folder.
  expect(world.exists("bin/agy")).toBe(true)
})

it.each([
  ["SIGINT", 130],
  ["SIGTERM", 143],
  ["SIGHUP", 129],
])("cleans up on %s, then exits %i", async (signal, code) => {
  const world = makeWorld({ thinksMillis: 100_000, mischief: ["daemon", "ignoreSigterm"] })
  const { child, ended } = world.start(["run", "hi", "--json"])
  await thinking(world)
  const [folder] = Fs.readdirSync(world.tmp)
  expect(Fs.statSync(`${world.tmp}/${folder}`).mode & 0o777).toBe(0o700)
  child.kill(signal)

  const result = await ended
  expect([result.code, JSON.parse(result.stdout).reason]).toEqual([code, "interrupted"])
  world.expectClean()
  expect(world.ledger()).toMatchObject([{ status: "interrupted", ok: false }])
})

it("cleans up after a supervisor that was killed, whose slot is then free", async () => {
  const world = makeWorld(
    { thinksMillis: 100_000, mischief: ["daemon"] },
    { lane: { concurrency: 1 } },
  )
  const { child, ended } = world.start(["run", "hi"])
  await thinking(world)
  expect(await world.call("run", { prompt: "hi" })).toMatchObject({
    _tag: "Pending",
    reason: "concurrency",
  })
  expect(await world.call("preflight")).toMatchObject({
    reason: "concurrency",
    evidence: { preflight_method: "none" },
  })
  child.kill("SIGKILL")
  await ended

  await until(() => Fs.readdirSync(world.tmp).length === 0)
  world.expectClean()
  world.agy.become({})
  expect(await world.call("run", { prompt: "hi" })).toMatchObject({
    data: { text: "Heard 2 bytes." },
  })
})

it("reports a killed guardian over any other outcome, and sweeps by the marker", async () => {
  const world = makeWorld({
    updaterIgnoresSwitch: true,
    mischief: ["killGuardian"],
    thinksMillis: 100_000,
  })
  expect(await world.json(["run", "hi"])).toMatchObject({
    code: 70,
    reason: "cleanup_unverified",
    evidence: { cleanup: { status: "unverified" } },
  })
  world.expectClean()
})

it("returns a token that was saved over our link to the user's own file", async () => {
  const world = makeWorld({ refreshesTo: "the-next-token" })
  await world.call("run", { prompt: "hi" })
  expect(Fs.readFileSync(world.tokenFile, "utf8")).toContain("the-next-token")
  expect(Fs.lstatSync(world.tokenFile).mode).toBe(0o100600)
  world.expectClean()
})

it("links the token, and copies it nowhere", async () => {
  const world = makeWorld()
  world.agy.become({ waitsFor: world.path("go") })
  const result = world.call("run", { prompt: "hi" })
  await thinking(world)
  const link = `${world.agy.launches()[0].env.HOME}/.gemini/antigravity-cli/antigravity-oauth-token`
  expect(Fs.readlinkSync(link)).toBe(world.tokenFile)
  world.write("go", "")
  expect(JSON.stringify(await result)).not.toContain(refreshToken)
  expect(Fs.readFileSync(world.tokenFile, "utf8")).toContain(refreshToken)
})

it.each([
  ["is missing", "nowhere"],
  ["is a file", "bin/agy"],
])("names a TMPDIR that %s", async (_, name) => {
  const world = makeWorld()
  world.env.TMPDIR = world.path(name)
  const error = await world.call("run", { prompt: "hi" })
  expect(error).toMatchObject({
    reason: "temp_unavailable",
    guidance: expect.stringContaining(world.path(name)),
  })
})
