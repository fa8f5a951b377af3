// System prompts, schemas and batches on the real programs.
import { describe, expect, it, onTestFinished } from "vitest"
import { startModel } from "../../fixtures/model/server.js"
import { binOf } from "../../fixtures/real/programs.js"
import { kinds, realWorld, releases } from "../support/RealLanes.js"
import { rowsOf, until } from "../support/World.js"

const summary = { text: "This page explains how the topic works in practice." }
const page = `# A topic\n\n${"Some words. ".repeat(100)}`

const isLowEffort = {
  codex: ({ reasoning }) => reasoning.effort === "low",
  claude: ({ output_config }) => output_config.effort === "low",
  gemini: ({ generationConfig }) => generationConfig.thinkingConfig.thinkingLevel === "LOW",
  opencode: ({ reasoning }) => reasoning.effort === "low",
}

it.each(releases)(
  "%s, %s: a summary and its canary take under 3,500 bytes, and low effort",
  async (kind, release) => {
    // The effort of Codex's default model is low already, and not every model of OpenCode's has one.
    const model = { codex: "gpt-5.5", opencode: "openai/gpt-5.5" }[kind]
    const env = { OPENAI_API_KEY: "sk-made-up" }
    const world = await realWorld(kind, summary, { release, lane: { model }, env })
    expect(await world.json(["wiki", "summarize", world.write("page.md", page)])).toMatchObject({
      code: 0,
    })
    const [canary, asked] = world.model.requests
    expect(Buffer.byteLength(canary.raw)).toBeLessThan(3500)
    expect(Buffer.byteLength(asked.raw) - page.length).toBeLessThan(3500)
    expect(isLowEffort[kind](asked.body)).toBe(true)
  },
)

describe.each(kinds)("%s", (kind) => {
  it("keeps its own system prompt for a run, once, unless it is given one", async () => {
    const world = await realWorld(kind, summary)
    await world.json(["run", "Hello."])
    await world.json(["run", "Hello.", "--system", "Answer as a heron: $HOME @/etc/hostname."])
    const [own, given] = world.model.requests.map(({ raw }) => raw)
    expect(own.length).toBeGreaterThan(6000)
    expect(own.split("You are Codex").length).toBeLessThanOrEqual(2)
    expect(given).toContain("Answer as a heron: $HOME @/etc/hostname.")
    expect(given.length).toBeLessThan(3500)
  })
})

it("goes back to Codex's own system prompt when the server refuses ours, and remembers that", async () => {
  const refusal = { status: 400, body: { detail: "Instructions are not valid" } }
  const world = await realWorld("codex", ({ raw }) =>
    raw.includes("You are Codex") ? summary : refusal,
  )
  const result = await world.json(["wiki", "summarize", world.write("page.md", page)])
  expect(result).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("refuses a short system prompt"),
  })
  expect(world.model.requests.map(({ raw }) => raw.includes("You are Codex"))).toEqual([
    false,
    true,
    true,
  ])
  expect(world.ledger()).toMatchObject([{ ok: true }])
})

const open = {
  type: "object",
  properties: { kind: { type: "string", enum: ["bug", "idea"] } },
  required: ["kind"],
}
const closed = { ...open, additionalProperties: false }
const answer = { text: '{"kind":"bug"}' }

it.each(["newest", "oldest"])(
  "codex, %s: uses its own mode only for a schema that its server takes",
  async (release) => {
    let refuses = false
    const refusal = {
      status: 400,
      body: { error: { message: "Unsupported", code: "invalid_json_schema" } },
    }
    const world = await realWorld(
      "codex",
      ({ body }) => (refuses && body.text?.format ? refusal : answer),
      { release },
    )
    const run = (schema) =>
      world.json([
        "run",
        "Classify.",
        "--schema",
        world.write("schema.json", JSON.stringify(schema)),
      ])
    const typed = { data: { json: { kind: "bug" } }, evidence: { isolation: "tool_less" } }
    for (const schema of [closed, open, { ...closed, required: [] }])
      expect(await run(schema)).toMatchObject(typed)
    refuses = true
    expect(await run(closed)).toMatchObject(typed)
    expect(world.model.requests.map(({ body }) => body.text?.format?.schema)).toEqual([
      closed,
      undefined,
      undefined,
      closed,
      undefined,
    ])
  },
)

it("classifies 200 tickets through two CLIs, past prose, a quota and a SIGKILL", async () => {
  const replyTo = ({ raw }) => {
    const number = Number(/Ticket (\d+)/.exec(raw)[1])
    if (number % 25 === 0 && !raw.includes("was rejected"))
      return { text: "It looks like a bug to me." }
    return { text: JSON.stringify({ kind: number % 2 ? "bug" : "idea" }) }
  }
  const onCodex = (request, index) => {
    if (index >= 150) return { failure: "usage_limit" }
    return request.raw.includes("Ticket 7.")
      ? { text: "Prose, however it is asked." }
      : replyTo(request)
  }
  const world = await realWorld("codex", onCodex)
  const spare = await startModel(replyTo)
  onTestFinished(spare.close)
  const config = JSON.parse(world.read("home/.config/lanekeeper/config.json"))
  config.lanes.claude = { bin: binOf("claude"), base_url: spare.url }
  world.write(
    "home/.config/lanekeeper/config.json",
    JSON.stringify({ ...config, default_lanes: ["codex", "claude"] }),
  )
  const numbers = Array.from({ length: 200 }, (_, at) => at + 1)
  world.write(
    "in.jsonl",
    numbers.map((id) => JSON.stringify({ id, prompt: `Classify Ticket ${id}.` })).join("\n"),
  )
  const args = [
    "batch",
    "in.jsonl",
    "--out",
    "out.jsonl",
    "--schema",
    world.write("schema.json", JSON.stringify(closed)),
  ]

  const { child, ended } = world.start(args)
  await until(() => world.model.requests.length >= 20)
  child.kill("SIGKILL")
  await ended
  expect(await world.json(args)).toMatchObject({
    code: 0,
    data: { done: 200, failed: 0, left: 0 },
    evidence: { attempts: [{ reason: "quota" }] },
  })
  const rows = rowsOf(world.path("out.jsonl"))
  expect(rows.map(({ id, json }) => [id, json.kind])).toEqual(
    numbers.map((id) => [id, id % 2 ? "bug" : "idea"]),
  )
  expect([rows[0].lane, rows[6].lane, rows[199].lane]).toEqual(["codex", "claude", "claude"])
  world.expectClean()
}, 600_000)
