// Follows a page of the manual as its reader would, on the real agent CLIs and a scripted model.
import { execFileSync, spawn } from "node:child_process"
import { once } from "node:events"
import * as Fs from "node:fs"
import { dirname, join, resolve } from "node:path"
import { text } from "node:stream/consumers"
import { expect } from "vitest"
import { barePath, binOf } from "../../fixtures/real/programs.js"
import { loginFiles } from "../../fixtures/vendors/accounts.js"
import { checkout, makeConsumer } from "./Consumer.js"
import { vendorWorld } from "./RealLanes.js"
import { binary, scratch } from "./World.js"

const tools = "awk bash cat cp git ls mkdir mv sed sh sleep tee".split(" ")

/** A PATH with lanekeeper, these agent CLIs and a few ordinary tools. */
const installOnPath = (agents) => {
  const folder = scratch()
  const found = (name) => execFileSync("sh", ["-c", `command -v ${name}`], { encoding: "utf8" })
  for (const name of tools) Fs.symlinkSync(found(name).trim(), join(folder, name))
  for (const name of agents) Fs.symlinkSync(binOf(name), join(folder, name))
  Fs.symlinkSync(binary, join(folder, "lanekeeper"))
  return folder
}

/** Progress lines, ids and times differ from run to run, and so does the padding of their tables. */
const withoutVariableParts = (output) =>
  output
    .replace(/^\d+\/\d+ on .*\n/gm, "")
    .replace(/(?<=Committed |clones\/)[\da-f]+/g, "HASH")
    .replace(/[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/g, "ID")
    .replace(/\d{4}-\d\d-\d\d[T ][\d:.]+Z?/g, "TIME")
    .replace(/(?<=try again at ).*/g, "TIME")
    .replace(/\b\d{1,2}(?::\d\d)? ?[ap]m\b/gi, "TIME")
    .replace(/(?:\b\d+(?:\.\d+)?(?:ms|s|m|h|d)\b ?)+/g, "DURATION")
    .replace(/ +/g, " ")

/** A new user's machine, on which Codex and Claude Code are installed and signed in. */
export const makeReader = async (script, { agents = ["codex", "claude"] } = {}) => {
  const world = await vendorWorld("codex", script)
  await world.signIn()
  world.write(`home/${loginFiles.claude}`, world.accounts.signIn("claude", "personal"))
  // The mock cannot read Codex's compressed requests, and has no plugins to offer.
  const features = "[features]\nenable_request_compression = false\nplugins = false\n"
  world.write("home/.codex/config.toml", features)
  Fs.rmSync(world.path("home/.config"), { recursive: true })
  const cwd = makeConsumer(world)
  const bin = installOnPath(agents)
  const { LANEKEEPER_STATE_DIR: _, ...env } = { ...world.env, PATH: `${bin}:${barePath}` }
  /** Each pair is what the page says, and what stands for it here. */
  const swaps = [
    ["/home/you/app", cwd],
    ["/home/you", env.HOME],
    ["/usr/local/bin", bin],
  ]
  const toHere = (words) => swaps.reduce((all, [page, here]) => all.replaceAll(page, here), words)
  const toPage = (words) => swaps.reduce((all, [page, here]) => all.replaceAll(here, page), words)

  const save = (name, content) => {
    const path = resolve(cwd, name.replace(/^~/, env.HOME))
    Fs.mkdirSync(dirname(path), { recursive: true })
    Fs.writeFileSync(path, toHere(content))
  }

  const type = async (command, lastCode = 0) => {
    const script = `exec 2>&1; (exit ${lastCode}); ${toHere(command)}`
    const child = spawn("/bin/sh", ["-c", script], {
      cwd,
      env,
      stdio: ["ignore", "pipe", "inherit"],
    })
    const [output, [code]] = await Promise.all([text(child.stdout), once(child, "close")])
    return { output: toPage(output), code }
  }

  /** Gives the block with today's output wherever that differs. Only `echo $?` excuses a failure. */
  const replay = async (block, before) => {
    const steps = [...block.matchAll(/^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)/gm)]
    let [replayed, lastCode] = ["", 0]
    for (const [at, [, command, shown]] of steps.entries()) {
      await Object.entries(before).find(([start]) => command.startsWith(start))?.[1]()
      const { output, code } = await type(command, lastCode)
      if (steps[at + 1]?.[1] !== "echo $?") expect(code, `${command}\n${output}`).toBe(0)
      const isSame = withoutVariableParts(output) === withoutVariableParts(shown)
      replayed += `$ ${command}\n${isSame ? shown : output}`
      lastCode = code
    }
    return replayed
  }

  /**
   * Saves each block of the page that has `file=NAME`, and runs each `console` block. `before` has
   * what happens off the page, by the start of the command that follows it.
   */
  const follow = async (page, before = {}) => {
    const path = join(checkout, page)
    const parts = Fs.readFileSync(path, "utf8").split(/(?<=^```\w.*\n)|(?=^```$)/m)
    for (const [at, part] of parts.entries()) {
      const [, language, file] = /^```(\w+)(?: file=(\S+))?\n$(?![\s\S])/m.exec(parts[at - 1]) ?? []
      if (file !== undefined) save(file, part)
      if (language === "console") parts[at] = await replay(part, before)
    }
    await expect(parts.join("")).toMatchFileSnapshot(path)
    world.expectOnlyOwnFiles()
  }

  return { ...world, cwd, env, swaps, save, type, follow }
}
