import { expect, it } from "@effect/vitest"
import { FastCheck as fc } from "effect"
import { toLines } from "../../src/core/Files.js"
import * as Reasons from "../../src/core/Reasons.js"
import * as Findings from "../../src/health/Findings.js"
import { Aggregator } from "../../src/health/LaneStats.js"
import { RowParser } from "../../src/health/LedgerReader.js"
import * as KnownLanes from "../../src/ledger/KnownLanes.js"
import {
  ago,
  answered,
  cooling,
  crashed,
  noDistro,
  now,
  signedOut,
  spent,
  stopped,
} from "../support/Ledgers.js"

const window = { from: Date.parse(ago(24)), now: Date.parse(now) }

const judgeText = (text, { lanes = {}, chunk = Infinity } = {}) => {
  const known = KnownLanes.fromConfig(lanes)
  const parser = new RowParser()
  const aggregator = new Aggregator(window, known)
  const bytes = Buffer.from(text)
  for (let at = 0; at < bytes.length; at += chunk) {
    aggregator.add(parser.push(bytes.subarray(at, at + chunk)))
  }
  aggregator.add(parser.flush())
  const [stats] = aggregator.totals().lanes
  const assessment = stats && Findings.assess(stats, { ...window, lanes: known, notes: [] })
  return { ...assessment, counts: parser.counts() }
}
const judge = (rows, options) => judgeText(toLines(rows), options)
const found = (rows) => judge(rows).findings.map(({ id, severity }) => `${id} ${severity}`)

const outage = "lane_outage_unrepaired high"
const thrice = (row, more) => [3, 2, 1].map((hours) => row(hours, more))

it.each([
  ["one environment fault", [noDistro(1)], "broken", "runtime_missing high"],
  ["one of a year ago", [answered(9000), signedOut(8760)], "broken", "auth_required high"],
  ["a fault three times", thrice(noDistro), "broken", "runtime_missing high", outage],
  [
    "two faults",
    [noDistro(2), signedOut(1)],
    "broken",
    "auth_required high",
    "runtime_missing high",
  ],
  ["a fault, then an ordinary failure", [signedOut(2), crashed(1)], "broken", "auth_required high"],
  [
    "a fault and a success at the same instant",
    [answered(1), noDistro(1)],
    "broken",
    "runtime_missing high",
  ],
  ["a fault, then a success", [...thrice(noDistro), answered(0.5)], "healthy"],
  [
    "a success spelled another way",
    [noDistro(2), answered(1, { provider: " codex ", status: "OK" })],
    "healthy",
  ],
  [
    "decomposed Japanese",
    [noDistro(1, { stderrTail: "ディストリが見つかりません".normalize("NFD") })],
    "broken",
    "runtime_missing high",
  ],
  ["two failures", [crashed(2), crashed(1)], "unsteady"],
  ["three failures", thrice(crashed), "broken", outage],
  ["three of an unknown provider", thrice(crashed, { provider: "qwen" }), "broken", outage],
  [
    "three, the first on the window's edge",
    [crashed(24), crashed(2), crashed(1)],
    "broken",
    outage,
  ],
  [
    "three after a success in the window",
    [answered(4), ...thrice(crashed)],
    "failing",
    "lane_failing medium",
  ],
  ["three nights", [crashed(49), crashed(25), crashed(1)], "failing", "lane_failing medium"],
  ["three around a success", [crashed(4), answered(3), crashed(2), crashed(1)], "unsteady"],
  ["spent quota until later", thrice(spent), "waiting", "quota low"],
  [
    "spent quota, by retry_at",
    thrice(spent, { stderrTail: "usage limit", retry_at: ago(-1) }),
    "waiting",
    "quota low",
  ],
  ["spent quota past its reset", [spent(9), spent(8), spent(7)], "broken", outage],
  ["spent quota with no reset", thrice(spent, { stderrTail: "usage limit" }), "broken", outage],
  ["spent quota among other failures", [crashed(3), crashed(2), spent(1)], "broken", outage],
  ["spent quota after a sign-out", [signedOut(2), spent(1)], "broken", "auth_required high"],
  [
    "a reset that a success outdates",
    [spent(4.5), answered(4), spent(1, { stderrTail: "usage limit" })],
    "unsteady",
  ],
  ["cooldowns and deliberate stops", [...thrice(cooling), ...thrice(stopped)], "idle"],
  ["a stop of a name that we do not know", thrice(stopped, { status: "budget-gate" }), "idle"],
  [
    "a stop for want of a runtime",
    [stopped(1, { stderrTail: "spawn codex ENOENT" })],
    "broken",
    "runtime_missing high",
  ],
  ["launches that failed without a word", thrice(noDistro, { stderrTail: "" }), "broken", outage],
  ["a fault, then a cooldown", [signedOut(2), cooling(1)], "broken", "auth_required high"],
  [
    "a success in another case",
    [noDistro(2, { provider: "Qwen" }), answered(1, { provider: "QWEN" })],
    "healthy",
  ],
  ...["truncated", "refused", "context_too_long"].flatMap((reason) => [
    [
      `our runs that were ${reason}`,
      thrice(crashed, { v: 1, op: "run", status: "error", reason }),
      "idle",
    ],
    [`our commands that were ${reason}`, thrice(crashed, { v: 1, op: "exec", reason }), "idle"],
    [`another tool's that were ${reason}`, thrice(crashed, { reason }), "idle"],
  ]),
  [
    "prompts that were too long, by their text",
    thrice(crashed, { stderrTail: "ERROR: Your input exceeds the context window of this model." }),
    "idle",
  ],
  [
    "connections that were refused",
    thrice(crashed, { reason: "refused", stderrTail: "connect ECONNREFUSED" }),
    "broken",
    outage,
  ],
  [
    "a spent quota behind exit code 0",
    [
      crashed(1, {
        v: 1,
        op: "exec",
        status: 0,
        ok: false,
        out: undefined,
        reason: "quota",
        retry_at: ago(-1),
      }),
    ],
    "waiting",
    "quota low",
  ],
  ["a success dated after now", [signedOut(2), answered(-1)], "broken", "auth_required high"],
])("judges %s", (_, rows, state, ...findings) => {
  expect(found(rows)).toEqual(findings)
  expect(judge(rows).health.state).toBe(state)
})

