// `run` with a schema, a system prompt or a document, on lanes that are shell scripts.
import { execFile } from "node:child_process"
import { Schema } from "effect"
import { describe, expect, it } from "vitest"
import { z } from "zod"
import * as JsonAnswer from "../../../src/runner/typed/JsonAnswer.js"
import { startReceiver } from "../../support/Receiver.js"
import { binary, makeWorld } from "../../support/World.js"

const label = {
  type: "object",
  properties: { kind: { enum: ["bug", "idea"] } },
  required: ["kind"],
}

/** Each lane gives its answers in order, and keeps its prompts. */
const answering = (answersByLane) => {
  const world = makeWorld()
  const scriptOf = (lane) =>
    `cd "$ROOT"; echo >>${lane}.count; n=$(wc -l <${lane}.count); cat >${lane}.prompt$n; cat ${lane}.answer$n`
  for (const [lane, answers] of Object.entries(answersByLane))
    for (const [at, answer] of answers.entries()) world.write(`${lane}.answer${at + 1}`, answer)
  world.scripts(
    Object.fromEntries(Object.keys(answersByLane).map((lane) => [lane, scriptOf(lane)])),
  )
  return world
}

it("reads a schema's file as people save it, accepts a fence, and prints bare JSON", async () => {
  const world = answering({ a: ['Sure:\n```json\n{ "kind": "bug" }\n```\nAnything else?'] })
  world.write("label.json", `\uFEFF${JSON.stringify(label, null, 2).replaceAll("\n", "\r\n")}`)
  const result = await world.cli([
    "run",
    "Classify.",
    "--schema",
    "label.json",
    "--system",
    "Be brief.",
  ])
  expect(result).toMatchObject({ code: 0, stdout: '{"kind":"bug"}\n', stderr: "" })
  expect(world.read("a.prompt1")).toMatch(/^Be brief\.\n\nClassify\..*"enum":\["bug","idea"\]/s)
})

it("asks once more with the errors, and then the next lane, which is not held against the first", async () => {
  const world = answering({
    a: ["It is a bug.", '{"kind":"defect"}'],
    b: ['{"kind":1}', '{"kind":"idea"}'],
  })
  expect(await world.call("run", { prompt: "Classify.", schema: label })).toMatchObject({
    lane: "b",
    data: { json: { kind: "idea" } },
    evidence: {
      attempts: [
        { lane: "a", reason: "schema_mismatch", guidance: expect.stringContaining("/kind") },
      ],
    },
  })
  expect(world.read("a.prompt2")).toMatch(/^Classify\..*is not JSON.*It is a bug\./s)
  expect(world.read("b.prompt2")).toContain('allowed values (["bug","idea"])')
  expect(world.read("a.count")).toBe("\n\n")
  expect((await world.call("health")).data.lanes).toMatchObject([
    { state: "healthy" },
    { state: "idle" },
  ])
})

it("counts the tokens of both launches", async () => {
  const world = makeWorld({ answer: "Prose." })
  const { usage } = (await world.call("run", { prompt: "Classify." })).evidence
  const error = await world.call("run", { prompt: "Classify.", schema: label })
  expect(error.evidence.usage.output_tokens).toBe(2 * usage.output_tokens)
  expect(world.ledger().at(-1)).toMatchObject({
    reason: "schema_mismatch",
    out: 2 * usage.output_tokens,
  })
})

it.each([
  ["an Effect Schema", Schema.Struct({ on: Schema.Date })],
  ["a Standard Schema", z.object({ on: z.iso.datetime().transform((text) => new Date(text)) })],
])("decodes with %s, and shows it to the model", async (_, schema) => {
  const world = answering({ a: ['{"on":"soon"}', '{"on":"2030-01-01T00:00:00Z"}'] })
  expect((await world.call("run", { prompt: "When?", schema })).data.json).toEqual({
    on: new Date("2030-01-01"),
  })
  expect(world.read("a.prompt1")).toContain('"required":["on"]')
  expect(world.read("a.prompt2")).toContain("/on: ")
})

