// The binary, through the official SDK's client.
import * as Fs from "node:fs"
import { Client } from "@modelcontextprotocol/client"
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio"
import { execa, execaSync } from "execa"
import { expect, it, onTestFinished } from "vitest"
import { startCollector } from "../support/Collector.js"
import { makeSite, minutes } from "../support/Loops.js"
import { describeWithRedis } from "../support/Redis.js"
import { binary, isRunning, makeWorld, signInCommand, until } from "../support/World.js"

const connect = async (world, args = []) => {
  Fs.mkdirSync(world.path("project"), { recursive: true })
  const server = {
    command: process.execPath,
    args: [binary, "mcp", ...args],
    cwd: world.path("project"),
  }
  const transport = new StdioClientTransport({ ...server, env: world.env, stderr: "ignore" })
  const client = new Client({ name: "test", version: "1" })
  // Whatever on stdout is not the protocol's ends up here.
  const errors = []
  client.onerror = (error) => errors.push(error.message)
  await client.connect(transport)
  onTestFinished(() => client.close())
  // From the list, the client learns the schema against which it checks each result.
  const { tools } = await client.listTools()
  const call = async (name, args, options = undefined) => {
    const { structuredContent, content, isError } = await client.callTool(
      { name, arguments: args },
      options,
    )
    expect(JSON.parse(content[0].text)).toEqual(structuredContent)
    return { ...structuredContent, isError }
  }
  return { client, tools, call, errors, pid: transport.pid }
}

it("refuses a script in place of a model", async () => {
  const world = makeWorld()
  world.scripts({ local: "echo {model}" })
  const { call } = await connect(world)
  expect(await call("run", { prompt: "hi", model: "m; touch $ROOT/ran" })).toMatchObject({
    reason: "usage",
  })
  expect(world.exists("ran")).toBe(false)
})

const stubborn = { thinksMillis: 100_000, mischief: ["daemon", "ignoreSigterm"] }
const thinking = (world, count = 1) =>
  until(() => world.agy.events().filter(({ name }) => name === "context").length === count)

it("serves each tool with progress, brings a sign-in to the agent, and cleans up after a cancel and a close", async () => {
  const world = makeWorld()
  world.env.PATH += ":/usr/bin:/bin"
  world.write("home/.gitconfig", "[user]\nname = test\nemail = test@example.com\n")
  const { client, tools, call, errors, pid } = await connect(world)
  expect(tools.map(({ name }) => name)).toEqual([
    "preflight",
    "run",
    "wiki_sync",
    "work_publish",
    "health",
    "status",
    "loop_diagnose",
  ])
  for (const argument of tools.flatMap(({ inputSchema }) =>
    Object.values(inputSchema.properties),
  )) {
    expect(argument).toHaveProperty("description")
  }
  expect(await call("preflight", {})).toMatchObject({ ok: true, lane: "agy", isError: false })
  expect((await call("wiki_sync", { docs: "..", out: "wiki" })).guidance).toContain(
    `outside ${world.path("project")}.`,
  )

  world.agy.become({ waitsFor: world.path("go") })
  const reports = []
  const onprogress = (report) => reports.push(report) === 2 && world.write("go", "")
  expect(await call("run", { prompt: "hi", timeout: "2m" }, { onprogress })).toMatchObject({
    data: { text: "Heard 2 bytes." },
    evidence: { cleanup: { status: "verified" } },
  })
  expect(reports.slice(0, 2)).toMatchObject([{ progress: 1 }, { progress: 2 }])

  world.agy.become(stubborn)
  const cancel = new AbortController()
  const cancelled = call("run", { prompt: "hi" }, { signal: cancel.signal })
  await thinking(world, 2)
  cancel.abort()
  await expect(cancelled).rejects.toThrow()
  await until(() => world.ledger().at(-1).status === "interrupted")
  world.expectClean()

  world.agy.become({ revoked: true })
  world.write("project/docs/a.md", "# A\n\nText.\n")
  expect(await call("wiki_sync", { docs: "docs", out: "wiki" }, { onprogress })).toMatchObject({
    isError: true,
    status: "need_input",
    command: signInCommand,
    data: { pages: { added: 1 } },
  })
  expect(reports.map(({ message }) => message)).toContain("pages: 1 of 1")

  const git = execaSync({ cwd: world.path("project/wiki"), env: world.env, extendEnv: false })
  git`git init`
  expect(
    await call("work_publish", { docs: "docs", out: "wiki", push: false, message: "Sync" }),
  ).toMatchObject({
    ok: true,
    data: { wiki_sync: { auth_command: signInCommand } },
  })
  expect(git`git log --format=%s`.stdout).toBe("Sync")

  expect(await call("status", { lane: "agy" })).toMatchObject({
    ok: true,
    data: { lanes: [{ lane: "agy", installed: true }] },
  })
  expect(await call("health", {})).toMatchObject({
    isError: false,
    reason: "needs_repair",
    data: { findings: expect.arrayContaining([expect.objectContaining({ id: "auth_required" })]) },
  })
  expect(errors).toEqual([])

  world.agy.become(stubborn)
  const unanswered = expect(call("run", { prompt: "hi" })).rejects.toThrow()
  await thinking(world, 3)
  await client.close()
  await unanswered
  await until(() => !isRunning(pid))
  world.expectClean()
  expect(world.ledger().at(-1).status).toBe("interrupted")
})

