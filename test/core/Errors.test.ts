import * as Fs from "node:fs"
import { Duration, Schema } from "effect"
import { expect, it } from "vitest"
import * as Errors from "../../src/core/Errors.js"
import * as Reasons from "../../src/core/Reasons.js"
import * as Result from "../../src/core/Result.js"
import { orUndefined } from "../../src/core/Try.js"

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
    ok: false,
    status,
    error: tag,
    reason,
    lane: null,
    guidance: "Do this.",
    command: null,
    data: {},
    evidence,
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

it("derives the evidence from the typed fields", () => {
  const cause = new Error("EIO")
  const error = new Errors.Pending({
    reason: "quota",
    guidance: "g",
    retryAfter: Duration.minutes(2),
    cooldownUntil: new Date(0),
    requestId: "r",
    exitCode: null,
    stderrTail: "spent",
    cause,
  })
  expect(error.cause).toBe(cause)
  expect(Result.fromError(error).evidence).toStrictEqual({
    retry_after_seconds: 120,
    cooldown_until: "1970-01-01T00:00:00.000Z",
    request_id: "r",
    exit_code: null,
    stderr_tail: "spent",
  })
})

it("fills the typed fields of an error that was built from its evidence, or given context", () => {
  const error = new Errors.Pending({
    reason: "quota",
    guidance: "g",
    evidence: { retry_after_seconds: 5 },
  })
  const told = Errors.withContext(error, { evidence: { launched: true, request_id: "r" } })
  expect(told).toMatchObject({ retryAfter: Duration.seconds(5), launched: true, requestId: "r" })
  expect(error.launched).toBeUndefined()
})

it("refuses a Pending that does not say how long to wait", () => {
  expect(() => new Errors.Pending({ reason: "quota", guidance: "g" })).toThrow(
    /retry_after_seconds/,
  )
  const encoded = { _tag: "Pending", reason: "quota", guidance: "g", evidence: {} }
  expect(Schema.decodeUnknownEither(Errors.Pending)(encoded)._tag).toBe("Left")
})

it("decodes an error as release 0.1.0 encoded it, and its own encoding after JSON", () => {
  const evidence = { retry_after_seconds: 5, version: "1.5.6", auth_marker: "none" }
  const released = {
    _tag: "Pending",
    reason: "quota",
    lane: "agy",
    guidance: "g",
    command: null,
    data: {},
    evidence,
  }
  const error = Schema.decodeUnknownSync(Errors.Pending)(released)
  expect(error).toMatchObject({ ...released, retryAfter: Duration.seconds(5), version: "1.5.6" })

  const sent = JSON.parse(JSON.stringify(Schema.encodeSync(Errors.Pending)(error)))
  expect(sent).toStrictEqual(released)
  expect({ ...Schema.decodeUnknownSync(Errors.Pending)(sent) }).toEqual({ ...error })
})

it.each(Object.entries(Reasons.table))(
  "lets only its own class have the reason %s",
  (reason, { error }) => {
    const tags = [...new Set(Object.values(Reasons.table).map((row) => row.error))]
    const classes = { ...Errors }
    const fields = { reason, guidance: "g", retryAfter: Duration.zero }
    const accepts = (tag) => orUndefined(() => new classes[tag](fields)) !== undefined
    expect(tags.filter(accepts)).toEqual([error])
  },
)

it("has the same reasons as the manual", () => {
  const manual =
    Fs.readFileSync("docs/commands.md", "utf8") + Fs.readFileSync("docs/isolation.md", "utf8")
  const documented = (reason) => manual.includes(`\`${reason.replace("command_not", "agy_not")}\``)
  expect(Object.keys(Reasons.table).filter((reason) => !documented(reason))).toEqual([])
})

it("keeps its cause through added context, and out of its JSON", () => {
  const cause = new Error("EIO")
  const error = new Errors.RunFailed({ reason: "exit_code", guidance: "g", exitCode: 3, cause })
  const told = Errors.withContext(error, { lane: "agy" })
  expect(told.cause).toBe(cause)
  expect(JSON.parse(JSON.stringify(told))).toStrictEqual({
    _tag: "RunFailed",
    reason: "exit_code",
    lane: "agy",
    guidance: "g",
    command: null,
    data: {},
    evidence: { exit_code: 3 },
  })
})

it("gives a copy with other evidence the facts of that evidence", () => {
  const error = new Errors.RunFailed({ reason: "exit_code", guidance: "g", stderrTail: "words" })
  const masked = new Errors.RunFailed({ ...error, evidence: { stderr_tail: "***" } })
  const stripped = new Errors.RunFailed({ ...error, evidence: {} })
  expect([masked.stderrTail, stripped.stderrTail, stripped.evidence]).toEqual([
    "***",
    undefined,
    {},
  ])
})

it("leaves a caller's own evidence as it is, where it is no fact", () => {
  const evidence = { attempts: 3, version: null, pinned: true, cooldown_until: "tomorrow" }
  const error = new Errors.RunFailed({ reason: "exit_code", guidance: "g", evidence })
  expect([error.evidence, error.attempts, error.version]).toEqual([evidence, undefined, undefined])
})
