// Each real agent CLI on a hopeless failure: under lanekeeper, and left alone in the same home. It
// takes minutes.
import { equal } from "node:assert/strict"
import { spawn } from "node:child_process"
import { once } from "node:events"
import { mkdirSync } from "node:fs"
import { join } from "node:path"
import { text } from "node:stream/consumers"
import { claude } from "../../dist/lib/lanes/claude/Claude.js"
import { codex } from "../../dist/lib/lanes/codex/Codex.js"
import { gemini } from "../../dist/lib/lanes/gemini/Gemini.js"
import { opencode } from "../../dist/lib/lanes/opencode/OpenCode.js"
import { startModel } from "../../fixtures/model/server.js"
import { barePath, binOf, install, runOffline } from "../../fixtures/real/programs.js"
import { binary, put, scratch, table } from "./support/measure.js"

if (process.argv[2] !== "offline") {
  install()
  process.exit(runOffline([process.argv[1], "offline"]))
}

const keys = {
  CODEX_API_KEY: "sk-made-up",
  GEMINI_API_KEY: "sk-made-up",
  ANTHROPIC_API_KEY: "sk-made-up",
  DEEPSEEK_API_KEY: "sk-made-up",
}
const reasons = { dead_key: "auth_required", credits: "credits_depleted", usage_limit: "quota" }
const patienceSeconds = 300
const prompt = "Name a river."

/** From the server's first refusal, which comes before any line about it, to the exit. */
const secondsOf = async (failure, start) => {
  const model = await startModel({ failure })
  const child = start(model.url, scratch())
  child.stdin.end(prompt)
  const [stdout] = await Promise.all([text(child.stdout), once(child, "exit")])
  const seconds = ((Date.now() - model.requests[0].at) / 1000).toFixed(2)
  model.close()
  return { seconds: child.killed ? `Over ${Math.floor(seconds)}` : seconds, stdout }
}

const stdio = ["pipe", "pipe", "ignore"]

const supervised = (name) => (base_url, HOME) => {
  put(
    join(HOME, ".config/lanekeeper/config.json"),
    JSON.stringify({ lanes: { [name]: { bin: binOf(name), base_url } } }),
  )
  const env = { PATH: barePath, HOME, TMPDIR: HOME, ...keys }
  return spawn(process.execPath, [binary, "run", "--lane", name, "--json"], { env, stdio })
}

const alone = (name, kind) => (base_url, folder) => {
  const site = {
    host: { env: { PATH: barePath, ...keys }, home: folder, cwd: folder },
    settings: { base_url, env: {}, pass_env: [] },
  }
  const { entries, env, cwd } = kind.home(site, kind.access(site, { present: new Set() }), folder)
  for (const { path, content } of entries)
    content === undefined ? mkdirSync(path, { recursive: true }) : put(path, content)
  return spawn(binOf(name), kind.ask({ prompt, site }, folder).args, {
    env,
    cwd,
    stdio,
    timeout: patienceSeconds * 1000,
  })
}

const rows = []
for (const [name, kind] of Object.entries({ codex, gemini, claude, opencode })) {
  for (const [failure, reason] of Object.entries(reasons)) {
    const { seconds, stdout } = await secondsOf(failure, supervised(name))
    equal(JSON.parse(stdout).reason, reason)
    rows.push({ name, kind, failure, reason, seconds })
  }
}
// Together, since they spend their time asleep.
const baselines = await Promise.all(
  rows.map(({ name, kind, failure }) => secondsOf(failure, alone(name, kind))),
)
const row = table("Program", "Failure", "Under lanekeeper, s", "Left alone, s")
for (const [at, { name, reason, seconds }] of rows.entries())
  row(name, `\`${reason}\``, seconds, baselines[at].seconds)
