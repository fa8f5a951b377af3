// Each real program under `exec`, as a script would start it.
import { describe, expect, it } from "vitest"
import { binOf } from "../../fixtures/real/programs.js"
import { keyOf, keys, kinds, realWorld, vendorWorld } from "../support/RealLanes.js"
import { pathWithShell, runsCommand } from "../support/ToolCalls.js"

const plainArgs = {
  codex: ["exec", "--skip-git-repo-check", "--disable", "enable_request_compression", "Hello."],
  gemini: ["--model", "flash", "--skip-trust", "-p", "Hello."],
  claude: ["-p", "Hello."],
  opencode: ["run", "--title=x", "Hello."],
}

const jsonArgs = {
  codex: ["--json"],
  gemini: ["--output-format", "stream-json"],
  claude: ["--output-format", "stream-json", "--verbose"],
  opencode: ["--format", "json"],
}

const exec = async (world, kind, args = [], flags = []) => {
  const report = world.path("report.json")
  const command = [binOf(kind), ...plainArgs[kind], ...args]
  const ended = await world.cli([
    "exec",
    "--lane",
    kind,
    "--report",
    report,
    ...flags,
    "--",
    ...command,
  ])
  return { ...JSON.parse(world.read("report.json")), ...ended }
}

describe.each(kinds)("%s", (kind) => {
  it("runs on the lane's login, and not on the user's own or a stray key", async () => {
    const world = await vendorWorld(kind, { text: "OK" })
    await world.signIn("personal")
    const before = world.read(world.loginFile)
    const token_file = await world.signIn("office", { file: "office/login.json", expired: true })
    world.configure({ token_file })
    world.env[keys[kind]] = world.accounts.keyOf("stray")

    expect(await exec(world, kind)).toMatchObject({ code: 0 })
    expect(new Set(world.billed())).toEqual(new Set(["office"]))
    expect(world.accounts.isLive(world.read("office/login.json"))).toBe(true)
    expect(world.read(world.loginFile)).toBe(before)
    world.expectOnlyOwnFiles()
  })

  it("runs on the lane's key and server, and not on the user's login", async () => {
    const world = await realWorld(kind, { text: "OK" }, { lane: { env: { [keys[kind]]: "sk-b" } } })
    expect(await exec(world, kind)).toMatchObject({ code: 0 })
    const sent = JSON.stringify(world.model.requests.map(({ headers }) => headers))
    expect([sent.includes("sk-b"), sent.includes(keyOf(kind))]).toEqual([true, false])
    expect(world.ledger()[0]).not.toHaveProperty("answered")
  })

  it.each([
    ["plain", []],
    ["JSON", jsonArgs[kind]],
  ])("is ended at a dead key, with %s output, before it has retried for long", async (_, args) => {
    const world = await realWorld(kind, { failure: "dead_key" })
    const result = await exec(world, kind, args, ["--timeout", "2m"])
    expect(result).toMatchObject({ error: "AuthRequired", reason: "auth_required" })
    // Left alone they send from 6 to 11.
    expect(world.model.requests.length).toBeLessThanOrEqual(4)
    world.expectOnlyOwnFiles()
  })

  it.each([
    ["plain", []],
    ["JSON", jsonArgs[kind]],
  ])("is not ended, with %s output, by its own errors when a tool prints them", async (_, args) => {
    const failing = await realWorld(kind, { failure: "dead_key" })
    const { stdout, stderr } = await exec(failing, kind, args)
    const script = "cat errors.txt; cat errors.txt >&2; sleep 2; echo > ran"
    const replies = [runsCommand(kind, script), { text: "Done." }]
    const world = await realWorld(kind, replies, { env: { PATH: pathWithShell() } })
    world.write("errors.txt", stdout + stderr)

    const allowed = {
      codex: ["--sandbox", "danger-full-access"],
      gemini: ["--approval-mode", "yolo"],
      claude: ["--allowedTools", "Bash"],
      opencode: [],
    }
    const result = await exec(world, kind, [...args, ...allowed[kind]])
    expect(result).toMatchObject({ code: 0, ok: true, stdout: expect.stringContaining("Done.") })
    expect(world.exists("ran")).toBe(true)
  })
})
