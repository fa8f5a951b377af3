import * as Fs from "node:fs"
import { expect, it } from "vitest"
import { makeWorld } from "../support/World.js"

const usual = "home/.config/lanekeeper/config.json"

const newUser = () => {
  const world = makeWorld({}, { signedIn: false })
  Fs.rmSync(world.path("home/.config"), { recursive: true })
  Fs.chmodSync(world.write("bin/codex", "#!/bin/sh\n: >ran\n"), 0o755)
  world.write("home/.codex/auth.json", '{"tokens":{"refresh_token":"made-up"}}')
  return world
}

it("writes the CLIs on PATH with their full paths, those that are signed in first", async () => {
  const world = newUser()
  expect(await world.json(["init"])).toMatchObject({
    code: 0,
    data: { path: world.path(usual), lanes: ["codex", "agy"] },
  })
  expect(JSON.parse(world.read(usual))).toEqual({
    version: 1,
    default_lanes: ["codex", "agy"],
    lanes: { codex: { bin: world.path("bin/codex") }, agy: { bin: world.path("bin/agy") } },
  })
  expect(world.exists("ran")).toBe(false)
  expect(await world.call("reset", { lane: "codex" })).toHaveProperty("data")
})

it("replaces a file only with --force, even a damaged one behind a link, and keeps a copy", async () => {
  const world = newUser()
  Fs.symlinkSync(world.write("dotfiles/lanes.json", "{ damaged"), world.path("mine.json"))
  expect(await world.json(["init", "--config", "mine.json"])).toMatchObject({
    code: 2,
    guidance: expect.stringContaining("--force"),
  })
  expect(world.read("mine.json")).toBe("{ damaged")
  for (const _ of [1, 2])
    expect(await world.call("init", { path: world.path("mine.json"), force: true })).toHaveProperty(
      "data",
    )
  expect(world.read("dotfiles/lanes.json")).toContain("default_lanes")
  expect(world.read("mine.json.bak")).toBe("{ damaged")
})

it("writes nothing when there is no CLI", async () => {
  const world = newUser()
  Fs.rmSync(world.path("bin"), { recursive: true })
  expect(await world.call("init")).toMatchObject({
    _tag: "LaneUnavailable",
    command: expect.stringContaining("install"),
  })
  expect(world.exists(usual)).toBe(false)
})
