import { expect, it } from "@effect/vitest"
import { FastCheck as fc } from "effect"
import * as ErrorLines from "../../src/lanes/ErrorLines.js"
import * as Programs from "../../src/lanes/Programs.js"
import * as RetryTime from "../../src/lanes/RetryTime.js"

const seeded = { fastCheck: { seed: 9 } }
const own = fc.constantFrom(
  ["ERROR: You’ve hit your usage limit.", "quota"],
  ["\u001b[31mCredit balance is too low\u001b[0m", "credits_depleted"],
  [
    '{"type":"turn.failed","error":{"message":"unexpected status 401 Unauthorized"}}',
    "auth_required",
  ],
)
const trailers = fc.array(
  fc.constantFrom("", "    at run (cli.js:1:1)", "}", "tokens used", "1,204"),
)
const ending = fc.constantFrom("\n", "\r\n")
const reasonIn = (lines, ending) =>
  ErrorLines.find({ outputs: [lines.join(ending)], exit: "error" }, {})?.fault.reason

it.prop(
  "finds a CLI's last error behind any output, and before any stack trace",
  [fc.array(fc.string()), own, trailers, ending],
  ([before, [line, reason], after, ending]) => {
    expect(reasonIn([...before, line, ...after], ending)).toBe(reason)
  },
  seeded,
)

it.prop(
  "takes nothing for a CLI's last error that a test's verdict follows",
  [
    own,
    fc.constantFrom("not ok 3 - retries", "Tests: 1 failed", "npm error code 1"),
    trailers,
    ending,
  ],
  ([[line], verdict, after, ending]) => {
    expect(reasonIn([line, verdict, ...after], ending)).toBeUndefined()
  },
  seeded,
)

it.prop(
  "reads a wait in each of its spellings",
  [fc.nat(99), fc.nat(59), fc.integer({ min: 1, max: 59 })],
  ([h, m, s]) => {
    const seconds = h * 3600 + m * 60 + s
    const spellings = [
      `Resets in ${h}h${m}m${s}s.`,
      `try again in ${h} hours, ${m} minutes and ${s} seconds`,
      `"retryDelay": "${seconds}s"`,
      `Retry-After: ${seconds}`,
      `Retry after ${seconds * 1000}ms`,
      `limit reached|${1_800_000_000 + seconds}`,
    ]
    expect(spellings.map((text) => RetryTime.secondsIn(text, { now: 1.8e12 }))).toEqual(
      spellings.map(() => seconds),
    )
  },
  seeded,
)

const limit = "You've hit your weekly limit · resets 3pm"
const result = (fields) => ({ type: "result", subtype: "success", is_error: false, ...fields })
const answer = (text) => ({ type: "item.completed", item: { type: "agent_message", text } })
const geminiBlock = [
  "Error when talking to Gemini API Full report available at: /tmp/r.json _ApiError: Nope.",
  "    at run (cli.js:1:1)",
  "  status: 403",
  "}",
].join("\n")

