import { expect, it } from "vitest"
import * as Causes from "../../src/ledger/Causes.js"
import * as Entry from "../../src/ledger/Entry.js"

const rowWith = (fields) =>
  Entry.parse(
    JSON.stringify({ t: "2026-01-01T00:00:00Z", provider: "codex", status: 1, ...fields }),
  )

const mcpLogin = "ERROR rmcp::transport::worker: worker quit with fatal: 401 Unauthorized"

it.each([
  ["MCP client for `linear` failed to start: 401 Unauthorized", "failed"],
  [`${mcpLogin}\nERROR: stream disconnected before completion`, "network"],
  [`${mcpLogin}\nERROR: unexpected status 401 Unauthorized`, "auth_required"],
  ["curl: (22) The requested URL returned error: 403 Forbidden", "failed"],
  ["curl: (22) The requested URL returned error: 402 Payment Required", "credits_depleted"],
  ["FAIL auth.test.ts > returns 401 Unauthorized", "failed"],
])("reads another tool's %j as %s", (stderrTail, cause) => {
  expect(Causes.causeOf(rowWith({ stderrTail }), [])).toBe(cause)
})

it.each([
  [{ stderrTail: "The task failed." }, true],
  [{ stderrTail: "Prompt is too long" }, false],
  [{ status: "http_413" }, false],
  [{ reason: "truncated" }, false],
  [{ status: "cooldown" }, false],
])("knows without its cause that %j counts: %s", (fields, counts) => {
  expect(Causes.surelyCounts(rowWith(fields))).toBe(counts)
})
