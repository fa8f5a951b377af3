import { describe, expect, it } from "vitest"
import { gate } from "../support/Gate.js"

const spent = "ERROR: You’ve hit your usage limit. Try again in 5 hours."
const claudeSpent = "You've hit your limit · resets 5pm (UTC)"
const signedOut = "ERROR: unexpected status 401 Unauthorized"
const passingOver = (reason, words = "") =>
  `warning: Passing over codex for claude (${reason}). Try again in 5h. ${words}`

const quota = { status: "error", ok: false, reason: "quota" }
const signOut = { ...quota, reason: "auth_required" }
const answered = { provider: "claude", status: "ok", ok: true }

/** The lanes for which the gate blocks, each with its cause. */
const objections = (work, ledger = []) =>
  Array.from(
    gate(work, { ledger }).reason?.matchAll(/^The lane (\S+) .*?\((\w+)\)/gm) ?? [],
    ([, lane, cause]) => `${lane} ${cause}`,
  )

describe("in the ledger", () => {
  it.each([
    ["another lane's answer", [quota, answered], []],
    ["its own answer after a wait", [quota, { ...answered, provider: "codex" }], []],
    ["no answer", [quota], ["codex quota"]],
    ["an answer before it", [answered, quota], ["codex quota"]],
    ["an answer in another folder", [quota, { ...answered, folder: "../other" }], ["codex quota"]],
    [
      "a command of no lane",
      [quota, { ...answered, provider: "exec", op: "exec" }],
      ["codex quota"],
    ],
    ["a fallback that failed", [quota, { ...answered, status: 0, ok: false }], ["codex quota"]],
    ["a sign-out before it", [signOut, quota, answered], ["codex auth_required"]],
    [
      "the sign-out of a second lane",
      [quota, { ...signOut, provider: "agy" }, answered],
      ["agy auth_required"],
    ],
  ])("judges a spent quota with %s", (_, rows, expected) => {
    const ledger = rows.map((row, at) => [at + 1, row])
    expect(objections(() => [], ledger)).toEqual(expected)
  })
})

describe("in one command", () => {
  const both = "lanekeeper run --lane codex --lane claude hi"

  it.each([
    [both, `${passingOver("quota", `It said: ${spent}`)}\nHello.`],
    [both, `${passingOver("quota", "It said: ERROR: stream ended")}\n${spent}\nHello.`],
    ["./delegate.sh", `${passingOver("quota")}\nHello.`],
    ["codex exec go || claude -p go", `${spent}\n${spent}\nHello.`],
    ["codex exec go; claude -p 'is a || b & c right?'", `${spent}\nYes.`],
    ["codex exec go || claude -p go > answer.md", spent],
    ["set -o pipefail; codex exec go 2>&1 || claude -p go 2>&1 | tail -5", `${spent}\nHello.`],
    ["bash -c 'codex exec go || claude -p go'", `${spent}\nHello.`],
  ])("passes the quota in %s", (command, output) => {
    expect(objections((turn) => turn.bash(command, output))).toEqual([])
  })

  it.each([
    [both, `${passingOver("quota")}\nHello.`, true],
    [`${both} | tail`, `${passingOver("quota")}\nclaude: failed (exit_code)\nIt exited.`],
    [`${both} --json | cat`, `${passingOver("quota")}\n{"ok":false,"status":"failed"}`],
    [`${both} | tail; codex exec go || true`, `${passingOver("concurrency")}\nHello.\n${spent}`],
    ["codex exec go || claude -p go", `${spent}\nIt crashed.`, true],
    ["codex exec go || claude -p go", `${spent}\n${claudeSpent}`],
    ["codex exec go || claude -p go || true", `${spent}\nIt crashed.`],
    ["codex exec go || claude -p go; echo done", `${spent}\n${claudeSpent}\ndone`],
    ["codex exec go || claude -p go 2>&1 | tail -5", `${spent}\nUsage: claude`],
    ["codex exec go || claude --version", `${spent}\n2.1.0`],
    ["codex exec go || claude -p --help", `${spent}\nUsage: claude`],
    ["codex exec go || echo 'ask claude -p'", `${spent}\nask claude -p`],
    ["codex exec go || claude -p go > answer.md &", spent],
    ["claude -p go; codex exec go; echo done", `Hello.\n${spent}\ndone`],
    ["codex exec go", `${spent}\ntokens used: 0`],
  ])("blocks on the quota in %s", (command, output, failed = false) => {
    expect(objections((turn) => turn.bash(command, output, failed))).toEqual([
      expect.stringMatching(/ quota$/),
    ])
  })

  it.each([
    ["codex exec go || claude -p go", `${signedOut}\nHello.`],
    [both, `${passingOver("auth_required")}\nHello.`],
  ])("blocks on the sign-out that %s hid", (command, output) => {
    expect(objections((turn) => turn.bash(command, output), [[1, answered]])).toEqual([
      "codex auth_required",
    ])
  })
})

