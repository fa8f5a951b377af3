// The text of `--help`. The help of `@effect/cli` takes 90 lines for one command, has no example,
// and is coloured even in a pipe.
import * as Columns from "../core/Columns.js"

/** A flag or a positional argument. */
export interface Parameter {
  /** A flag's `--lane`, or an argument's `DOCS`. */
  readonly name: string
  /** The `-c` that also names `--compact`. */
  readonly short: string | undefined
  /** What a flag's value is called, if it takes one. */
  readonly value: string | undefined
  readonly required: boolean
  readonly repeats: boolean
  readonly description: string
}

/** What the help, the completions and the guard need to know of a command. */
export interface CommandInfo {
  /** The words that call it. */
  readonly path: ReadonlyArray<string>
  readonly summary: string
  readonly example: string
  readonly flags: ReadonlyArray<Parameter>
  readonly operands: ReadonlyArray<Parameter>
}

const table = (rows: ReadonlyArray<ReadonlyArray<string>>): string =>
  `  ${Columns.align(rows).join("\n  ")}`

const spell = ({ name, short, value }: Parameter): string =>
  [short && `${short},`, name, value].filter(Boolean).join(" ")

export const rowOf = (parameter: Parameter): ReadonlyArray<string> => {
  const note = parameter.repeats && parameter.value ? "; may be repeated" : ""
  return [spell(parameter), parameter.description + note]
}

/** The command with what it must be given. `otherFlags` stands where the optional flags may. */
export const synopsis = (
  { path, operands, flags }: CommandInfo,
  otherFlags: ReadonlyArray<string>,
): string => {
  const single = operands.filter(({ repeats }) => !repeats)
  const rest = operands.filter(({ repeats }) => repeats)
  return [
    ...path,
    ...single.map(({ name, required }) => (required ? name : `[${name}]`)),
    ...flags.filter(({ required }) => required).map(spell),
    ...otherFlags,
    ...rest.map(({ name }) => `-- ${name}...`),
  ].join(" ")
}

export const ofCommand = (command: CommandInfo): string =>
  [
    `Usage: lanekeeper ${synopsis(command, ["[flags]"])}`,
    command.summary,
    table([...command.operands, ...command.flags].map(rowOf)),
    `Example: ${command.example}`,
  ].join("\n\n")

/** What a person may want to do, with the first word of each command that serves it. */
const tasks: ReadonlyArray<readonly [heading: string, words: ReadonlyArray<string>]> = [
  ["See and repair your lanes", ["status", "init", "preflight", "health", "reset", "alert"]],
  ["Publish a wiki", ["wiki"]],
  ["Get answers and work from agents", ["run", "batch", "delegate", "exec"]],
  ["Watch an agent loop", ["loop"]],
  ["Check the isolation and the cleanup", ["probe", "pin", "sweep"]],
  ["Serve a supervising agent", ["mcp", "gate"]],
]

/** The commands in the order of the help, under its headings. */
export const byTask = (
  commands: ReadonlyArray<CommandInfo>,
): ReadonlyArray<{ readonly heading: string; readonly members: ReadonlyArray<CommandInfo> }> =>
  tasks
    .map(([heading, words]) => ({
      heading,
      members: words.flatMap((word) => commands.filter(({ path }) => path[0] === word)),
    }))
    .filter(({ members }) => members.length > 0)

export const ofCommands = (commands: ReadonlyArray<CommandInfo>): string => {
  const width = Math.max(...commands.map((command) => synopsis(command, []).length))
  const sections = byTask(commands).map(({ heading, members }) => {
    const rows = members.map((command) => [synopsis(command, []).padEnd(width), command.summary])
    return `${heading}:\n${table(rows)}`
  })
  return [
    "Usage: lanekeeper COMMAND [flags]",
    "Runs AI agent CLIs unattended. A lane is one such CLI, with its account.",
    ...sections,
    "Every command takes --json, --config FILE, --quiet, --verbose and --help.\nAlone: --version, --completions bash|zsh|fish.",
    `Example: ${commands[0]?.example}`,
  ].join("\n\n")
}
