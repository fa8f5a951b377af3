import { Effect, Either, FastCheck as fc } from "effect"
import { expect, it } from "vitest"
import { commandsFor } from "../../src/cli/App.js"
import * as Argv from "../../src/cli/Argv.js"

const commands = await Effect.runPromise(commandsFor([]))
const read = (line) => Either.merge(Argv.read(commands, line.split(" ").filter(Boolean)))

it.each([
  ["run --lane=a --lane=b hi", "run --lane a --lane b -- hi"],
  ["run --json y", "run --json -- y"],
  ["--json wiki --config c sync --out w d", "wiki sync --json --config c --out w -- d"],
  ["run -- --json", "run -- --json"],
  ["run --json --json", "run --json --"],
])("hands on %j as %j", (line, canonical) => expect(read(line).args.join(" ")).toBe(canonical))

it.each([
  ["run --jsno", /Unknown flag --jsno/],
  ["wiki sync d --out w --FORCE", /Unknown flag --FORCE/],
  ["run --deep", /Unknown flag --deep/],
  ["run --wizard", /Unknown flag --wizard/],
  ["--wizard", /Unknown flag --wizard/],
  ["run --model --json", /--model needs a value/],
  ["run hi --timeout", /--timeout needs a value/],
  ["run --lane=", /--lane needs a value/],
  ["run --json=no", /--json takes no value/],
  ["run --model a --model b", /--model may be given only once/],
  ["run two words", /run takes one PROMPT, and was given 2/],
  ["preflight agy", /takes no argument/],
  ["wiki sync d", /needs --out/],
  ["wiki sync --out w", /needs DOCS/],
  [
    "wiki snyc",
    /Unknown command "wiki snyc". The commands are: wiki sync, wiki publish, wiki summarize\./,
  ],
  ["RUN", /Unknown command "RUN"/],
  ["", /No command/],
])("refuses %j", (line, guidance) => {
  expect(read(line)).toMatchObject({ reason: "usage", guidance: expect.stringMatching(guidance) })
})

it("hands on whatever follows -- untouched, and takes no stray word for a flag", () => {
  const word = fc.oneof(
    fc.string(),
    fc.constantFrom("--", "--json", "--help", "-h", "--version", "--lane", "exec"),
  )
  fc.assert(
    fc.property(fc.array(word, { minLength: 1 }), (words) => {
      const { args } = Either.merge(Argv.read(commands, ["exec", "--grace=1", "--", ...words]))
      expect(args).toEqual(["exec", "--grace", "1", "--", ...words])

      const loose = Either.merge(Argv.read(commands, ["run", ...words])).args ?? ["run", "--"]
      const flags = loose.slice(1, loose.indexOf("--")).filter((word) => word.startsWith("--"))
      expect(flags.filter((flag) => !["--json", "--lane"].includes(flag))).toEqual([])
    }),
    { seed: 9, numRuns: 500 },
  )
})

it.each(commands.map((command) => [command.path.join(" "), command]))(
  "has short, whole help for %s",
  (name, command) => {
    const { text } = read(`${name} --help`)
    expect(text.split("\n").length).toBeLessThan(24)
    expect(text).toContain(`Example: lanekeeper ${name}`)
    for (const { name, description } of [...command.flags, ...command.operands]) {
      expect(description).not.toMatch(/^$|This (setting|option)/)
      expect(text).toContain(name)
    }
  },
)