describe("across commands", () => {
  const failing = (turn) => turn.at(10, turn.bash("codex exec go", spent, true))

  it.each([
    [["claude -p go", "Hello."], false],
    [["lanekeeper run hi", "Hello."], false],
    [["lanekeeper delegate 'Fix it' --lane claude", "Fixed."], false],
    [["claude -p go", "It crashed.", true], true],
    [["claude -p go", "(Bash completed with no output)"], true],
    [["claude -p go", "Command running in background", false, { backgroundTaskId: "b1" }], true],
    [["lanekeeper run hi 2>&1 | tail", "agy: failed (exit_code)\nIt exited."], true],
    [['codex exec go > codex.log 2>&1; echo "exit: $?"', "exit: 1"], true],
    [['timeout 60 claude -p go; echo "exit=$?"', "exit=124"], true],
    [["gemini -p go 2>&1 | tail -5", "Usage: gemini [options]"], true],
    [["(gemini -p go && date) | tail -5", "Usage: gemini [options]"], true],
    [["bash -c 'gemini -p go; date'", "Monday"], true],
    [['echo "$(gemini -p go)"', "Usage: gemini [options]"], true],
    [["! gemini -p go", "Usage: gemini [options]"], true],
    [["codex mcp add gh -- docker run -i img", "Added."], true],
    [["gemini -y", "No input."], true],
    [["cat prompt.md | gemini -y", "Fixed."], false],
    [["gemini -y < prompt.md", "Fixed."], false],
    [["codex review --uncommitted", "No issues."], false],
    [["cd app && claude -p go && git status | head\n# done\n", "Fixed."], false],
    [['out="$(claude -p go)" && echo "$out"', "Fixed."], false],
    [["claude auth status", "Signed in"], true],
    [["lanekeeper exec -- make", "built"], true],
    [["npm run build", "built"], true],
  ])("with %j afterwards blocks: %s", (later, blocks) => {
    expect(gate((turn) => [...failing(turn), ...turn.bash(...later)]).block).toBe(blocks)
  })

  it("takes no earlier answer for a fallback", () => {
    const work = (turn) => [...turn.bash("claude -p go", "Hello."), ...failing(turn)]
    expect(objections(work)).toEqual(["codex quota"])
  })

  it("covers a quota in the output with a later answer in the ledger", () => {
    const withAnswerAt = (seconds) => objections(failing, [[seconds, answered]])
    expect([9, 11].map(withAnswerAt)).toEqual([["codex quota"], []])
  })

  it("covers a quota in the ledger with a later answer in the output", () => {
    const work = (turn) => turn.at(10, turn.bash("claude -p go", "Hello."))
    expect([9, 11].map((seconds) => objections(work, [[seconds, quota]]))).toEqual([
      [],
      ["codex quota"],
    ])
  })

  /** The command runs from second 10 to second 20. */
  const lasting = (command, output) => (turn) => {
    const [call, result] = turn.bash(command, output)
    return [...turn.at(10, [call]), ...turn.at(20, [result])]
  }

  it("takes the order within a script from the ledger, by a cooldown's row too", () => {
    const cooling = { ...quota, status: "cooldown" }
    const judge = (spentAt, answeredAt) =>
      gate(lasting("./delegate.sh", spent), {
        ledger: [
          [spentAt, cooling],
          [answeredAt, answered],
        ],
      }).block
    expect([judge(11, 12), judge(12, 11), judge(1, 2)]).toEqual([false, true, true])
  })

  it("believes the ledger that a command which exited 0 has failed", () => {
    const work = lasting("lanekeeper exec --lane codex -- codex exec go > answer.md", "")
    expect(objections(work, [[15, { ...quota, op: "exec", status: 0 }]])).toEqual(["codex quota"])
  })
})
