// Finds the model that a supervised command asks for, so that a model's cooldown stops only the
// commands that would use it.
import * as ModelName from "../../core/ModelName.js"
import * as Programs from "../../lanes/Programs.js"
import { isLauncher, programName } from "../../ledger/KnownLanes.js"

type Words = ReadonlyArray<string>

const modelFlags: Words = ["-m", "--model"]

const withoutQuotes = (word: string): string => word.replace(/'([^']*)'|"([^"]*)"/g, "$1$2")

/** Puts the words of a shell's inline script, as in `sh -c SCRIPT`, in the place of the command. */
const withScriptSplit = (command: Words): Words => {
  const isShell = (word = "") => /^(?:ba|z|da)?sh$/.test(programName(word))
  const flagAt = command.findIndex((word, at) => /^-\w*c$/.test(word) && isShell(command[at - 1]))
  if (flagAt < 0) return command
  const [script = "", ...parameters] = command.slice(flagAt + 1)
  const words = script.match(/(?:'[^']*'|"[^"]*"|[^\s'";&|])+/g) ?? []
  return [...words.map(withoutQuotes), ...parameters]
}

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

/** Gives `undefined` if the command names no model, and so gets its program's default. */
export const find = (command: Words): string | undefined => {
  const options = optionsOf(withScriptSplit(command))
  // Codex reads such a setting as TOML, and prefers its own flag to it.
  const configured = valuesOf(options, ["-c", "--config"]).flatMap((setting) => {
    const value = /^model *= *(.*)$/.exec(setting)?.[1]
    return value === undefined ? [] : [withoutQuotes(value)]
  })
  const named = [...configured, ...valuesOf(options, modelFlags)]
  return named.findLast((model) => ModelName.flawAsArgument(model) === undefined)
}
