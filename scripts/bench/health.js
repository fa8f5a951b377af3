// `health` against a bare JSON.parse loop, and the gate against `node -e 0`. Each figure is the
// whole process.
import { spawnSync } from "node:child_process"
import { appendFileSync, statSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import * as Rows from "../../fixtures/claude-code/transcript.js"
import { binary, median, scratch, table } from "./support/measure.js"

const root = scratch()
const [ledger, transcript, meter] = ["ledger.jsonl", "transcript.jsonl", "meter.cjs"].map((name) =>
  join(root, name),
)
const now = Date.now()

const run = (args, input) => {
  const began = performance.now()
  const env = { HOME: root, LANEKEEPER_STATE_DIR: root }
  const { stdout, stderr } = spawnSync(process.execPath, args, {
    cwd: root,
    env,
    input,
    encoding: "utf8",
  })
  return { millis: performance.now() - began, stdout, stderr }
}

/** Takes turns, so that both meet the same load. Memory is measured in a run of its own. */
const compare = ({ name, rounds, baseline, args, input, isRight }) => {
  const times = Array.from({ length: rounds }, () => {
    const [bare, ours] = [run(baseline), run(args, input)]
    if (!isRight(JSON.parse(ours.stdout)))
      throw new Error(`${name}: ${ours.stdout.slice(0, 2000)}${ours.stderr}`)
    return [bare.millis, ours.millis]
  })
  const [bare, ours] = [0, 1].map((side) => median(times.map((pair) => pair[side])))
  const megabytes = Number(run(["--require", meter, ...args], input).stderr) / 1024
  return [name, bare.toFixed(0), ours.toFixed(0), (ours / bare).toFixed(1), megabytes.toFixed(0)]
}

const writeRows = (path, count, rowAt) => {
  writeFileSync(path, "")
  for (let from = 0; from < count; from += 10_000) {
    const rows = Array.from({ length: Math.min(10_000, count - from) }, (_, at) => rowAt(from + at))
    appendFileSync(path, Rows.toLines(rows))
  }
}

const missing = {
  out: 0,
  launched: false,
  status: "3",
  stderrTail: "WSL ディストリが見つかりませんでした",
}
const answered = (at) => ({
  status: "ok",
  launched: true,
  timedOut: false,
  in: at % 9000,
  out: 1 + (at % 700),
  secs: 4.2,
})
const crashed = (at) => ({
  status: 1,
  out: 0,
  stderrTail: `task ${at} failed: 2 of 14 checks did not pass in src/parse.ts`,
})

const ledgers = {
  // Codex breaks halfway and stays so. One run in ten of the other lanes fails.
  mixed: (at, count) => {
    const provider = ["codex", "gemini", "claude", "agy", "deepseek"][at % 5]
    if (provider === "codex" && at > count / 2) return { provider, ...missing }
    return { provider, ...(at % 11 === 0 && at < count - 10 ? crashed(at) : answered(at)) }
  },
  "every row an open failure in words of its own": (at) => ({
    provider: "codex",
    ...(at === 0 ? missing : crashed(at)),
  }),
}

const writeLedger = (kind, count) =>
  writeRows(ledger, count, (at) => ({
    t: new Date(now - 60_000 - (count - at) * 500).toISOString(),
    ...ledgers[kind](at, count),
  }))

const parseLoop = `
  let rest = ""
  require("node:fs").createReadStream(process.argv[1], { encoding: "utf8", highWaterMark: 1 << 18 }).on("data", (text) => {
    const lines = (rest + text).split("\\n")
    rest = lines.pop()
    for (const line of lines) JSON.parse(line)
  })`

const benchHealth = (kind, count) => {
  writeLedger(kind, count)
  return compare({
    name: `${count.toLocaleString("en")} rows, ${kind}`,
    rounds: count > 1e6 ? 1 : 5,
    baseline: ["-e", parseLoop, ledger],
    args: [binary, "health", "--json"],
    isRight: ({ data, evidence }) =>
      evidence.rows === count &&
      data.findings.map(({ provider, id }) => `${provider} ${id}`).join() ===
        "codex runtime_missing,codex lane_outage_unrepaired",
  })
}

const source = Array.from(
  { length: 300 },
  (_, line) => `${line}\texport const limit${line} = retry("usage limit", 429)`,
).join("\n")
const buildLog = (at) =>
  Array.from(
    { length: 60 },
    (_, line) => `compiled module ${at}-${line} in 12 ms, no warnings`,
  ).join("\n")

/**
 * A step of ordinary work, about 50 kB: a file read, a build, and Claude Code's own bookkeeping.
 */
const step = (turn, at, builds) => [
  ...turn.tool("Read", { file_path: "src/limits.ts" }, source),
  ...(builds ? turn.bash("npm run build", buildLog(at)) : []),
  { type: "attachment", attachment: { type: "context", content: source.slice(0, 8000) } },
]

const transcripts = {
  "turns of 1 MB": { steps: 20, builds: true },
  "one turn of file reads": { steps: Infinity, builds: false },
  "one turn with 20 builds a megabyte": { steps: Infinity, builds: true },
}

const benchGate = (shape, megabytes) => {
  const { steps, builds } = transcripts[shape]
  writeFileSync(transcript, "")
  const size = () => statSync(transcript).size / 1e6
  const add = (rows) => appendFileSync(transcript, Rows.toLines(rows))
  let turn
  do {
    turn = Rows.makeTurn({ cwd: root })
    add([turn.prompt("Go on."), ...turn.bash("codex exec go", "spawn codex ENOENT", true)])
    for (let at = 0; at < steps && size() < megabytes; at++) add(step(turn, at, builds))
  } while (size() < megabytes)
  return compare({
    name: `${megabytes} MB, ${shape}`,
    rounds: megabytes > 50 ? 5 : 21,
    baseline: ["-e", "0"],
    args: [binary, "gate"],
    input: JSON.stringify(turn.hook(transcript, "I did it myself.")),
    isRight: ({ decision, reason }) =>
      decision === "block" && reason.includes("spawn codex ENOENT"),
  })
}

const tableOf = (subject, baseline) =>
  table(subject, `${baseline}, ms`, "Ours, ms", "Ratio", "Peak MB")

writeFileSync(
  meter,
  'process.on("exit", () => require("node:fs").writeSync(2, "" + process.resourceUsage().maxRSS))',
)
const healthRow = tableOf("`health`", "JSON.parse loop")
healthRow(...benchHealth("mixed", 10_000_000))
for (const kind of Object.keys(ledgers).reverse()) healthRow(...benchHealth(kind, 1_000_000))
const gateRow = tableOf("`gate`, beside that last ledger", "`node -e 0`")
for (const shape of Object.keys(transcripts))
  for (const megabytes of [50, 500]) gateRow(...benchGate(shape, megabytes))
