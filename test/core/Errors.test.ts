import { expect, it } from "vitest"
import * as Errors from "../../src/core/Errors.js"
import * as Result from "../../src/core/Result.js"

it.each([
  ["AuthRequired", Errors.AuthRequired, "auth_required", "need_input", 77],
  ["Pending", Errors.Pending, "quota", "skipped", 75],
  ["VersionDrift", Errors.VersionDrift, "version_drift", "failed", 78],
  ["CleanupUnverified", Errors.CleanupUnverified, "cleanup_survivor", "failed", 70],
  ["TimedOut", Errors.TimedOut, "outer_timeout", "timeout", 124],
  ["LaneUnavailable", Errors.LaneUnavailable, "agy_not_found", "failed", 69],
  ["IsolationViolated", Errors.IsolationViolated, "tool_ran", "failed", 1],
  ["RunFailed", Errors.RunFailed, "exit_code", "failed", 1],
  ["ResourceFailed", Errors.ResourceFailed, "write_failed", "failed", 74],
  ["InvalidInput", Errors.InvalidInput, "usage", "failed", 2],
])("%s has its status and exit code, and all nine keys", (tag, Class, reason, status, code) => {
  const evidence = { retry_after_seconds: 1 }
  const error = new Class({ reason, guidance: "Do this.", evidence })
  expect(error.message).toBe("Do this.")
  expect(Result.exitCodeOf(error)).toBe(code)
  expect(Result.fromError(error)).toStrictEqual({
    ...{ ok: false, status, error: tag, reason, lane: null },
    ...{ guidance: "Do this.", command: null, data: {}, evidence },
  })
})

it("adds context to an error without changing its class or what it said", () => {
  const error = new Errors.AuthRequired({
    reason: "auth_required",
    guidance: "g",
    command: "c",
    evidence: { a: 1 },
  })
  const told = Errors.withContext(error, {
    lane: "agy",
    data: { pages: 3 },
    evidence: { a: 2, b: 2 },
  })
  expect(told).toBeInstanceOf(Errors.AuthRequired)
  expect(told).toMatchObject({
    lane: "agy",
    command: "c",
    data: { pages: 3 },
    evidence: { a: 1, b: 2 },
  })
})
