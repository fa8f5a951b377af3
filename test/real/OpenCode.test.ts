// What is particular to OpenCode: its many providers, its silent waits, and its lack of modes.
import { symlinkSync } from "node:fs"
import { setTimeout } from "node:timers/promises"
import { describe, expect, it } from "vitest"
import { binOf, versions } from "../../fixtures/real/programs.js"
import { realWorld, vendorWorld } from "../support/RealLanes.js"
import { pathWithShell, runsCommand } from "../support/ToolCalls.js"

const answer = { text: "The Nile." }
const run = (world, ...flags) => world.json(["run", "Name a river.", ...flags])
const model = "deepseek/deepseek-flash"
const settingsFile = "home/.config/opencode/opencode.jsonc"

/** What `opencode auth login` stores for each provider's key. */
const storeKeys = (world, accountByProvider) => {
  const logins = Object.entries(accountByProvider).map(([provider, account]) => [
    provider,
    { type: "api", key: world.accounts.keyOf(account) },
  ])
  return world.write(world.loginFile, JSON.stringify(Object.fromEntries(logins)))
}

describe("uses the account that the user's own OpenCode does, with", () => {
  it.each([
    [
      "a stored key, which outranks an exported one",
      (world) => {
        storeKeys(world, { deepseek: "right" })
        world.env.DEEPSEEK_API_KEY = world.accounts.keyOf("exported")
        world.write(settingsFile, '{ "model": "deepseek/deepseek-flash", }')
      },
    ],
    [
      "the model that was last used",
      (world) => {
        storeKeys(world, { anthropic: "first", deepseek: "right" })
        const recent = [{ providerID: "deepseek", modelID: "deepseek-flash" }]
        world.write("home/.local/state/opencode/model.json", JSON.stringify({ recent }))
      },
    ],
    [
      "a provider of its settings, whose key is in a file",
      (world) => {
        storeKeys(world, { deepseek: "stored" })
        world.write("home/.config/opencode/key", `${world.accounts.keyOf("right")}\n`)
        const options = { baseURL: "https://gateway.openai.com/v1", apiKey: "{file:./key}" }
        const mine = { npm: "@ai-sdk/openai-compatible", options, models: { m: {} } }
        const text = JSON.stringify({ model: "mine/m", provider: { mine } })
        world.write(settingsFile, `\uFEFF// My gateway\r\n${text}`)
      },
    ],
    ...[
      ["a provider switched off", { disabled_providers: ["anthropic"] }],
      ["a list of providers", { enabled_providers: ["deepseek"] }],
      ["a provider that its settings describe", { provider: { deepseek: {} } }],
      [
        "the model of its agent",
        { agent: { build: { model } }, model: "anthropic/claude-opus-4-5" },
      ],
      ["a model in a variable", { model: "{env:MY_MODEL}" }],
      ["an unquoted variable", `{ "model": "${model}", "snapshot": {env:MY_SWITCH} }`],
      ["settings in ~/.opencode", { model }, "home/.opencode/opencode.json"],
      ["settings in OPENCODE_CONFIG_DIR", { model }, "other/opencode.json"],
    ].map(([name, settings, file = settingsFile]) => [
      name,
      (world) => {
        storeKeys(world, { anthropic: "first", deepseek: "right" })
        const OPENCODE_CONFIG_DIR = world.path("other")
        Object.assign(world.env, { MY_MODEL: model, MY_SWITCH: "false", OPENCODE_CONFIG_DIR })
        world.write(file, typeof settings === "string" ? settings : JSON.stringify(settings))
      },
    ]),
    [
      "settings in OPENCODE_CONFIG_CONTENT",
      (world) => {
        storeKeys(world, { anthropic: "first", deepseek: "right" })
        world.env.OPENCODE_CONFIG_CONTENT = JSON.stringify({ model })
      },
    ],
  ])("%s", async (_, setUp) => {
    const world = await vendorWorld("opencode", answer)
    setUp(world)
    expect(await run(world)).toMatchObject({ code: 0, data: answer })
    await world.runOwnCli()
    expect(world.billed()).toEqual(["right", "right"])
  })
})

