// The memory of `batch` on small and large files. All rows but the first ten are answered already,
// so each run reads both files whole, launches ten times, and writes the output anew.
import { equal } from "node:assert/strict"
import { spawnSync } from "node:child_process"
import { appendFileSync, readFileSync, statSync } from "node:fs"
import { join } from "node:path"
import { binary, put, scratch, table } from "./support/measure.js"

const row = table("Rows", "IN and OUT, MB", "s", "Peak MB")
for (const count of [1000, 10_000, 100_000]) {
  const home = scratch()
  const [input, out, peak] = ["in", "out", "peak"].map((name) => join(home, name))
  const text = "Some words of a ticket. ".repeat(100)
  for (let id = 0; id < count; id++) {
    appendFileSync(input, `${JSON.stringify({ id, prompt: text })}\n`)
    if (id >= 10) appendFileSync(out, `${JSON.stringify({ v: 1, id, ok: true, text })}\n`)
  }
  put(
    join(home, ".config/lanekeeper/config.json"),
    JSON.stringify({ lanes: { cat: { kind: "command", command: ["/bin/cat"] } } }),
  )
  const hook = join(home, "peak.cjs")
  put(
    hook,
    `process.on("exit", () => require("fs").writeFileSync(${JSON.stringify(peak)}, String(process.resourceUsage().maxRSS)))`,
  )

  const startedAt = performance.now()
  const args = ["--require", hook, binary, "batch", input, "--out", out, "--lane", "cat", "--json"]
  const { stdout } = spawnSync(process.execPath, args, { env: { HOME: home, TMPDIR: home } })
  const seconds = (performance.now() - startedAt) / 1000
  equal(JSON.parse(stdout).data.done, count)
  const megabytes = (statSync(input).size + statSync(out).size) / 1e6
  row(
    count,
    Math.round(megabytes),
    seconds.toFixed(1),
    Math.round(Number(readFileSync(peak, "utf8")) / 1000),
  )
}
