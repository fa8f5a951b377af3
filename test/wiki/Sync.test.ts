// The summary stage of a sync, against the simulated agy.
import { describe, expect, it } from "vitest"
import { cells, summarised, sync, withPages } from "../support/Wiki.js"
import {
  keyringWorld,
  makeWorld,
  quotaLine,
  rowsOf,
  signInCommand,
  until,
} from "../support/World.js"

const logged = (evidence, name) =>
  rowsOf(evidence.progress_log).filter(({ event }) => event === name)
const topics = (world) =>
  world.agy.launches().map(({ prompt }) => Number(/# Topic (\d+)/.exec(prompt)?.[1]))

it("stops 51 pages on a signed-out agy after one launch, with the pages synced and the index untouched", async () => {
  const world = withPages(51, makeWorld({}, { signedIn: false }))
  world.write("wiki/Index.md", "Mine.\n")
  const result = await world.json(["wiki", "sync", "docs", "--out", "wiki"])

  expect(result).toMatchObject({
    code: 77,
    status: "need_input",
    command: signInCommand,
    data: { pages: { added: 51 } },
  })
  // The evidence stands alone, for a caller that passes it on without the status.
  expect(result.evidence).toMatchObject({
    failed_stage: "index_summary_auth",
    failure_reason: "auth_required",
    next_recommendation: result.guidance,
    auth_command: signInCommand,
    index_summaries: [],
    index_page_update: { total_attempts: 0, succeeded: 0, failed: 0, skipped: 0 },
    index_summary_auth: {
      status: "need_input",
      reason: "auth_required",
      guidance: result.guidance,
      auth_marker: "required",
    },
  })
  expect(logged(result.evidence, "index_auth_preflight")).toMatchObject([
    {
      status: "need_input",
      reason: "auth_required",
      preflight_method: "canary",
      possible_auth_hang: false,
      command: signInCommand,
    },
  ])
  expect(world.agy.launches().map(({ prompt }) => prompt)).toEqual(["Reply with exactly OK."])
  expect([world.read("wiki/Index.md"), world.read("wiki/page-51.md")]).toEqual([
    "Mine.\n",
    world.read("docs/page-51.md"),
  ])
  expect(result.stderr).toMatch(/^warning: .*auth_required/)
  expect(world.ledger()).toHaveLength(1)
  world.expectClean()
})

it("fills the rows on a healthy lane, logs each step and leaves nothing behind", async () => {
  const world = withPages(3, makeWorld())
  const { evidence } = await sync(world)
  expect(cells(world)).toEqual([1, 2, 3].map((page) => `This page is about Topic ${page}.`))
  expect(logged(evidence, "index_auth_preflight")).toMatchObject([
    {
      status: "ok",
      reason: null,
      preflight_method: "token_file_fast_path",
      auth_marker: "token_file",
    },
  ])
  expect([...new Set(rowsOf(evidence.progress_log).map(({ event }) => event))]).toEqual([
    "sync_start",
    "page_sync",
    "pages_synced",
    "index_auth_preflight",
    "index_summary",
    "index_page_update",
    "sync_end",
  ])
  expect(world.agy.launches()).toHaveLength(3)
  world.expectClean()
})

it("goes on after one canary for an account in the keyring", async () => {
  const world = withPages(2, keyringWorld())
  const { evidence } = await sync(world)
  expect(logged(evidence, "index_auth_preflight")).toMatchObject([
    { status: "ok", preflight_method: "canary", auth_marker: "success" },
  ])
  expect([summarised(world).length, world.agy.launches().length]).toEqual([2, 3])
})

it("asks for a sign-in when the canary hangs", async () => {
  const world = withPages(
    2,
    keyringWorld({ before: { hang: true } }, { lane: { canary_timeout: "1s" } }),
  )
  const { _tag, evidence } = await sync(world)
  expect([_tag, world.exists("wiki/Index.md")]).toEqual(["AuthRequired", false])
  expect(logged(evidence, "index_auth_preflight")).toMatchObject([
    { reason: "auth_canary_timeout", possible_auth_hang: true },
  ])
})

it("spends one launch on a dead token, and syncs the rows", async () => {
  const world = withPages(5, makeWorld({ revoked: true }))
  expect(await sync(world)).toMatchObject({
    _tag: "AuthRequired",
    evidence: {
      failed_stage: "index_summary_auth",
      auth_command: signInCommand,
      index_summaries: [{ path: "page-01.md", status: "failed", reason: "auth_required" }],
    },
  })
  expect([cells(world).length, world.agy.launches().length]).toEqual([5, 1])
})

it("syncs the rows and stays ok when the preflight fails or is skipped", async () => {
  const missing = withPages(2, makeWorld({}, { lane: { bin: "/nonexistent/agy" } }))
  const result = await missing.json(["wiki", "sync", "docs", "--out", "wiki"])
  expect(result).toMatchObject({
    code: 0,
    evidence: { failed_stage: "index_summary_auth", failure_reason: "agy_not_found" },
  })
  expect(result.stderr).toContain(result.evidence.next_recommendation)

  expect(await missing.json(["wiki", "sync", "docs", "--out", "wiki", "--strict"])).toMatchObject({
    code: 1,
    error: null,
    reason: "summaries_missing",
  })

  const spent = withPages(
    2,
    keyringWorld({ before: { stderr: `error: ${quotaLine("1h")}\n`, exit: 3 } }),
  )
  const { evidence } = await sync(spent)
  expect(evidence).toMatchObject({
    failure_reason: "quota",
    index_summary_retry_after_seconds: 3600,
    index_summaries: [],
  })
  expect(evidence).not.toHaveProperty("failed_stage")
  for (const world of [missing, spent])
    expect(cells(world)).toEqual(["*No summary yet*", "*No summary yet*"])
})

describe("a fault of the lane ends the summaries and keeps the finished ones", () => {
  const onPage = { failed_stage: "index_summary" }
  it.each([
    [
      "quota",
      { after: { stderr: `error: ${quotaLine("1h")}\n`, exit: 3 } },
      { index_summary_retry_after_seconds: 3600 },
    ],
    [
      "credits_depleted",
      { after: { stderr: "error: Your AI credits balance is too low to continue.\n", exit: 3 } },
      onPage,
    ],
    ["version_drift", { mischief: ["selfUpdate"] }, onPage],
    ["tool_ran", { tools: ["search_web"], ignoresPreToolUse: true }, onPage],
  ])("%s", async (failure_reason, fault, evidence) => {
    const world = withPages(6, makeWorld({ rules: [{ fromLaunch: 2, ...fault }] }))
    const result = await sync(world, { concurrency: 1 })
    expect(result).not.toHaveProperty("_tag")
    expect(result.evidence).toMatchObject({ failure_reason, ...evidence })
    expect([cells(world).length, summarised(world).length, world.agy.launches().length]).toEqual([
      6, 1, 2,
    ])
  })

  it("startup_hang", async () => {
    const world = withPages(
      3,
      makeWorld({ before: { hang: true } }, { lane: { canary_timeout: "1s" } }),
    )
    expect((await sync(world)).evidence).toMatchObject({
      ...onPage,
      index_summaries: [{ status: "timeout", reason: "startup_hang" }],
    })
  })

  it("an unverified cleanup, which fails the sync", async () => {
    const world = withPages(
      4,
      makeWorld({ rules: [{ fromLaunch: 2, mischief: ["killGuardian"] }] }),
    )
    const error = await sync(world, { concurrency: 1, lane: ["agy", "extract"] })
    expect(error).toMatchObject({
      _tag: "CleanupUnverified",
      evidence: { failure_reason: "cleanup_unverified", attempts: [] },
    })
    expect([cells(world).length, summarised(world).length]).toEqual([4, 1])
  })
})

it("waits for slots that another process holds", async () => {
  const world = withPages(3, makeWorld())
  world.agy.become({ rules: [{ prompt: "outsider", waitsFor: world.path("go") }] })
  const outsider = world.cli(["run", "outsider"])
  await until(() => world.agy.launches().length === 1)
  expect((await sync(world)).evidence.index_page_update).toMatchObject({ succeeded: 3, skipped: 0 })
  world.write("go", "")
  expect((await outsider).code).toBe(0)
})

it("saves each summary as it arrives, so that a killed sync redoes only what was in flight", async () => {
  const world = withPages(4, makeWorld({ rules: [{ fromLaunch: 3, thinksMillis: 100_000 }] }))
  const { child, ended } = world.start([
    "wiki",
    "sync",
    "docs",
    "--out",
    "wiki",
    "--concurrency",
    "1",
  ])
  await until(() => world.agy.launches().length === 3 && summarised(world).length === 2)
  expect(await sync(world)).toMatchObject({ _tag: "Pending", reason: "concurrency" })
  child.kill("SIGKILL")
  await ended

  world.agy.become({})
  await sync(world, { concurrency: 1 })
  expect(topics(world)).toEqual([1, 2, 3, 3, 4])
})

it("falls back to excerpts in mid-batch, which give way to a model's summaries later", async () => {
  const world = withPages(2, makeWorld({ rules: [{ fromLaunch: 2, revoked: true }] }))
  const result = await sync(world, { lane: ["agy", "extract"] })
  expect(result).toMatchObject({
    lane: "extract",
    evidence: { attempts: [{ lane: "agy", reason: "auth_required" }] },
  })
  expect(cells(world)).toEqual(["This page is about Topic 1.", "Text of page 2. *(excerpt)*"])
  world.agy.become({})
  await sync(world)
  // The token has been refused, so a canary, which has no topic, comes before the second page.
  expect(topics(world)).toEqual([1, 2, Number.NaN, 2])
})

it("summarises a page that is too long from its opening and headings", async () => {
  const world = makeWorld({ version: "1.0.10" })
  world.write("docs/long.md", `# Long\n\n${"長い段落です。\n\n".repeat(20_000)}## Last section\n`)
  expect((await sync(world)).evidence.index_summaries).toMatchObject([
    { status: "ok", shortened: true },
  ])
  expect(world.agy.launches()[0].prompt).toMatch(/^[^\uFFFD]*## Last section/)
})
