// `@effect/cli` takes an unknown flag for an argument, and lets one flag eat the next. So the command line is
// checked here first, and handed on in the one form that it cannot misread: flags, then `--`, then arguments.
import { parseArgs } from "node:util"
import * as Arr from "effect/Array"
import * as Data from "effect/Data"
import * as Either from "effect/Either"
import { InvalidInput } from "../core/Errors.js"
import * as Help from "./Help.js"
import type { Syntax } from "./Syntax.js"

const shells = ["bash", "zsh", "fish", "sh"] as const
export type Shell = (typeof shells)[number]

export type Invocation = Data.TaggedEnum<{
  Help: { readonly text: string }
  Version: object
  Completions: { readonly shell: Shell }
  Command: { readonly args: ReadonlyArray<string> }
}>
export const Invocation = Data.taggedEnum<Invocation>()

/** Whether a switch was given. It works on a command line that is otherwise wrong, as `--json` must. */
export const has = (argv: ReadonlyArray<string>, flag: string): boolean =>
  Arr.takeWhile(argv, (word) => word !== "--").includes(flag)

/** The first word that is neither a flag nor the configuration's path. */
export const commandWord = (argv: ReadonlyArray<string>): string | undefined =>
  argv.find((word, index) => !word.startsWith("-") && argv[index - 1] !== "--config")

interface Given {
  readonly rawName: string
  readonly value: string | undefined
}

const flagProblem = (
  command: Syntax,
  all: ReadonlyArray<Given>,
  { rawName, value }: Given,
): string | undefined => {
  const flag = command.flags.find(({ name }) => name === rawName)
  if (flag === undefined) {
    // What holds a space is a prompt that starts with a dash, and a prompt is never echoed.
    return `Unknown flag ${rawName.split(/\s/)[0]}. If it is an argument that starts with a dash, put -- before it.`
  }
  if (flag.value === undefined)
    return value === undefined ? undefined : `${rawName} takes no value.`
  if (!value?.trim() || /^-(-|[a-z])/i.test(value))
    return `${rawName} needs a value: ${rawName} ${flag.value}.`
  const twice = !flag.repeats && all.filter((given) => given.rawName === rawName).length > 1
  return twice ? `${rawName} may be given only once.` : undefined
}

export const read = (
  commands: ReadonlyArray<Syntax>,
  argv: ReadonlyArray<string>,
): Either.Either<Invocation, InvalidInput> => {
  const valued = commands.flatMap(({ flags }) => flags).filter(({ value }) => value !== undefined)
  const options = Object.fromEntries(
    valued.map(({ name }) => [name.slice(2), { type: "string" } as const]),
  )
  const { tokens, positionals } = parseArgs({
    args: [...argv],
    options,
    strict: false,
    tokens: true,
  })
  const command = commands.find(({ path }) =>
    path.every((word, index) => positionals[index] === word),
  )
  const longOf = (typed: string) =>
    command?.flags.find(({ short }) => short === typed)?.name ?? typed
  const given = tokens.flatMap(
    (token): ReadonlyArray<Given> =>
      token.kind === "option" ? [{ rawName: longOf(token.rawName), value: token.value }] : [],
  )
  const group = commands.filter(({ path }) => path.length > 1 && path[0] === positionals[0])
  const refuse = (guidance: string) => {
    const path = command?.path ?? positionals.slice(0, Math.sign(group.length))
    return Either.left(
      new InvalidInput({
        reason: "usage",
        guidance,
        command: ["lanekeeper", ...path, "--help"].join(" "),
      }),
    )
  }

  if (has(argv, "--help") || has(argv, "-h")) {
    const text = command
      ? Help.ofCommand(command)
      : Help.ofCommands(group.length > 0 ? group : commands)
    return Either.right(Invocation.Help({ text }))
  }
  if (has(argv, "--version")) return Either.right(Invocation.Version())
  if (argv[0] === "--completions") {
    const shell = shells.find((name) => name === argv.slice(1).join(" "))
    return shell
      ? Either.right(Invocation.Completions({ shell }))
      : refuse("--completions takes bash, zsh or fish, alone.")
  }
  if (command === undefined) {
    const names = (group.length > 0 ? group : commands).map(({ path }) => path.join(" ")).join(", ")
    const typed = positionals.slice(0, group.length > 0 ? 2 : 1).join(" ")
    const stray = given.find(
      ({ rawName }) => !commands.some(({ flags }) => flags.some(({ name }) => name === rawName)),
    )
    const problem =
      typed !== ""
        ? `Unknown command "${typed}"`
        : stray
          ? `Unknown flag ${stray.rawName}`
          : "No command"
    return refuse(`${problem}. The commands are: ${names}.`)
  }

  const operands = positionals.slice(command.path.length)
  const rest = command.operands.find(({ repeats }) => repeats)
  // Without the separator, a flag of the other program's could be taken for one of ours.
  if (rest !== undefined && (operands.length === 0 || argv.at(-operands.length - 1) !== "--")) {
    return refuse(`${command.path.join(" ")} needs its flags, then --, then the ${rest.name}.`)
  }
  const problem = given
    .map((flag) => flagProblem(command, given, flag))
    .find((found) => found !== undefined)
  if (problem !== undefined) return refuse(problem)
  if (rest === undefined && operands.length > command.operands.length) {
    const takes = command.operands.map(({ name }) => `one ${name}`).join(" and ") || "no argument"
    return refuse(
      `${command.path.join(" ")} takes ${takes}, and was given ${operands.length}. Quote text with spaces.`,
    )
  }
  const missing = [
    ...command.operands.slice(operands.length),
    ...command.flags.filter(({ name }) => !given.some(({ rawName }) => rawName === name)),
  ].find(({ required }) => required)
  if (missing !== undefined) return refuse(`${command.path.join(" ")} needs ${missing.name}.`)

  const flags = Arr.dedupeWith(
    given,
    (a, b) => a.rawName === b.rawName && a.value === b.value,
  ).flatMap(({ rawName, value }) => (value === undefined ? [rawName] : [rawName, value]))
  return Either.right(Invocation.Command({ args: [...command.path, ...flags, "--", ...operands] }))
}
