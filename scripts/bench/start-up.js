// What a call costs beside `node -e 0`. The cases take turns, so that a busy moment weighs on all
// alike.
import { equal } from "node:assert/strict"
import { spawn, spawnSync } from "node:child_process"
import { once } from "node:events"
import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as ManagedRuntime from "effect/ManagedRuntime"
import { Lanekeeper } from "../../dist/lib/index.js"
import { install } from "../../fixtures/agy/install.js"
import { binary, median, scratch, signInToAgy, table, timed } from "./support/measure.js"

const rounds = 41
const home = scratch()
install(join(home, "bin"), {})
signInToAgy(home)
const env = { PATH: `${home}/bin:/usr/bin:/bin`, HOME: home, TMPDIR: scratch() }

const node = (...args) =>
  equal(spawnSync(process.execPath, args, { env }).status, 0, args.join(" "))
const runtime = ManagedRuntime.make(Lanekeeper.layerWith({ env }))
const fromLibrary = () =>
  runtime.runPromise(Effect.flatMap(Lanekeeper, ({ exec }) => exec({ command: ["true"] })))

const peakOf = (args) => {
  const [hook, peak] = [join(home, "peak.cjs"), join(home, "peak")]
  const save = `require("fs").writeFileSync(${JSON.stringify(peak)}, String(process.resourceUsage().maxRSS))`
  writeFileSync(hook, `process.on("exit", () => ${save})`)
  node("--require", hook, ...args)
  return Math.round(Number(readFileSync(peak, "utf8")) / 1000)
}

const row = table("Work", "Median ms", "`node -e 0` ms", "Ratio", "Peak MB")
const compare = async (cases) => {
  const all = [{ args: ["-e", "0"] }, ...cases].map((one) => ({
    work: () => node(...one.args),
    times: [],
    ...one,
  }))
  for (let round = 0; round < rounds; round++)
    for (const { work, times } of all) times.push(await timed(work))
  const base = median(all[0].times)
  for (const { name, args, times } of all.slice(1)) {
    row(
      name,
      Math.round(median(times)),
      Math.round(base),
      (median(times) / base).toFixed(1),
      args ? peakOf(args) : "",
    )
  }
}

await compare([
  { name: "`preflight` on the fast path", args: [binary, "preflight"] },
  { name: "`exec -- true`", args: [binary, "exec", "--", "true"] },
  { name: "`status`", args: [binary, "status"] },
])
await compare([{ name: "One more `exec` from the library", work: fromLibrary }])

// They end when their stdin does, so also when this process is killed.
const crowd = spawn("sh", ["-c", "exec 3<&0; for i in $(seq 2000); do cat <&3 & done; echo; wait"])
await once(crowd.stdout, "data")
await compare([{ name: "The same beside 2,000 unrelated processes", work: fromLibrary }])
crowd.stdin.end()
await once(crowd, "close")
await runtime.dispose()
