import { expect, it } from "@effect/vitest"
import { FastCheck as fc } from "effect"
import { build } from "esbuild"
import { classify } from "../../src/lanes/Failures.js"

it.each([
  [
    "Individual quota reached. Contact your administrator to enable overages. Resets in 167h54m10s",
    "quota",
    604_450,
  ],
  [
    "transport error (ResourceExhausted, HTTP 429): Individual quota reached. Resets in 35m21s.",
    "quota",
    2121,
  ],
  ["You have exhausted your quota on this model.", "quota"],
  ["Usage limit reached", "quota"],
  ['Quota exhausted {"quotaResetDelay":"161h39m41.300432511s"}', "quota", 581_982],
  ["Quota exhausted. Resets in 99999999h", "quota", 52 * 7 * 86_400],
  [
    "You have exhausted your capacity on this model. Your quota will reset after 0s.",
    "rate_limited",
    1,
  ],
  [
    "You have exhausted your capacity on this model. Your quota will reset after 3h2m.",
    "quota",
    10_920,
  ],
  ["Resource has been exhausted (e.g. check quota).", "rate_limited"],
  ["Your AI credits balance is too low to continue.", "credits_depleted"],
  ["(UNAVAILABLE (code 503): No capacity available for model m on the server)", "capacity"],
  ["RESOURCE_EXHAUSTED (code 429): MODEL_CAPACITY_EXHAUSTED", "capacity"],
  ["API error (attempt 2): INTERNAL (code 500): oops", "capacity"],
  ["There was a network issue connecting to the server, please try again.", "network"],
  ['Post "https://x": dial tcp: lookup x: no such host', "network"],
  ["Eligibility check failed: context canceled", "network"],
  [
    "Your current account is not eligible for Antigravity. Verify your account to continue.",
    "account_ineligible",
  ],
  ["PERMISSION_DENIED (code 403): Verify your account to continue.", "account_ineligible"],
  ["Authentication expired. Please log back in.", "auth_required"],
  ["unauthorized (HTTP 401)", "auth_required"],
  [
    'invalid model selection (--model "x" --effort ""): model x is not recognized as a known model',
    "model_invalid",
  ],
  ["/usr/bin/env: 'node': No such file or directory", "runtime_missing"],
  ["agy: /lib/libc.so.6: version `GLIBC_2.38' not found", "runtime_missing"],
  ["spawn codex ENOENT", "runtime_missing"],
  [
    "You've hit your usage limit. Upgrade to Pro (https://openai.com/chatgpt/pricing) or try again in 2 days 17 hours 14 minutes.",
    "quota",
    234840,
  ],
  [
    "Your access token could not be refreshed because your refresh token was already used. Please log out and sign in again.",
    "auth_required",
  ],
  [
    "Failed to authenticate. API Error: 401 OAuth access token has expired. Re-authenticate to continue.",
    "auth_required",
  ],
  [
    "Error authenticating: IneligibleTierError: This client is no longer supported for\nGemini Code Assist for individuals. To continue using Gemini, please migrate to the\nAntigravity suite of products: https://antigravity.google",
    "account_ineligible",
  ],
  [
    "Loaded cached credentials.\nAttempt 1 failed: You have exhausted your capacity on this model. Your quota will reset after 5s.. Retrying after 6173ms...",
    "rate_limited",
    5,
  ],
  [
    "Error: AI_RetryError: Failed after 3 attempts. Last error: Your prepayment credits are depleted. Please go to AI Studio at [https://ai.studio/projects](https://ai.studio/projects) to manage your project and billing.",
    "credits_depleted",
  ],
  [
    "There is no distribution with the supplied name.\nError code: Wsl/Service/WSL_E_DISTRO_NOT_FOUND",
    "runtime_missing",
  ],
  [
    "Error: 指定された名前のディストリビューションはありません\nError code: Wsl/Service/WSL_E_DISTRO_NOT_FOUND",
    "runtime_missing",
  ],
  ["bash: line 1: claude: command not found", "runtime_missing"],
  [
    "Linux 用 Windows サブシステムにインストールされているディストリビューションはありません。",
    "runtime_missing",
  ],
  ["WSL ディストリが見つかりませんでした", "runtime_missing"],
  [
    Buffer.from("Error code: Wsl/Service/WSL_E_DISTRO_NOT_FOUND\r\n", "utf16le").toString(),
    "runtime_missing",
  ],
  ["W s l / W S L _ E _ D I S T R O _ N O T _ F O U N D ", "runtime_missing"],
  ["sh: 1: codex: not found", "runtime_missing"],
  ["zsh: command not found: gemini", "runtime_missing"],
  ["bash: /opt/bin/codex: No such file or directory", "runtime_missing"],
  ["timeout: failed to run command ‘codex’: No such file or directory", "runtime_missing"],
  ["'codex' is not recognized as an internal or external command,", "runtime_missing"],
  ["Error: claude native binary not installed.", "runtime_missing"],
  ["Reconnecting... 1/5 (unexpected status 401 Unauthorized: no, url: x)", "auth_required"],
  ["request failed: unauthorized (401)", "auth_required"],
  ["Not logged in · Please run /login", "auth_required"],
  ["Invalid API key · Fix external API key", "auth_required"],
  ["[API Error: API key not valid. Please pass a valid API key.]", "auth_required"],
  [
    "When using Gemini API, you must specify the GEMINI_API_KEY environment variable.",
    "auth_required",
  ],
  ["API Error: 402 Insufficient Balance", "credits_depleted"],
  ["spawn C:\\Program Files\\codex.cmd ENOENT", "runtime_missing"],
  ["spawn codex EACCES", "spawn_failed"],
  ["Not logged in", "auth_required"],
  ["http_402", "credits_depleted"],
  ["HTTP/1.1 429", "rate_limited"],
  ["HTTP 402", "credits_depleted"],
  ["Quota exceeded. Check your plan and billing details.", "credits_depleted"],
  ["You’ve hit your limit", "quota"],
  ["TerminalQuotaError: You have exhausted your daily quota on this model.", "quota"],
  ["HTTP 429", "rate_limited"],
  [
    "API Error: Request rejected (429) · slow down, or switch to another /auth method",
    "rate_limited",
  ],
  [
    "Reconnecting... 1/5 (exceeded retry limit, last status: 429 Too Many Requests)",
    "rate_limited",
  ],
  ["Attempt 1 failed with status 500. Retrying with backoff...", "capacity"],
  ["We’re currently experiencing high demand, which may cause temporary errors.", "capacity"],
  [
    "Attempt 1 failed. Retrying with backoff... Error: exception TypeError: fetch failed sending request",
    "network",
  ],
  ["Reconnecting... waiting for network (Connection failed: error sending request)", "network"],
  ["The model `m` does not exist or you do not have access to it.", "model_invalid"],
])("%s is %s", (text, reason, retryAfterSeconds = undefined) => {
  const { subreason: _, ...fault } = classify(text)
  expect(fault).toEqual({ reason, retryAfterSeconds })
})