it.each([
  ["claude", "success", ["Using the native installer", limit, ""], "quota"],
  ["claude", "success", ["API Error: 400 tools.3: bad schema"], "agent_error"],
  ["claude", "success", [limit, "That is what it prints."], undefined],
  ["claude", "success", ["Prompt is too long means that you should compact."], undefined],
  ["claude", "success", ["You've hit your API rate limit. Slow down."], undefined],
  ["claude", "success", ["Tests · the 401 Unauthorized case passes"], undefined],
  ["claude", "success", ["Weekly limit reached banner is fixed."], undefined],
  ["claude", "success", ["API Error handling is now in src/api.ts."], undefined],
  ["claude", "success", ["The log ends with:", "", "API Error: 401 Unauthorized"], undefined],
  ["claude", "success", ["Credit balance is too low"], "credits_depleted"],
  ["claude", "error", ["Codex failed · You've hit your usage limit"], undefined],
  ["claude", "error", [limit, ..."abcdef"], undefined],
  ["codex", "success", ["codex", "You've hit your usage limit.", "tokens used"], undefined],
  ["codex", "success", ["user", "Go.", 'ERROR: {"code":"model_not_found"}'], "model_invalid"],
  [
    "codex",
    "error",
    ["ERROR: unexpected status 403 Forbidden: <html>", ...Array(8).fill("<p>No.</p>")],
    "account_ineligible",
  ],
  ["gemini", "success", ["It seems PowerShell is disabled by your administrator."], undefined],
  ["gemini", "success", ["[ERROR] The model returned an empty response."], "empty_output"],
  ["gemini", "error", ["[ERROR] MCP server foo: 401 Unauthorized"], undefined],
  ["claude", "success", [result({ result: limit })], undefined],
  ["claude", "success", [result({ result: "" })], "empty_output"],
  ["claude", "success", [result({ result: "", structured_output: { a: 1 } })], undefined],
  ["claude", "success", [result({ result: "Half", stop_reason: "max_tokens" })], "truncated"],
  ["claude", "success", [result({ terminal_reason: "aborted_tools", result: "x" })], "agent_error"],
  ["claude", "success", [result({ subtype: "error_max_turns" }), { type: "x" }], "agent_error"],
  [
    "claude",
    "error",
    [`t":1},${JSON.stringify(result({ is_error: true, result: limit }))}]`],
    "quota",
  ],
  ["claude", "error", ["API Error: 429", result({ result: "Done." }), "push failed"], undefined],
  ["claude", "error", ["ERROR: You’ve hit your usage limit."], undefined],
  ["claude", "error", [{ type: "turn.failed", error: { message: limit } }], undefined],
  ["claude", "error", ["sh: 1: codex: not found"], undefined],
  ["codex", "error", [limit], undefined],
  ["codex", "error", ["ERROR: HTTP 401", "ERROR: an unknown error"], undefined],
  ["codex", "error", ["codex", "Done.", "tokens used", "18", "ERROR: 403 Forbidden"], undefined],
  ["codex", "success", [{ type: "turn.started" }, { type: "turn.completed" }], "empty_output"],
  ["codex", "success", [answer("HTTP 401"), { type: "turn.completed" }], undefined],
  ["other", "error", ["ERROR: Connection refused"], undefined],
  ["gemini", "error", [geminiBlock, { type: "result", status: "error" }], "account_ineligible"],
  ["gemini", "success", ["Attempt 1 failed with status 429. Retrying..."], undefined],
  [
    "gemini",
    "success",
    [JSON.stringify({ session_id: "s", response: "" }, null, 2)],
    "empty_output",
  ],
  ["gemini", "success", ["The prompt could not be submitted. Try rephrasing it."], "refused"],
  ["agy", "success", [{ conversation_id: "c", status: "CANCELED", response: "" }], "agent_error"],
])("%s with the exit %s after %j is %s", (kind, exit, lines, reason) => {
  const texts = lines.map((line) => (typeof line === "string" ? line : JSON.stringify(line)))
  const ended = { outputs: [texts.join("\n")], exit }
  expect(ErrorLines.find(ended, { cli: Programs.forKind(kind) })?.fault.reason).toBe(reason)
})

it.each([
  ["codex", "success", "codex\nERROR: HTTP 401\nIt is fixed.\ntokens used", "API Error: 401"],
  ["codex", "success", "user\nGo.\ncodex\nDone.", "ERROR: unexpected status 401 Unauthorized"],
  ["gemini", "success", "[ERROR] A hook got HTTP 403", "Done."],
  ["claude", "error", "API Error: 429", JSON.stringify(result({ result: "Done." }))],
])("%s with the exit %s has no fault in %j beside the answer %j", (kind, exit, ...outputs) => {
  expect(ErrorLines.find({ outputs, exit }, { cli: Programs.forKind(kind) })).toBeUndefined()
})
