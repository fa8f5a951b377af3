// The real Claude Code, with the installed gate as its Stop hook and a scripted model.
import { execFile } from "node:child_process"
import { chmodSync } from "node:fs"
import { promisify } from "node:util"
import { expect, onTestFinished, test } from "vitest"
import { startModel } from "../../fixtures/model/server.js"
import { barePath, binOf } from "../../fixtures/real/programs.js"
import { binary, makeWorld } from "../support/World.js"

const bash = (command) => ({ calls: [{ name: "Bash", input: { command } }] })
const lanekeeper = `'${process.execPath}' '${binary}'`

/**
 * Runs one turn. Gives its final answer, and for each request to the model the gate's last block,
 * if that led to it.
 */
const converse = async (world, script, prompt = "Delegate the work.", flags = []) => {
  const model = await startModel(script)
  onTestFinished(model.close)
  const changed = !world.exists("home/.claude/settings.json")
  expect(await world.json(["gate", "--install"])).toMatchObject({ ok: true, data: { changed } })

  const env = {
    ...world.env,
    PATH: `${world.env.PATH}:${barePath}`,
    SHELL: "/bin/bash",
    ANTHROPIC_API_KEY: "sk-made-up",
    ANTHROPIC_BASE_URL: model.url,
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    DISABLE_AUTOUPDATER: "1",
  }
  const args = [
    "-p",
    "--output-format",
    "json",
    "--allowedTools",
    "Bash,Read",
    "--permission-mode",
    "default",
    ...flags,
  ]
  const running = promisify(execFile)(binOf("claude"), args, { cwd: world.root, env })
  running.child.stdin.end(prompt)
  const { result } = JSON.parse((await running).stdout)

  const blocks = model.requests
    .at(-1)
    .body.messages.flatMap(({ content }) =>
      (Array.isArray(content) ? content.map(({ text }) => text ?? "") : [content]).filter((text) =>
        text.includes("Stop hook feedback:"),
      ),
    )
  return { result, blocks, requests: model.requests.length }
}

test("is blocked without a report and with a fallback line alone, and is let through with a report", async () => {
  const report = "[LANE-REPAIR] codex: 修復不可 試行: npm install には権限がない"
  const turn = await converse(makeWorld(), [
    bash("codex exec 'write the parser'"),
    { text: "Codex failed, so I will do it myself." },
    { text: "[LANE-FALLBACK] codex is down" },
    { text: report },
  ])
  expect(turn).toMatchObject({ result: report, requests: 4 })
  expect(turn.blocks).toHaveLength(2)
  expect(turn.blocks[0]).toMatch(
    /codex: command not found[\s\S]*npm install -g @openai\/codex[\s\S]*\[LANE-REPAIR\] codex: /,
  )
})

test("is let through by a report after one block, and by nothing after two", async () => {
  const failing = [bash("codex exec 'write the parser'"), { text: "I will do it myself." }]
  const report = "- **[LANE-REPAIR] codex: unrepairable tried: installing it**"
  expect(await converse(makeWorld(), [...failing, { text: report }])).toMatchObject({
    result: report,
    requests: 3,
  })
  expect(await converse(makeWorld(), failing)).toMatchObject({
    result: "I will do it myself.",
    requests: 4,
  })
})

test("is blocked by a fault that only the ledger shows, until the ledger shows the repair", async () => {
  const world = makeWorld({}, { lane: { bin: "~/agy" } })
  const claim = { text: "[LANE-REPAIR] agy: repaired linked its binary" }
  const turn = await converse(world, [
    bash(`${lanekeeper} run --lane agy hello >/dev/null 2>&1`),
    claim,
    bash(
      `/bin/ln -s '${world.path("bin/agy")}' ~/agy && ${lanekeeper} preflight --lane agy --deep`,
    ),
    claim,
  ])
  expect(world.ledger().map(({ reason, ok }) => reason ?? ok)).toEqual(["agy_not_found", true])
  expect(turn).toMatchObject({
    result: claim.text,
    requests: 4,
    blocks: [expect.stringContaining("no success since")],
  })
})