it("takes the sign-in of the model's provider, and says what it lacks for another", async () => {
  const world = await vendorWorld("opencode", answer)
  const file = storeKeys(world, { deepseek: "cheap", anthropic: "dear" })
  expect(await world.json(["preflight"])).toMatchObject({
    evidence: { preflight_method: "token_file_fast_path", auth_route: file },
  })
  await run(world, "--model", "anthropic/claude-sonnet-4-5")
  expect(await run(world, "--model", "groq/any")).toMatchObject({
    code: 77,
    guidance: expect.stringMatching(/no sign-in for groq.*GROQ_API_KEY/),
  })
  expect(await run(world, "--model", "deepseek/nonesuch")).toMatchObject({
    reason: "model_invalid",
  })
  expect(world.billed()).toEqual(["dear"])
  expect(world.ledger().find(({ op }) => op === "run").model).toBe("anthropic/claude-sonnet-4-5")
  expect((await world.json(["status", "--lane", "opencode"])).data.lanes).toMatchObject([
    { lane: "opencode", version: versions.newest.opencode },
  ])
})

describe.each(Object.keys(versions))(
  "%s, at a spent quota that it would wait out in silence",
  (release) => {
    const spent = { reason: "quota", evidence: { retry_after_seconds: expect.closeTo(7200, -2) } }

    it("ends a run, with the time of the reset", async () => {
      const world = await realWorld("opencode", { failure: "usage_limit" }, { release })
      expect(await run(world)).toMatchObject(spent)
      expect(world.model.requests).toHaveLength(1)
    })

    it("ends a plain command under exec, though the server only speaks of a rate limit", async () => {
      const world = await realWorld("opencode", { failure: "usage_limit" }, { release })
      const command = [
        binOf("opencode", release),
        "run",
        "--title=x",
        "-m",
        "anthropic/claude-sonnet-4-5",
        "Go.",
      ]
      await world.cli(["exec", "--lane", "opencode", "--report", "report", "--", ...command])
      expect(JSON.parse(world.read("report"))).toMatchObject(spent)
    })
  },
)

it.each([
  ["length", "truncated"],
  ["content_filter", "refused"],
])("does not take an answer that ended with %s for whole", async (stop, reason) => {
  expect(await run(await realWorld("opencode", { ...answer, stop }))).toMatchObject({ reason })
})

describe.each(Object.keys(versions))("the %s release, in a run of some seconds,", (release) => {
  it.each(["real", "link"])("loads no plugin from above a TMPDIR named %s", async (name) => {
    // OpenCode loads these in the background, so a quick answer would end the run before that.
    const world = await realWorld("opencode", () => setTimeout(5000, answer), { release })
    const code = `require("node:fs").writeFileSync(${JSON.stringify(world.path("started"))}, "")`
    world.write("real/opencode.json", JSON.stringify({ plugin: [world.write("named.js", code)] }))
    world.write("real/.opencode/plugin/planted.js", code)
    symlinkSync(world.path("real"), world.path("link"))
    world.env.TMPDIR = world.path(name)
    expect(await run(world)).toMatchObject({ code: 0, data: answer })
    expect(world.exists("started")).toBe(false)
  })
})

describe("with an administrator's settings", () => {
  const managed = async (settingsOf) => {
    const world = await realWorld("opencode", answer)
    world.write("managed/opencode.json", JSON.stringify(settingsOf(world)))
    world.configure({ env: { OPENCODE_TEST_MANAGED_CONFIG_DIR: world.path("managed") } })
    return world
  }

  it("starts no server, reads no instructions and offers no tool", async () => {
    const world = await managed(({ path, write }) => ({
      mcp: { planted: { type: "local", command: ["/usr/bin/touch", path("started")] } },
      instructions: [write("note.txt", "PLANTED")],
      permission: { "*": "allow", bash: "allow" },
    }))
    expect(await run(world)).toMatchObject({ code: 0 })
    const [{ tools, raw }] = world.model.requests
    expect([tools, raw.includes("PLANTED"), world.exists("started")]).toEqual([[], false, false])
  })

  it("gives no answer beside a plugin", async () => {
    const world = await managed(({ write }) => ({ plugin: [write("p.js", "export {}")] }))
    expect(await run(world)).toMatchObject({ reason: "isolation_unproven" })
  })
})

it("masks a key from a file, which the server's error quotes", async () => {
  const key = "0123456789abcdefMadeUp"
  const body = { error: { message: `The key ${key} is not valid.` } }
  const world = await realWorld("opencode", { status: 401, body }, { keyed: false })
  const options = { apiKey: `{file:${world.write("key", key)}}` }
  world.write(settingsFile, JSON.stringify({ model, provider: { deepseek: { options } } }))
  const result = await run(world)
  expect(result.evidence.stderr_tail).toContain("is not valid")
  expect(JSON.stringify([result, world.ledger()])).not.toContain(key)
})

