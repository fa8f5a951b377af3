import * as Fs from "node:fs"
import { describe, expect, it } from "vitest"
import { quotaOf } from "../../support/AgyQuota.js"
import { describeWithRedis, startRedis } from "../../support/Redis.js"
import { makeWorld, quotaLine, signInCommand, until } from "../../support/World.js"

const laneIn = ({ data }, name) => data.lanes.find(({ lane }) => lane === name)

const addClaude = (world) =>
  Fs.chmodSync(world.write("bin/claude", "#!/bin/sh\necho 2.1.300\n"), 0o755)

it("shows every lane to a new user, spends no prompt, and gives a first command", async () => {
  const world = makeWorld()
  Fs.rmSync(world.path("home/.config"), { recursive: true })
  const { code, stdout } = await world.cli(["status"])
  expect(code).toBe(0)
  expect(stdout).toMatch(/^agy +[\d.]+ +~\/\.gemini\S+ \(subscription\) +idle +unknown$/m)
  expect(stdout).toMatch(/^codex +not installed +- +idle +-$/m)
  expect(stdout).toContain('lanekeeper run "Name three rivers." --lane agy')
  expect(stdout).not.toMatch(/█|░|^command|npm install/m)
  expect(world.agy.launches()).toEqual([])

  await world.call("status")
  expect(world.agy.events().filter(({ name }) => name === "version")).toHaveLength(1)
})

it("lists a configured built-in lane once, and offers no lane that is cooling down", async () => {
  const world = makeWorld()
  world.write("state/cooldowns/agy.json", JSON.stringify({ v: 1, until: "2999-01-01T00:00:00Z" }))
  const { data } = await world.call("status")
  expect(data.lanes.map(({ lane }) => lane)).toEqual([
    "agy",
    "codex",
    "gemini",
    "claude",
    "opencode",
  ])
  expect(data.first_command).toBeNull()
})

it("counts only the quota of the lane's own models, and none on a key", async () => {
  const world = makeWorld({ quota: quotaOf(0.1) }, { lane: { model: "claude-opus" } })
  expect(laneIn(await world.call("status", { refresh: true }), "agy").quota_left).toBe(1)

  addClaude(world)
  const known = JSON.parse(world.read("state/quota/agy.json"))
  known.reading.windows = [{ name: "5h", remaining: 0.1, resets_at: "2999-01-01T00:00:00Z" }]
  world.write("state/quota/claude.json", JSON.stringify(known))
  world.configure({ lanes: { claude: { reserve: "20%", env: { ANTHROPIC_API_KEY: "made-up" } } } })
  const shown = await world.call("status", { lane: "claude" })
  expect(shown.data).toMatchObject({ lanes: [{ quota: null, quota_left: null }], problems: [] })
})

it("reads the quota on request, keeps it, and shows no window that has been reset", async () => {
  const world = makeWorld({ quota: quotaOf(0.004) })
  const { stdout } = await world.cli(["status", "--refresh", "--lane", "agy"])
  expect(stdout).toMatch(/5h gemini +█░{9} +0% left +resets in 2h( \dm)?, read \d+s ago/)
  const { quota } = laneIn(await world.call("status"), "agy")
  expect(quota.windows).toEqual([
    { name: "7d gemini", remaining: 0.9, resets_at: expect.any(String) },
    { name: "5h gemini", remaining: 0.004, resets_at: expect.any(String) },
    { name: "7d claude/gpt", remaining: 1, resets_at: null },
  ])

  const known = JSON.parse(world.read("state/quota/agy.json"))
  known.reading.windows = [{ name: "5h", remaining: 0, resets_at: new Date(Date.now() - 1) }]
  world.write("state/quota/agy.json", JSON.stringify(known))
  expect(laneIn(await world.call("status"), "agy").quota).toBeNull()
})

