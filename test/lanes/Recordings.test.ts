// Replays what the real programs printed against the mock model server. The recordings keep only
// the lines and fields that matter.
import { describe, expect, it } from "@effect/vitest"
import { Either, FastCheck as fc } from "effect"
import { claude } from "../../src/lanes/claude/Claude.js"
import { codex } from "../../src/lanes/codex/Codex.js"
import { gemini } from "../../src/lanes/gemini/Gemini.js"
import { rowsOf } from "../support/World.js"

const site = { host: { env: {} }, settings: { env: { TZ: "UTC" }, pass_env: [] } }
const recordedAt = Date.parse("2026-12-25T20:48:00Z")

const parser = (kind, lines, prompt = "Name a river.") =>
  lines.reduce(
    (parser, line) => parser.feed(line),
    kind.parser({ prompt, site, store: "environment", now: recordedAt }),
  )

const verdict = (kind, lines, exit) =>
  Either.merge(parser(kind, lines).judge(exit === undefined ? exit : { code: exit }))

describe.each(Object.entries({ codex, gemini, claude }))("%s", (name, kind) => {
  const recordings = rowsOf(`fixtures/recordings/${name}.jsonl`).map(
    ({ stdout, stderr, ...rest }) => ({
      ...rest,
      stdout: stdout.map((event) => ({ source: "stdout", text: JSON.stringify(event) })),
      stderr: stderr.map((text) => ({ source: "stderr", text })),
    }),
  )
  const recorded = (wanted) => recordings.find(({ name }) => name === wanted)
  const linesOf = (wanted) => [...recorded(wanted).stdout, ...recorded(wanted).stderr]
  const edited = (wanted, from, to) =>
    linesOf(wanted).map((line) => ({ ...line, text: line.text.replaceAll(from, to) }))

  it.each([
    [
      "answer",
      { text: "The Nile.", toolCallsDenied: 0, usage: { input_tokens: 11, output_tokens: 7 } },
    ],
    ["refused_call", { text: "I cannot.", toolCallsDenied: 1 }],
    ["empty", { reason: "empty_output" }],
    ["no_credentials", { reason: "auth_required" }],
    ["dead_key", { reason: "auth_required" }],
    ["credits", { reason: "credits_depleted" }],
    ["usage_limit", { reason: "quota" }],
    ["bad_model", { reason: "model_invalid" }],
    [
      "rate_limit",
      { reason: "rate_limited", retryAfterSeconds: expect.toSatisfy((s) => s >= 40 && s <= 50) },
    ],
    ["server", { reason: "capacity" }],
    ["refused", { reason: "network" }],
  ])("reads %s alike, whichever output comes first", (wanted, expected) => {
    const { stdout, stderr, exit } = recorded(wanted)
    expect(verdict(kind, [...stdout, ...stderr], exit)).toMatchObject(expected)
    expect(verdict(kind, [...stderr, ...stdout], exit)).toMatchObject(expected)
  })

  it("gives up at once on what cannot pass, and lets the rest be retried", () => {
    const hopeless = ["dead_key", "credits", "usage_limit", "bad_model"]
    const ended = [...hopeless, "server", "refused"].filter(
      (wanted) => parser(kind, linesOf(wanted)).runState.fault,
    )
    expect(ended).toEqual(hopeless)
  })

  it("takes no error that the model quotes for its own", () => {
    const text = "API Error: 401 Invalid API key. You've hit your usage limit."
    expect(verdict(kind, edited("answer", "The Nile.", text), 0)).toMatchObject({ text })
  })

  it("discards the answer when a call is not shown refused", () => {
    const ran = edited(
      "refused_call",
      /unsupported |tool_not_registered|No such tool available/g,
      "other",
    )
    expect(verdict(kind, ran, 0)).toMatchObject({ reason: "tool_ran" })
  })

  it.prop(
    "gives no answer from a stream that is cut short or damaged, but the recorded one",
    [fc.nat(), fc.array(fc.tuple(fc.nat(), fc.oneof(fc.string(), fc.json())), { maxLength: 3 })],
    ([cut, damage]) => {
      const { stdout } = recorded("answer")
      const lines = stdout.slice(0, 1 + (cut % stdout.length))
      for (const [at, text] of damage) lines[at % lines.length] = { source: "stdout", text }
      const { text } = verdict(kind, lines, 0)
      expect(lines.at(-1) === stdout.at(-1) ? [undefined, "The Nile."] : [undefined]).toContain(
        text,
      )
    },
    { fastCheck: { seed: 4 } },
  )

  it("gets its own vendor's key and no other", () => {
    const keys = { codex: "CODEX_API_KEY", gemini: "GEMINI_API_KEY", claude: "ANTHROPIC_API_KEY" }
    const env = Object.fromEntries(
      [...Object.values(keys), "OPENAI_API_KEY", "GITHUB_TOKEN"].map((key) => [key, "k"]),
    )
    const user = { ...site, host: { env, home: "/home/u", cwd: "/" } }
    const home = kind.home(user, kind.access(user, { present: new Set() }), "/run")
    expect(Object.keys(env).filter((key) => key in home.env)).toEqual([keys[name]])
  })
})

it("does not start Claude Code's turn with a tool on offer", () => {
  const text = JSON.stringify({ type: "system", subtype: "init", tools: ["Bash"], mcp_servers: [] })
  expect(parser(claude, [{ source: "stdout", text }]).runState.fault.reason).toBe(
    "deny_profile_invalid",
  )
})

it("keeps the NODE_OPTIONS that a gemini lane passes on, beside its own", () => {
  const host = { env: { NODE_OPTIONS: "--use-openssl-ca" }, home: "/home/u", cwd: "/" }
  const user = { host, settings: { env: {}, pass_env: ["NODE_OPTIONS"] } }
  const { env } = gemini.home(user, gemini.access(user, { present: new Set() }), "/run")
  expect(env.NODE_OPTIONS).toBe('--use-openssl-ca --require "/run/home/flush.cjs"')
})
