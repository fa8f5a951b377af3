// Runs test/real/ against the real Codex, Gemini CLI, Claude Code and OpenCode. Further arguments
// go to vitest.
import { fileURLToPath } from "node:url"
import { install, runOffline } from "../fixtures/real/programs.js"

install()
process.chdir(fileURLToPath(new URL("../", import.meta.url)))
const vitest = ["node_modules/vitest/vitest.mjs", "run", "--config", "test/real/vitest.config.js"]
process.exitCode = runOffline([...vitest, ...process.argv.slice(2)])
