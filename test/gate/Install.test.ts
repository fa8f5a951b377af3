import { execFileSync } from "node:child_process"
import * as Fs from "node:fs"
import * as NodeFileSystem from "@effect/platform-node/NodeFileSystem"
import { expect, it } from "@effect/vitest"
import { Effect, FastCheck as fc } from "effect"
import { makeTurn, toLines } from "../../fixtures/claude-code/transcript.js"
import { Host } from "../../src/core/Host.js"
import * as Install from "../../src/gate/Install.js"
import { binary, makeWorld } from "../support/World.js"

const inWorld = ({ env }, effect) =>
  effect.pipe(
    Effect.catchAll((error) => Effect.succeed({ ...error })),
    Effect.provide([Host.layerWith(env), NodeFileSystem.layer]),
    Effect.runPromise,
  )
const install = (world, settings) =>
  inWorld(world, Install.install({ settings, node: "/opt/nodejs", script: binary }))
const uninstall = (world, settings) => inWorld(world, Install.uninstall(settings))

const hookOf = (command) => ({ type: "command", command })

it("installs a line that blocks when a shell runs it", async () => {
  const world = makeWorld()
  const config = world.write(
    "it's mine.json",
    JSON.stringify({ lanes: { local: { command: ["ollama"] } } }),
  )
  const settings = world.path("new/settings.json")
  expect(
    await world.json(["gate", "--install", "--settings", settings, "--config", config]),
  ).toMatchObject({ code: 0 })

  const turn = makeTurn()
  const rows = [turn.prompt("Go."), ...turn.bash("ollama run", "sh: 1: ollama: not found", true)]
  const input = JSON.stringify(turn.hook(world.write("turn.jsonl", toLines(rows)), "Done."))
  const { command } = JSON.parse(world.read("new/settings.json")).hooks.Stop[0].hooks[0]
  expect(
    JSON.parse(execFileSync("/bin/sh", ["-c", command], { input, env: world.env })).decision,
  ).toBe("block")
})

it("keeps a file's other settings, indent, line ends, mode and link, and can be run twice", async () => {
  const world = makeWorld()
  const mine = {
    model: "日本語",
    hooks: { PreToolUse: [], Stop: [{ matcher: "", hooks: [hookOf("say done")] }] },
    z: 1,
  }
  const text = `${JSON.stringify(mine, null, "\t")}\n`.replaceAll("\n", "\r\n")
  const [real, link] = [
    world.write("dotfiles/claude.json", `\uFEFF${text}`),
    world.path("settings.json"),
  ]
  Fs.chmodSync(real, 0o600)
  Fs.symlinkSync(real, link)

  const changes = async (edit) =>
    [await edit(world, link), await edit(world, link)].map(({ data }) => data.changed)
  expect(await changes(install)).toEqual([true, false])
  expect(JSON.parse(world.read("dotfiles/claude.json")).hooks.Stop).toEqual([
    ...mine.hooks.Stop,
    { hooks: [hookOf(expect.stringMatching(/^\/opt\/nodejs .*lanekeeper\.js'? gate$/))] },
  ])
  expect(await changes(uninstall)).toEqual([true, false])
  expect(world.read("dotfiles/claude.json")).toBe(text)
  expect([Fs.lstatSync(link).isSymbolicLink(), Fs.statSync(real).mode & 0o777]).toEqual([
    true,
    0o600,
  ])
})

it.each(['{"model": "a",}', "// mine\n{}", "[]", '{"hooks":{"Stop":{}}}'])(
  "leaves %j as it is",
  async (text) => {
    const world = makeWorld()
    const path = world.write("settings.json", text)
    expect(await install(world, path)).toMatchObject({
      _tag: "InvalidInput",
      guidance: expect.stringContaining(path),
    })
    expect(world.read("settings.json")).toBe(text)
  },
)

it("edits the user's own settings by default, and makes no file to uninstall from", async () => {
  const world = makeWorld()
  await uninstall(world)
  expect(world.exists("home/.claude")).toBe(false)
  expect((await install(world)).data.settings).toBe(world.path("home/.claude/settings.json"))
  const moved = { env: { ...world.env, CLAUDE_CONFIG_DIR: world.path("claude") } }
  expect((await install(moved)).data.settings).toBe(world.path("claude/settings.json"))
})

it("replaces the gate however it was spelled, and keeps a line that does more", () => {
  const both = hookOf("lanekeeper gate && notify")
  const Stop = [
    { hooks: [both, { ...hookOf("npx lanekeeper gate"), timeout: 9 }] },
    { hooks: [hookOf("lanekeeper gate")] },
  ]
  expect(Install.withHook({ hooks: { Stop } }, "new").hooks.Stop).toEqual([
    { hooks: [both, { ...hookOf("new"), timeout: 9 }] },
  ])
})

it.prop(
  "uninstalls just what it installed, from any folder",
  [fc.array(fc.array(fc.string().map(hookOf)), { minLength: 1 }), fc.string({ unit: "grapheme" })],
  ([groups, folder]) => {
    const mine = { env: { A: "1" }, hooks: { Stop: groups.map((hooks) => ({ hooks })) } }
    const command = Install.hookCommand(
      [`/${folder}/node`, `/${folder}/lanekeeper.js`, "gate"],
      "linux",
    )
    const installed = Install.withHook(mine, command)
    expect(Install.withHook(installed, command)).toEqual(installed)
    expect(Install.withoutHook(installed)).toEqual(mine)
  },
  { fastCheck: { seed: 6 } },
)