it.each([
  [{ status: 1, stderrTail: "Not logged in" }, true],
  [{ status: "error", reason: "Not logged in" }, true],
  [{ status: "http_429", stderrTail: "Starting\r\n\u001b[31mNot logged in\u001b[0m\r\n" }, true],
  [{ status: "no-cheap-executor", launched: false, reason: "not logged in." }, true],
  [{ status: 0, reason: "probe", stderrTail: "Error: Not logged in" }, true],
  [{ status: 0, out: 12, stderrTail: "Not logged in" }, false],
  [{ status: 1, stderrTail: "MCP server notion: not logged in" }, false],
  [{ status: 1, stderrTail: "Not logged in\nSigned in with a key\n2 checks failed" }, false],
  [{ v: 1, op: "exec", status: 1, reason: "exit_code", stderrTail: "Not logged in" }, false],
])("takes %j for a sign-out: %s", (fields, isSignOut) => {
  const expected = isSignOut ? ["auth_required high"] : []
  expect(found([{ t: ago(1), provider: "codex", ...fields }])).toEqual(expected)
})

it("finds a configured lane in any case, and keeps two apart that differ only in case", () => {
  const rows = [signedOut(2, { provider: "codex-b" })]
  const lane = (settings) => ({ lanes: { "Codex-B": { kind: "codex", ...settings } } })
  expect(judge(rows, lane()).health).toMatchObject({ provider: "Codex-B", state: "broken" })
  expect(judge(rows, lane({ disabled: true })).health.state).toBe("disabled")

  const twins = { lanes: { Codex: { kind: "codex" } } }
  const { health } = judge([answered(1, { provider: "Codex" }), signedOut(2)], twins)
  expect(health).toMatchObject({ provider: "Codex", attempts: 1 })
})

it("spells a lane's name in one way, whatever the order of its rows", () => {
  const rows = ["Qwen", "QWEN"].map((provider) => answered(1, { provider }))
  expect([rows, rows.toReversed()].map((some) => judge(some).health.provider)).toEqual([
    "Qwen",
    "Qwen",
  ])
})

it.each([
  [{ status: "ok" }, true],
  [{ status: 0 }, true],
  [{ status: "0", ok: true }, true],
  [{}, true],
  [{ status: "ok", stderrTail: "HTTP 429, retried" }, true],
  [{ status: "ok", ok: false }, false],
  [{ status: "ok", launched: false }, false],
  [{ status: 0, timedOut: true }, false],
  [{ status: "ok", out: 0 }, false],
  [{ status: null }, false],
  [{ status: 124 }, false],
])("takes %j for a success: %s", (fields, isSuccess) => {
  const { findings } = judge([noDistro(2), { t: ago(1), provider: "codex", ...fields }])
  expect(findings.length === 0).toBe(isSuccess)
})

const ours = (reason, more) => ({
  v: 1,
  op: "run",
  status: "error",
  launched: false,
  reason,
  ...more,
})

