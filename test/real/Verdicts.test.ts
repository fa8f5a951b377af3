// Replies that users have reported, through the real programs. `run` and `exec`, with plain and with
// JSON output, must give each the same verdict. The verdicts are model-labelled.
import { describe, expect, it } from "vitest"
import { binOf } from "../../fixtures/real/programs.js"
import { realWorld, releases } from "../support/RealLanes.js"

/** Each program as a user runs it on the mock: its variables, its arguments and its JSON flag. */
const ownRuns = {
  claude: ({ model }) => ({
    env: {
      ANTHROPIC_BASE_URL: model.url,
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      CLAUDE_CODE_MAX_RETRIES: "0",
    },
    args: ["-p", "Go."],
    json: ["--output-format=json"],
  }),
  codex: ({ model, write }) => {
    const features = "[features]\nenable_request_compression=false\nplugins=false"
    const urls = `openai_base_url="${model.url}/v1"\nchatgpt_base_url="${model.url}/"`
    write("home/.codex/config.toml", `${urls}\nanalytics.enabled=false\n${features}`)
    return { env: {}, args: ["exec", "--skip-git-repo-check", "Go."], json: ["--json"] }
  },
  gemini: ({ model, write }) => {
    const security = { auth: { selectedType: "gemini-api-key" } }
    const privacy = { usageStatisticsEnabled: false }
    write("home/.gemini/settings.json", JSON.stringify({ security, privacy }))
    const env = { GOOGLE_GEMINI_BASE_URL: model.url, GEMINI_CLI_NO_RELAUNCH: "true" }
    return { env, args: ["--model=flash", "--skip-trust", "-p", "Go."], json: ["-o", "json"] }
  },
}

const judged = async (kind, reply, route, flags = []) => {
  const world = await realWorld(kind, reply, { env: { TZ: "Asia/Shanghai" } })
  if (route === "run") return world.json(["run", "Go."])
  const { env, args, json } = ownRuns[kind](world)
  const command = [binOf(kind), ...args, ...flags, ...(route === "exec with JSON" ? json : [])]
  await world.cli(["exec", "--lane", kind, "--report", "report", "--", ...command], { env })
  return JSON.parse(world.read("report"))
}

const error = (status, fields) => ({ status, body: { type: "error", error: fields } })
const google = (code, message, details) => ({
  status: code,
  body: { error: { code, message, details } },
})
const rpc = (type, fields) => ({ "@type": `type.googleapis.com/google.rpc.${type}`, ...fields })

const inThreeHours = () =>
  new Date(Date.now() + 3 * 3_600_000).toLocaleString("sv", { timeZone: "Asia/Shanghai" })

describe.each(["run", "exec", "exec with JSON"])("%s", (route) => {
  it.each([
    ["claude", "account_disabled", error(400, { message: "This organization has been disabled." })],
    ["claude", "access_denied", error(403, { type: "permission_error", message: "Nope." })],
    ["claude", "proxy_refused", { status: 407, body: "<html>Sign in to the proxy</html>" }],
    ["codex", "cli_too_old", error(400, { message: "'m' requires a newer version of Codex." })],
    ["gemini", "access_denied", google(403, "Nope.")],
    ["gemini", "no_allowance", google(429, "No.\n* Quota exceeded for metric: m, limit: 0")],
    [
      "gemini",
      "model_quota",
      google(429, "You have exhausted your capacity on this model.", [
        rpc("ErrorInfo", { reason: "QUOTA_EXHAUSTED", domain: "cloudcode-pa.googleapis.com" }),
        rpc("RetryInfo", { retryDelay: "2771s" }),
      ]),
    ],
  ])("names %s's %s", async (kind, subreason, reply) => {
    const { evidence } = await judged(kind, reply, route)
    expect(evidence.subreason).toBe(subreason)
    if (subreason === "model_quota") expect(evidence.retry_after_seconds).toBe(2771)
  })

  it("reads the reset of a gateway behind Claude Code", async () => {
    const reply = () =>
      error(429, { message: `已达到使用上限。您的限额将在 ${inThreeHours()} 重置。` })
    const { reason, evidence } = await judged("claude", reply, route)
    expect([reason, Math.round(evidence.retry_after_seconds / 3600)]).toEqual(["quota", 3])
  })

  it("keeps an answer of Codex that mentions a sign-out", async () => {
    const reply = { text: "ERROR: unexpected status 401 Unauthorized\nThat case is now handled." }
    expect(await judged("codex", reply, route)).toMatchObject({ ok: true })
  })
})

it("names Claude Code's refusal to skip its checks as root", async ({ skip }) => {
  skip(process.getuid() !== 0, "needs root")
  const result = await judged("claude", { text: "OK" }, "exec", ["--dangerously-skip-permissions"])
  expect(result).toMatchObject({ reason: "refused_to_start", evidence: { subreason: "as_root" } })
})

const releasesOf = (wanted) => releases.filter(([kind]) => kind === wanted)

it.each(releasesOf("claude"))("%s, %s: an answer in parts is joined", async (kind, release) => {
  const parts = [{ text: "One, ", stop: "max_tokens" }, { text: "two." }]
  const world = await realWorld(kind, parts, { release })
  expect(await world.json(["run", "Go."])).toMatchObject({ data: { text: "One, two." } })
})

describe.each(releasesOf("gemini"))("%s, %s", (kind, release) => {
  it.each([
    ["MAX_TOKENS", "truncated"],
    ["SAFETY", "refused"],
  ])("half an answer that ends with %s is %s", async (stop, reason) => {
    const world = await realWorld(kind, { text: "This page explains", stop }, { release })
    expect(await world.json(["run", "Go."])).toMatchObject({ error: "RunFailed", reason })
  })
})
