import { expect, it } from "@effect/vitest"
import { FastCheck as fc } from "effect"
import * as Sh from "../../src/core/Sh.js"
import * as CommandLine from "../../src/gate/CommandLine.js"
import * as ShellFailures from "../../src/gate/ShellFailures.js"
import * as KnownLanes from "../../src/ledger/KnownLanes.js"

const failuresIn = (command, text, failed = false) =>
  ShellFailures.find(command, () => ({ text, failed }), KnownLanes.fromConfig({})).map(
    ({ laneName, cause }) => `${laneName} ${cause}`,
  )

const utf16 = Buffer.from(
  "ありません\r\nWsl/Service/WSL_E_DISTRO_NOT_FOUND\r\n",
  "utf16le",
).toString()

const passingTests = "\n> vitest\n\n ✓ a.test.ts (3 tests)\n      Tests  3 passed (3)"
const codex401 = "ERROR: unexpected status 401 Unauthorized: Missing bearer"

it.each([
  ["codex exec go || true", "You’ve hit your usage limit.", "codex quota"],
  [
    "gemini -p go 2>&1 | tail -5",
    "Your prepayment credits are depleted.",
    "gemini credits_depleted",
  ],
  ["node tools/ask.mjs", "HTTP 402", "ask credits_depleted"],
  ["node ~/.claude/tools/codex-do.mjs", "\x1b[31mHTTP 429\x1b[0m", "codex rate_limited"],
  [
    "./delegate.sh",
    "Error: spawn codex ENOENT\n    at onError (node:internal/child_process:1:2)",
    "codex runtime_missing",
  ],
  ["wsl -d Ubuntu codex exec go", utf16, "codex runtime_missing"],
  ["wsl -d Ubuntu codex exec go", utf16.replaceAll("\0", " "), "codex runtime_missing"],
  [
    "cat task.md | codex exec -",
    "/bin/bash: line 1: codex: command not found",
    "codex runtime_missing",
  ],
  [
    "& gemini -p go",
    "gemini : The term 'gemini' is not recognized as the name of a cmdlet",
    "gemini runtime_missing",
  ],
  ['out="$(claude -p go)"; cat notes', "Not logged in · Please run /login", "claude auth_required"],
  ["bash -lc 'timeout 60 agy -p go'", "dial tcp: no such host", "agy network"],
  ["$CODEX exec go", "Rate limit exceeded", "codex rate_limited"],
  [
    "lanekeeper exec --lane qwen -- ./ask",
    "API Error: 402 Insufficient Balance",
    "qwen credits_depleted",
  ],
  ["lanekeeper run --lane agy go; codex exec go", "spawn codex ENOENT", "codex runtime_missing"],
  [
    'codex exec go; echo "exit $?"',
    "user\ngo\nERROR: unexpected status 403 Forbidden\nexit 1",
    "codex account_ineligible",
  ],
  [
    "codex exec go || claude -p go",
    `user\ngo\nERROR: Your workspace is out of credits.\n${"I fixed the next test.\n".repeat(9)}`,
    "codex credits_depleted",
  ],
  ["npm test", "ok 1 - HTTP 429 is retried\nspawn codex ENOENT", "codex runtime_missing"],
  [
    "claude -p go; npm test",
    `Not logged in · Please run /login${passingTests}`,
    "claude auth_required",
  ],
  ["codex exec go; npm test", `user\ngo\n${codex401}${passingTests}`, "codex auth_required"],
  ["codex exec go; cat notes", `${codex401}${"\nA note".repeat(9)}`, "codex auth_required"],
  ["./delegate.sh", codex401, "delegate auth_required"],
  ["./delegate.sh", "HTTP 401: invalid api key", "delegate auth_required"],
  ["./delegate.sh", "The credits are depleted for this key.", "delegate credits_depleted"],
  ["./codex-do.sh", "HTTP 401", "codex auth_required"],
])("finds a failure after %s", (command, text, failure) => {
  expect(failuresIn(command, text)).toEqual([failure])
})

it.each([
  "cat old.log",
  "cd logs && tail -n 50 codex.log | grep -i error 2>/dev/null",
  "for f in *.log; do echo $f; sed -n 1,9p $f; done",
  "sudo /usr/bin/head old.log",
  "git log -p -- codex.ts",
  'bash -c "rg ENOENT src"',
  "cat <<'EOF'\ncodex exec go\nEOF",
  "$lines = Get-Content old.log | Select-Object -Last 5",
  "docker logs worker",
  "lanekeeper health --since 7d",
])("finds none in what %j prints", (command) => {
  expect(failuresIn(command, "You've hit your usage limit.\nspawn codex ENOENT")).toEqual([])
})