it("keeps paths inside its roots, and offers nothing that runs a command or discards a page", async () => {
  const world = makeWorld()
  for (const page of ["project/docs/a.md", "project-2/a.md", "secret/a.md", "wikis/keep"])
    world.write(page, "# A\n")
  Fs.symlinkSync(world.path("secret"), world.path("project/link"))
  Fs.symlinkSync(world.path("secret/new"), world.path("project/dangling"))
  Fs.symlinkSync(world.path("wikis"), world.path("alias"))
  const { call } = await connect(world, ["--root", ".", "--root", "../alias"])
  const sync = (args) => call("wiki_sync", { docs: "docs", out: "wiki", lane: "extract", ...args })

  const outside = [
    "..",
    "../project-2",
    "docs/../../secret",
    world.path("secret"),
    "~",
    "link",
    "link/not/yet",
  ]
  for (const args of outside.flatMap((path) => [{ docs: path }, { out: path }])) {
    expect(await sync(args)).toMatchObject({
      reason: "usage",
      guidance: expect.stringMatching(/leads outside/),
    })
  }
  for (const args of [
    { out: "dangling" },
    { out: "a\0b" },
    { force: true },
    { command: ["sh"] },
    { docs: 5 },
  ]) {
    expect((await sync(args)).error).toMatch(/InvalidInput|ResourceFailed/)
  }
  expect(Fs.readdirSync(world.path("secret"))).toEqual(["a.md"])
  expect(await sync({ out: "../wikis/not/yet" })).toMatchObject({ ok: true })
  expect(world.exists("wikis/not/yet/a.md")).toBe(true)

  for (const [name, args] of [
    ["work_publish", { docs: "docs", out: "link" }],
    ["health", { ledger: ["docs/a.md", "link/a.md"] }],
  ]) {
    expect((await call(name, args)).guidance).toMatch(/leads outside/)
  }

  for (const [args, words] of [
    [{ out: "wiki", repo: world.path("secret") }, /^repo: is unexpected/],
    [{ out: "wiki", force: true }, /^force: is unexpected/],
    [{}, /^out: is missing/],
    [{ out: "https://wiki.invalid/acme.wiki.git" }, /takes a folder/],
  ]) {
    expect((await call("work_publish", { docs: "docs", ...args })).guidance).toMatch(words)
  }
  expect(await sync({ host: "gitlab" })).toMatchObject({ data: { host: "gitlab" } })
})