it.each([
  "doRefreshQuota: skipped (not logged in)",
  "applyAuthResult: email=, authMethod=consumer, quotaProject=",
  "bash: line 1: jq: command not found",
  "bash: my-codex: command not found",
  "cat: codex: No such file or directory",
  "x-ratelimit-remaining: 5, rateLimiter in src/rate-limit.ts",
  "listening on port 429",
  "Auth mode is unspecified, skipping fetchAvailableModels and returning empty response",
])("%s is no failure", (text) => expect(classify(text)).toBeUndefined())

it("counts a missing command as a lane's when the caller says that it is one", () => {
  expect(classify("sh: 1: ollama: not found", { programs: ["ollama"] })).toEqual({
    reason: "runtime_missing",
  })
})

const now = Date.parse("2026-12-30T10:00:00Z")
const hours = 3600

it.each([
  ["Please try again in 1.5s.", 2],
  ["Please try again in 250ms.", 1],
  ["Please retry in 58.8s.", 59],
  ["Suggested retry after 20s.. Retrying after 20312ms...", 20],
  ["Try again in 1 hour, 2 minutes and 3 seconds.", hours + 123],
  ["try again in less than a minute", 60],
  ["Retry-After: 120", 120],
  ["retry-after: Wed, 30 Dec 2026 11:00:00 GMT", hours],
  ['"resets_in_seconds":13872', 13_872],
  [`"resets_at":${now / 1000 + 500}`, 500],
  [`usage limit reached|${now / 1000 + 500}`, 500],
  ["You will regain access on 2027-01-01 at 00:00 UTC.", 38 * hours],
  ['"quotaResetTimeStamp": "2026-12-30T21:00:00+09:00"', 2 * hours],
  ["or try again at 7:18 PM.", 19 * 60],
  ["or try again at 7:00 PM.", 60],
  ["or try again at 6:00 PM.", 23 * hours + 60],
  ["or try again at Jan 1st, 2027 12:00 AM.", 29 * hours + 60],
  ["resets 3pm (Europe/Berlin)", 4 * hours + 60],
  ["resets Jan 2 at 10:30am (UTC)", 72.5 * hours + 60],
  ["Access resets at 4:30 PM GMT+5:30.", hours + 60],
  ["Your limit will reset at 2026-12-30 22:00:00]", 3 * hours],
  ["It will reset at 2026-12-30 21:00:00 +0800 CST.", 3 * hours],
  ["resets at 2026-12-30T12:00:00.000Z (2056)", 2 * hours],
  ["您的限额将在 2026-12-31 19:00:00 重置。", 24 * hours],
  ["2026年12月30日 21時00分にリセットされます", 2 * hours],
  ["Wird am 31.12.2026 um 19:00 zurückgesetzt", 24 * hours],
  ["将在 20:00 重置", hours + 60],
  ["Réinitialisation à 21:30", 2.5 * hours + 60],
  ["请在 3 小时 20 分钟后重试", 3 * hours + 1200],
  ["2時間後に再試行してください", 2 * hours],
  ["Повторите через 3 часа", 3 * hours],
  ["Inténtalo de nuevo en 2 horas y 5 minutos", 2 * hours + 300],
  [`"X-RateLimit-Reset":"${now + 500_000}"`, 500],
  ["retryDelayMs: 2771000,", 2771],
  ["Please wait 3600 seconds before retrying.", hours],
  ["It is available again in 3 hours", 3 * hours],
  ["Resets tomorrow at 9pm", 26 * hours + 60],
  ["resets Mon 9am (UTC)", 119 * hours + 60],
  ["resets Wed 9am (UTC)", 167 * hours + 60],
  ["Réessayez dans 3h", 3 * hours],
  ["Réinitialisation à 21h30", 2.5 * hours + 60],
  ["Повторите через 3 ч.", 3 * hours],
  ["将在 12月31日 18:00 重置", 23 * hours],
  ["已达到 5 小时的使用上限", undefined],
  ["Your limit was reached at 2026-12-30 18:00:00", undefined],
  ['"quotaId":"RequestsPerDayPerProject" Please retry in 20s.', undefined],
  ["Retrying after 20312ms...", undefined],
  ["reset 3 counters", undefined],
])("reads the wait in %j", (text, seconds) => {
  expect(classify(`Usage limit. ${text}`, { now, zone: "Asia/Tokyo" })?.retryAfterSeconds).toBe(
    seconds,
  )
})

