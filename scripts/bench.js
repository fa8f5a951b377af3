// Runs the benchmarks in `bench/` one after another: those named, or all but the `real…` ones, which
// install the agent CLIs.
import { spawnSync } from "node:child_process"
import { readdirSync } from "node:fs"
import { cpus } from "node:os"
import { basename } from "node:path"
import { fileURLToPath } from "node:url"

const folder = new URL("bench/", import.meta.url)
const all = readdirSync(folder).flatMap((file) =>
  file.endsWith(".js") ? [basename(file, ".js")] : [],
)
const named = process.argv.slice(2)

console.log(`Node ${process.version}, ${cpus().length} x ${cpus()[0].model}`)
for (const name of named.length > 0 ? named : all.filter((name) => !name.startsWith("real"))) {
  if (!all.includes(name))
    throw new Error(`There is no benchmark ${name}. They are: ${all.join(", ")}.`)
  console.log(`\n## ${name}`)
  // This variable alone triples the time of `node -e 0`, the baseline.
  const env = { ...process.env, NODE_EXTRA_CA_CERTS: undefined }
  const { status } = spawnSync(process.execPath, [fileURLToPath(new URL(`${name}.js`, folder))], {
    env,
    stdio: "inherit",
  })
  if (status !== 0) process.exitCode = 1
}
