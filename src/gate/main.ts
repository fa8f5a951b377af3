// The Stop hook. It runs at the end of every turn, so it is bundled apart and loads no Effect.
// Exit code 2 would block the turn, so nothing here gives it.
import { fstatSync, readSync, writeSync } from "node:fs"
import { homedir } from "node:os"
import { parseArgs } from "node:util"
import * as Result from "../core/Result.js"
import { orUndefined } from "../core/Try.js"
import { objectIn } from "../ledger/Json.js"
import * as Text from "../ledger/Text.js"
import { type Decision, decide } from "./Decision.js"
import { observe } from "./Observe.js"

const options = {
  json: { type: "boolean" },
  verbose: { type: "boolean" },
  config: { type: "string" },
} as const

const maxInputBytes = 32 * 1024 * 1024

const readHook = () => {
  // Waiting on a terminal would look like a hang.
  const input = Buffer.allocUnsafe(fstatSync(0).isCharacterDevice() ? 0 : maxInputBytes)
  let size = 0
  for (let read = 1; read > 0 && size < input.length; size += read)
    read = readSync(0, input, size, input.length - size, null)
  if (size === maxInputBytes)
    throw new Error(`The hook's input is over the limit of ${maxInputBytes >> 20} MiB`)
  const hook = objectIn(input.toString("utf8", 0, size))
  if (hook === undefined)
    throw new Error(
      "stdin is not a Stop hook's JSON. To set the hook up, run lanekeeper gate --install",
    )
  return hook
}

const print = (fd: 1 | 2, line: string) => orUndefined(() => writeSync(fd, `${line}\n`))

/** Claude Code shows the user a `systemMessage`, and hides the stderr of a hook that exits 0. */
const answer = (decision: Decision): number => {
  if (decision.block) print(1, JSON.stringify({ decision: "block", reason: decision.reason }))
  else if (decision.warning !== undefined)
    print(1, JSON.stringify({ systemMessage: `lanekeeper gate: ${decision.warning}` }))
  return 0
}

const document = (result: Result.Result): number => {
  print(1, JSON.stringify(result))
  return result.ok ? 0 : 1
}

const resultOf = (decision: Decision) =>
  Result.fromOutcome({
    lane: null,
    data: { decision: decision.block ? "block" : "pass" },
    evidence: decision.block ? {} : { warning: decision.warning },
    ...(decision.block && {
      concern: { reason: "needs_repair", guidance: decision.reason, command: null },
    }),
  })

/** Takes the words after `lanekeeper`, and returns the exit code. */
export const main = (argv: ReadonlyArray<string>): number => {
  const json = argv.includes("--json")
  let trouble: "usage" | "input_unreadable" = "usage"
  try {
    const { values, positionals } = parseArgs({ args: [...argv], options, allowPositionals: true })
    if (positionals.length > 1) throw new Error("gate takes no argument")
    trouble = "input_unreadable"
    const user = { env: process.env, cwd: process.cwd(), home: process.env.HOME || homedir() }
    const decision = decide(observe(readHook(), user, values.config))
    if (!decision.block && decision.warning !== undefined)
      print(2, `lanekeeper gate: ${decision.warning}`)
    return json ? document(resultOf(decision)) : answer(decision)
  } catch (error) {
    const cause = error instanceof Error ? error.message : String(error)
    const warning = `${Text.plain(cause).replace(/\. To specify a positional.*/, "")}. The turn was not checked.`
    print(2, `lanekeeper gate: ${warning}`)
    if (json)
      return document({
        ...Result.aborted("internal_error", warning),
        error: "InvalidInput",
        reason: trouble,
      })
    return trouble === "usage" ? 1 : answer({ block: false, warning })
  }
}
