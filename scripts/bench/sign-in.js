// Times the built binary against the simulated agy. Each figure is the whole process, from a cold state folder.
import { spawnSync } from "node:child_process"
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { dirname, join } from "node:path"
import { fileURLToPath } from "node:url"
import { install } from "../../fixtures/agy/install.js"

const binary = fileURLToPath(new URL("../../bin/lanekeeper.js", import.meta.url))
const sync = [binary, "wiki", "sync", "docs", "--out", "wiki", "--json"]
const preflight = [binary, "preflight", "--json"]
const rounds = 5

const cases = [
  { name: "node -e 0", args: ["-e", "0"], exit: 0, launches: 0 },
  { name: "51 pages, signed out", args: sync, exit: 77, launches: 1 },
  { name: "51 pages, dead token", args: sync, token: true, scenario: { revoked: true }, exit: 77, launches: 1 },
  { name: "51 pages, healthy lane", args: sync, token: true, exit: 0, launches: 51, rows: 51 },
  {
    name: "preflight, keyring only, 100 s model",
    args: preflight,
    scenario: { keyring: true, thinksMillis: 100_000 },
    exit: 0,
    launches: 1,
  },
  { name: "preflight, token file, version cached", args: preflight, token: true, warm: true, exit: 0, launches: 0 },
]

const measure = ({ name, args, scenario = {}, token, warm, exit, launches, rows }) => {
  const root = mkdtempSync(join(tmpdir(), "lk-bench-"))
  const write = (path, content) => {
    mkdirSync(dirname(join(root, path)), { recursive: true })
    writeFileSync(join(root, path), content)
  }
  try {
    const agy = install(join(root, "bin"), scenario)
    for (let page = 1; page <= 51; page++) write(`docs/page-${page}.md`, `# Topic ${page}\n\nText.\n`)
    if (token) write(".gemini/antigravity-cli/antigravity-oauth-token", '{"token":{"refresh_token":"made-up"}}')
    const bus = scenario.keyring ? { DBUS_SESSION_BUS_ADDRESS: "unix:path=/nonexistent" } : {}
    const env = { PATH: join(root, "bin"), HOME: root, TMPDIR: root, XDG_RUNTIME_DIR: root, ...bus }
    const run = () => spawnSync(process.execPath, args, { cwd: root, env })

    if (warm) run()
    const began = performance.now()
    const { status } = run()
    const millis = performance.now() - began

    const filled = rows && readFileSync(join(root, "wiki/Index.md"), "utf8").match(/This page is about/g).length
    if (status !== exit || agy.launches().length !== launches || filled !== rows) {
      throw new Error(`${name}: exit ${status}, ${agy.launches().length} launches, ${filled} rows`)
    }
    return millis
  } finally {
    rmSync(root, { recursive: true })
  }
}

console.log("| Case | Exit | Launches | Median ms | Slowest ms |\n|---|---|---|---|---|")
for (const one of cases) {
  const times = Array.from({ length: rounds }, () => Math.round(measure(one))).sort((a, b) => a - b)
  console.log(`| ${one.name} | ${one.exit} | ${one.launches} | ${times[rounds >> 1]} | ${times.at(-1)} |`)
}
