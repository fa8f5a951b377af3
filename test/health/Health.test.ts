import MarkdownIt from "markdown-it"
import { expect, it } from "vitest"
import { toLines } from "../../src/core/Files.js"
import * as Report from "../../src/health/Render.js"
import { ago, answered, crashed, noDistro, now, spent } from "../support/Ledgers.js"
import { makeWorld } from "../support/World.js"

const check = (rows, options) => {
  const world = makeWorld()
  return world.call("health", {
    ledger: world.write("usage.jsonl", toLines(rows)),
    now,
    ...options,
  })
}

const outage = Array.from({ length: 112 }, (_, at) => noDistro(43 * 24 - at * 9.25))

it("is high before the repair's row and healthy after it", async () => {
  const world = makeWorld()
  const health = (rows) =>
    world.json(["health", "--now", now, "--ledger", world.write("usage.jsonl", toLines(rows))])
  expect(await health(outage)).toMatchObject({
    code: 1,
    status: "failed",
    error: null,
    reason: "needs_repair",
    command: "lanekeeper preflight --lane codex --deep",
    data: {
      healthy: false,
      findings: [
        { id: "runtime_missing", provider: "codex", severity: "high", evidence: { failures: 112 } },
        { id: "lane_outage_unrepaired", provider: "codex", severity: "high" },
      ],
    },
  })
  expect(await health([...outage, answered(1)])).toMatchObject({
    code: 0,
    data: { healthy: true, findings: [] },
  })
})

it("takes from our own ledger only a real answer as the repair", async () => {
  const world = makeWorld({}, { lane: { bin: "~/missing" } })
  const ids = async () => (await world.call("health")).data.findings.map(({ id }) => id)
  await world.call("run", { prompt: "Hello" })
  expect(await ids()).toEqual(["agy_not_found"])
  world.configure({})
  expect(await world.call("preflight", { canary: true })).toMatchObject({
    evidence: { auth_marker: "success" },
  })
  expect(await ids()).toEqual(["agy_not_found"])
  await world.call("preflight", { deep: true })
  expect(await ids()).toEqual([])
})

it("reads the rows that version 0.1.0 writes", async () => {
  const world = makeWorld()
  const row = (provider, hours, fields) => {
    const outcome = { ok: false, launched: true, timedOut: false, out: 0, ...fields }
    return {
      v: 1,
      t: ago(hours),
      provider,
      op: "run",
      ...outcome,
      secs: 0.4,
      request_id: "id",
      cwd: "/project",
    }
  }
  const quota = { reason: "quota", retry_at: ago(-3) }
  const rows = [
    row("a", 5, { status: "error", reason: "auth_required" }),
    row("a", 4, { status: "ok", ok: true, out: undefined }),
    row("a", 3, {
      status: "interrupted",
      reason: "interrupted",
      launched: undefined,
      out: undefined,
    }),
    row("a", 2, { status: "concurrency", reason: "concurrency", launched: false }),
    row("a", 1, { status: "usage", reason: "usage", launched: false }),
    row("b", 2, { status: "error", ...quota }),
    row("b", 1, { status: "cooldown", launched: false, ...quota }),
    row("c", 1, { status: "error", reason: "version_drift", launched: false }),
    row("d", 2, { status: 124, reason: "outer_timeout", timedOut: true }),
    row("d", 1, { status: "network", reason: "network", retry_at: ago(0.9) }),
  ]
  world.write("state/ledger.jsonl", toLines(rows))
  const { data, evidence } = await world.call("health", { now })
  expect(evidence).toMatchObject({ rows: 10, unreadable_rows: 0 })
  expect(
    data.lanes.map((lane) => `${lane.provider} ${lane.state} ${lane.successes}/${lane.attempts}`),
  ).toEqual(["c broken 0/1", "b waiting 0/1", "d unsteady 0/2", "a healthy 1/2"])
})

it("says that there is no data yet, and that a command of no lane gives none", async () => {
  const world = makeWorld()
  expect(await world.cli(["health"])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^There is no data yet/),
  })
  world.write(
    "state/ledger.jsonl",
    toLines([3, 2, 1].map((at) => crashed(at, { v: 1, op: "exec", provider: "exec" }))),
  )
  expect(await world.call("health", { now })).toMatchObject({
    data: { no_data: true, findings: [] },
  })
})

