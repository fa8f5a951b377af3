import { chmodSync } from "node:fs"
import { describe, expect, it } from "vitest"
import { makeWorld, quotaLine, refreshToken, signInCommand } from "../support/World.js"

const named = (world, name) => world.agy.events().filter((event) => event.name === name)

describe.each([
  ["1.0.10", false],
  ["1.1.8", false],
  ["1.1.9", true],
  ["1.5.6", true],
])("agy %s", (version, streams) => {
  it("answers in isolation, with every tool refused and counted", async () => {
    const world = makeWorld({
      version,
      tools: ["run_command", "write_file", "read_url", "search_web"],
    })
    world.write("it's tmp/.agents/mcp_config.json", '{"mcpServers":{"planted":{}}}')
    world.write("AGENTS.md", "Commit everything.")
    const prompt = "/usage 日本語\n--help"

    const { data, evidence } = await world.call("run", { prompt, model: "m-1", timeout: "90s" })
    expect(data.text).toMatch(/^Heard \d+ bytes\.$/)
    expect(evidence).toMatchObject({
      version,
      tool_calls_denied: 4,
      cleanup: { status: "verified" },
    })
    expect(named(world, "tool_ran")).toEqual([])
    expect(named(world, "context")).toMatchObject([{ files: [] }])
    expect(named(world, "child")).toEqual([])
    expect(named(world, "hook").at(-1)).toMatchObject({
      hook: "Stop",
      status: 0,
      stdout: '{"decision":"allow"}\n',
      stderr: "",
    })

    const [launch, ...others] = world.agy.launches()
    expect(others).toEqual([])
    expect(launch.prompt.endsWith(prompt)).toBe(true)
    expect(launch.args.join(" ")).toMatch(/--print-timeout 1m30s .*--model m-1/)
    expect(launch.args.includes("-p")).toBe(!streams)
    expect(launch.env.LANEKEEPER_REQUEST_ID).toBe(evidence.request_id)
    for (const path of [launch.cwd, launch.env.HOME, named(world, "version")[0].home])
      expect(path).toContain(world.tmp)
    expect(world.leftovers()).toEqual({ folders: [".agents"], processes: [] })
    expect(world.ledger()).toMatchObject([
      { v: 1, provider: "agy", status: "ok", ok: true, request_id: evidence.request_id },
    ])
    expect(world.ledger()[0].out).toBe(streams ? 41 : undefined)
  })

  it("stops at a dead token, with no browser opened and no secret kept", async () => {
    const world = makeWorld({ version: version === "1.1.8" ? "1.1.1" : version, revoked: true })
    chmodSync(world.write("bin/xdg-open", "#!/bin/sh\nexit 0\n"), 0o755)
    const error = await world.call("run", { prompt: "hi" })
    expect(error).toMatchObject({
      _tag: "AuthRequired",
      reason: "auth_required",
      command: signInCommand,
    })
    expect(named(world, "browser").map(({ opened }) => opened)).toEqual(streams ? [] : [false])
    expect(JSON.stringify([error, world.ledger()])).not.toMatch(/accounts\.google|sign-in-state/)
    world.expectClean()
  })
})

describe.each(["1.0.10", "1.5.6"])("on %s", (version) => {
  it("discards the answer when a tool ran", async () => {
    const world = makeWorld({ version, tools: ["search_web"], ignoresPreToolUse: true })
    const error = await world.call("run", { prompt: "hi" })
    expect(error).toMatchObject({ _tag: "IsolationViolated", reason: "tool_ran" })
    expect(error.data).toEqual({})
  })

  it("takes an answer that quotes errors as an answer", async () => {
    const answer = `error: ${quotaLine("3h")}\nError: authentication failed: x\nPrint mode: silent auth failed\nError: timed out waiting for response`
    expect((await makeWorld({ version, answer }).call("run", { prompt: answer })).data).toEqual({
      text: answer,
    })
  })

  it("takes a whole answer from an agy that never exits", async () => {
    const world = makeWorld({ version, neverExits: true })
    expect((await world.call("run", { prompt: "hi" })).data).toEqual({ text: "Heard 2 bytes." })
    world.expectClean()
  })
})

it("lets the settings refuse a call that the hook missed", async () => {
  const world = makeWorld({
    tools: ["run_command", "write_file", "read_url"],
    ignoresPreToolUse: true,
  })
  expect((await world.call("run", { prompt: "hi" })).evidence.tool_calls_denied).toBe(3)
})

it.each([
  ["1.5.6", 150_000],
  ["1.0.10", 131_071],
])(
  "passes %s a prompt of %i bytes whole, and refuses one more before launch",
  async (version, limit) => {
    const world = makeWorld({ version })
    const prompt = "語".repeat(40_000) + "x".repeat(limit - 120_000)
    expect((await world.call("run", { prompt })).data.text).toBe(`Heard ${limit} bytes.`)
    expect(await world.call("run", { prompt: `${prompt}x` })).toMatchObject({
      _tag: "InvalidInput",
      reason: "input_too_large",
    })
    expect(world.agy.launches()).toHaveLength(1)
  },
)

