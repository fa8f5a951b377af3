import { expect, it } from "vitest"
import * as Reasons from "../../../src/core/Reasons.js"
import * as Subreasons from "../../../src/core/Subreasons.js"
import * as Log from "../../../src/loop/folder/Log.js"
import { rowsOf } from "../../support/World.js"

const now = Date.parse("2026-12-29T06:00:00Z")
const read = (text, secrets) => Log.interpret(text, { now, zone: "UTC" }, secrets)

const heading = (round) => `\n=======\n  Iteration ${round} of 10 (claude)\n=======\n`
const loopOf = (...outputs) =>
  outputs
    .map(
      (output, at) => `${heading(at + 1)}${output}\nIteration ${at + 1} complete. Continuing...\n`,
    )
    .join("") + heading(outputs.length + 1)

const limit = "You've hit your limit · resets 3pm (Asia/Kolkata)"

const plain = {
  agy: (text) => `error: ${text}`,
  codex: (text) => `user\nGo.\nERROR: ${text}\ntokens used\n0`,
  gemini: (text) => `An unexpected critical error occurred: ${text}`,
  claude: (text) => (text.startsWith("(") ? `API Error: ${text}` : text),
  opencode: (text) => `\x1b[91m\x1b[1mError: \x1b[0m${text}`,
}

it("finds each known failure of a lane among a loop's remarks, and forgets it after an answer", () => {
  const samples = rowsOf("fixtures/recordings/errors.jsonl")
    .filter(({ lane }) => lane in plain)
    .map((sample) => ({
      ...sample,
      reason: Subreasons.table[sample.means]?.reason ?? sample.means,
    }))
    .filter(({ reason }) => Reasons.meaningOf(reason).blame === "lane")
  expect(samples.length).toBeGreaterThan(50)
  const wrong = samples.filter(({ lane, text, reason }) => {
    const output = plain[lane](text)
    const isFound = read(loopOf("Done.", output)).failure?.reason === reason
    return !isFound || read(loopOf(output, "Added the cart.")).failure !== undefined
  })
  expect(wrong).toEqual([])
})

it.each(["claude", "codex"])("reads the events that the real %s printed", (lane) => {
  const recordings = rowsOf(`fixtures/recordings/${lane}.jsonl`)
  const events = (wanted) =>
    recordings
      .find(({ name }) => name === wanted)
      .stdout.map((event) => JSON.stringify(event))
      .join("\n")
  const [answer, spent] = [events("answer"), events("usage_limit")]
  expect(read(loopOf(answer, spent)).failure).toMatchObject({ reason: "quota", lane })
  expect(read(loopOf(spent, answer)).failure).toBeUndefined()
})

it.each([
  ["as it is", loopOf(limit)],
  ["with CRLF", loopOf(limit).replaceAll("\n", "\r\n")],
  ["in colour", loopOf(`\u001b[31m${limit}\u001b[0m`)],
  ["with timestamps", loopOf(limit).replace(/^/gm, "Dec 29 06:00:00 ")],
  [
    "before git's words",
    `${limit}\nOn branch main\nnothing to commit\nEverything up-to-date\n== LOOP 3 ==\n`,
  ],
  ["before a script's words", `${limit}\nclaude failed with exit code 1, retrying in 5s\n`],
  ["before a countdown", `${limit}\n${"[2026-12-29 06:00:00] [INFO] 59:00 left\n".repeat(40)}`],
])("gives the reset time of a limit %s", (_, text) => {
  expect(read(text).failure.resetsAt).toBe(Date.parse("2026-12-29T09:31:00Z"))
})

it.each([
  loopOf("I added a test for the case where the API says that the usage limit is reached."),
  loopOf(`The CLI prints this:\n${limit}`),
  loopOf("FAIL src/api.test.ts > rate limit exceeded\nTests 1 failed"),
  `${limit}\nAdded the cart.\n`,
  loopOf(limit, "Task US-1 is done and committed."),
  loopOf(limit, "Added retry logic to the HTTP client."),
  loopOf(limit, "Fixed the failed tests and committed."),
  loopOf(limit, "US-1 is done. US-2 is left for the next iteration."),
  `[06:00:00] ${limit}\n[06:00:01] Added the cart.\n`,
  "codex: failed (check_failed)\nThe check exited with code 1.\n",
  "codex: skipped (quota)\ncodex is spent. Try again in 2h.\nAdded the cart.\n",
  "",
])("finds no failure in %j", (text) => {
  expect(read(text).failure).toBeUndefined()
})

it("reads lanekeeper's own failures and waits", () => {
  const spent = { reason: "quota", lane: "spare", resetsAt: now + 7_200_000 }
  const guidance = "spare is spent. Try again in 2h."
  const result = JSON.stringify({ ok: false, reason: "quota", lane: "spare", guidance })
  expect(
    read(loopOf(`spare: skipped (quota)\n${guidance}\n\nIts last words: no`)).failure,
  ).toMatchObject(spent)
  expect(read(loopOf(result)).failure).toMatchObject(spent)
  expect(read("warning: Waiting 2h for spare (quota).\n").wait.until).toBe(spent.resetsAt)
})

it("masks secrets in the lines that it quotes", () => {
  const found = read("Invalid API key · made-up-secret-1234\n", ["made-up-secret-1234"])
  expect(found.failure.reason).toBe("auth_required")
  expect(JSON.stringify(found)).not.toMatch(/made-up/)
})