test.each([
  [
    "UTF-16 from wsl.exe",
    'process.stdout.write(Buffer.from("Wsl/Service/WSL_E_DISTRO_NOT_FOUND\\r\\n", "utf16le")); process.exitCode = 1',
    "wsl --install",
  ],
  [
    "the end of a long output",
    'console.log("working\\n".repeat(25000) + "spawn codex ENOENT")',
    "spawn codex ENOENT",
  ],
])("is blocked by %s", async (_, script, expected) => {
  const world = makeWorld()
  chmodSync(world.write("bin/codex", `#!/usr/bin/env node\n${script}\n`), 0o755)
  const report = { text: "[LANE-REPAIR] codex: repaired reinstalled it" }
  const turn = await converse(world, [bash("codex exec go"), { text: "Done." }, report])
  expect(turn.blocks).toEqual([expect.stringContaining(expected)])
})

test("is not blocked by an old log that it reads, or when the user says [LANE-OK]", async () => {
  const world = makeWorld()
  const log = world.write("old.log", "You've hit your usage limit.\nspawn codex ENOENT\n")
  const reading = [
    { calls: [{ name: "Read", input: { file_path: log } }] },
    bash("/bin/cat old.log"),
    { text: "Read." },
  ]
  expect(await converse(world, reading)).toMatchObject({ blocks: [], requests: 3 })

  const waived = await converse(
    makeWorld(),
    [bash("codex exec go"), { text: "Done." }],
    "Codex is away. [LANE-OK]",
  )
  expect(waived).toMatchObject({ blocks: [], requests: 2 })
})

const withoutTranscript = (world, script) =>
  converse(world, script, undefined, ["--no-session-persistence"])

test("without a transcript, is blocked twice by a fault of the turn, and the next session is not", async () => {
  const world = makeWorld({}, { lane: { bin: "~/agy" } })
  const done = { text: "Done." }
  const turn = await withoutTranscript(world, [bash(`${lanekeeper} run --lane agy hello`), done])
  const block = expect.stringMatching(/agy failed in this turn or shortly before.*agy_not_found/)
  expect(turn).toEqual({ result: "Done.", requests: 4, blocks: [block, block] })
  expect(await withoutTranscript(world, [done])).toMatchObject({ blocks: [], requests: 1 })
})

test("without a transcript, is blocked by a fault from just before the turn, until it reports", async () => {
  const world = makeWorld({}, { lane: { bin: "~/agy" } })
  await world.cli(["run", "--lane", "agy", "hello"])
  const report = { text: "[LANE-REPAIR] agy: unrepairable tried: installing it" }
  expect(await withoutTranscript(world, [{ text: "Done." }, report])).toEqual({
    result: report.text,
    requests: 2,
    blocks: [expect.stringContaining("agy_not_found")],
  })
})

test.each([
  [`${lanekeeper} run --lane first --lane second hello`, 0],
  [`${lanekeeper} exec --lane first -- codex exec go >/dev/null 2>&1 || gemini -p go`, 0],
  ["codex exec go || gemini -p go", 0],
  ["codex exec go || gemini --version", 1],
])("after a spent quota in %s, is blocked %i times", async (command, count) => {
  const world = makeWorld()
  const scripts = {
    codex: 'echo "ERROR: You’ve hit your usage limit." >&2; exit 1',
    gemini: "echo Hi",
  }
  world.scripts({ first: scripts.codex, second: scripts.gemini })
  for (const [name, script] of Object.entries(scripts))
    chmodSync(world.write(`bin/${name}`, `#!/bin/sh\n${script}\n`), 0o755)
  const report = { text: "[LANE-REPAIR] codex: unrepairable tried: waiting" }
  const turn = await converse(world, [bash(command), { text: "Done." }, report])
  expect(turn.blocks).toHaveLength(count)
  expect(world.exists("state/cooldowns/first.json")).toBe(command.includes("first"))
})