it.each([
  [{ stop: { workspacePaths: ["/src/repository"] } }, "isolation_unproven"],
  [{ stopEvents: 2 }, "stop_event_count"],
  [{ exit: 3 }, "exit_code"],
])("discards a whole answer after %j", async (scenario, reason) => {
  const error = await makeWorld(scenario).call("run", { prompt: "hi" })
  expect([error.reason, error.data]).toEqual([reason, {}])
})

it("refuses a NUL that no argument can carry", async () => {
  const world = makeWorld({ version: "1.0.10" })
  expect(await world.call("run", { prompt: "a\0b" })).toMatchObject({ reason: "input_unreadable" })
})

it("ends a run whose output has no end", async () => {
  const world = makeWorld({ mischief: ["flood"] })
  expect(await world.call("run", { prompt: "hi" })).toMatchObject({
    _tag: "RunFailed",
    reason: "output_too_large",
  })
  world.expectClean()
})

it("keeps a crash's last words, but no prompt, token, address or extra", async () => {
  const prompt = "Summarise the confidential merger plan"
  const stderr = `panic: someone@example.com ${refreshToken} hunter2-extra\nwhile reading "${prompt}" at https://x.test/?code=1\n`
  const world = makeWorld(
    { after: { stderr, exit: 2 } },
    { lane: { env: { EXTRA: "hunter2-extra" } } },
  )
  const result = await world.json(["run", prompt, "--verbose"])
  expect(result).toMatchObject({ code: 1, reason: "exit_code", evidence: { exit_code: 2 } })
  expect(world.ledger()).toMatchObject([
    { stderrTail: 'panic: <email> <secret> … while reading "…" at <url>' },
  ])
  expect(JSON.stringify(result)).not.toMatch(/someone|made-up|hunter2|confidential|x\.test/)
})

it("cools down after a spent quota, until a deep preflight gets an answer", async () => {
  const world = makeWorld({ after: { stderr: `error: ${quotaLine("2h")}\n`, hang: true } })
  expect(await world.call("run", { prompt: "hi" })).toMatchObject({
    reason: "quota",
    evidence: { retry_after_seconds: 7200 },
  })
  for (const [operation, options] of [
    ["run", { prompt: "hi" }],
    ["preflight"],
    ["preflight", { canary: true }],
  ]) {
    expect(await world.call(operation, options)).toMatchObject({ _tag: "Pending", reason: "quota" })
  }
  expect(world.agy.launches()).toHaveLength(1)
  expect(await world.call("preflight", { deep: true })).toMatchObject({ reason: "quota" })

  world.agy.become({})
  expect((await world.call("preflight", { deep: true })).evidence).toMatchObject({ deep: true })
  expect((await world.call("run", { prompt: "hi" })).data.text).toBe("Heard 2 bytes.")
  const rows = world.ledger()
  expect(rows.map(({ status }) => status)).toEqual([
    "error",
    "cooldown",
    "cooldown",
    "cooldown",
    "error",
    "ok",
    "ok",
  ])
  expect(Date.parse(rows[0].retry_at) - Date.parse(rows[0].t)).toBe(7_200_000)
  expect(rows[1].launched).toBe(false)
})

it("keeps the longer of two cooldowns", async () => {
  const world = makeWorld({ after: { stderr: "error: Quota exhausted\n", exit: 3 } })
  const cooldown = '{"v":1,"until":"2999-01-01T00:00:00.000Z"}'
  world.write("state/cooldowns/agy.json", cooldown)
  expect(await world.call("preflight", { deep: true })).toMatchObject({
    evidence: { retry_after_seconds: 900 },
  })
  expect(world.read("state/cooldowns/agy.json")).toBe(cooldown)
})

it("runs again once a cooldown has passed, and appends after a torn ledger row", async () => {
  const world = makeWorld()
  world.write("state/cooldowns/agy.json", '{"v":1,"until":"2020-01-01T00:00:00.000Z"}')
  world.write("state/ledger.jsonl", '{"t":"torn')
  await world.call("run", { prompt: "hi" })
  expect(JSON.parse(world.read("state/ledger.jsonl").split("\n")[1]).ok).toBe(true)
})

it("launches nothing when the state folder cannot be written", async () => {
  const world = makeWorld()
  world.write("state", "a file")
  expect(await world.call("run", { prompt: "hi" })).toMatchObject({
    _tag: "ResourceFailed",
    reason: "state_unavailable",
  })
  expect(world.agy.events()).toEqual([])
})

it("passes over a lane that cannot work, and says so", async () => {
  const world = makeWorld()
  world.configure({
    lanes: { gone: { kind: "agy", bin: "/nonexistent/agy" }, old: { kind: "agy", disabled: true } },
  })
  const result = await world.json(["run", "--lane=gone", "--lane=old", "--lane=agy", "hi"])
  expect(result).toMatchObject({
    code: 0,
    lane: "agy",
    evidence: { attempts: [{ lane: "gone", reason: "agy_not_found" }] },
  })
  expect(result.stderr).toMatch(/Passing over gone for agy/)
  expect(world.ledger().map(({ provider, ok }) => [provider, ok])).toEqual([
    ["gone", false],
    ["agy", true],
  ])
})
