// Each real program against each way that its server can fail.
import { describe, expect, it } from "vitest"
import { keyOf, kinds, realWorld } from "../support/RealLanes.js"

const about = (seconds) => expect.toSatisfy((value) => Math.abs(value - seconds) <= 90)

describe.each(kinds)("%s", (kind) => {
  const failing = async (script, options, flags = []) => {
    const world = await realWorld(kind, script, options)
    if (options?.refuses) world.model.close()
    const result = await world.json(["run", "Name a river.", ...flags])
    world.expectClean()
    expect(result.evidence.cleanup).toEqual({ status: "verified" })
    expect(world.ledger()).toMatchObject([{ provider: kind, ok: false, reason: result.reason }])
    expect(JSON.stringify([result, world.ledger()])).not.toContain(keyOf(kind))
    return { ...result, world, requests: world.model.requests.length }
  }

  it("asks for a sign-in when it has no credentials", async () => {
    const result = await failing({ failure: "dead_key" }, { keyed: false })
    expect(result).toMatchObject({
      code: 77,
      reason: "auth_required",
      evidence: { auth_route: "none" },
    })
    expect(result.command).toMatch(new RegExp(`^${kind}`))
  })

  it.each([
    ["dead_key", 77, "auth_required"],
    ["credits", 69, "credits_depleted"],
    ["bad_model", 69, "model_invalid"],
  ])("is ended at %s, before it has retried for long", async (failure, code, reason) => {
    const result = await failing(
      { failure },
      {},
      failure === "bad_model" ? ["--model", "nonesuch"] : [],
    )
    expect(result).toMatchObject({ code, reason })
    // Left alone they send from 6 to 11.
    expect(result.requests).toBeLessThanOrEqual(4)
  })

  it("cools down at a usage limit, and is not launched again", async () => {
    const { world, requests, ...result } = await failing({ failure: "usage_limit" })
    expect(result).toMatchObject({ code: 75, reason: "quota" })
    // Codex and OpenCode pass on the time of the reset. The others get our default.
    const seconds = ["codex", "opencode"].includes(kind) ? 7200 : 900
    expect(result.evidence.retry_after_seconds).toEqual(about(seconds))
    expect(await world.json(["run", "Again."])).toMatchObject({ reason: "quota" })
    expect(world.model.requests).toHaveLength(requests)
  })

  it("is pending for the server's own time at a 429", async () => {
    const result = await failing({ failure: "rate_limit" })
    expect(result).toMatchObject({ code: 75, reason: "rate_limited" })
    expect(result.evidence.retry_after_seconds).toBeGreaterThanOrEqual(40)
    expect(result.evidence.retry_after_seconds).toBeLessThanOrEqual(50)
  })

  it("is pending at a lasting 500", async () => {
    const lane = { retry_budget: "2s" }
    expect(await failing({ failure: "server" }, { lane })).toMatchObject({
      code: 75,
      reason: "capacity",
    })
  })

  it("is pending when the connection is refused", async () => {
    const lane = { retry_budget: "2s" }
    expect(await failing({}, { lane, refuses: true })).toMatchObject({
      code: 75,
      reason: "network",
    })
  })

  it("times out on a silent server, and that is no sign-in failure", async () => {
    const result = await failing({ silent: true }, {}, [
      "--timeout",
      ["gemini", "opencode"].includes(kind) ? "25s" : "6s",
    ])
    expect(result).toMatchObject({ code: 124, reason: "outer_timeout" })
    expect(result.evidence.possible_auth_hang).toBeUndefined()
  })

  it("refuses an empty answer", async () => {
    expect(await failing({ text: "" })).toMatchObject({
      code: 1,
      error: "RunFailed",
      reason: "empty_output",
    })
  })

  it("gets past one 500 within its budget", async () => {
    const world = await realWorld(kind, [{ failure: "server" }, { text: "The Nile." }])
    expect(await world.json(["run", "Name a river."])).toMatchObject({
      code: 0,
      data: { text: "The Nile." },
    })
  })
})
