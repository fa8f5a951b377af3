import * as Columns from "../core/Columns.js"
import type { Parameter, Syntax } from "./Syntax.js"

const columns = (rows: ReadonlyArray<readonly [string, string]>) =>
  `  ${Columns.align(rows).join("\n  ")}`

const spell = ({ name, short, value }: Parameter) =>
  [short && `${short},`, name, value].filter(Boolean).join(" ")

const synopsis = ({ path, operands, flags }: Syntax) =>
  [
    ...path,
    ...operands.map(({ name, required, repeats }) =>
      repeats ? `-- ${name}...` : required ? name : `[${name}]`,
    ),
    ...flags.filter(({ required }) => required).map(spell),
  ].join(" ")

export const ofCommand = (command: Syntax): string =>
  [
    `Usage: lanekeeper ${synopsis(command).replace(/(?= -- )|$/, " [flags]")}`,
    command.summary,
    columns(
      [...command.operands, ...command.flags].map((parameter) => [
        spell(parameter),
        parameter.description,
      ]),
    ),
    `Example: ${command.example}`,
  ].join("\n\n")

export const ofCommands = (commands: ReadonlyArray<Syntax>): string =>
  [
    "Usage: lanekeeper COMMAND [flags]",
    "Runs AI agent CLIs unattended: no tools, no hanging on a sign-in, nothing left behind.",
    columns(commands.map((command) => [synopsis(command), command.summary])),
    "Every command takes --json, --config FILE, --verbose and --help.\nAlone: --version, --completions bash|zsh|fish.",
    `Example: ${commands[0]?.example}`,
  ].join("\n\n")
