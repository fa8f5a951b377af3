// The real Codex and Claude Code tell their quota, and lanekeeper acts on it.
import * as Fs from "node:fs"
import { describe, expect, it } from "vitest"
import { binOf } from "../../fixtures/real/programs.js"
import { keys, vendorWorld } from "../support/RealLanes.js"

const summary = { text: "This page explains how the topic works in practice." }

const quotaOf = async (world, kind, ...flags) =>
  (await world.json(["status", "--lane", kind, ...flags])).data.lanes[0].quota

describe.each(["codex", "claude"])("%s", (kind) => {
  it.each(["newest", "oldest"])(
    "%s: tells its quota for no prompt, also with an expired token",
    async (release) => {
      const world = await vendorWorld(kind, summary, { release })
      await world.signIn("personal", { expired: true })
      expect(await quotaOf(world, kind)).toBeNull()
      expect((await quotaOf(world, kind, "--refresh")).windows).toEqual([
        { name: "5h", remaining: 0.7, resets_at: expect.any(String) },
        { name: "7d", remaining: 0.9, resets_at: expect.any(String) },
      ])
      expect(world.model.requests).toEqual([])
      expect(world.accounts.isLive(world.read(world.loginFile))).toBe(true)
      world.expectClean()
    },
  )

  it("has an unknown quota when it is signed out", async () => {
    const world = await vendorWorld(kind, summary)
    await world.signIn()
    world.accounts.revokeAll()
    const { data } = await world.json(["status", "--lane", kind, "--refresh"])
    expect(data).toMatchObject({
      lanes: [{ quota: null }],
      problems: [{ reason: "quota_unknown" }],
    })
  })

  it("stops a batch at its reserve, before the quota is spent", async () => {
    const spend = () => {
      world.accounts.quota.used += 7
      return summary
    }
    const world = await vendorWorld(kind, spend, { lane: { reserve: "30%" } })
    await world.signIn()
    world.pages(20)
    const { stderr } = await world.json(["wiki", "sync", "docs", "--out", "wiki"])
    expect(stderr).toContain(`Summaries stopped on ${kind} (reserve)`)
    expect(world.accounts.quota.used).toBeGreaterThan(70)
    expect(world.accounts.quota.used).toBeLessThan(100)
  })

  it("with billing: subscription, is given no stray key and is stopped at paid overage", async () => {
    const world = await vendorWorld(kind, summary, { lane: { billing: "subscription" } })
    await world.signIn("personal")
    world.env[keys[kind]] = world.accounts.keyOf("stray")
    expect(await world.json(["run", "hi"])).toMatchObject({ code: 0 })

    Object.assign(world.accounts.quota, { used: 100, paysOverage: true })
    await world.json(["reset", "--lane", kind])
    expect(await world.json(["run", "hi"])).toMatchObject({ code: 69, reason: "metered_billing" })
    expect(world.billed()).toEqual(["personal"])
  })

  it("leads a new user from status to a first answer", async () => {
    const world = await vendorWorld(kind, summary)
    await world.signIn()
    Fs.rmSync(world.path("home/.config"), { recursive: true })
    Fs.mkdirSync(world.path("programs"))
    Fs.symlinkSync(binOf(kind), world.path("programs", kind))
    world.env.PATH += `:${world.path("programs")}`
    const { data } = await world.json(["status"])
    expect(data.problems).toMatchObject([{ lane: "agy", command: "lanekeeper init" }])
    expect(data.first_command).toContain(`--lane ${kind}`)
    await world.json(["init"])
    expect(await world.json(["run", "hi"])).toMatchObject({ code: 0, lane: kind })
    expect((await world.json(["status"])).data).toMatchObject({ problems: [], first_command: null })
  })
})

it("records what Claude Code says of the quota, the model and the cost with each run", async () => {
  const world = await vendorWorld("claude", summary)
  await world.signIn()
  await world.json(["run", "hi"])
  expect((await quotaOf(world, "claude")).windows).toMatchObject([
    { name: "5h", remaining: 0.7 },
    { name: "7d", remaining: 0.9 },
  ])
  expect(world.ledger()).toMatchObject([
    { model: expect.stringMatching(/^claude-/), cost_usd: expect.any(Number) },
  ])
})

it("ends a task of Claude Code's that runs into paid overage, and starts no other", async () => {
  const call = { calls: [{ name: "Glob", input: { pattern: "*" } }] }
  const spend = () => {
    Object.assign(world.accounts.quota, { used: 100, paysOverage: true })
    return new Promise((resolve) => setTimeout(resolve, 500, call))
  }
  const world = await vendorWorld("claude", spend, { lane: { billing: "subscription" } })
  await world.signIn()
  expect(await world.json(["delegate", "Look around."])).toMatchObject({
    reason: "metered_billing",
    evidence: { launched: true },
  })
  const sent = world.model.requests.length
  expect(await world.json(["run", "hi"])).toMatchObject({ reason: "metered_billing" })
  expect(world.model.requests).toHaveLength(sent)
})
