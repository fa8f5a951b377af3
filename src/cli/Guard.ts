// A guard for the known defects of `@effect/cli` 0.77, which parses the command line:
// - It takes an unknown flag for an argument, so `run --jsno` would send that word as the prompt.
// - It lets `--model --json` eat the second flag, and `--json y` eat the word.
// - It misreads a repeated `--lane=a`, and a flag that stands before the command's name.
// - It quotes a surplus argument, which may be a prompt, in its error.
// The guard refuses the lines that are wrong, and hands on the rest in the one order that the
// library reads rightly: the command, its flags, `--`, and its arguments.
import * as Arr from "effect/Array"
import * as Either from "effect/Either"
import { InvalidInput } from "../core/Errors.js"
import type { CommandInfo } from "./Help.js"

interface Flag {
  readonly name: string
  readonly value: string | undefined
  /** It was written as `--name=value`. */
  readonly isInline: boolean
}

export interface Line {
  readonly flags: ReadonlyArray<Flag>
  /** The command's name and its arguments. */
  readonly words: ReadonlyArray<string>
  /** How many of the words stood after `--`. */
  readonly afterSeparator: number
  /** The command that the words name. */
  readonly command: CommandInfo | undefined
  /** The commands of the group that the first word names, such as those of `wiki`. */
  readonly group: ReadonlyArray<CommandInfo>
}

/** Whether a switch was given. This works on a line that is otherwise wrong, as `--json` must. */
export const has = (argv: ReadonlyArray<string>, flag: string): boolean =>
  Arr.takeWhile(argv, (word) => word !== "--").includes(flag)

const shortFlag = (letter: string): Flag => ({
  name: `-${letter}`,
  value: undefined,
  isInline: false,
})

/** Tells the flags from the words. It judges nothing, so that `--help` works on any line. */
export const split = (commands: ReadonlyArray<CommandInfo>, argv: ReadonlyArray<string>): Line => {
  const known = commands.flatMap(({ flags }) => flags)
  const takesValue = (name: string) => known.some((flag) => flag.name === name && flag.value)
  const flags: Array<Flag> = []
  const words: Array<string> = []
  const rest = [...argv]
  for (let word = rest.shift(); word !== undefined && word !== "--"; word = rest.shift()) {
    const [, name, inline] = /^(--[^=]*)(?:=(.*))?$/s.exec(word) ?? []
    if (name !== undefined) {
      const value = inline ?? (takesValue(name) ? rest.shift() : undefined)
      flags.push({ name, value, isInline: inline !== undefined })
    } else if (/^-./s.test(word)) {
      for (const letter of word.slice(1)) flags.push(shortFlag(letter))
    } else {
      words.push(word)
    }
  }
  const all = [...words, ...rest]
  return {
    flags,
    words: all,
    afterSeparator: rest.length,
    command: commands.find(({ path }) => path.every((word, index) => all[index] === word)),
    group: commands.filter(({ path }) => path.length > 1 && path[0] === all[0]),
  }
}

/** A usage error that points to the help of the command at `path`. */
export const refusal = (path: ReadonlyArray<string>, guidance: string): InvalidInput =>
  new InvalidInput({
    reason: "usage",
    guidance,
    command: ["lanekeeper", ...path, "--help"].join(" "),
  })

/** A word with a space in it is a prompt that starts with a dash, and a prompt is never echoed. */
const unknownFlag = ({ name }: Flag) => `Unknown flag ${name.split(/\s/)[0]}.`

const noSuchCommand = (commands: ReadonlyArray<CommandInfo>, { flags, words, group }: Line) => {
  const isInGroup = group.length > 0
  const typed = words.slice(0, isInGroup ? 2 : 1).join(" ")
  const known = commands.flatMap((command) => command.flags.map(({ name }) => name))
  const stray = flags.find(({ name }) => !known.includes(name))
  const withoutWords = stray === undefined ? "No command." : unknownFlag(stray)
  const problem = typed === "" ? withoutWords : `Unknown command "${typed}".`
  const names = (isInGroup ? group : commands).map(({ path }) => path.join(" "))
  return refusal(
    isInGroup ? words.slice(0, 1) : [],
    `${problem} The commands are: ${names.join(", ")}.`,
  )
}

const flagProblem = (command: CommandInfo, line: Line, given: Flag): string | undefined => {
  const flag = command.flags.find(({ name, short }) => given.name === name || given.name === short)
  if (flag === undefined) {
    return `${unknownFlag(given)} If it is an argument that starts with a dash, put -- before it.`
  }
  const { name } = flag
  if (flag.value === undefined)
    return given.value === undefined ? undefined : `${name} takes no value.`
  if (!given.value?.trim()) return `${name} needs a value: ${name} ${flag.value}.`
  if (!given.isInline && /^-[-a-z]/i.test(given.value)) {
    return `${name} needs a value: ${name} ${flag.value}. Write one that starts with a dash as ${name}=${flag.value}.`
  }
  const isRepeated = line.flags.filter((other) => other.name === name).length > 1
  return isRepeated && !flag.repeats ? `${name} may be given only once.` : undefined
}

const problemOf = (command: CommandInfo, line: Line): string | undefined => {
  const name = command.path.join(" ")
  const count = line.words.length - command.path.length
  const rest = command.operands.find(({ repeats }) => repeats)
  // Without the separator, a flag of the other program could be taken for one of ours.
  if (rest !== undefined && (count === 0 || count !== line.afterSeparator)) {
    return `${name} needs its flags, then --, then the ${rest.name}.`
  }
  const problem = line.flags.map((flag) => flagProblem(command, line, flag)).find(Boolean)
  if (problem !== undefined || rest !== undefined || count <= command.operands.length)
    return problem
  const takes = command.operands.map((operand) => `one ${operand.name}`).join(" and ")
  return `${name} takes ${takes || "no argument"}, and was given ${count}. Quote text with spaces.`
}

// The library would take a value such as `--` or `--lane` for syntax. No real argument holds a NUL.
const escapeValue = (value: string): string => (value.startsWith("-") ? `\0${value}` : value)

export const unescapeValue = (value: string): string => value.replace(/^\0/, "")

/** The arguments to give `@effect/cli`, or the mistake in the line. */
export const check = (
  commands: ReadonlyArray<CommandInfo>,
  line: Line,
): Either.Either<ReadonlyArray<string>, InvalidInput> => {
  const { command } = line
  if (command === undefined) return Either.left(noSuchCommand(commands, line))
  const problem = problemOf(command, line)
  if (problem !== undefined) return Either.left(refusal(command.path, problem))

  const longName = (name: string) => command.flags.find(({ short }) => short === name)?.name ?? name
  const flags = line.flags.map(({ name, value }) =>
    value === undefined ? [longName(name)] : [name, escapeValue(value)],
  )
  const distinct = Arr.dedupeWith(flags, (a, b) => a[0] === b[0] && a[1] === b[1])
  return Either.right([
    ...command.path,
    ...distinct.flat(),
    "--",
    ...line.words.slice(command.path.length),
  ])
}
