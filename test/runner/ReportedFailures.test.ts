// Failures that users of agy have reported, replayed by the simulator. The lines are agy's; the
// verdicts are model-labelled. `before` plays instead of the sign-in, `after` once it has
// succeeded.
import { expect, it } from "vitest"
import { makeWorld, quotaLine } from "../support/World.js"

const envelope = (result) =>
  `${JSON.stringify({ conversation_id: "", status: "ERROR", response: "", ...result })}\n`
const eligibility = (cause) =>
  `Print mode: eligibility check failed: Eligibility check failed: ${cause}`
const region =
  "Your current account is not eligible for Antigravity, because it is not currently available in your location."
const location = "FAILED_PRECONDITION (code 400): User location is not supported for the API use."
const askedToLogIn = "Error: authentication required. Run 'antigravity' to log in, then retry.\n"
const busy = "UNAVAILABLE (code 503): No capacity available for model m on the server"

it.each([
  [
    "a sign-in prompt that waits",
    "auth_required",
    {
      before: { stderr: "Authentication required. Please visit the URL to log in:\n", hang: true },
    },
  ],
  ["a refusal on stderr alone", "auth_required", { before: { stderr: askedToLogIn, exit: 1 } }],
  [
    "a refusal in the result alone",
    "auth_required",
    { before: { stdout: envelope({ error: "authentication failed or timed out" }), exit: 1 } },
  ],
  [
    "a rejected refresh token with no marker",
    "auth_required",
    { before: { log: ['token refresh failed: oauth2: "invalid_grant" "Bad Request"'], exit: 1 } },
  ],
  [
    "the same refusal while offline",
    "network",
    {
      before: {
        log: ["token refresh failed due to network error: EOF"],
        stderr: askedToLogIn,
        exit: 1,
      },
    },
  ],
  [
    "a slow keyring",
    "keyring_unavailable",
    {
      before: {
        log: [
          "keyringAuth: timed out after 1s, skipping keyring auth",
          "Print mode: silent auth failed, triggering OAuth",
        ],
        hang: true,
      },
    },
  ],
  [
    "a 401 after the success marker",
    "auth_required",
    {
      after: {
        stderr:
          "Error: Eligibility check failed: UNAUTHENTICATED (code 401): Request had invalid authentication credentials.\n",
        hang: true,
      },
    },
  ],
  [
    "a sign-in that expires in mid-run",
    "auth_required",
    { after: { stderr: "Authentication expired. Please log back in.\n", hang: true } },
  ],
  [
    "a last word on sign-in after the marker",
    "auth_required",
    { after: { stderr: "error: authentication failed or timed out\n", hang: true } },
  ],
  ["a blocked region", "account_ineligible", { before: { log: [eligibility(region)], exit: 1 } }],
  [
    "an eligibility check that lost its connection",
    "network",
    {
      before: {
        log: [eligibility('Get "https://www.googleapis.com/oauth2/v2/userinfo": EOF')],
        exit: 0,
      },
    },
  ],
  [
    "a location refused by the model",
    "account_ineligible",
    {
      after: {
        stderr: `AGY_ERROR: {"short_error":"${location}","status":"INVALID_ARGUMENT"}\n`,
        exit: 3,
      },
    },
  ],
  [
    "an unknown model",
    "model_invalid",
    {
      before: {
        stderr:
          'error: invalid model selection (--model "x" --effort ""): model x is not recognized\n',
        exit: 1,
      },
    },
  ],
  [
    "an unknown model in the log alone",
    "model_invalid",
    { after: { log: ["failed to construct executor: plan model not specified"], exit: 0 } },
  ],
  [
    "a notice in place of the answer",
    "refused_to_start",
    { answer: "This version of Antigravity is no longer supported. Please upgrade." },
  ],
  [
    "spent credits",
    "credits_depleted",
    { after: { stderr: "error: Your AI credits balance is too low to continue.\n", exit: 3 } },
  ],
  [
    "a spent quota in the log alone",
    "quota",
    {
      version: "1.1.0",
      after: { log: [`RESOURCE_EXHAUSTED (code 429): ${quotaLine("167h54m10s")}`], exit: 0 },
    },
    604_450,
  ],
  [
    "a spent quota in the result",
    "quota",
    { after: { stdout: envelope({ error: quotaLine("22h3m37s") }), exit: 3 } },
    79_417,
  ],
  ["no capacity", "capacity", { after: { stderr: `error: ${busy}\n`, exit: 3 } }, 60],
  [
    "a server error with exit 0 and no output",
    "capacity",
    { version: "1.1.0", after: { log: [`agent executor error: ${busy}`], exit: 0 } },
    60,
  ],
  [
    "an answer that never reached the pipe",
    "empty_output",
    { version: "1.0.14", dropsStdout: true },
  ],
  ["exit 0 and nothing else", "stop_event_count", { before: { exit: 0 } }],
  [
    "a timeout in the old log",
    "inner_timeout",
    {
      version: "1.0.10",
      after: {
        log: ["printmode.go:263] Print mode: timed out after 1496 polls (printed=20)"],
        exit: 0,
      },
    },
  ],
  [
    "a timeout on the old stdout",
    "inner_timeout",
    { version: "1.0.10", after: { stdout: "Error: timed out waiting for response\n", exit: 0 } },
  ],
  [
    "a timeout with exit 3",
    "inner_timeout",
    { after: { stdout: envelope({ finished_reason: "print_timeout" }), exit: 3 } },
  ],
  [
    "a timeout with exit 0 and an answer",
    "inner_timeout",
    {
      after: {
        stderr: "[agy] print timeout after 1ms with turn in progress; returning partial output\n",
      },
    },
  ],
  [
    "a background task",
    "tool_ran",
    { after: { stderr: "terminating 1 background task(s) on exit\n" } },
  ],
  [
    "a deny rule that was dropped",
    "deny_profile_invalid",
    { after: { log: ['ignoring invalid deny entry "search_web": invalid grant string'] } },
  ],
  ["a Stop hook that never ran", "stop_event_count", { stopEvents: 0 }],
])("%s is %s", async (_, reason, scenario, retryAfter = undefined) => {
  const world = makeWorld(scenario)
  const error = await world.call("run", { prompt: "hi" })
  expect(error).toMatchObject({
    reason,
    evidence: { ...(retryAfter && { retry_after_seconds: retryAfter }) },
  })
  expect(world.ledger()).toMatchObject([{ ok: false, launched: true, reason }])
  world.expectClean()
})

it.each([
  ["an empty log", {}],
  [
    "a log of one signal",
    {
      log: [
        "E0000 00:00:1783247908.888852 7570632 process_state.cc:708] RAW: Raising signal 15 with default behavior",
      ],
    },
  ],
  ["only a warning", { stderr: "Warning: unsandboxed is deprecated\n" }],
])("a hang with %s is startup_hang, not a sign-out", async (_, printed) => {
  const world = makeWorld(
    { before: { ...printed, hang: true } },
    { lane: { canary_timeout: "1s" } },
  )
  expect(await world.call("run", { prompt: "hi" })).toMatchObject({
    _tag: "TimedOut",
    reason: "startup_hang",
    evidence: { possible_auth_hang: true },
  })
  expect(world.ledger()).toMatchObject([{ status: 124, timedOut: true }])
  world.expectClean()
})
