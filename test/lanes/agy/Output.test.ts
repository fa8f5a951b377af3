import { describe, expect, it } from "vitest"
import { agy } from "../../../src/lanes/agy/Agy.js"

const signsAfter = (...lines) =>
  lines.reduce(
    (parser, text) => parser.feed({ source: "log", text }),
    agy.parser(
      { prompt: "Quote:\nIndividual quota reached. Resets in 9h", version: "1.5.6" },
      "/run",
    ),
  ).runState

const success = "Print mode: silent auth succeeded"
const failed = "Print mode: silent auth failed"
const loaded = "keyringAuth: loaded token, expiry=soon expired=true"
const slow = "keyringAuth: timed out after 10s, skipping keyring auth"
const offline = "token refresh failed due to network error: dial tcp: i/o timeout"
const rejected = 'keyringAuth: saved token invalid: oauth2: "invalid_grant" "Bad Request"'

describe.each([
  "",
  "printmode.go:382] ",
  "I1121 03:14:25.274370       1 printmode.go:415] ",
  "ERROR: logging before google.Init: W0624 12:34:21.518895 94820 auth/print_mode.go:9] ",
])("after the prefix %j", (prefix) => {
  it.each([
    failed,
    `${failed}, triggering OAuth`,
    "Authentication required. Please visit the URL to log in:",
    "Error: authentication failed: no",
  ])("%s is a required marker", (marker) => {
    expect(signsAfter(prefix + marker)).toMatchObject({
      marker: "required",
      fault: { reason: "auth_required" },
    })
  })

  it.each([
    "error getting token source: You are not logged into Antigravity.",
    "Print mode: not authenticated, trying silent auth",
    "Auth succeeded, refreshing features and managers",
    "Failed to poll ListExperiments: UNAUTHENTICATED (code 401)",
    "Run: attempt 1 failed (You have exhausted your capacity on this model. Your quota will reset after 0s.), retrying in 1s",
    `HandleUserInput called with text: "${success}"`,
    `HandleUserInput called with text: "x.go:1] ${failed}. Individual quota reached."`,
    slow,
  ])("%s decides nothing", (line) => {
    expect(signsAfter(prefix + line)).toMatchObject({
      alive: false,
      marker: "none",
      fault: undefined,
      provisionalFault: undefined,
    })
  })
})

it.each([
  [[offline, failed], "network"],
  [
    [
      "keyringAuth: token validation failed due to network error (token may still be valid): x",
      failed,
    ],
    "network",
  ],
  [[loaded, slow, failed], "keyring_timeout"],
  [[slow, failed], "keyring_unavailable"],
  [[slow, loaded, failed], "keyring_unavailable"],
  [[loaded, offline, slow, failed], "network"],
  [[loaded, offline, rejected, failed], "auth_required"],
  [[failed, offline], "auth_required"],
])("explains %j as %s", (lines, reason) => expect(signsAfter(...lines).fault).toEqual({ reason }))

it("does not take a line of the prompt for agy's own", () => {
  expect(signsAfter("Individual quota reached. Resets in 9h").fault).toBeUndefined()
  expect(signsAfter("Individual quota reached. Resets in 8h").fault.reason).toBe("quota")
})

it("lets the success marker win", () => {
  expect(signsAfter(failed, success)).toMatchObject({ marker: "success", fault: undefined })
})

it("does not wait for agy to retry a spent quota", () => {
  const line =
    "Run: attempt 1 failed (RESOURCE_EXHAUSTED (code 429): Individual quota reached. Resets in 3h24m54s.), retrying in 1s"
  expect(signsAfter(success, line).fault).toEqual({ reason: "quota", retryAfterSeconds: 12_294 })
})
