// What the readers and the parser make of answers in parts, and of errors that come in two places.
import { Either } from "effect"
import { expect, it } from "vitest"
import { claude } from "../../../src/lanes/claude/Claude.js"
import { codex } from "../../../src/lanes/codex/Codex.js"
import { gemini } from "../../../src/lanes/gemini/Gemini.js"

const site = { host: { env: {} }, settings: { env: { TZ: "Asia/Shanghai" }, pass_env: [] } }
const question = { prompt: "Go.", site, store: "environment", now: Date.parse("2026-12-29T06:00Z") }

const toLine = (line) =>
  "source" in line ? line : { source: "stdout", text: JSON.stringify(line) }
const fed = (kind, lines) =>
  lines.map(toLine).reduce((parser, line) => parser.feed(line), kind.parser(question))
const verdict = (kind, lines) => Either.merge(fed(kind, lines).judge({ code: 0 }))

const init = { type: "system", subtype: "init", tools: [], mcp_servers: [] }
const part = (text, stop_reason) => [
  { type: "assistant", message: { content: [{ type: "text", text }] } },
  { type: "stream_event", event: { type: "message_delta", delta: { stop_reason } } },
]
const result = (text, more) => ({ type: "result", is_error: false, result: text, ...more })

it("joins the parts of an answer that Claude Code continued", () => {
  const parts = [...part("One, ", "max_tokens"), ...part("two, ", "max_tokens"), ...part("three.")]
  expect(verdict(claude, [init, ...parts, result("three.")]).text).toBe("One, two, three.")
})

it.each([
  ["truncated", [result("One, ", { stop_reason: "max_tokens" })]],
  ["truncated", [...part("two, ", "max_tokens"), result("")]],
  ["refused", [{ type: "user", message: { content: [] }, refusal_retry: true }, result("No.")]],
])("says %s when Claude Code reports half an answer as a success", (reason, rest) => {
  expect(verdict(claude, [init, ...part("One, "), ...rest])).toEqual({ reason })
})

const retry = { type: "system", subtype: "api_retry", error_status: 429, error: "rate_limit" }
const logged = (status, text) => ({
  source: "log",
  text: `2026-12-29T06:00:01.000Z [ERROR] API error (attempt 1/11): ${status} ${status} ${text}`,
})
const lockout = logged(429, "您的限额将在 2026-12-29 17:00:00 重置。")

it.each([
  [retry, lockout],
  [lockout, retry],
])("ends Claude Code's retries at a lockout that only its log names", (...lines) => {
  const parser = fed(claude, [init, ...lines])
  expect(parser.runState.fault).toEqual({ reason: "quota", retryAfterSeconds: 3 * 3600 })
  expect(parser.errorOutput).toContain("限额")
})

it("does not blame a retry on a refusal that Claude Code got past", () => {
  const { runState } = fed(claude, [init, logged(403, "Forbidden"), retry])
  expect(runState).toMatchObject({ fault: undefined, retry: { fault: { reason: "rate_limited" } } })
})

it("takes no unretried 429 for a quota if Claude Code says that it is none", () => {
  const text = "API Error: Server is temporarily limiting requests (not your usage limit)"
  expect(verdict(claude, [init, result(text, { is_error: true })]).reason).toBe("rate_limited")
})

const said = { type: "message", role: "assistant", content: "Some text" }
const ended = (reason) => ({ type: "finish_reason", reason })
const success = { type: "result", status: "success" }

it.each([
  [[ended("MAX_TOKENS"), said, success], "truncated"],
  [[ended("SAFETY"), said, success], "refused"],
  [[ended("BLOCKLIST"), { type: "error", message: "It gave an empty response" }], "refused"],
  [[ended("SAFETY"), ended("STOP"), said, success], undefined],
  [[{ ...success, stats: { input_tokens: 0, output_tokens: 0, models: {} } }], "context_too_long"],
])("judges Gemini CLI's %j as %s", (lines, reason) => {
  expect(verdict(gemini, [{ type: "init" }, ...lines]).reason).toBe(reason)
})

it("does not blame Codex's failure on a request that it does without", () => {
  const text = "2026-12-29T06:00:01Z ERROR codex_api::endpoint::responses_websocket: HTTP 403"
  const failed = { type: "turn.failed", error: { message: "An unknown error" } }
  expect(verdict(codex, [{ source: "stderr", text }, failed]).reason).toBe("agent_error")
})
