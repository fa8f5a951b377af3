// Summarises 51 pages of 4 KB on each real agent CLI against the mock: with a plain shell loop over
// that CLI, and with lanekeeper at one page and at ten pages for each prompt. It takes minutes.
import { equal } from "node:assert/strict"
import { execFile } from "node:child_process"
import { join } from "node:path"
import { promisify } from "node:util"
import { startModel } from "../../fixtures/model/server.js"
import { barePath, binOf, install, runOffline } from "../../fixtures/real/programs.js"
import { binary, put, scratch, table, timed } from "./support/measure.js"

if (process.argv[2] !== "offline") {
  install()
  process.exit(runOffline([process.argv[1], "offline"]))
}

const [pageCount, pageBytes, concurrency] = [51, 4096, 2]
const docs = scratch()
for (let page = 1; page <= pageCount; page++) {
  const text = `# Topic ${page}\n\n${`The service ${page} reads its settings at the start, and checks each of them.\n`.repeat(80)}`
  put(join(docs, `page-${page}.md`), text.slice(0, pageBytes))
}

const replyTo = ({ raw }) => {
  const ids = [...new Set(raw.match(/PAGE-[\da-f]{12}\b/g))]
  const summary = "This page explains how a service reads its settings."
  return { text: ids.length > 0 ? ids.map((id) => `${id}: ${summary}`).join("\n") : summary }
}

const keys = {
  CODEX_API_KEY: "sk-made-up",
  GEMINI_API_KEY: "sk-made-up",
  ANTHROPIC_API_KEY: "sk-made-up",
}

/** Each CLI as a user would call it, but without the requests that would stall with no network. */
const plain = {
  codex: (url, home) => {
    const provider = `{ name = "mock", base_url = "${url}/v1", requires_openai_auth = true }`
    put(
      join(home, ".codex/config.toml"),
      `model_provider = "mock"\nmodel_providers.mock = ${provider}\nfeatures.plugins = false\nanalytics.enabled = false\n`,
    )
    return { args: "exec --skip-git-repo-check Summarise" }
  },
  gemini: (url, home) => {
    put(
      join(home, ".gemini/settings.json"),
      '{"security":{"auth":{"selectedType":"gemini-api-key"}},"privacy":{"usageStatisticsEnabled":false}}',
    )
    return { args: "--model flash --skip-trust -p Summarise", env: { GOOGLE_GEMINI_BASE_URL: url } }
  },
  claude: (url) => ({
    args: "-p Summarise",
    env: { ANTHROPIC_BASE_URL: url, CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1" },
  }),
}

const shellLoop = (name) => (url, home) => {
  const { args, env } = plain[name](url, home)
  const share = `i=0; for page in '${docs}'/*.md; do i=$((i + 1)); [ $((i % ${concurrency})) != $n ] || '${binOf(name)}' ${args} <"$page" >/dev/null 2>&1; done`
  const script = Array.from({ length: concurrency }, (_, n) => `(n=${n}; ${share}) &`).join(" ")
  return { file: "/bin/sh", args: ["-c", `${script} wait`], env }
}

const sync = (name, pagesPerPrompt) => (base_url, home) => {
  put(
    join(home, ".config/lanekeeper/config.json"),
    JSON.stringify({ lanes: { [name]: { bin: binOf(name), base_url, concurrency } } }),
  )
  const flags = ["--lane", name, "--strict", "--pages-per-prompt", String(pagesPerPrompt)]
  return {
    file: process.execPath,
    args: [binary, "wiki", "sync", docs, "--out", "wiki", ...flags],
    warmUp: [binary, "status", "--lane", name],
  }
}

const measure = async (prepare) => {
  const [model, home] = [await startModel(replyTo), scratch()]
  const { file, args, env, warmUp } = prepare(model.url, home)
  const options = {
    cwd: home,
    env: { PATH: barePath, HOME: home, TMPDIR: scratch(), ...keys, ...env },
  }
  // The first use of a binary hashes it and asks its version, which no later sync does.
  if (warmUp) await promisify(execFile)(file, warmUp, options)
  const millis = await timed(() => promisify(execFile)(file, args, options))
  model.close()
  const bytes = model.requests.reduce((sum, { raw }) => sum + Buffer.byteLength(raw), 0)
  return { millis, bytes, requests: model.requests.length }
}

const row = table("Program", "Way", "Requests", "KB sent", "× the pages", "s", "× the loop")
for (const name of Object.keys(plain)) {
  const loop = await measure(shellLoop(name))
  equal(loop.requests, pageCount)
  const ways = {
    "A shell loop": loop,
    "1 page a prompt": await measure(sync(name, 1)),
    "10 pages a prompt": await measure(sync(name, 10)),
  }
  for (const [way, { requests, bytes, millis }] of Object.entries(ways)) {
    const ratios = [bytes / (pageCount * pageBytes), millis / loop.millis].map((ratio) =>
      ratio.toFixed(2),
    )
    row(
      name,
      way,
      requests,
      Math.round(bytes / 1000),
      ratios[0],
      (millis / 1000).toFixed(1),
      ratios[1],
    )
  }
}
