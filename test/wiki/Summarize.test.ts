// The job that summarises one page.
import { expect, it } from "vitest"
import { keyringWorld, makeWorld, quotaLine } from "../support/World.js"

const text = "# Rivers\n\nThe Nile is long.\n"
const sawThePage = (world) => world.agy.launches().map(({ prompt }) => prompt.includes("Nile"))

it("summarises a file or stdin on one line", async () => {
  const world = makeWorld({ answer: "One.\nTwo.\n" })
  expect(await world.cli(["wiki", "summarize", world.write("a.md", text)])).toMatchObject({
    code: 0,
    stdout: "One. Two.\n",
  })
  expect(
    (await world.json(["wiki", "summarize", "--lane", "extract"], { input: `\uFEFF${text}` })).data,
  ).toEqual({
    summary: "The Nile is long.",
  })
})

it("sends a dead lane only the canary, unless told to skip it", async () => {
  const world = makeWorld({}, { signedIn: false })
  expect(await world.call("summarize", { text })).toMatchObject({
    _tag: "AuthRequired",
    evidence: { preflight_method: "canary" },
  })
  expect(await world.json(["wiki", "summarize", "--no-preflight"], { input: text })).toMatchObject({
    code: 77,
  })
  expect(sawThePage(world)).toEqual([false, true])
})

it("keeps the retry time of a preflight that was skipped", async () => {
  const world = keyringWorld({ before: { stderr: `error: ${quotaLine("1h")}\n`, exit: 3 } })
  expect(await world.call("summarize", { text })).toMatchObject({
    _tag: "Pending",
    evidence: { retry_after_seconds: 3600 },
  })
  expect(sawThePage(world)).toEqual([false])
})

it("takes its lane from the environment only when none is named", async () => {
  const world = makeWorld({}, { env: { BUTLER_WIKI_SUMMARY_BACKEND: "extract" } })
  expect((await world.call("summarize", { text })).lane).toBe("extract")
  expect(await world.call("summarize", { text, lane: "unavailable" })).toMatchObject({
    data: { summary: null },
  })
})
