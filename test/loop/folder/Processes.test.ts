import { expect, it } from "vitest"
import * as Processes from "../../../src/loop/folder/Processes.js"

/**
 * Each line is a process, indented under its parent. `@` gives it a terminal, and `^` started us.
 */
const rolesIn = (tree) => {
  const parents = []
  const ancestors = new Set()
  const processes = tree.split("\n").map((line, at) => {
    const [, indent, mark, command] = /^( *)([@^]?)(.*)/.exec(line)
    const [pid, argv] = [-1 - at, command.split(" ")]
    parents[indent.length] = pid
    if (mark === "^") ancestors.add(pid)
    const name = argv[0].split("/").at(-1)
    const parent = parents[indent.length - 1]
    return { pid, parent, name, argv, environ: [], startedAt: at, hasTerminal: mark === "@" }
  })
  return Processes.ofLoop({ processes, ancestors })
    .map(({ name, role }) => `${name}:${role}`)
    .join(" ")
}

it.each([
  ["@-zsh\n @vim a.ts\n  node /x/server.js\n @less log", ""],
  ["@bash --init-file /x/shellIntegration.sh", ""],
  ["npm run dev\n sh -c vite\n  node /x/esbuild", ""],
  ["@claude\n node /x/mcp.js", ""],
  ["claude --input-format stream-json\n node /x/mcp.js", ""],
  ["^claude\n node /x/mcp.js", ""],
  ["^bash nightly.sh\n jq .", ""],
  ["npm exec lanekeeper\n sh -c x\n  node /x/lanekeeper loop watch --dir .", ""],
  ["@claude\n bash ralph.sh\n  sleep 2", "bash:script sleep:other"],
  ["^bash loop.sh\n sleep 2", "bash:script sleep:other"],
  ["@bash\n @claude -p go", "claude:agent"],
  ["@bash -e loop.sh\n @claude", "bash:script claude:agent"],
  ["node /x/codex.js exec\n node /x/lanekeeper mcp\n cargo test", "node:agent cargo:other"],
  ["python3 loop.py\n /x/my-agent", "python3:other my-agent:other"],
  ["sh loop.sh\n node /x/lanekeeper.js delegate go", "sh:script node:lanekeeper"],
])("in %j finds %j", (tree, roles) => {
  expect(rolesIn(tree)).toBe(roles)
})