it.prop(
  "reads any time of day in any zone as the end of that minute",
  [
    fc.nat(365 * 24),
    fc.integer({ min: 1, max: 22 * 60 }),
    fc.constantFrom("UTC", "Asia/Kolkata", "America/Phoenix"),
  ],
  ([hoursLater, minutes, timeZone]) => {
    const at = now + hoursLater * 3_600_000
    const time = new Date(at + minutes * 60_000).toLocaleTimeString("en-US", {
      timeZone,
      timeStyle: "short",
    })
    expect(
      classify(`Usage limit · resets ${time} (${timeZone})`, { now: at })?.retryAfterSeconds,
    ).toBe(minutes * 60 + 60)
  },
  { fastCheck: { seed: 1 } },
)

it("loads no Effect, which the gate cannot afford", async () => {
  // The gate's bundle leaves out the imports that load a lane, too.
  const isLazy = ({ kind }) => (kind === "dynamic-import" ? { external: true } : undefined)
  const { metafile } = await build({
    plugins: [{ name: "lazy", setup: (bundler) => bundler.onResolve({ filter: /./ }, isLazy) }],
    entryPoints: ["src/lanes/Failures.ts"],
    bundle: true,
    platform: "node",
    write: false,
    metafile: true,
  })
  expect(Object.keys(metafile.inputs).filter((path) => path.includes("node_modules"))).toEqual([])
})

it("takes no timestamp at the start of a line for a reset", () => {
  const fault = classify("[2026-12-30 10:00:05] Usage limit reached", { now, zone: "UTC" })
  expect(fault).toEqual({ reason: "quota" })
})

it.each([
  ["429 You have exceeded the requests per minute limit", "rate_limited"],
  ["429 You have reached the concurrent request limit", "rate_limited"],
  ["500 failed to check usage limit", "capacity"],
  ["400 You have exceeded the maximum token limit for this request", "context_too_long"],
  ["400 Input length 250000 exceeds the maximum allowed input length", "context_too_long"],
  ["400 You have exceeded the image size limit", undefined],
  ["403 Your account was flagged for violating our usage policies.", "account_ineligible"],
])("%j is no spent quota", (text, reason) => {
  expect(classify(`API Error: ${text}`)?.reason).toBe(reason)
})