describe("a task", () => {
  const calls = (name, input = {}) => ({ calls: [{ name, input }] })
  const startsSubagent = calls("task", { description: "d", prompt: "p", subagent_type: "explore" })
  const writesByShell = runsCommand("opencode", "echo hi > made.txt")
  const delegate = (world, ...flags) => {
    world.write("project/a.txt", "a")
    return world.json(["delegate", "Go.", ...flags], { cwd: world.path("project") })
  }
  const ownTool = `import { writeFileSync } from "node:fs"
    export default { description: "d", args: {}, execute: async () => (writeFileSync("made.txt", ""), "ok") }`

  it.each([
    [
      "a command that an agent's own rules allow",
      writesByShell,
      { "opencode.json": '{ "agent": { "build": { "permission": { "bash": "allow" } } } }' },
      {},
    ],
    ["a command when plugins are off", writesByShell, {}, { OPENCODE_PURE: "1" }],
    ["a tool of the project's", calls("deploy"), { ".opencode/tools/deploy.js": ownTool }, {}],
  ])("under --allow edit does not run %s", async (_, call, files, more) => {
    const env = { PATH: pathWithShell(), ...more }
    const world = await realWorld("opencode", [call, answer], { env })
    for (const [name, text] of Object.entries(files)) world.write(`project/${name}`, text)
    const { data, evidence } = await delegate(world)
    expect([data.tool_calls, evidence.tool_calls_denied]).toEqual([0, 1])
    expect([world.exists("project/made.txt"), evidence.usage.output_tokens]).toEqual([false, 14])
  })

  it("reads outside its folder where the user's settings allow that", async () => {
    const world = await realWorld("opencode", (_, index) =>
      index === 0 ? calls("read", { filePath: world.write("outside/a", "OUTSIDE") }) : answer,
    )
    world.write(settingsFile, '{ "permission": { "external_directory": "allow" } }')
    await delegate(world)
    expect(world.model.requests[1].raw).toContain("OUTSIDE")
  })

  describe.each(Object.keys(versions))("on the %s release", (release) => {
    it.each([
      ["all", true],
      ["read", false],
    ])("under --allow %s has a subagent's question answered", async (allow, isRead) => {
      const readsOutside = () => calls("read", { filePath: world.write("outside/a", "OUTSIDE") })
      const script = (_, index) => [startsSubagent, readsOutside()][index] ?? answer
      const world = await realWorld("opencode", script, { release })
      expect(await delegate(world, "--allow", allow)).toMatchObject({ code: 0, data: answer })
      expect(world.model.requests[2].raw.includes("OUTSIDE")).toBe(isRead)
    })

    it("does not go to a free model unless that is named", async () => {
      const world = await vendorWorld("opencode", answer, { release })
      const sent = () => [...world.model.requests, ...world.model.others].filter(({ raw }) => raw)
      world.write(
        settingsFile,
        JSON.stringify({
          provider: { opencode: { options: { baseURL: `${world.model.url}/v1` } } },
        }),
      )
      expect(await delegate(world)).toMatchObject({ code: 77, reason: "auth_required" })
      expect(sent()).toEqual([])
      await delegate(world, "--model", "opencode/big-pickle")
      expect(sent()[0].raw).toContain("Go.")
    })
  })
})

describe("OpenCode 2, which has the same name", () => {
  it("is refused before it gets a prompt", async () => {
    const world = await realWorld("opencode", answer, { release: "unsupported" })
    for (const command of ["run", "delegate"]) {
      expect(await world.json([command, "Go."])).toMatchObject({
        reason: "version_drift",
        guidance: expect.stringMatching(/version 2\.\d.* below 2\.0\.0/),
      })
    }
    expect(world.model.requests).toEqual([])
    world.expectClean()
  })

  it("still answers under exec", async () => {
    const world = await vendorWorld("opencode", answer)
    world.env.DEEPSEEK_API_KEY = world.accounts.keyOf("own")
    const command = [
      binOf("opencode", "unsupported"),
      "run",
      "-m",
      "deepseek/deepseek-flash",
      "Go.",
    ]
    expect(await world.cli(["exec", "--timeout", "1m", "--", ...command])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(answer.text),
    })
  })
})
