// The time to redact a failed run's words: behind long prompts, and for texts that make a careless
// pattern quadratic.
import { equal, ok } from "node:assert/strict"
import { spawnSync } from "node:child_process"
import { join } from "node:path"
import * as Redact from "../../dist/lib/core/Redact.js"
import { binary, median, put, scratch, table, timed } from "./support/measure.js"

const medianOf = async (work) => {
  const times = []
  for (let round = 0; round < 5; round++) times.push(await timed(work))
  return median(times).toFixed(0)
}

const filled = (unit, length) => unit.repeat(Math.ceil(length / unit.length)).slice(0, length)
const promptOf = (megabytes) =>
  filled("the server answers each request in the order of its arrival\n", megabytes * 1e6)

// Two lines of the greatest length that a lane keeps.
const errors = ["the first error", "the second error"]
  .map((name) => filled(`${name} repeats, `, 2000))
  .join("\n")

const home = scratch()
const lanes = {
  local: {
    kind: "command",
    command: ["/bin/sh", "-c", `cat >/dev/null; cat ${home}/errors >&2; exit 1`],
  },
}
put(join(home, "errors"), `${errors}\n`)
put(join(home, ".config/lanekeeper/config.json"), JSON.stringify({ lanes }))
const env = { PATH: "/usr/bin:/bin", HOME: home, TMPDIR: scratch() }

const byPrompt = table(
  "Prompt, with two error lines of 2,000 characters",
  "Redaction ms",
  "The whole failed `run` ms",
)
for (const megabytes of [1, 4, 16]) {
  const input = promptOf(megabytes)
  const redaction = await medianOf(() => ok(Redact.text(errors, [input]).includes("error")))
  const run = await medianOf(() => {
    const { stdout } = spawnSync(process.execPath, [binary, "run", "--lane", "local", "--json"], {
      env,
      input,
    })
    equal(JSON.parse(stdout).reason, "exit_code")
  })
  byPrompt(`${megabytes} MB`, redaction, run)
}

const byText = table("A text that repeats", "100 kB ms", "400 kB ms")
for (const unit of ["a", "a-", "a.", "a.b/", "a@", "key ", "cookie:", " "]) {
  const time = (length) => medianOf(() => Redact.text(filled(unit, length), []))
  byText(JSON.stringify(unit), await time(100_000), await time(400_000))
}