it("adds up the window's rows, and lists the latest failures", async () => {
  const world = makeWorld()
  const ago = (hours) => new Date(Date.now() - hours * 3_600_000).toISOString()
  const row = (hours, more) =>
    JSON.stringify({
      v: 1,
      t: ago(hours),
      provider: "claude",
      op: "run",
      status: "ok",
      launched: true,
      ...more,
    })
  const paid = { in: 1000, cached: 400, out: 7, cost_usd: 0.1 }
  const failed = {
    status: "error",
    ok: false,
    reason: "exit_code",
    label: "night\u001b[2J",
    stderrTail: "boom",
  }
  const busy = { status: "concurrency", ok: false, launched: false, reason: "concurrency" }
  const rows = [
    row(30, paid),
    row(3, paid),
    row(2, { ...paid, cost_usd: 0.2 }),
    row(1.5, failed),
    row(1, busy),
    row(1, { provider: "nightly" }),
    row(1, { provider: "../x" }),
  ]
  world.write("state/ledger.jsonl", `${rows.join("\n")}\n`)

  const shown = await world.call("status")
  expect(shown.data.lanes.map(({ lane }) => lane)).toEqual([
    "agy",
    "codex",
    "gemini",
    "claude",
    "opencode",
    "nightly",
  ])
  expect(laneIn(shown, "claude")).toMatchObject({
    state: "unsteady",
    usage: { runs: 3, input_tokens: 2000, cached_tokens: 800, output_tokens: 14, cost_usd: 0.3 },
  })
  expect(laneIn(shown, "nightly")).toMatchObject({
    kind: null,
    installed: null,
    usage: { cost_usd: null },
  })
  expect(shown.data.recent).toMatchObject([
    { lane: "claude", reason: "exit_code", message: "boom" },
  ])
  expect(laneIn(await world.call("status", { since: "2d" }), "claude").usage.runs).toBe(4)
  expect((await world.cli(["status"])).stdout).toMatch(
    /claude +3 +2,000 +800 +14 +\$0\.30.*1h 3\dm ago +claude +run \(night\uFFFD/s,
  )
  expect(await world.call("status", { lane: "cldue" })).toMatchObject({ _tag: "InvalidInput" })
})

it("writes the model and the label of a run into its row", async () => {
  const world = makeWorld()
  await world.call("run", { prompt: "hi", model: "gemini-pro", label: "tickets" })
  expect(world.ledger()).toMatchObject([{ model: "gemini-pro", label: "tickets" }])
})

describe("a problem", () => {
  const problemsOf = async (world) => (await world.call("status")).data.problems

  it("is a token that was refused, until it is replaced", async () => {
    const world = makeWorld({ revoked: true, rules: [{ fromLaunch: 3, revoked: false }] })
    await world.call("run", { prompt: "hi" })
    expect(await problemsOf(world)).toMatchObject([
      { reason: "auth_required", command: signInCommand },
    ])
    expect(await world.call("preflight")).toMatchObject({ _tag: "AuthRequired" })

    const methodOf = async () => (await world.call("preflight")).evidence.preflight_method
    expect([await methodOf(), await methodOf()]).toEqual(["canary", "token_file_fast_path"])
  })

  it("is no longer a refused token once that has given an answer", async () => {
    const world = makeWorld({ revoked: true })
    await world.call("run", { prompt: "hi" })
    world.agy.become({})
    await world.call("run", { prompt: "hi" })
    expect(await problemsOf(world)).toEqual([])
  })

  it("is a key that outranks a login, unless billing withholds it", async () => {
    const world = makeWorld({}, { env: { ANTHROPIC_API_KEY: "sk-made-up" } })
    addClaude(world)
    expect(await problemsOf(world)).toEqual([])
    world.write("home/.claude/.credentials.json", '{"claudeAiOauth":{"refreshToken":"made-up"}}')
    const shown = await world.call("status")
    expect(shown.data.problems).toMatchObject([{ lane: "claude", reason: "key_outranks_login" }])
    expect(laneIn(shown, "claude")).toMatchObject({
      auth_route: "ANTHROPIC_API_KEY",
      metered: true,
    })

    world.configure({ lanes: { claude: { billing: "subscription" } } })
    const held = await world.call("status")
    expect([held.data.problems, laneIn(held, "claude").metered]).toEqual([[], false])
  })

  it("is a missing default lane, whose error names the CLIs that are there", async () => {
    const world = makeWorld()
    Fs.rmSync(world.path("bin/agy"))
    addClaude(world)
    const error = await world.call("run", { prompt: "hi" })
    expect(error).toMatchObject({ reason: "agy_not_found", command: "lanekeeper init" })
    expect(error.guidance).toContain("has claude: add --lane claude")
    const [problem] = await problemsOf(world)
    const [finding] = (await world.call("health")).data.findings
    for (const text of [problem.guidance, finding.fixTask])
      expect(text).toContain("lanes.agy.disabled")

    await world.json(["init", "--force"])
    expect((await problemsOf(world))[0]).toMatchObject({ lane: "agy", command: null })
  })

  it("is named once, however many runs it has failed", async () => {
    const world = makeWorld({}, { signedIn: false })
    for (const prompt of ["a", "b", "c"]) await world.call("run", { prompt })
    expect(await problemsOf(world)).toMatchObject([{ lane: "agy", reason: "auth_required" }])
  })

  it("of one lane's settings does not hide the others", async () => {
    const world = makeWorld()
    world.configure({ lanes: { odd: { kind: "command" } } })
    expect(await problemsOf(world)).toMatchObject([{ lane: "odd", reason: "config_invalid" }])
  })
})

/** `second` may be another machine. */
const showsWork = async (first, second) => {
  for (const world of [first, second]) world.configure({ lanes: { one: { concurrency: 1 } } })
  const exec = (lane, label, script) =>
    first.start([
      "exec",
      "--lane",
      lane,
      "--label",
      label,
      "--wait",
      "3h",
      "--",
      "/bin/sh",
      "-c",
      script,
    ])
  await exec("agy", "spends", `echo "error: ${quotaLine("2h")}" >&2; exit 1`).ended
  const holder = exec("one", "holds", ": >held; until [ -e go ]; do /bin/sleep 0.05; done")
  await until(() => first.exists("held"))
  const [queued, sleeper] = [exec("one", "queues", ":"), exec("agy", "sleeps", ":")]

  const shown = await until(async () => {
    const status = await second.call("status")
    return status.data.lanes.flatMap(({ waiting }) => waiting).length === 2 && status
  })
  expect(laneIn(shown, "one")).toMatchObject({
    running: [{ label: "holds", pid: holder.child.pid }],
    waiting: [{ label: "queues" }],
  })
  expect(laneIn(shown, "agy")).toMatchObject({
    state: "waiting",
    running: [],
    waiting: [{ label: "sleeps" }],
    cooldown_until: expect.any(String),
  })

  sleeper.child.kill("SIGKILL")
  first.write("go", "")
  await Promise.all([holder, queued, sleeper].map(({ ended }) => ended))
  expect(await second.call("reset", { lane: "agy" })).toMatchObject({ data: { lifted: true } })
  expect(laneIn(await first.call("status"), "agy")).toMatchObject({
    waiting: [],
    cooldown_until: null,
  })
}

it("lists what runs and waits, by its label", async () => {
  const world = makeWorld()
  await showsWork(world, world)
})

describeWithRedis("in Redis", () => {
  it("shows the work, the cooldowns and the quota of all machines", async () => {
    const env = { LANEKEEPER_STATE_URL: (await startRedis()).url }
    const [first, second] = [1, 2].map(() => makeWorld({ quota: quotaOf(0.5) }, { env }))
    await showsWork(first, second)
    await first.call("status", { refresh: true })
    expect(laneIn(await second.call("status"), "agy").quota.windows).toHaveLength(3)
  })
})
