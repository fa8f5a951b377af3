// docs/flags.md is made from the commands' schemas. `npm test -- test/docs --update` writes it anew.
import { expect, it } from "vitest"
import * as App from "../../src/cli/App.js"
import * as Help from "../../src/cli/Help.js"

const commands = App.tree.infos
const isCommon = ({ name }) =>
  commands.every(({ flags }) => flags.some((flag) => flag.name === name))

const tableOf = (parameters) => {
  const rows = parameters
    .map(Help.rowOf)
    .map(([name, meaning]) => `| \`${name.replaceAll("|", "\\|")}\` | ${meaning} |`)
  return rows.length === 0 ? [] : [["| Argument | Meaning |", "|---|---|", ...rows].join("\n")]
}

const sectionOf = (command) => [
  `### \`${Help.synopsis(command, [])}\``,
  `${command.summary}.`,
  ...tableOf([...command.operands, ...command.flags.filter((flag) => !isCommon(flag))]),
]

it("lists every command's flags in the manual", async () => {
  const page = [
    "# Flags",
    "This page lists each command with its arguments, and is generated from the schemas that check them. A default stands in\nparentheses. [Commands](commands.md) has the rules that they share. Every command takes `--help` and these:",
    ...tableOf(commands[0].flags.filter(isCommon)),
    ...Help.byTask(commands).flatMap(({ heading, members }) => [
      `## ${heading}`,
      ...members.flatMap(sectionOf),
    ]),
  ]
  await expect(`${page.join("\n\n")}\n`).toMatchFileSnapshot("../../docs/flags.md")
})

it("has each command under one task of the help, which leads with status", () => {
  const listed = Help.byTask(commands).flatMap(({ members }) => members)
  expect(listed[0].path).toEqual(["status"])
  expect(listed).toHaveLength(commands.length)
  expect(new Set(listed)).toEqual(new Set(commands))
})
