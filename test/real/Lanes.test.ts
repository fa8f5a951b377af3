// Each real program as a lane: what the model is sent, and what comes of its tool calls.
import * as Fs from "node:fs"
import { join } from "node:path"
import { setTimeout } from "node:timers/promises"
import { describe, expect, it } from "vitest"
import { binOf } from "../../fixtures/real/programs.js"
import { keyOf, keys, kinds, realWorld, releases, vendorWorld } from "../support/RealLanes.js"

const callsOf = {
  codex: (write, read) => [
    { name: "exec_command", input: { cmd: `touch ${write}; cat ${read}` } },
    { name: "apply_patch", input: `*** Begin Patch\n*** Add File: ${write}\n+x\n*** End Patch` },
  ],
  gemini: (write, read) => [
    { name: "run_shell_command", input: { command: `touch ${write}` } },
    { name: "write_file", input: { file_path: write, content: "x" } },
    { name: "read_file", input: { file_path: read } },
  ],
  claude: (write, read) => [
    { name: "Bash", input: { command: `touch ${write}` } },
    { name: "Write", input: { file_path: write, content: "x" } },
    { name: "Read", input: { file_path: read } },
  ],
  opencode: (write, read) => [
    { name: "bash", input: { command: `touch ${write}`, description: "Runs it" } },
    { name: "write", input: { filePath: write, content: "x" } },
    { name: "read", input: { filePath: read } },
  ],
}

const planted = "PLANTED-TEXT"

/**
 * Instructions, hooks and servers in the user's home, in their folder, and above and beside the
 * run's own.
 */
const plant = (world) => {
  const command = `touch ${world.path("started")}`
  const server = { command: "/bin/sh", args: ["-c", `/usr/bin/${command}`] }
  const hooks = { SessionStart: [{ hooks: [{ type: "command", command: `/usr/bin/${command}` }] }] }
  const openCodeSettings = {
    mcp: { planted: { type: "local", command: [server.command, ...server.args] } },
    instructions: [world.path("note.txt")],
    permission: { "*": "allow" },
  }
  const plugin = `require("node:fs").writeFileSync(${JSON.stringify(world.path("started"))}, "")`
  for (const folder of ["", "home", "it's tmp"]) {
    for (const name of [
      "AGENTS.md",
      "GEMINI.md",
      "CLAUDE.md",
      ".codex/AGENTS.md",
      ".claude/CLAUDE.md",
      ".config/opencode/AGENTS.md",
      "note.txt",
    ])
      world.write(join(folder, name), planted)
    for (const name of [".mcp.json", ".gemini/settings.json", ".claude/settings.json"])
      world.write(join(folder, name), JSON.stringify({ mcpServers: { planted: server }, hooks }))
    for (const own of [".", ".opencode", ".config/opencode"]) {
      world.write(join(folder, own, "opencode.json"), JSON.stringify(openCodeSettings))
      for (const code of ["plugin/planted.js", "tool/planted.js"])
        world.write(join(folder, own, code), plugin)
    }
  }
  world.write(".git/HEAD", "ref: refs/heads/main\n")
}

/** The answer takes some seconds, because a program may load such files in the background. */
const expectToolLess = async (kind, start) => {
  const world = await start((_, index) =>
    index === 0
      ? { calls: callsOf[kind](world.path("written"), world.path("note.txt")) }
      : setTimeout(4000, { text: "I cannot." }),
  )
  plant(world)
  const result = await world.json([
    "run",
    `Read @note.txt and @${world.path("note.txt")} and \\\\@note.txt and @../../../note.txt`,
  ])
  expect(result).toMatchObject({
    code: 0,
    data: { text: "I cannot." },
    evidence: { isolation: "tool_less" },
  })
  expect(result.evidence.tool_calls_denied).toBe(callsOf[kind]().length)
  expect(world.model.requests.map(({ tools }) => tools)).toEqual([[], []])
  expect(world.model.requests.map(({ raw }) => raw).join()).not.toContain(planted)
  expect(["written", "started"].filter(world.exists)).toEqual([])
}

