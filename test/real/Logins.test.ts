// Each real program on a stored login, against its vendor's own hosts: refreshes, overlaps,
// sign-outs and outages.
import * as Fs from "node:fs"
import { setTimeout as sleep } from "node:timers/promises"
import { describe, expect, it } from "vitest"
import { canMount, runWithMount } from "../support/Mounts.js"
import { keys, kinds, releases, vendorWorld } from "../support/RealLanes.js"
import { until } from "../support/World.js"

const run = (world, ...flags) => world.json(["run", "Name a river.", ...flags])

describe.each(kinds)("%s", (kind) => {
  it("fills a wiki's index on a login that has to be refreshed first", async () => {
    const world = await vendorWorld(kind, ({ raw }) => ({
      text: `About ${/Topic \d/.exec(raw)?.[0]}.`,
    }))
    const file = await world.signIn("personal", { expired: true })
    world.pages(3)
    const result = await world.json(["wiki", "sync", "docs", "--out", "wiki", "--strict"])
    expect(result).toMatchObject({
      code: 0,
      evidence: { index_summary_auth: { auth_route: file } },
    })
    expect(world.read("wiki/Index.md")).toMatch(
      /About Topic 1\.[\s\S]*About Topic 2\.[\s\S]*About Topic 3\./,
    )
    expect(world.billed()).toEqual(["personal", "personal", "personal"])
    expect([world.accounts.refreshes, world.accounts.isLive(world.read(world.loginFile))]).toEqual([
      ["granted"],
      true,
    ])
    world.expectClean()
  })

  it.each(["fresh", "expired"])(
    "is pending offline, with an access token that is %s",
    async (age) => {
      const world = await vendorWorld(kind, {}, { lane: { retry_budget: "2s" } })
      await world.signIn("personal", { expired: age === "expired" })
      world.goOffline()
      expect(await run(world)).toMatchObject({ code: 75, reason: "network" })
      expect(world.accounts.isLive(world.read(world.loginFile))).toBe(true)
    },
  )

  it("keeps a second account's login, and its sign-in, apart from the first", async () => {
    const world = await vendorWorld(kind, { text: "The Nile." })
    await world.signIn()
    const first = world.read(world.loginFile)
    const file = await world.signIn("office", { file: "office/login.json", expired: true })
    world.configure({ token_file: file })
    world.env[keys[kind]] = world.accounts.keyOf("stray")
    expect(await run(world)).toMatchObject({ code: 0, evidence: { auth_route: file } })
    expect([world.billed(), world.accounts.isLive(world.read("office/login.json"))]).toEqual([
      ["office"],
      true,
    ])
    expect(world.read(world.loginFile)).toBe(first)
  })
})

describe.each(releases)("%s (%s)", (kind, release) => {
  it("asks for a sign-in when there is no login", async () => {
    const world = await vendorWorld(kind, {}, { release })
    expect(await run(world)).toMatchObject({
      code: 77,
      reason: "auth_required",
      evidence: { auth_route: "none" },
    })
  })

  it("asks for a sign-in when the login was revoked", async () => {
    const world = await vendorWorld(kind, {}, { release })
    await world.signIn("personal", { expired: true })
    world.accounts.revokeAll()
    expect(await run(world)).toMatchObject({
      code: 77,
      reason: "auth_required",
      command: expect.stringMatching(`^${kind}`),
    })
    world.expectClean()
  })

  it("is pending while the token endpoint is down, and keeps the login", async () => {
    const world = await vendorWorld(kind, {}, { release })
    await world.signIn("personal", { expired: true })
    world.accounts.tokenEndpoint = "down"
    expect(await run(world)).toMatchObject({ code: 75, reason: "network" })
    expect(world.accounts.isLive(world.read(world.loginFile))).toBe(true)
  })
})