it.each([
  [{ stderrTail: "spawn codex ENOENT" }, "runtime_missing", "npm install -g @openai/codex"],
  [{ stderrTail: "spawn codex EACCES" }, "spawn_failed", "Make codex executable"],
  [{ stderrTail: "request failed: unauthorized (401)" }, "auth_required", "codex login"],
  [{ stderrTail: "\x1b[31mHTTP 401\x1b[0m" }, "auth_required", "codex login"],
  [{ status: "http_402" }, "credits_depleted", "Add credits"],
  [
    { stderrTail: "IneligibleTierError: no" },
    "account_ineligible",
    "Signing in again will not help",
  ],
  [{ reason: "auth_required" }, "auth_required", "codex login"],
  [
    { op: "review", reason: "exit 1", stderrTail: "Not logged in · Please run /login" },
    "auth_required",
    "codex login",
  ],
  [ours("version_drift"), "version_drift", "lanekeeper pin --lane codex"],
  [ours("codex_not_found"), "codex_not_found", "lanes.codex.bin"],
  [ours("keyring_unavailable"), "keyring_unavailable", "Unlock the keyring"],
  [ours("model_invalid"), "model_invalid", "lanes.codex.model"],
])("finds the fault in %j, with its steps and the proof last", (fields, id, step) => {
  const { findings } = judge([crashed(1, fields)])
  expect(findings).toMatchObject([{ id, severity: "high", fixTask: expect.stringContaining(step) }])
  expect(findings[0].fixTask).toMatch(/\n +lanekeeper preflight --lane codex --deep$/)
})

const reasonsThatLast = (...wanted) =>
  Object.keys(Reasons.table).filter((reason) => wanted.includes(Reasons.table[reason].lasts))

const failedWith = (reason, more) => (hours) =>
  crashed(hours, ours(reason, { launched: true, ...more }))

/** The steps of a failure whose cause is not known begin like this. */
const genericSteps = /^1\. Run the failing job by hand/

const expectOwnSteps = ({ fixTask }) => {
  expect(fixTask).not.toMatch(genericSteps)
  expect(fixTask).toMatch(/^1\. .*\n2\. .*\n +lanekeeper (preflight|probe) --lane codex[^\n]*$/s)
}

it.each(reasonsThatLast("until_repaired", "until_probe", "until_deep_preflight"))(
  "reports one %s with the table's title and its own steps",
  (reason) => {
    const { findings } = judge([failedWith(reason)(1)])
    const { title } = Reasons.table[reason]
    expect(findings).toMatchObject([{ id: reason, severity: "high", title }])
    expectOwnSteps(findings[0])
  },
)

it.each(reasonsThatLast("temporarily"))("reports a streak of %s with its own steps", (reason) => {
  expect(found([failedWith(reason)(1)])).toEqual([])
  const { findings } = judge(thrice(failedWith(reason)))
  expect(findings).toMatchObject([{ id: "lane_outage_unrepaired" }])
  expectOwnSteps(findings[0])
})

it("reports a quota that has yet to reset with the table's title and its own steps", () => {
  const { findings } = judge([failedWith("quota", { retry_at: ago(-1) })(1)])
  expect(findings).toMatchObject([{ id: "quota", title: Reasons.table.quota.title }])
  expectOwnSteps(findings[0])
})

it.each(reasonsThatLast("one_run"))("reports a streak of %s with the generic steps", (reason) => {
  expect(judge(thrice(failedWith(reason))).findings).toMatchObject([
    { id: "lane_outage_unrepaired", fixTask: expect.stringMatching(genericSteps) },
  ])
})

it.each(reasonsThatLast("never"))("does not count %s as an attempt", (reason) => {
  expect(judge(thrice(failedWith(reason))).health).toMatchObject({ state: "idle", attempts: 0 })
})

it("takes another tool's word for a missing program only if it names the lane", () => {
  const foundFor = (reason) => found([crashed(1, { reason })])
  expect(foundFor("codex_not_found")).toEqual(["codex_not_found high"])
  expect(foundFor("file_not_found")).toEqual([])
  expect(foundFor("command_not_found")).toEqual([])
})

it("believes our own verdict over a task's words", () => {
  expect(
    found([crashed(1, ours("exit_code", { stderrTail: "expected 401 Unauthorized" }))]),
  ).toEqual([])
})

it("has WSL signed in from inside, and no credential copied", () => {
  const [{ fixTask }] = judge([noDistro(1)]).findings
  expect(fixTask).toMatch(
    /wsl --install -d Ubuntu --no-launch[\s\S]*@openai\/codex[\s\S]*wsl -d Ubuntu .* codex login/,
  )
  expect(fixTask).not.toMatch(/\bcp |auth\.json/)
})

