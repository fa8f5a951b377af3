// Finds the agent CLI among the words of a supervised command, and what that CLI is asked to do.
import * as ModelName from "../../core/ModelName.js"
import type { Account } from "../../lanes/Lane.js"
import * as Programs from "../../lanes/Programs.js"
import { isLauncher, programName } from "../../ledger/KnownLanes.js"

type Words = ReadonlyArray<string>

const modelFlags: Words = ["-m", "--model"]

const withoutQuotes = (word: string): string => word.replace(/'([^']*)'|"([^"]*)"/g, "$1$2")

/** The position of a shell's inline script, as in `sh -c SCRIPT`, or 0 if there is none. */
const scriptAt = (command: Words): number => {
  const isShell = (word = "") => /^(?:ba|z|da)?sh$/.test(programName(word))
  return command.findIndex((word, at) => /^-\w*c$/.test(word) && isShell(command[at - 1])) + 1
}

/** Puts the words of an inline script in the place of the command. */
const withScriptSplit = (command: Words): Words => {
  if (scriptAt(command) === 0) return command
  const [script = "", ...parameters] = command.slice(scriptAt(command))
  const words = script.match(/(?:'[^']*'|"[^"]*"|[^\s'";&|])+/g) ?? []
  return [...words.map(withoutQuotes), ...parameters]
}

/** A launcher, or one of its options, variables or time limits. */
const isPreamble = (word: string): boolean =>
  isLauncher(programName(word)) ||
  /^(?:timeout|nice|nohup|stdbuf|exec)$/.test(programName(word)) ||
  /^(?:-|\w+=|[\d.]+[smhd]?$)/.test(word)

export interface AgentCommand {
  /** The CLI that speaks for the lane. Any other CLI that the command runs does not. */
  readonly cli: Programs.Program | undefined
  /** The position of that CLI's name, if the command does nothing but start it. */
  readonly at: number | undefined
  /** The command begins by giving that CLI a prompt, and its exit code is the CLI's own. */
  readonly prompts: boolean
  /** The command is an inline script that has its own plan for a failure. */
  readonly hasFallback: boolean
  /** It is absent if the command names no model, and so gets its program's default. */
  readonly model: string | undefined
}

/** Whether these arguments ask the model something, as `--version` and `mcp list` do not. */
const givesPrompt = ({ promptCommands }: Programs.Program, args: Words): boolean => {
  if (args.some((word) => /^(?:-[hvV]|--help|--version|--list-\w+)$/.test(word))) return false
  if (promptCommands !== undefined) return args.some((word) => promptCommands.includes(word))
  return !/^[a-z][a-z-]*$/.test(args[0] ?? "")
}

export const describe = (command: Words, account: Account): AgentCommand => {
  const words = withScriptSplit(command)
  const script = scriptAt(command) > 0 ? (command[scriptAt(command)] ?? "") : undefined
  const programAt = words.findIndex((word) => !isPreamble(word))
  const program = words[programAt] ?? ""
  const named = Programs.forProgram(programName(program))
  const cli = Programs.forLane(account) ?? named
  const startsCli = cli !== undefined && (named === cli || program === account.settings.bin)
  // After any of these, the exit code may be another program's.
  const isOneCall = script === undefined || !/[;|\n]|&(?![&\d])/.test(withoutQuoted(script))
  return {
    cli,
    at: startsCli && script === undefined ? programAt : undefined,
    prompts: startsCli && isOneCall && givesPrompt(cli, words.slice(programAt + 1)),
    hasFallback: script !== undefined && /\|\||\bif\b|\buntil\b/.test(withoutQuoted(script)),
    model: findModel(words),
  }
}

const withoutQuoted = (script: string): string => script.replace(/'[^']*'|"[^"]*"/g, "").trim()

/** The options of the agent CLI, or else of the program. The `-m` of `python -m` is neither's. */
const optionsOf = (words: Words): Words => {
  const isAgent = (word: string, at: number) =>
    Programs.names.includes(programName(word)) && !modelFlags.includes(words[at - 1] ?? "")
  const agentAt = words.findIndex(isAgent)
  const isProgram = (word: string) => !word.startsWith("-") && !isLauncher(programName(word))
  const args = words.slice((agentAt >= 0 ? agentAt : words.findIndex(isProgram)) + 1)
  const endAt = args.indexOf("--")
  return endAt < 0 ? args : args.slice(0, endAt)
}

/** The values of an option, which is written `-m X`, `--model X` or with `=` for the space. */
const valuesOf = (options: Words, names: Words): Words =>
  options.flatMap((word, at) => {
    if (names.includes(word)) return options.slice(at + 1, at + 2)
    const name = names.find((candidate) => word.startsWith(`${candidate}=`))
    return name === undefined ? [] : [word.slice(name.length + 1)]
  })

const findModel = (words: Words): string | undefined => {
  const options = optionsOf(words)
  // Codex reads such a setting as TOML, and prefers its own flag to it.
  const configured = valuesOf(options, ["-c", "--config"]).flatMap((setting) => {
    const value = /^model *= *(.*)$/.exec(setting)?.[1]
    return value === undefined ? [] : [withoutQuotes(value)]
  })
  const assigned = valuesOf(words, ["ANTHROPIC_MODEL", "GEMINI_MODEL"])
  const named = [...assigned, ...configured, ...valuesOf(options, modelFlags)]
  return named.findLast((model) => ModelName.flawAsArgument(model) === undefined)
}
