import { createHash } from "node:crypto"
import * as Fs from "node:fs"
import { expect, it } from "vitest"
import { makeWorld } from "../support/World.js"

const drift = { _tag: "VersionDrift", reason: "version_drift" }
const run = (world) => world.call("run", { prompt: "hi" })

it("refuses any binary but the pinned one, unrun, until the pin is cleared", async () => {
  const world = makeWorld()
  const sha256 = createHash("sha256").update(world.read("bin/agy")).digest("hex")
  expect((await world.json(["pin"])).data).toEqual({
    pinned: true,
    path: world.agy.bin,
    version: "1.5.6",
    sha256,
  })
  expect(JSON.parse(world.read("state/pins/agy.json"))).toEqual({ v: 1, version: "1.5.6", sha256 })
  expect(await run(world)).toMatchObject({ data: { text: "Heard 2 bytes." } })

  // The size and the modification time stay the same, so only the change time shows the edit.
  const { mtime } = Fs.statSync(world.agy.bin)
  world.agy.become({ version: "1.5.7" })
  Fs.utimesSync(world.agy.bin, mtime, mtime)
  const before = world.agy.events().length
  expect(await run(world)).toMatchObject({ ...drift, command: "lanekeeper pin --lane agy" })
  expect(await world.json(["preflight"])).toMatchObject({
    code: 78,
    evidence: { preflight_method: "none" },
  })
  expect(world.agy.events()).toHaveLength(before)

  await world.call("pin", { clear: true })
  expect(await run(world)).toMatchObject({ evidence: { version: "1.5.7" } })
})

it("refuses a version below 1.0.10", async () => {
  const world = makeWorld({ version: "1.0.9" })
  expect(await run(world)).toMatchObject(drift)
  expect(world.agy.launches()).toEqual([])
})

it("calls a binary that changed during the run drift, pinned or not", async () => {
  expect(await run(makeWorld({ mischief: ["selfUpdate"] }))).toMatchObject({ ...drift, data: {} })
})

it("does not mind a binary that was only touched", async () => {
  expect(await run(makeWorld({ mischief: ["touchBinary"] }))).toMatchObject({
    data: { text: "Heard 2 bytes." },
  })
})

it("fails closed on a damaged pin, and gets over a damaged cache", async () => {
  const world = makeWorld()
  await run(world)
  for (const name of Fs.readdirSync(world.path("state/binaries")))
    world.write(`state/binaries/${name}`, "{")
  expect(await run(world)).toMatchObject({ data: { text: "Heard 2 bytes." } })
  const pin = world.write("state/pins/agy.json", "{")
  expect(await run(world)).toMatchObject({
    reason: "state_unavailable",
    guidance: expect.stringContaining(pin),
  })
})

it.each([
  ["#!/nonexistent/interpreter\n", "spawn_failed"],
  ["#!/usr/bin/env no-such-runtime\n", "runtime_missing"],
  ["#!/bin/sh\nexit 3\n", "spawn_failed"],
  ["#!/bin/sh\necho hello\n", "version_drift"],
])("names what is wrong with the program %j", async (program, reason) => {
  const world = makeWorld()
  world.write("bin/agy", program)
  expect(await run(world)).toMatchObject({ reason, evidence: { cleanup: { status: "verified" } } })
  world.expectClean()
})

it("names a configured binary that is not executable", async () => {
  const world = makeWorld()
  world.configure({ lanes: { agy: { bin: world.write("plain", "") } } })
  expect(await run(world)).toMatchObject({
    reason: "spawn_failed",
    guidance: expect.stringContaining("not an executable"),
  })
})

it("says which file a pin has hashed, and that a script may hide the real program", async () => {
  const world = makeWorld()
  Fs.symlinkSync(world.agy.bin, world.path("link"))
  world.configure({
    lanes: { agy: { bin: world.path("link") }, own: { kind: "command", command: ["/bin/cat"] } },
  })
  const { stdout } = await world.cli(["pin"])
  expect(stdout).toContain(`The SHA-256 of ${world.agy.bin} is`)
  expect(stdout).toContain("That file is a script")
  expect((await world.call("pin", { lane: "own" })).evidence).toMatchObject({
    hashed_file: Fs.realpathSync("/bin/cat"),
    is_script: false,
  })
})
