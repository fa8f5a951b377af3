// Replies of the scripted model that call a tool, each in the form that its program offers.
import { execFileSync } from "node:child_process"
import { symlinkSync } from "node:fs"
import { join } from "node:path"
import { barePath } from "../../fixtures/real/programs.js"
import { scratch } from "./World.js"

/** A PATH with Node, a shell and the commands that the scripted calls use, and no agent CLI. */
export const pathWithShell = () => {
  const folder = scratch()
  for (const name of ["bash", "sh", "cat", "sleep"]) {
    const found = execFileSync("sh", ["-c", `command -v ${name}`], { encoding: "utf8" })
    symlinkSync(found.trim(), join(folder, name))
  }
  return `${barePath}:${folder}`
}

/** A reply that writes "hi" into a new file. */
export const writesFile = (kind, folder, name) => {
  const input = { file_path: join(folder, name), content: "hi\n" }
  const patch = `*** Begin Patch\n*** Add File: ${name}\n+hi\n*** End Patch\n`
  const call = {
    codex: { name: "apply_patch", input: patch },
    claude: { name: "Write", input },
    gemini: { name: "write_file", input },
    opencode: { name: "write", input: { filePath: input.file_path, content: input.content } },
    "opencode on ChatGPT": { name: "apply_patch", input: { patchText: patch } },
  }
  return { calls: [call[kind]] }
}

export const runsCommand = (kind, command) => {
  const call = {
    codex: { name: "exec_command", input: { cmd: command } },
    claude: { name: "Bash", input: { command } },
    gemini: { name: "run_shell_command", input: { command } },
    opencode: { name: "bash", input: { command, description: "Runs it" } },
  }
  return { calls: [call[kind]] }
}
