// A server that refuses a key may echo it, and the program then prints it.
import { Writable } from "node:stream"
import { expect, it } from "vitest"
import { PATH } from "../support/Misbehaving.js"
import { makeWorld } from "../support/World.js"

const key = "q7Zp-unshaped-4Lm"
const refusal = "ERROR: unexpected status 401 Unauthorized: rejected"
const nowhere = () => new Writable({ write: (_bytes, _encoding, done) => done() })

/** A program that prints the refusal and then `words`, none of which stand in its arguments. */
const refusing = (world, words) => [
  "sh",
  world.write("agent.sh", `echo "${refusal} ${words}" >&2; exit 1`),
]

it("keeps the key of an exec out of the report, the ledger and health", async () => {
  const world = makeWorld({}, { env: { PATH, OPENAI_API_KEY: key } })
  await world.cli([
    "exec",
    "--lane",
    "codex",
    "--report",
    "report",
    "--",
    ...refusing(world, "$OPENAI_API_KEY"),
  ])
  const [finding] = (await world.call("health")).data.findings
  expect([
    JSON.parse(world.read("report")).evidence.stderr_tail,
    world.ledger()[0].stderrTail,
    finding.evidence.message,
  ]).toEqual(Array(3).fill(`${refusal} …`))
})

it.each([
  ["the env option", "$GATEWAY", { env: { GATEWAY: key } }, []],
  ["a short flag value", "$2", {}, ["--token", "tiger"]],
  ["a short assignment", "tiger", {}, ["--password=tiger"]],
  ["a bare argument", "$1", {}, ["x9Kq2mPz"]],
  ["stdin", "$(cat)", { stdin: "The merger closes on Friday." }, []],
])("masks what an exec was given in %s", async (_, words, options, args) => {
  const world = makeWorld({}, { env: { PATH } })
  const command = [...refusing(world, words), ...args]
  const error = await world.call("exec", {
    command,
    stdin: "",
    stdout: nowhere(),
    stderr: nowhere(),
    ...options,
  })
  expect(error.evidence.stderr_tail).toBe(`${refusal} …`)
})

it.each([
  ["run", { prompt: "Name a river." }],
  ["preflight", {}],
  ["summarize", { text: "# Rivers\n\nThey flow." }],
])(
  "masks an inherited proxy's password in %s, and leaves ordinary values",
  async (operation, options) => {
    const world = makeWorld(
      {},
      { env: { HTTPS_PROXY: "http://bob:tiger%21@127.0.0.1:9", LANG: "en_US.UTF-8" } },
    )
    const command = refusing(world, "tiger! is $LANG")
    world.scripts({ local: "" }, { command: ["/bin/sh", command[1]] })
    const error = await world.call(operation, options)
    const expected = `${refusal} … is en_US.UTF-8`
    expect([error.evidence.stderr_tail, world.ledger()[0].stderrTail]).toEqual([expected, expected])
  },
)

it("masks every value of the lane's own env and pass_env, whatever its name and form", async () => {
  const world = makeWorld({}, { env: { PIN: "483920175" } })
  const env = { WORD: "swordfs", BLOB: "/JalrXUtn/K7MDENG", DB_USER: "tiger" }
  const [, script] = refusing(world, "$PIN, $WORD, $BLOB, $DB_USER")
  world.scripts({ local: "" }, { command: ["/bin/sh", script], env, pass_env: ["PIN"] })
  await world.call("run", { prompt: "Name a river." })
  expect(world.ledger()[0].stderrTail).toBe(`${refusal} …, …, …, …`)
})

it.each(["mytool --api-key SECRETVAL", "/opt/mytool --api-key SECRETVAL", "KEY=SECRETVAL mytool"])(
  "quotes only the start of the program %j, and says how to give arguments",
  async (line) => {
    const world = makeWorld({}, { env: { PATH } })
    world.scripts({ local: "" }, { command: [line] })
    const exec = { command: [line], stdin: "", stdout: nowhere(), stderr: nowhere() }
    for (const error of [
      await world.call("run", { prompt: "hi" }),
      await world.call("exec", exec),
    ]) {
      expect(JSON.stringify(error)).not.toContain("SECRETVAL")
      expect(error).toMatchObject({
        reason: "command_not_found",
        guidance: expect.stringMatching(/item of its own/),
      })
    }
  },
)
