// A lane's reserve and billing, on the simulated agy and on stand-ins. The real CLIs are in test/real/.
import { it } from "@effect/vitest"
import { FastCheck as fc } from "effect"
import { describe, expect } from "vitest"
import * as Rules from "../../../src/runner/quota/Rules.js"
import { quotaOf } from "../../support/AgyQuota.js"
import { startReceiver } from "../../support/Receiver.js"
import { makeWorld } from "../../support/World.js"

const promptsOf = (world) => world.agy.launches().map(({ prompt }) => prompt)

const ageReading = (world) => {
  const known = JSON.parse(world.read("state/quota/agy.json"))
  world.write(
    "state/quota/agy.json",
    JSON.stringify({ ...known, read_at: new Date(Date.now() - 360_000) }),
  )
}

describe("a reserve", () => {
  it("holds the lane until the reset, for its own models alone, and is no fault", async () => {
    const world = makeWorld({ quota: quotaOf(0.15) }, { lane: { reserve: "20%" } })
    const held = { _tag: "Pending", reason: "reserve" }
    const error = await world.call("run", { prompt: "hi" })
    expect(error).toMatchObject({
      ...held,
      guidance: expect.stringMatching(/15% of its 5h gemini .* keeps 20% .* in 2h\./),
    })
    expect(error.evidence.retry_after_seconds).toBeGreaterThan(7100)
    expect(await world.call("preflight")).toMatchObject(held)
    expect(await world.call("delegate", { prompt: "hi", cwd: world.root })).toMatchObject(held)
    expect(await world.call("exec", { lane: "agy", command: ["/bin/true"] })).toMatchObject(held)
    expect(promptsOf(world)).toEqual(["/usage"])
    expect((await world.call("health")).data.lanes).toMatchObject([{ state: "idle" }])
    expect(await world.call("run", { prompt: "hi", model: "claude-opus" })).toHaveProperty(
      "data.text",
    )
  })

  it("names the window that is reset last", async () => {
    const world = makeWorld({ quota: quotaOf(0.15) }, { lane: { reserve: "95%" } })
    expect((await world.call("run", { prompt: "hi" })).guidance).toMatch(/90% of its 7d .* in \dd/)
  })

  it("reads again when its reading is old, and sends an alert for each change", async () => {
    const receiver = await startReceiver()
    const world = makeWorld({
      quota: quotaOf(0.15),
      rules: [{ fromLaunch: 2, quota: quotaOf(0.9) }],
    })
    world.configure({ lanes: { agy: { reserve: "20%" } }, alerts: [{ url: receiver.url }] })
    await world.call("run", { prompt: "hi" })
    ageReading(world)
    expect(await world.call("run", { prompt: "hi" })).toHaveProperty("data.text")
    expect(receiver.events()).toEqual(["agy quota_low", "agy recovered"])
  })

  it("lets the run go with a warning if no reading can be had, and never asks an old agy", async () => {
    const world = makeWorld({ version: "1.1.10" }, { lane: { reserve: "20%" } })
    const { code, stderr } = await world.cli(["run", "hi"])
    expect([code, stderr]).toEqual([0, expect.stringMatching(/reserve may be spent.*1\.1\.11/)])
    expect(promptsOf(world)).toEqual(["hi"])
  })

  it.each([
    [0.5, undefined],
    [0.01, "quota"],
  ])("with %d left, leaves a cooldown as %s", async (left, reason) => {
    const world = makeWorld({ quota: quotaOf(left) }, { lane: { reserve: "0%" } })
    world.write("state/cooldowns/agy.json", JSON.stringify({ v: 1, until: "2999-01-01T00:00:00Z" }))
    expect((await world.call("run", { prompt: "hi" })).reason).toBe(reason)
  })

  it.each([0.2, "20", "100%", "-5%"])("is not %j", async (reserve) => {
    const { guidance } = await makeWorld({}, { lane: { reserve } }).json(["status"])
    expect(guidance).toMatch(/lanes\.agy\.reserve: .*"20%"/)
  })
})

it.prop(
  "reads often enough that a batch passes its reserve by one run at most",
  [fc.integer({ min: 1, max: 150 }), fc.integer({ min: 5, max: 60 })],
  ([costPerMille, reservePercent]) => {
    const [cost, reserve] = [costPerMille / 1000, reservePercent / 100]
    const lane = { kind: {}, settings: { reserve } }
    let [left, known, queries, runs] = [1, undefined, 0, 0]
    while (left > -1) {
      if (Rules.isStale(lane, known, 0)) {
        const reading = {
          windows: [{ name: "5h", remaining: Math.round(left * 100) / 100, resets_at: null }],
        }
        known = {
          reading,
          read_at: new Date(0),
          runs: 0,
          runs_allowed: Rules.runsAllowed(lane, known, reading),
        }
        queries++
      }
      if (Rules.below(reserve, known.reading.windows).length > 0) break
      known.runs++
      runs++
      left -= cost
    }
    expect(left).toBeGreaterThan(reserve - cost - 0.006)
    if (runs > 400) expect(queries).toBeLessThan(runs / 4)
  },
  { fastCheck: { seed: 18 } },
)

describe("billing: subscription", () => {
  const login = JSON.stringify({ claudeAiOauth: { refreshToken: "made-up" } })

  it("keeps a stray key and a cloud switch from a command, but not a subscription's token", async () => {
    const env = {
      ANTHROPIC_API_KEY: "sk-a",
      CLAUDE_CODE_USE_BEDROCK: "1",
      CLAUDE_CODE_OAUTH_TOKEN: "token",
    }
    const world = makeWorld({}, { env })
    world.write("home/.claude/.credentials.json", login)
    world.configure({ lanes: { claude: { billing: "subscription" } } })
    const print = Object.keys(env)
      .map((name) => `$${name}`)
      .join(",")
    const { stdout } = await world.cli([
      "exec",
      "--lane",
      "claude",
      "--",
      "/bin/sh",
      "-c",
      `echo ${print}`,
    ])
    expect(stdout).toBe(",,token\n")
  })

  it.each([
    ["claude", "home/.claude.json", '{"primaryApiKey":"sk-console"}'],
    ["codex", "home/.codex/auth.json", '{"auth_mode":"apikey","OPENAI_API_KEY":"sk-a"}'],
  ])("refuses %s a stored login that is a key", async (lane, file, text) => {
    const world = makeWorld()
    world.write(file, text)
    world.configure({ lanes: { [lane]: { billing: "subscription" } } })
    const error = await world.call("exec", { lane, command: ["/bin/true"] })
    expect(error).toMatchObject({
      _tag: "LaneUnavailable",
      reason: "metered_billing",
      evidence: { launched: false },
    })
  })
})
