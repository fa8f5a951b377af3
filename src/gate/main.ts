// The gate is a Stop hook of Claude Code, which keeps a turn from ending on a lane that nobody has
// repaired. It runs at the end of every turn, so it is bundled apart and loads no Effect. Exit code
// 2 would block the turn, so nothing here returns it.
import { fstatSync, readSync, writeSync } from "node:fs"
import { homedir } from "node:os"
import { parseArgs } from "node:util"
import { type JsonObject, parseObject } from "../core/LooseJson.js"
import * as Result from "../core/Result.js"
import { orUndefined } from "../core/Try.js"
import { safeLine } from "../ledger/Untrusted.js"
import { type Decision, decide } from "./Decision.js"
import * as HookInputs from "./HookInputs.js"

const stdin = 0
const stdout = 1
const stderr = 2

const options = {
  json: { type: "boolean" },
  verbose: { type: "boolean" },
  quiet: { type: "boolean" },
  config: { type: "string" },
} as const

/** Checks the arguments, and returns the value of `--config`. */
const parseConfigFlag = (argv: ReadonlyArray<string>): string | undefined => {
  const { values, positionals } = parseArgs({ args: [...argv], options, allowPositionals: true })
  // The first positional argument is the word `gate` itself.
  if (positionals.length > 1) throw new Error("gate takes no argument")
  return values.config
}

const maxInputBytes = 32 * 1024 * 1024

const readStdin = (): string => {
  // Waiting on a terminal would look like a hang.
  if (fstatSync(stdin).isCharacterDevice()) return ""
  const buffer = Buffer.allocUnsafe(maxInputBytes)
  let size = 0
  while (size < maxInputBytes) {
    const bytesRead = readSync(stdin, buffer, size, maxInputBytes - size, null)
    if (bytesRead === 0) return buffer.toString("utf8", 0, size)
    size += bytesRead
  }
  throw new Error(`The hook's input is over the limit of ${maxInputBytes >> 20} MiB`)
}

const readHookJson = (): JsonObject => {
  const hook = parseObject(readStdin())
  if (hook !== undefined) return hook
  throw new Error(
    "stdin is not a Stop hook's JSON. To set the hook up, run lanekeeper gate --install",
  )
}

/** A failed write is ignored, because the reader has gone and nobody is left to tell. */
const printLine = (fd: typeof stdout | typeof stderr, line: string): void => {
  orUndefined(() => writeSync(fd, `${line}\n`))
}

const labelled = (warning: string): string => `lanekeeper gate: ${warning}`

/** Prints the decision as Claude Code expects it, and returns the exit code. */
const replyToHook = (decision: Decision): number => {
  if (decision.block) {
    printLine(stdout, JSON.stringify({ decision: "block", reason: decision.reason }))
  } else if (decision.warning !== undefined) {
    // Claude Code hides the stderr of a hook that exits 0, but shows the user a `systemMessage`.
    printLine(stdout, JSON.stringify({ systemMessage: labelled(decision.warning) }))
  }
  return 0
}

/** Prints the document of `--json`, and returns the exit code. */
const printResult = (result: Result.Result): number => {
  printLine(stdout, JSON.stringify(result))
  return result.ok ? 0 : 1
}

const toResult = (decision: Decision): Result.Result => {
  if (!decision.block) {
    const evidence = { warning: decision.warning }
    return Result.fromOutcome({ lane: null, data: { decision: "pass" }, evidence })
  }
  return Result.fromOutcome({
    lane: null,
    data: { decision: "block" },
    evidence: {},
    concern: { reason: "needs_repair", guidance: decision.reason, command: null },
  })
}

/** A block that cannot be noted is not counted, so the gate then blocks only once a turn. */
const decideAndNote = (inputs: HookInputs.HookInputs): Decision => {
  const { notes } = inputs
  const decision = decide(inputs)
  if (notes === undefined || notes.save(decision.block) || !inputs.wasBlocked) return decision
  return decide({ ...inputs, notes: { ...notes, blocks: undefined } })
}

const checkTurn = (config: string | undefined, json: boolean): number => {
  const user = { env: process.env, cwd: process.cwd(), home: process.env.HOME || homedir() }
  const hook = readHookJson()
  const inputs = HookInputs.gather(hook, user, config)
  const decision = decideAndNote(inputs)
  if (!decision.block && decision.warning !== undefined) {
    printLine(stderr, labelled(decision.warning))
  }
  return json ? printResult(toResult(decision)) : replyToHook(decision)
}

/** Says why the turn was not checked. The turn then ends, as it would without the gate. */
const reportError = (
  error: unknown,
  reason: "usage" | "input_unreadable",
  json: boolean,
): number => {
  const message = error instanceof Error ? error.message : String(error)
  // `parseArgs` adds advice about positional arguments, and the gate takes none.
  const problem = safeLine(message).replace(/\. To specify a positional.*/, "")
  const warning = `${problem}. The turn was not checked.`
  printLine(stderr, labelled(warning))
  if (json) {
    const aborted = Result.aborted("internal_error", warning)
    return printResult({ ...aborted, error: "InvalidInput", reason })
  }
  return reason === "usage" ? 1 : replyToHook({ block: false, warning })
}

/** Takes the words after `lanekeeper`, and returns the exit code. */
export const main = (argv: ReadonlyArray<string>): number => {
  const json = argv.includes("--json")
  let config: string | undefined
  try {
    config = parseConfigFlag(argv)
  } catch (error) {
    return reportError(error, "usage", json)
  }
  try {
    return checkTurn(config, json)
  } catch (error) {
    return reportError(error, "input_unreadable", json)
  }
}
