// `batch`, on lanes that are shell scripts.
import * as Fs from "node:fs"
import { describe, expect, it } from "vitest"
import { makeWorld, quotaLine, rowsOf, until } from "../support/World.js"

const toLines = (rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join("")

/** A lane answers with its name and the prompt's first line, unless `before` ends it. */
const lane = (
  name,
  before = "",
) => `read -r p; cat >/dev/null; echo "${name}:$p" >>"$ROOT/launches"; ${before}
  echo "${name}:$p"`

const batchWorld = (scripts = { a: lane("a") }, prompts = ["p1", "p2", "p3"]) => {
  const world = makeWorld()
  world.scripts(scripts)
  const setPrompts = (list) =>
    world.write("in.jsonl", toLines(list.map((prompt, at) => ({ id: `r${at + 1}`, prompt }))))
  setPrompts(prompts)
  const batch = (options) =>
    world.call("batch", { in: world.path("in.jsonl"), out: world.path("out.jsonl"), ...options })
  const launches = () =>
    world.exists("launches") ? world.read("launches").trim().split("\n").sort() : []
  return { ...world, batch, setPrompts, launches, rows: () => rowsOf(world.path("out.jsonl")) }
}

it("answers each row, and a rerun does only those that are missing, failed or changed", async () => {
  const failsOnce = `[ "$p" != p2 ] || [ -e "$ROOT/mended" ] || exit 1`
  const world = batchWorld({ a: lane("a", failsOnce) })
  const first = await world.cli(["batch", "in.jsonl", "--out", "out.jsonl", "--label", "night"])
  expect(first).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("Rows: 2 done, 1 failed, 0 left."),
  })
  expect(first.stderr).toMatch(/3\/3 on a, 1 failed/)
  expect(world.rows()).toMatchObject([
    { v: 1, id: "r1", ok: true, lane: "a", text: "a:p1", json: null, usage: null, reason: null },
    { id: "r2", ok: false, text: null, reason: "exit_code" },
    { id: "r3", ok: true },
  ])
  expect(world.ledger()[0]).toMatchObject({ label: "night" })

  world.write("mended", "")
  Fs.rmSync(world.path("launches"))
  world.setPrompts(["p1", "p2", "changed", "p4"])
  expect(await world.batch()).toMatchObject({ data: { done: 4, failed: 0, left: 0, skipped: 1 } })
  expect(world.launches()).toEqual(["a:changed", "a:p2", "a:p4"])
  expect(world.rows().map(({ text }) => text)).toEqual(["a:p1", "a:p2", "a:changed", "a:p4"])

  world.setPrompts(["p1"])
  expect(await world.batch({ system: "Other." })).toMatchObject({ data: { done: 1, skipped: 0 } })
  expect(world.rows().map(({ id }) => id)).toEqual(["r1", "r2", "r3", "r4"])
})

it("gets to new rows past three that always fail", async () => {
  const prompts = ["p", "crash", "p", "crash", "p", "crash", "p"]
  const world = batchWorld({ a: lane("a", `[ "$p" != crash ] || exit 3`) }, prompts)
  await world.batch({ concurrency: 1 })
  world.setPrompts([...prompts, "new"])
  expect(await world.batch({ concurrency: 1 })).toMatchObject({ data: { done: 5, left: 0 } })
})

it("launches a dead lane once, and leaves its rows for later", async () => {
  const world = batchWorld({ a: lane("a", "echo 'Error: 401 Unauthorized' >&2; exit 1;") })
  expect(await world.batch()).toMatchObject({
    _tag: "AuthRequired",
    data: { done: 0, failed: 0, left: 3 },
  })
  expect([world.launches(), world.rows()]).toEqual([["a:p1"], []])
})

it("falls back in the middle, also for a row that failed, and waits for a reset", async () => {
  const spent = `[ "$p" != p1 ] || exit 1; [ "$p" != p3 ] || [ -e "$ROOT/spent" ] || { : >"$ROOT/spent"; echo "error: ${quotaLine("2s")}" >&2; exit 1; }`
  const world = batchWorld({ a: lane("a", spent), b: lane("b", `[ "$p" != p3 ] || exit 1`) })
  expect(await world.batch({ concurrency: 1, wait: "1m" })).toMatchObject({
    data: { done: 3, failed: 0 },
  })
  expect(world.rows().map(({ text }) => text)).toEqual(["b:p1", "a:p2", "a:p3"])
  expect(world.launches()).toEqual(["a:p1", "a:p2", "a:p3", "a:p3", "b:p1", "b:p3"])
})

