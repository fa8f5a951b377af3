import { expect, it } from "vitest"
import { classify } from "../../src/lanes/Failures.js"
import * as Version from "../../src/lanes/Version.js"

it.each([
  ["Individual quota reached. Contact your administrator to enable overages. Resets in 167h54m10s", "quota", 604_450],
  ["transport error (ResourceExhausted, HTTP 429): Individual quota reached. Resets in 35m21s.", "quota", 2121],
  ["You have exhausted your quota on this model.", "quota"],
  ["Usage limit reached", "quota"],
  ['Quota exhausted {"quotaResetDelay":"161h39m41.300432511s"}', "quota", 581_982],
  ["Quota exhausted. Resets in 99999999h", "quota", 52 * 7 * 86_400],
  ["You have exhausted your capacity on this model. Your quota will reset after 0s.", "rate_limited", 1],
  ["You have exhausted your capacity on this model. Your quota will reset after 3h2m.", "quota", 10_920],
  ["Resource has been exhausted (e.g. check quota).", "rate_limited"],
  ["Your AI credits balance is too low to continue.", "credits_depleted"],
  ["(UNAVAILABLE (code 503): No capacity available for model m on the server)", "capacity"],
  ["RESOURCE_EXHAUSTED (code 429): MODEL_CAPACITY_EXHAUSTED", "capacity"],
  ["API error (attempt 2): INTERNAL (code 500): oops", "capacity"],
  ["There was a network issue connecting to the server, please try again.", "network"],
  ['Post "https://x": dial tcp: lookup x: no such host', "network"],
  ["Eligibility check failed: context canceled", "network"],
  ["Your current account is not eligible for Antigravity. Verify your account to continue.", "account_ineligible"],
  ["PERMISSION_DENIED (code 403): Verify your account to continue.", "account_ineligible"],
  ["Authentication expired. Please log back in.", "auth_required"],
  ["unauthorized (HTTP 401)", "auth_required"],
  ['invalid model selection (--model "x" --effort ""): model x is not recognized as a known model', "model_invalid"],
  ["/usr/bin/env: 'node': No such file or directory", "runtime_missing"],
  ["agy: /lib/libc.so.6: version `GLIBC_2.38' not found", "runtime_missing"],
])("%s is %s", (text, reason, retryAfterSeconds = undefined) => {
  expect(classify(text)).toEqual({ reason, retryAfterSeconds })
})

it.each([
  "doRefreshQuota: skipped (not logged in)",
  "applyAuthResult: email=, authMethod=consumer, quotaProject=",
  "listening on port 429",
  "Auth mode is unspecified, skipping fetchAvailableModels and returning empty response",
])("%s is no failure", (text) => expect(classify(text)).toBeUndefined())

it("compares versions by number", () => {
  const versions = ["0.9.99", "1.0.9", "1.0.10", "1.1.0", "2.0.0"]
  expect(versions.map((version) => Version.atLeast(version, "1.0.10"))).toEqual([false, false, true, true, true])
})
