// Times the built binary against the simulated agy. Each figure is the whole process, from a cold
// state folder.
import { spawnSync } from "node:child_process"
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { install } from "../../fixtures/agy/install.js"
import { binary, median, put, scratch, signInToAgy, table } from "./support/measure.js"

const sync = [binary, "wiki", "sync", "docs", "--out", "wiki", "--json"]
const preflight = [binary, "preflight", "--json"]
const rounds = 5

const cases = [
  { name: "51 pages, signed out", args: sync, exit: 77, launches: 1 },
  {
    name: "51 pages, dead token",
    args: sync,
    token: true,
    scenario: { revoked: true },
    exit: 77,
    launches: 1,
  },
  { name: "51 pages, healthy lane", args: sync, token: true, exit: 0, launches: 51, rows: 51 },
  {
    name: "preflight, keyring only, 100 s model",
    args: preflight,
    scenario: { keyring: true, thinksMillis: 100_000 },
    exit: 0,
    launches: 1,
  },
]

const measure = ({ name, args, scenario = {}, token, exit, launches, rows }) => {
  const root = scratch()
  const agy = install(join(root, "bin"), scenario)
  for (let page = 1; page <= 51; page++)
    put(join(root, `docs/page-${page}.md`), `# Topic ${page}\n\nText.\n`)
  if (token) signInToAgy(root)
  const bus = scenario.keyring ? { DBUS_SESSION_BUS_ADDRESS: "unix:path=/nonexistent" } : {}
  const env = { PATH: join(root, "bin"), HOME: root, TMPDIR: root, XDG_RUNTIME_DIR: root, ...bus }

  const began = performance.now()
  const { status } = spawnSync(process.execPath, args, { cwd: root, env })
  const millis = performance.now() - began

  const filled =
    rows && readFileSync(join(root, "wiki/Index.md"), "utf8").match(/This page is about/g).length
  if (status !== exit || agy.launches().length !== launches || filled !== rows) {
    throw new Error(`${name}: exit ${status}, ${agy.launches().length} launches, ${filled} rows`)
  }
  return Math.round(millis)
}

const row = table("Case", "Exit", "Launches", "Median ms", "Slowest ms")
for (const one of cases) {
  const times = Array.from({ length: rounds }, () => measure(one))
  row(one.name, one.exit, one.launches, median(times), Math.max(...times))
}