it("stops at a mistake that every row would meet", async () => {
  const world = batchWorld({ a: "echo {model}" })
  expect(await world.batch()).toMatchObject({ reason: "config_invalid", data: { left: 3 } })
  expect(world.ledger()).toHaveLength(1)
})

it("has each row on disk as it arrives, keeps a second batch out, and goes on after SIGKILL", async () => {
  const hangs = `while [ "$p" = p3 ] && [ ! -e "$ROOT/go" ]; do sleep 0.05; done`
  const world = batchWorld({ a: lane("a", hangs) })
  const { child, ended } = world.start(["batch", "in.jsonl", "--out", "out.jsonl"])
  await until(() => world.exists("out.jsonl") && world.read("out.jsonl").split("\n").length === 3)
  expect(await world.batch()).toMatchObject({
    _tag: "Pending",
    guidance: expect.stringContaining("Another batch"),
  })
  child.kill("SIGKILL")
  await ended

  world.write("go", "")
  Fs.appendFileSync(world.path("out.jsonl"), '{"v":1,"id":"r3","ok":tr')
  expect(await world.batch()).toMatchObject({ data: { done: 3, skipped: 2 } })
  expect(world.rows().map(({ id }) => id)).toEqual(["r1", "r2", "r3"])
  await until(() => world.leftovers().folders.length === 0)
})

describe("IN", () => {
  it("may have a BOM, CRLF, blank lines, numbers for ids, other keys and no last line break", async () => {
    const world = batchWorld()
    world.write(
      "in.jsonl",
      '\uFEFF{"id":1,"prompt":"é","team":"x"}\r\n\r\n  \n{"id":"b","prompt":"p2"}',
    )
    await world.batch()
    expect(world.rows()).toMatchObject([
      { id: 1, text: "a:é" },
      { id: "b", text: "a:p2" },
    ])
  })

  it("may be stdin", async () => {
    const world = batchWorld()
    const { code } = await world.cli(["batch", "-", "--out", "out.jsonl"], {
      input: world.read("in.jsonl"),
    })
    expect([code, world.rows().length]).toEqual([0, 3])
  })

  const good = '{"id":"1","prompt":"p"}\n'
  it.each([
    [`${good}\n{"id":1,"prompt":"q"}`, 'Line 3 .* repeats the id "1" of line 1'],
    [`${good}{"id":"2",}`, "Line 2 .* not a valid JSON"],
    [`${good}{"prompt":"q"}`, 'Line 2 .* needs an "id"'],
    [`${good}{"id":12345678901234567890,"prompt":"q"}`, "Line 2 .* Put it in quotes"],
    [`${good}{"id":"2","prompt":" "}`, 'Line 2 .* needs a "prompt"'],
    [`[\n${good}]`, "Line 1 .* JSON array"],
    [Buffer.from(`\uFEFF${good}`, "utf16le"), "Line 1 .* not UTF-8"],
    ["\n", "has no rows"],
  ])("is refused before any launch: %#", async (text, cause) => {
    const world = batchWorld()
    world.write("in.jsonl", text)
    expect(await world.batch()).toMatchObject({
      _tag: "InvalidInput",
      guidance: expect.stringMatching(cause),
    })
    expect([world.launches(), world.exists("out.jsonl")]).toEqual([[], false])
  })
})

describe("OUT", () => {
  it.each(["My notes", "My notes\n", '{"v":2,"id":"r1","ok":true}\n'])(
    "is left alone if it holds %j",
    async (text) => {
      const world = batchWorld()
      world.write("out.jsonl", text)
      expect(await world.batch()).toMatchObject({ _tag: "InvalidInput" })
      expect(await world.batch({ out: world.path("in.jsonl") })).toMatchObject({ reason: "usage" })
      expect(await world.batch({ out: "-" })).toMatchObject({ reason: "usage" })
      expect([world.read("out.jsonl"), world.launches()]).toEqual([text, []])
    },
  )

  it("keeps a row that was corrected in an editor, and an old answer until there is a new one", async () => {
    const world = batchWorld()
    world.write("out.jsonl", '\uFEFF{"v":1,"id":"r2","ok":true,"text":"mine"}')
    await world.batch()
    expect(world.rows().map(({ text }) => text)).toEqual(["a:p1", "mine", "a:p3"])
    world.scripts({ a: "echo 'Error: 401 Unauthorized' >&2; exit 1" })
    expect(await world.batch({ system: "Other." })).toMatchObject({ data: { left: 2 } })
    expect(world.rows()).toHaveLength(3)
  })
})
