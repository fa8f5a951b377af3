// From the line that decides a run to the binary's exit. Each program stamps the time, prints that
// line, and hangs.
import { equal } from "node:assert/strict"
import { spawnSync } from "node:child_process"
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { binary, median, put, scratch, table } from "./support/measure.js"

const rounds = 21
const home = scratch()
const stamp = join(home, "stamp")

const recorded = readFileSync(
  new URL("../../fixtures/recordings/claude.jsonl", import.meta.url),
  "utf8",
)
const { stdout } = JSON.parse(recorded.split("\n").find((line) => line.includes('"dead_key"')))

const cases = [
  {
    name: "agy's log, which is polled",
    kind: "agy",
    prints: `echo "Print mode: silent auth failed" >>"$7"`,
  },
  {
    name: "Claude Code's stream",
    kind: "claude",
    prints: `printf '%s\\n' ${stdout.map((event) => `'${JSON.stringify(event)}'`).join(" ")}`,
  },
]

const env = {
  PATH: `${home}/bin:/usr/bin:/bin`,
  HOME: home,
  TMPDIR: scratch(),
  ANTHROPIC_API_KEY: "made-up",
}
const row = table("The line is in", "Median ms", "Slowest ms")
for (const { name, kind, prints } of cases) {
  const script = [
    'test "$1" = --version && exec echo 9.9.9',
    "sleep 0.3",
    `date +%s%3N >${stamp}`,
    prints,
    "exec sleep 60",
  ]
  put(join(home, "bin", kind), `#!/bin/sh\n${script.join("\n")}\n`, { mode: 0o755 })
  const times = Array.from({ length: rounds }, () => {
    const ran = spawnSync(process.execPath, [binary, "run", "Hello.", "--lane", kind, "--json"], {
      env,
    })
    const millis = Date.now() - Number(readFileSync(stamp, "utf8"))
    const { reason, evidence } = JSON.parse(ran.stdout)
    equal(`${reason} ${evidence.cleanup.status}`, "auth_required verified")
    return millis
  })
  row(name, median(times), Math.max(...times))
}
