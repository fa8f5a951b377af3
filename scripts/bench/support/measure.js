// What the benchmarks share.
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { dirname, join } from "node:path"
import { fileURLToPath } from "node:url"

export const binary = fileURLToPath(new URL("../../../bin/lanekeeper.js", import.meta.url))

/** A new folder, which is removed when the benchmark exits. */
export const scratch = () => mkdtempSync(join(root, "x"))
const root = realpathSync(mkdtempSync(join(tmpdir(), "lk-bench-")))
process.on("exit", () => rmSync(root, { recursive: true, force: true }))

export const put = (path, content, options) => {
  mkdirSync(dirname(path), { recursive: true })
  writeFileSync(path, content, options)
}

export const signInToAgy = (home) =>
  put(
    join(home, ".gemini/antigravity-cli/antigravity-oauth-token"),
    '{"token":{"refresh_token":"made-up"}}',
  )

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1]

export const timed = async (work) => {
  const began = performance.now()
  await work()
  return performance.now() - began
}

/** Prints the head of a Markdown table, and returns what prints a row. */
export const table = (...headings) => {
  const row = (...cells) => console.log(`| ${cells.join(" | ")} |`)
  console.log()
  row(...headings)
  console.log(`|${"---|".repeat(headings.length)}`)
  return row
}