it.each([
  ["./check.sh", "ok 1 - HTTP 429 is retried\nnot ok 2 - spawn codex ENOENT is reported"],
  [
    "./check.sh",
    "  ✔ codex usage limit (3ms)\n\x1b[32m✓\x1b[0m HTTP 402 stops\n  1) codex waits on HTTP 429",
  ],
  [
    "./check.sh",
    "tests/test_lane.py::test_usage_limit PASSED\n--- FAIL: TestCodex/HTTP_429 (0.00s)",
  ],
  ["npx vitest run", "the usage limit\n  expected HTTP 429"],
  [
    "npx tsc",
    "src/a.ts(3,1): error TS2322: 'usage limit' is no number\n  12 | throw new Error('HTTP 429')",
  ],
  ["jq . a.json; make", "bash: line 1: jq: command not found"],
  ["npm install", "npm error code ECONNRESET"],
  ["codex exec 'Explain the usage limit'", "user\nExplain the usage limit\ncodex\nDone."],
  ["codex exec go", '+  if (status === 429) wait("HTTP 429")\nI added a rate limit to the API.'],
  ["claude -p go", "I added handling for the 401 Unauthorized case in src/auth.ts."],
  ["claude -p go", "The log ends with this line.\n```\nError: 401 Unauthorized\n```"],
  ["claude -p go", "401 Unauthorized の処理を追加しました。"],
  ["node tools/codex-do.mjs", "The client stops when the server says 402 Payment Required."],
  ["node tools/codex-do.mjs", "MCP client for `linear` failed to start: 401 Unauthorized"],
  ["codex exec go", "exec\n./test.sh\nERROR: 401 Unauthorized\ncodex\nDone.\ntokens used\n18"],
  ["codex exec --json go", '{"type":"item.completed","item":{"type":"x","output":"HTTP 402"}}'],
  ["gemini -p go | cat", "Attempt 1 failed with status 429. Retrying with backoff...\nDone."],
  ["npm publish", "HTTP 403 Forbidden"],
  ["claude -p go", "fix(auth): retry on 401 Unauthorized"],
  ["git diff | claude -p go", "API Error: 401 (in the log)\nis handled now."],
  ["cd app && claude -p go", "Retry a 401 Unauthorized from /me"],
  ["claude -p go", "| Code | Meaning |\n| 401 Unauthorized | bad token |"],
  ["lanekeeper exec --lane claude -- claude -p go", 'throw new Error("401 Unauthorized")'],
  ["gemini -p go", '{\n "error": "401 Unauthorized"\n}'],
  ["claude -p go && npm test", "It sent 401 Unauthorized for old tokens.\n\n1 failing", true],
  ["claude -p go; npm test", `\`\`\`\nAPI Error: 401\n\`\`\`${passingTests}`],
  ["codex exec go; npm test", `exec\n${codex401}\ncodex\nDone.${passingTests}`],
  ["./codex-review.sh", "The endpoint gives 401 Unauthorized for an old token."],
  ["codex exec go", "ERROR: MCP client for `linear` failed to start: 401 Unauthorized", true],
  ["claude mcp list", "linear: https://x.test/sse - ✗ Failed to connect: 401 Unauthorized"],
  ["vercel deploy", "Error: Your account has been suspended. Spending limit reached", true],
  ["curl -i localhost:3000/api", "HTTP/1.1 401 Unauthorized"],
  ["node server.js", "GET /me status 401 3ms"],
])("finds none after %s in %j", (command, text, failed = false) => {
  expect(failuresIn(command, text, failed)).toEqual([])
})

const fastCheck = { fastCheck: { seed: 6, numRuns: 300 } }
const shellish = fc.string({ unit: fc.constantFrom(..."ab \n'\"\\$()`;&|<>#*é-=") })

it.prop(
  "takes any quoted words for arguments, and finds the command after them",
  [
    fc.array(shellish.filter((word) => !word.includes("\n"))),
    fc.constantFrom("; ", " && ", " | ", "\n"),
  ],
  ([args, separator]) => {
    expect(CommandLine.parse(`cat ${args.map(Sh.word).join(" ")}${separator}codex exec`)).toEqual([
      { program: "cat", args },
      { program: "codex", args: ["exec"] },
    ])
  },
  fastCheck,
)

it.prop(
  "finds a lane's failure whatever follows the command and surrounds the line",
  [shellish, shellish],
  ([rest, noise]) => {
    expect(failuresIn(`codex exec go; ${rest}`, `${noise}\nHTTP 402\n${noise}`)).toEqual([
      "codex credits_depleted",
    ])
  },
  fastCheck,
)