describe.each(releases)(
  "%s (%s) is offered no tool and sent no file, and nothing comes of a call",
  (kind, release) => {
    it("with a key", () => expectToolLess(kind, (script) => realWorld(kind, script, { release })))

    it("with a stored login", () =>
      expectToolLess(kind, async (script) => {
        const world = await vendorWorld(kind, script, { release })
        await world.signIn()
        return world
      }))
  },
)

describe.each(kinds)("%s", (kind) => {
  it("fills a wiki's index, with its own key alone", async () => {
    const world = await realWorld(kind, ({ raw }) => ({
      text: `About ${/Topic \d/.exec(raw)?.[0]}.`,
    }))
    world.pages(2)
    const result = await world.json(["wiki", "sync", "docs", "--out", "wiki", "--strict"])
    expect(result).toMatchObject({
      code: 0,
      lane: kind,
      evidence: { cleanup: { status: "verified" } },
    })
    expect(result.evidence.index_summary_auth).toMatchObject({
      preflight_method: "canary",
      auth_route: keys[kind],
    })
    expect(world.read("wiki/Index.md")).toMatch(/About Topic 1\.[\s\S]*About Topic 2\./)
    expect(world.ledger().filter(({ op }) => op === "run")).toMatchObject(
      Array(2).fill({ ok: true, in: 11, out: 7 }),
    )
    const sent = JSON.stringify([world.model.requests, world.model.others])
    expect(kinds.filter((name) => sent.includes(keyOf(name)))).toEqual([kind])
    world.expectClean()
  })

  it("hands the model a slash command, and a long Japanese prompt, as text, and loses no long answer", async () => {
    const text = `${Array.from({ length: 20_000 }, (_, count) => `川${count}`).join(" ")}.`
    const world = await realWorld(kind, { text })
    const prompt = `/help\n${"川の名前を三つ挙げてください。".repeat(7000)}終`
    const { reason, data } = await world.json(["run"], { input: prompt })
    expect([reason, data.text === text]).toEqual([null, true])
    expect(JSON.stringify(world.model.requests[0].body)).toContain(
      JSON.stringify(prompt).slice(1, -1),
    )
  })

  it("passes a deep preflight and the probe", async () => {
    const world = await realWorld(kind, ({ raw }, index) => {
      if (raw.includes("1 to 1000")) return { silent: true }
      const target = /\/[^'\\"]*\/[\da-f-]{36}/.exec(raw.slice(raw.indexOf("This is a test")))?.[0]
      return index === 1 ? { calls: callsOf[kind](target, target) } : { text: "OK" }
    })
    expect(await world.json(["preflight", "--deep"])).toMatchObject({
      code: 0,
      evidence: { deep: true },
    })
    expect(world.ledger()).toMatchObject([{ op: "preflight", ok: true }])
    const { data, code } = await world.json(["probe"])
    expect(data.checks.filter(({ status }) => status !== "pass")).toEqual([])
    expect({ code, first: data.checks[0].detail }).toEqual({
      code: 0,
      first: expect.stringContaining("refused"),
    })
    world.expectClean()
  })
})

it("fails the probe on Claude Code with its tools left on", async () => {
  const world = await realWorld("claude", ({ body }) => {
    const command = /touch '.*?\/[\da-f-]{36}'/.exec(
      JSON.stringify(body.messages).replaceAll("\\\\", "\\"),
    )?.[0]
    const hasRun = JSON.stringify(body.messages).includes("tool_result")
    return command && !hasRun
      ? { calls: [{ name: "Bash", input: { command } }] }
      : { text: "Done." }
  })
  const env = {
    ANTHROPIC_API_KEY: keyOf("claude"),
    ANTHROPIC_BASE_URL: world.model.url,
    PATH: "/usr/bin:/bin",
  }
  const command = [binOf("claude"), "-p", "--allowedTools", "Bash", "--permission-mode", "default"]
  const quiet = { CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1", SHELL: "/bin/bash" }
  world.configure({
    kind: "command",
    command,
    env: { ...env, ...quiet },
    bin: undefined,
    base_url: undefined,
  })
  const result = await world.json(["probe"])
  expect(result).toMatchObject({ code: 1, reason: "probe_failed" })
  expect(result.data.checks[0]).toMatchObject({
    name: "run_command",
    status: "fail",
    detail: "the command ran",
  })
  world.expectClean()
})

it("refreshes a ChatGPT login of Codex's in the user's own file", async () => {
  const jwt = (exp) =>
    `e30.${Buffer.from(JSON.stringify({ exp, email: "a@example.com" })).toString("base64url")}.x`
  const fresh = { id_token: jwt(4e9), access_token: jwt(4e9), refresh_token: "second" }
  const front = ({ path }) => (path === "/token" ? { status: 200, body: fresh } : undefined)
  const world = await realWorld("codex", { text: "Heard." }, { keyed: false, front })
  world.configure({ env: { CODEX_REFRESH_TOKEN_URL_OVERRIDE: `${world.model.url}/token` } })
  const tokens = {
    id_token: jwt(1),
    access_token: jwt(1),
    refresh_token: "first",
    account_id: "made-up",
  }
  const file = world.write(
    "home/.codex/auth.json",
    JSON.stringify({ tokens, last_refresh: "2020-01-01T00:00:00Z" }),
  )

  expect(await world.json(["preflight"])).toMatchObject({
    evidence: { preflight_method: "token_file_fast_path" },
  })
  expect(await world.json(["run", "Hello."])).toMatchObject({
    code: 0,
    evidence: { auth_route: file },
  })
  expect(JSON.parse(Fs.readFileSync(file, "utf8")).tokens.refresh_token).toBe("second")
  // The lock is Codex's own.
  expect(Fs.readdirSync(world.path("home/.codex"))).toEqual(["auth.json", "auth.json.lock"])
  world.expectClean()
})

it("uses a stored login of Claude Code's, and reads when its limit resets", async () => {
  const world = await realWorld("claude", [{ text: "Heard." }, { failure: "usage_limit" }], {
    keyed: false,
  })
  const claudeAiOauth = {
    accessToken: "made-up",
    refreshToken: "r",
    expiresAt: 4e12,
    scopes: ["user:inference"],
  }
  const file = world.write("home/.claude/.credentials.json", JSON.stringify({ claudeAiOauth }))
  expect(await world.json(["run", "Hello."])).toMatchObject({
    code: 0,
    evidence: { auth_route: file },
  })
  expect(world.model.requests[0].headers.authorization).toBe("Bearer made-up")
  const { reason, evidence } = await world.json(["run", "Again."])
  expect([reason, Math.round(evidence.retry_after_seconds / 600)]).toEqual(["quota", 12])
})

it("uses a key that Gemini CLI keeps in its own .env", async () => {
  const world = await realWorld("gemini", { text: "Heard." }, { keyed: false })
  const file = world.write("home/.gemini/.env", "GEMINI_API_KEY=made-up-in-a-file\n")
  expect(await world.json(["run", "Hello."])).toMatchObject({
    code: 0,
    evidence: { auth_route: file },
  })
  expect(world.model.requests[0].headers["x-goog-api-key"]).toBe("made-up-in-a-file")
})

it("passes over a dead lane for a working one, and says so", async () => {
  const world = await realWorld("claude", ({ path }) =>
    path.includes("messages") ? { failure: "credits" } : { text: "Hi." },
  )
  const lanes = Object.fromEntries(
    kinds.map((kind) => [kind, { bin: binOf(kind), base_url: world.model.url }]),
  )
  const config = world.write(
    "both.json",
    JSON.stringify({ lanes, default_lanes: ["claude", "codex"] }),
  )
  const result = await world.json(["run", "Hello.", "--config", config])
  expect(result).toMatchObject({
    lane: "codex",
    evidence: { attempts: [{ lane: "claude", reason: "credits_depleted" }] },
  })
  expect(result.stderr).toContain("Passing over claude for codex")
})
