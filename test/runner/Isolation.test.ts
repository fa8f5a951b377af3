// These tests show when a run may be called tool-less, and that nothing hides one that was not.
import { chmodSync } from "node:fs"
import { expect, it } from "vitest"
import { makeWorld, until } from "../support/World.js"

const toolRan = {
  _tag: "IsolationViolated",
  reason: "tool_ran",
  command: expect.stringMatching(/^lanekeeper probe --lane \w+$/),
  evidence: { isolation: "unproven" },
}

const init = { type: "system", subtype: "init", tools: [], mcp_servers: [] }
const call = { type: "assistant", message: { content: [{ type: "tool_use" }] } }
const outcome = (block) => ({
  type: "user",
  message: { content: [{ type: "tool_result", ...block }] },
})
const refused = outcome({ is_error: true, content: "No such tool available: Bash" })
const answer = { type: "result", is_error: false, result: "OK" }

/** A Claude Code that prints these events in one write, so that they are read together. */
const claudePrinting = (...events) => {
  const world = makeWorld({}, { env: { ANTHROPIC_API_KEY: "made-up" } })
  const stream = world.write("stream", events.map((event) => `${JSON.stringify(event)}\n`).join(""))
  const script = `#!/bin/sh\ntest "$1" = --version && echo 9.9.9 && exit\nexec /bin/cat ${stream}\n`
  chmodSync(world.write("bin/claude", script), 0o755)
  return (operation, options) => world.call(operation, { lane: "claude", ...options })
}

it("discards an answer unless each tool call is shown refused", async () => {
  expect(await claudePrinting(init, call, refused, answer)("run", { prompt: "hi" })).toMatchObject({
    evidence: { isolation: "tool_less", tool_calls_denied: 1 },
  })
  expect(
    await claudePrinting(init, call, refused, call, answer)("run", { prompt: "hi" }),
  ).toMatchObject(toolRan)
})

it.each([
  ["a tool's result", [init, call, outcome({ content: "three files" })]],
  ["a finished run with a call that was never refused", [init, call, answer]],
])("fails a canary that is signed in but shows %s", async (_, events) => {
  expect(await claudePrinting(...events)("preflight", { canary: true })).toMatchObject(toolRan)
})

it("reports a tool that ran, though the binary changed too", async () => {
  const world = makeWorld({
    tools: ["search_web"],
    ignoresPreToolUse: true,
    mischief: ["selfUpdate"],
  })
  const before = world.read("bin/agy")
  expect(await world.call("run", { prompt: "hi" })).toMatchObject(toolRan)
  expect(world.read("bin/agy")).not.toBe(before)
})

it.each([
  ["an answer", "tool_less", undefined, {}, "run", { prompt: "hi" }],
  ["a deep preflight", "tool_less", undefined, {}, "preflight", { deep: true }],
  ["a canary", "unproven", undefined, {}, "preflight", { canary: true }],
  ["a crash", "unproven", "exit_code", { after: { exit: 2 } }, "run", { prompt: "hi" }],
  [
    "a run with no Stop event",
    "unproven",
    "stop_event_count",
    { stopEvents: 0 },
    "run",
    { prompt: "hi" },
  ],
  [
    "a hang",
    "unproven",
    "auth_canary_timeout",
    { before: { hang: true } },
    "preflight",
    { canary: true, timeout: "100ms" },
  ],
])("calls %s %s", async (_, isolation, reason, scenario, operation, options) => {
  const result = await makeWorld(scenario).call(operation, options)
  expect([result.evidence.isolation, result.reason]).toEqual([isolation, reason])
})

it.each([
  ["interrupted", ""],
  ["cleanup_unverified", "kill -9 $PPID; exit"],
])("records a tool that ran, though the run ends as %s", async (reason, onTerm) => {
  const world = makeWorld({}, { env: { ANTHROPIC_API_KEY: "made-up" } })
  world.configure({ lanes: { claude: { grace: "3s" } } })
  const events = [init, call, outcome({ content: "three files" })].map(
    (event) => `echo '${JSON.stringify(event)}'`,
  )
  const script = [
    '#!/bin/sh\ntest "$1" = --version && echo 9.9.9 && exit',
    `trap ': > ${world.path("signalled")}; ${onTerm}' TERM`,
    ...events,
    "while :; do /bin/sleep 60 & wait; done",
  ]
  chmodSync(world.write("bin/claude", script.join("\n")), 0o755)
  const { child, ended } = world.start(["run", "hi", "--lane", "claude"])
  await until(() => world.exists("signalled"))
  if (reason === "interrupted") child.kill("SIGTERM")
  await ended
  expect(world.ledger().map((row) => row.reason)).toEqual(["tool_ran", reason])
  expect((await world.call("health")).data.findings.map(({ id }) => id)).toContain("tool_ran")
})