it("fits the steps to the lane's configuration", () => {
  const taskOf = (lanes) =>
    judge([signedOut(1, { provider: "deepseek" })], { lanes }).findings[0].fixTask
  expect(taskOf({ deepseek: { kind: "claude" } })).toMatch(
    /claude auth login[\s\S]*preflight --lane deepseek --deep$/,
  )
  expect(taskOf({})).toMatch(/lanekeeper exec --lane deepseek -- <the command that failed>$/)
})

it("finds nothing of a disabled lane", () => {
  const judged = judge(thrice(noDistro), { lanes: { codex: { disabled: true } } })
  expect(judged).toMatchObject({ findings: [], health: { state: "disabled", attempts: 3 } })
})

const fastCheck = { fastCheck: { seed: 6, numRuns: 200 } }
const history = (...kinds) =>
  fc.array(
    fc
      .tuple(fc.constantFrom(...kinds), fc.integer({ min: 1, max: 40 }))
      .map(([row, hours]) => row(hours)),
    { minLength: 1, maxLength: 12 },
  )
const anyHistory = history(answered, crashed, noDistro, signedOut, spent, cooling, stopped)

it.prop(
  "follows the rules, as they read on a sorted list",
  [history(answered, crashed, crashed, noDistro), fc.integer({ min: 50, max: 400 })],
  ([rows, chunk]) => {
    const successes = rows.filter(({ status }) => status === "ok")
    const open = rows.filter((row) => row.status !== "ok" && successes.every(({ t }) => t <= row.t))
    const [attempts, recent] = [rows, successes].map(
      (some) => some.filter(({ t }) => t >= ago(24)).length,
    )
    const expected = open.some(({ status }) => status === "3") ? ["runtime_missing"] : []
    if (attempts >= 3 && recent === 0) expected.push("lane_outage_unrepaired")
    else if (open.length >= 3) expected.push("lane_failing")
    const { findings, health } = judge(rows, { chunk })
    expect(findings.map(({ id }) => id)).toEqual(expected)
    expect(health).toMatchObject({
      attempts,
      successes: recent,
      failures_since_success: open.length,
      failing_since: open.map(({ t }) => t).sort()[0] ?? null,
    })
  },
  fastCheck,
)

it.prop(
  "clears everything with a success after the last failure",
  [anyHistory],
  ([rows]) => {
    expect(judge([answered(0.5), ...rows])).toMatchObject({
      findings: [],
      health: { state: "healthy" },
    })
  },
  fastCheck,
)

it.prop(
  "is not moved by cooldowns and deliberate stops",
  [anyHistory, history(cooling, stopped)],
  ([rows, skips]) => {
    expect({ ...judge([...rows, ...skips]), counts: 0 }).toEqual({ ...judge(rows), counts: 0 })
  },
  fastCheck,
)

const inTokyo = (row) => ({
  ...row,
  t: new Date(Date.parse(row.t) + 9 * 3_600_000).toISOString().replace("Z", "+09:00"),
})

it.prop(
  "gives the same findings for any order, chunks, offsets, line ends, BOM and torn end",
  [
    anyHistory.chain((rows) =>
      fc.tuple(fc.constant(rows), fc.shuffledSubarray(rows, { minLength: rows.length })),
    ),
    fc.constantFrom("", "\uFEFF"),
    fc.constantFrom("\n", "\r\n", "\n\n", "\r\n \r\n"),
    fc.constantFrom("", "\n", '\n{"t":"2026-10-10T11:59:00Z","provider":"codex","sta'),
    fc.integer({ min: 1, max: 300 }),
  ],
  ([[rows, shuffled], start, between, end, chunk]) => {
    const lines = shuffled.map((row, at) => JSON.stringify(at % 2 ? inTokyo(row) : row))
    const counts = expect.objectContaining({
      rows: rows.length,
      unreadable_rows: Number(end.length > 1),
    })
    expect(judgeText(start + lines.join(between) + end, { chunk })).toEqual({
      ...judge(rows),
      counts,
    })
  },
  fastCheck,
)

it.prop(
  "counts any line as a row or as unreadable, and loses no other row to it",
  [
    fc.dictionary(
      fc.constantFrom("t", "status", "out", "ok", "reason", "stderrTail", "retry_at"),
      fc.jsonValue(),
    ),
  ],
  ([fields]) => {
    const { findings, counts } = judge([noDistro(1), crashed(2, fields)])
    expect(findings[0].id).toBe("runtime_missing")
    expect(counts.unreadable_rows).toBe(Number("t" in fields))
  },
  fastCheck,
)

it("passes over a row of more than a mebibyte", () => {
  const rows = [crashed(2), answered(0.5, { note: "x".repeat(3 << 20) }), noDistro(1)]
  expect(judge(rows, { chunk: 1 << 18 })).toMatchObject({
    health: { state: "broken" },
    counts: { rows: 2, unreadable_rows: 1, first_unreadable_line: 2 },
  })
})
