// What a lane that prints without end costs before it is refused, and what the largest answers
// cost.
import { equal } from "node:assert/strict"
import { spawnSync } from "node:child_process"
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { binary, put, scratch, table } from "./support/measure.js"

const answerBytes = 32_000_000

const floods = [
  ["`yes`", "yes"],
  ["Empty lines", "yes ''"],
  ["One endless line", "cat /dev/zero"],
  ["`yes` on stderr", "yes >&2"],
  ["Empty lines on stderr", "yes '' >&2"],
  ["One endless line on stderr", "cat /dev/zero >&2"],
  ["`yes` on both, ignoring SIGTERM for a grace of 1 s", "trap '' TERM; yes >&2 & yes"],
]

const answers = [
  ["An answer of 32 MB in lines of 80 bytes", `yes ${"x".repeat(79)} | head -c ${answerBytes}`],
  ["The same in lines of 2 bytes", `yes | head -c ${answerBytes}`],
]

/** Runs `script` as a lane of this kind, from an empty state folder. */
const measure = (kind, script) => {
  const home = scratch()
  const [program, hook, peak] = ["program", "peak.cjs", "peak"].map((name) => join(home, name))
  const describesItself = `case "$1" in --version) exec echo 9.9.9;; debug) exec echo '{"models":[{"slug":"m"}]}';; esac`
  put(program, `#!/bin/sh\n${describesItself}\n${script}\n`, { mode: 0o755 })
  const settings = kind === "command" ? { command: [program] } : { bin: program }
  put(
    join(home, "config.json"),
    JSON.stringify({ lanes: { flood: { kind, grace: "1s", ...settings } } }),
  )
  const save = `require("fs").writeFileSync(${JSON.stringify(peak)}, String(process.resourceUsage().maxRSS))`
  put(hook, `process.on("exit", () => ${save})`)

  const env = { PATH: "/usr/bin:/bin", HOME: home, TMPDIR: scratch(), CODEX_API_KEY: "made-up" }
  const args = [
    "--require",
    hook,
    binary,
    "run",
    "Hello.",
    "--lane",
    "flood",
    "--config",
    "config.json",
    "--json",
  ]
  const began = performance.now()
  const { stdout } = spawnSync(process.execPath, args, { cwd: home, env, maxBuffer: 1 << 28 })
  const seconds = (performance.now() - began) / 1000
  const megabytes = Number(readFileSync(peak, "utf8")) / 1000
  return { result: JSON.parse(stdout), cells: [seconds.toFixed(1), Math.round(megabytes)] }
}

const row = table("The lane prints", "`command`, s", "Peak MB", "`codex`, s", "Peak MB")
for (const [name, script] of floods) {
  const runs = ["command", "codex"].map((kind) => measure(kind, script))
  for (const { result } of runs)
    equal(`${result.reason} ${result.evidence.cleanup.status}`, "output_too_large verified")
  row(name, ...runs.flatMap(({ cells }) => cells))
}
for (const [name, script] of answers) {
  const { result, cells } = measure("command", script)
  equal(result.data.text.length, answerBytes - 1)
  row(name, ...cells, "", "")
}