it.each([
  [{ type: "string", format: "email" }, '"nobody"'],
  [{ $schema: "http://json-schema.org/draft-07/schema#", items: [{ type: "string" }] }, "[1]"],
  [{ items: [{ type: "string" }] }, "[1]"],
  [{ prefixItems: [{ type: "string" }] }, "[1]"],
  [{ $async: true, type: "string" }, "1"],
  [{ required: ["constructor"] }, "{}"],
  [{ type: "number" }, "1e999"],
  [{ type: "string", format: "decimal" }, "1"],
  [{ $schema: "http://json-schema.org/schema#", pattern: "^\\d\\-\\d$" }, '"12"'],
  [z.custom((value) => value === 1), "2"],
  [z.any().transform((value) => value.toUpperCase()), "2"],
])("holds an answer to its schema: %#", async (schema, answer) => {
  const error = await answering({ a: [answer, answer] }).call("run", { prompt: "Go.", schema })
  expect(error).toMatchObject({ reason: "schema_mismatch" })
})

it("refuses a bad schema before any launch, and fetches no $ref", async () => {
  const [world, server] = [answering({ a: ["{}"] }), await startReceiver()]
  const causes = [
    [{ type: "text" }, "type"],
    [{ $ref: server.url }, "can't resolve reference"],
    [{ $schema: "http://json-schema.org/draft-04/schema#" }, "draft-07"],
    [world.write("list.json", "[]"), "must be a JSON object"],
    [world.write("broken.json", "{,}"), "not valid JSON"],
    [world.write("empty.json", ""), "empty"],
    ['{"type":"object"}', "path of a file"],
    [new URL("file:///label.json"), "nothing but JSON"],
    [{ kind: z.number() }, "nothing but JSON"],
    [{ $ref: "#" }, "cannot be used"],
    [Schema.BigIntFromSelf, "cannot be used"],
  ]
  for (const [schema, cause] of causes) {
    const error = await world.call("run", { prompt: "Go.", schema })
    expect(error).toMatchObject({ _tag: "InvalidInput", guidance: expect.stringContaining(cause) })
  }
  expect([world.exists("a.count"), server.posts]).toEqual([false, []])
})

it("warns of a keyword that it does not know", async () => {
  const world = answering({ a: ["{}"] })
  world.write("typo.json", '{"requried":["kind"]}')
  expect((await world.cli(["run", "Go.", "--schema", "typo.json"])).stderr).toContain(
    'unknown keyword: "requried"',
  )
})

it.each([
  ["null", null],
  ['```\r\n{"a":"```"}\r\n```', { a: "```" }],
  ["```sh\nls\n```\n```json\n[1]\n```", [1]],
  ["```json\n1\n```\n```json\n2\n```", undefined],
  ['The object is {"a":1}.', undefined],
])("finds in %j the value %j", (reply, value) =>
  expect(JsonAnswer.find(reply).right).toEqual(value),
)

describe("stdin", () => {
  const inShell = (world, line) =>
    new Promise((resolve) => {
      const script = line.replace("RUN", `'${process.execPath}' '${binary}' run Classify:`)
      execFile(
        "/bin/sh",
        ["-c", script],
        { cwd: world.root, env: world.env },
        (_, stdout, stderr) => resolve({ stdout, stderr }),
      )
    })

  it("is the document with --input -", async () => {
    const world = answering({ a: ["Done."] })
    expect(await inShell(world, "echo The ticket | RUN --input -")).toEqual({
      stdout: "Done.\n",
      stderr: "",
    })
    expect(world.read("a.prompt1")).toMatch(/^Classify:\n\n.*is data.*\nThe ticket\n/s)
  })

  it("takes a pipe by its path, and no empty document", async () => {
    const world = answering({ a: ["Done."] })
    expect((await inShell(world, ": | RUN --input -")).stderr).toContain("is empty")
    await inShell(world, "echo The ticket | RUN --input /dev/fd/3 3<&0 </dev/null")
    expect(world.read("a.prompt1")).toContain("The ticket")
  })

  it.each([
    ["echo The ticket | { RUN; /bin/cat; }", "Done.\nThe ticket\n", true],
    ["echo The ticket >file; RUN <file", "Done.\n", true],
    [": | RUN", "Done.\n", false],
    [": >file; RUN <file", "Done.\n", false],
  ])("is left alone in %s", async (line, stdout, warns) => {
    const result = await inShell(answering({ a: ["Done."] }), line)
    expect([result.stdout, result.stderr.includes("add --input -")]).toEqual([stdout, warns])
  })
})

it("takes no empty list of lanes, and a duration as Effect spells it", async () => {
  const world = answering({ a: ["Done."] })
  expect(await world.call("run", { prompt: "Go.", lane: [] })).toMatchObject({
    guidance: expect.stringContaining("must name a lane"),
  })
  expect(await world.call("run", { prompt: "Go.", timeout: "5 minutes" })).toMatchObject({
    lane: "a",
  })
})