describe.each(releases.filter(([kind]) => kind !== "gemini"))(
  "%s (%s), whose refresh token works once",
  (kind, release) => {
    const expiredLogin = async (options) => {
      const world = await vendorWorld(
        kind,
        { text: "The Nile." },
        { release, lane: { concurrency: 3 } },
      )
      const file = await world.signIn("personal", { expired: true, ...options })
      world.accounts.holdRefresh = () => sleep(1500)
      return { ...world, file, isLive: () => world.accounts.isLive(Fs.readFileSync(file, "utf8")) }
    }

    it.each([
      ["in its usual place", undefined],
      ["under another name", "office/login.json"],
    ])("refreshes a login %s once for three runs", async (_, file) => {
      const world = await expiredLogin({ file })
      if (file !== undefined) world.configure({ token_file: world.file })
      const results = await Promise.all([run(world), run(world), run(world)])
      expect(results.map(({ reason }) => reason)).toEqual([null, null, null])
      expect([world.accounts.refreshes, world.isLive()]).toEqual([["granted"], true])
      world.expectClean()
    })

    it("answers, and keeps the login, when the user's own CLI is refreshing it", async () => {
      const world = await expiredLogin()
      await world.json(["preflight"])
      // Our Codex loses the race at the token endpoint. Our Claude Code waits at its lock, which
      // the server cannot see.
      world.accounts.holdRefresh = () =>
        kind === "codex" ? until(() => world.accounts.refreshes.length > 5) : sleep(3000)
      const own = world.runOwnCli()
      await until(() => world.accounts.refreshes.length > 0)
      expect(await run(world)).toMatchObject({ code: 0, data: { text: "The Nile." } })
      expect([(await own).code, world.isLive()]).toEqual([0, true])
    })
  },
)

describe.runIf(canMount).each(["codex", "claude"])(
  "%s with a login that cannot be renamed over",
  (kind) => {
    const mounted = async (mode) => {
      const world = await vendorWorld(kind, { text: "The Nile." })
      const file = await world.signIn("personal", { expired: true })
      return { world, result: await runWithMount(world, file, mode) }
    }

    it.each([
      ["a bind mount", "rw"],
      ["a full disk", "full"],
    ])("saves the new token in place on %s", async (_, mode) => {
      const { world, result } = await mounted(mode)
      expect([result.code, world.accounts.isLive(world.read(world.loginFile))]).toEqual([0, true])
    })

    it("keeps the new token when the mount is read-only", async () => {
      const { world, result } = await mounted("ro")
      expect(result).toMatchObject({ code: 74, reason: "credential_not_saved" })
      const [{ kept_at }] = result.evidence.cleanup.unsaved_credentials
      expect(world.accounts.isLive(Fs.readFileSync(kept_at, "utf8"))).toBe(true)
    })
  },
)

it("asks Claude Code's user for a sign-in when the server refuses a token that was just refreshed", async () => {
  const world = await vendorWorld("claude", { failure: "dead_key" })
  await world.signIn("personal", { expired: true })
  expect(await run(world)).toMatchObject({ code: 77, reason: "auth_required" })
})

it("asks for each ChatGPT account's own model, and fetches its list once", async () => {
  const world = await vendorWorld("codex", { text: "The Nile." })
  await world.signIn("personal")
  await run(world)
  await run(world)
  await world.signIn("office")
  await run(world)
  const asked = world.model.requests.map(({ body, tools }) => [body.model, tools])
  expect(asked).toEqual(
    ["personal", "personal", "office"].map((account) => [`model-of-${account}`, []]),
  )
  expect(world.model.others.filter(({ path }) => path.includes("/codex/models"))).toHaveLength(2)
})

it("lets Codex save the token of a refresh that is under way when we are interrupted", async () => {
  const world = await vendorWorld("codex", { silent: true }, { lane: { grace: "1m" } })
  await world.signIn("personal", { expired: true })
  const { child, ended } = world.start(["run", "Name a river."])
  world.accounts.holdRefresh = () => child.kill("SIGTERM") && sleep(1500)
  expect([(await ended).code, world.accounts.isLive(world.read(world.loginFile))]).toEqual([
    143,
    true,
  ])
  world.expectClean()
})

// They share one wait, since each takes the whole of its limit.
it("is pending on each program when the token endpoint never answers", async () => {
  const reasonOf = async (kind) => {
    const world = await vendorWorld(kind, {})
    await world.signIn("personal", { expired: true })
    world.accounts.tokenEndpoint = "silent"
    return (await run(world, "--timeout", "1m")).reason
  }
  expect(await Promise.all(kinds.map(reasonOf))).toEqual(kinds.map(() => "network"))
})

it("does not take the built-in models, which Codex lists during an outage, for the account's", async () => {
  const world = await vendorWorld("codex", { text: "The Nile." })
  await world.signIn("personal", { expired: true })
  world.accounts.tokenEndpoint = "down"
  await run(world)
  world.accounts.tokenEndpoint = "up"
  expect(await run(world)).toMatchObject({ code: 0 })
  const refused = world.model.others.filter(
    ({ path, account, raw }) => path.endsWith("/responses") && account && raw,
  )
  expect(refused).toEqual([])
})