it("delegates only when it is allowed to, inside its roots, and runs no command", async () => {
  const world = makeWorld({ tools: ["write_file"], writes: "note.txt" })
  world.write("secret/a.md", "# A\n")
  expect((await connect(world)).tools.map(({ name }) => name)).not.toContain("delegate")

  const { call } = await connect(world, ["--allow-delegate"])
  for (const args of [
    { allow: "all" },
    { check: "true" },
    { cwd: "../secret" },
    { input: "../secret/a.md" },
  ]) {
    expect(await call("delegate", { prompt: "Go.", ...args })).toMatchObject({ reason: "usage" })
  }
  expect(world.agy.launches()).toEqual([])
  expect(await call("delegate", { prompt: "Go." })).toMatchObject({
    data: { changed_files: ["note.txt"] },
  })
  expect(world.exists("project/note.txt")).toBe(true)
})

it("diagnoses a loop in a folder, and reads nothing outside the roots", async () => {
  const world = makeWorld()
  for (const name of ["project/a", "project/b", "outside"])
    world.write(`${name}/PRD.md`, "- [ ] One")
  const { call } = await connect(world)
  const { data } = await call("loop_diagnose", { dir: "a", tasks: "PRD.md" })
  expect(data.loops).toMatchObject([{ diagnosis: "STOPPED" }])
  for (const options of [
    { dir: "../outside" },
    { dir: "a", log: world.path("outside/PRD.md") },
    { dir: ["a", "b"], tasks: "../../outside/PRD.md" },
  ])
    expect((await call("loop_diagnose", options)).guidance).toMatch(/leads outside/)
})

describeWithRedis("loop_diagnose", () => {
  it("changes nothing until it is told to fix, and exports the fix as a span", async () => {
    const [site, collector] = [await makeSite(), await startCollector()]
    await site.run("a", "story.passed")
    await site.age(minutes(3))
    const env = { ...site.world.env, OTEL_EXPORTER_OTLP_ENDPOINT: collector.url }
    const { call, client } = await connect({ ...site.world, env })

    expect(await site.untouched(() => call("loop_diagnose", {}))).toMatchObject({
      isError: false,
      reason: "needs_repair",
      command: "lanekeeper loop diagnose a --fix",
      data: { loops: [{ loop_id: "a", diagnosis: "CHAIN_BROKEN", fix_applied: false }] },
    })
    expect(await call("loop_diagnose", { id: "../a" })).toMatchObject({
      isError: true,
      reason: "usage",
    })
    expect(await call("loop_diagnose", { id: "a", fix: true })).toMatchObject({
      data: { loops: [{ fix_applied: true }] },
    })
    await site.settled("a")

    const fix = await until(() => collector.spans().find(({ name }) => name === "Repair.apply"))
    expect(fix.attributes).toEqual({
      loop_id: "a",
      fix_action: "refire-plan",
      reason: "CHAIN_BROKEN",
      status: "ok",
    })
    expect(collector.requests.map(({ body }) => body).join()).not.toMatch(
      /Shop|Second|lk-test|127\.0/,
    )
    await client.close()
  })
})

// Without the client, which passes over a line that is not JSON.
it("cleans up on SIGTERM, and writes nothing but the protocol on stdout", async () => {
  const world = makeWorld(stubborn)
  const server = execa(process.execPath, [binary, "mcp", "--verbose"], {
    env: world.env,
    extendEnv: false,
    reject: false,
  })
  onTestFinished(() => void server.kill("SIGKILL"))
  const send = (id, method, params) =>
    server.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id, method, params })}\n`)
  send(1, "initialize", {
    protocolVersion: "2025-06-18",
    capabilities: {},
    clientInfo: { name: "test", version: "1" },
  })
  send(2, "tools/call", { name: "run", arguments: { prompt: "hi" } })
  await thinking(world)
  process.kill(server.pid, "SIGTERM")
  const { exitCode, stdout } = await server
  world.expectClean()
  expect(exitCode).toBe(143)
  expect(stdout.split("\n").map(JSON.parse)).toMatchObject([
    { id: 1, result: { serverInfo: { name: "lanekeeper" } } },
  ])
})