it.each([
  ["is missing", undefined, "ENOENT"],
  ["is empty", "\n", "is empty"],
  ["is CSV", "t,provider\n2026-10-01,codex\n", "no readable row (2 unreadable)"],
  ["has no times", '{"provider":"codex","t":"7"}\n', 'ISO time "t"'],
  ["is UTF-16", Buffer.from(`\uFEFF${toLines([answered(1)])}`, "utf16le"), "UTF-8"],
])("refuses a named file that %s, even beside a good one", async (_, content, cause) => {
  const world = makeWorld()
  const bad = content === undefined ? world.path("bad") : world.write("bad", content)
  expect(
    await world.call("health", { ledger: [world.write("good", toLines([answered(1)])), bad] }),
  ).toMatchObject({
    _tag: "InvalidInput",
    reason: "input_unreadable",
    guidance: expect.stringContaining(cause),
  })
})

it("refuses our own ledger when no row of it is readable", async () => {
  const world = makeWorld()
  world.write("state/ledger.jsonl", "garbage\n")
  expect(await world.call("health")).toMatchObject({ reason: "input_unreadable" })
})

it("refuses a ledger whose providers are no lanes, and a time that is none", async () => {
  const rows = Array.from({ length: 10_001 }, (_, at) => answered(1, { provider: `request-${at}` }))
  expect(await check(rows)).toMatchObject({ reason: "input_too_large" })
  expect(await check([], { now: "7" })).toMatchObject({
    reason: "usage",
    guidance: expect.stringContaining("ISO"),
  })
})

it("reads several ledgers as one, and each of them once", async () => {
  const world = makeWorld()
  const [first, second] = [[answered(3), crashed(2), crashed(1)], [noDistro(4)]].map((rows, at) =>
    world.write(`${at}.jsonl`, toLines(rows)),
  )
  const checked = await world.call("health", { ledger: [first, second, first], now })
  expect(checked).toMatchObject({ data: { healthy: true }, evidence: { rows: 4 } })
})

it("takes the window from `since`", async () => {
  const nightly = [crashed(49), crashed(25), crashed(1)]
  expect((await check(nightly)).data).toMatchObject({
    healthy: false,
    findings: [{ id: "lane_failing" }],
  })
  expect((await check(nightly, { since: "7d" })).data.findings).toMatchObject([
    { id: "lane_outage_unrepaired" },
  ])
})

it("shows the worst lane first, then the fixes, then what it could not read", async () => {
  const others = [
    answered(2.5, { provider: "agy" }),
    spent(1, { provider: "gemini" }),
    answered(-1),
    { t: "torn" },
  ]
  const text = Report.render(await check([...outage, ...others]), Report.styles.table)
  expect(text.split("\n").slice(0, 9)).toEqual([
    "1 lane of 3 needs repair.",
    "",
    "Lane    State    Successes/attempts (1d)  Last success                    Broken for",
    "codex   broken   0/3                      never                           43d",
    "gemini  waiting  0/1                      never                           -",
    "agy     healthy  1/1                      2026-10-10 09:30Z (2h 30m ago)  -",
    "",
    "[high] codex: Its WSL distribution is missing (runtime_missing)",
    "  112 failures since 2026-08-28 12:00Z, the last 5h 15m ago: WSL ディストリが見つかりませんでした",
  ])
  expect(text).toContain("It resets at 2026-10-10 16:00Z.")
  expect(text).toMatch(
    /Skipped 1 unreadable row, the first at line 116\.\nLeft out 1 row dated after /,
  )
})

it("keeps a ledger's text as text, and its secrets out", async () => {
  const provider = "a|b`\n# <img src=x> \x1b[2J@all'$(id)"
  const stderrTail = "HTTP 401 ``` [x](y) <script> **b** \x1b]0;title\x07\u202e sk-abcdef123456"
  const checked = await check([crashed(1, { provider, stderrTail })])
  const [table, markdown] = Object.values(Report.styles).map((style) =>
    Report.render(checked, style),
  )
  expect(table + markdown).not.toMatch(/[^\P{Cc}\n]|\p{Cf}|sk-abc/u)
  expect(checked.concern.command).toContain(String.raw`@all'\''$(id)' --`)

  const html = new MarkdownIt({ html: true, linkify: true }).render(markdown)
  const tags = new Set(Array.from(html.matchAll(/<(\w+)/g), ([, name]) => name))
  expect([...tags].sort().join(" ")).toBe("code h3 li p pre table tbody td th thead tr ul")
  expect(html).toContain("<td><code>a|b`")
  expect(html).toContain("<td>broken</td>")
  expect(html).toContain("<code>HTTP 401 ``` [x](y) &lt;script&gt; **b**")
})
