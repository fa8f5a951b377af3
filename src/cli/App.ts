import * as CliConfig from "@effect/cli/CliConfig"
import * as Command from "@effect/cli/Command"
import * as ValidationError from "@effect/cli/ValidationError"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import { usage } from "../core/Errors.js"
import * as Argv from "./Argv.js"
import { byWords, type Definition } from "./Commands.js"
import * as Output from "./Output.js"
import * as Syntax from "./Syntax.js"

const table = Object.entries(byWords).map(([words, load]) => ({ path: words.split(" "), load }))

interface Loaded extends Syntax.Syntax, Definition {}

/** The one command that the line starts with. Any other line may be about them all. */
export const commandsFor = (argv: ReadonlyArray<string>): Effect.Effect<ReadonlyArray<Loaded>> => {
  const called = table.filter(({ path }) => path.every((word, index) => argv[index] === word))
  return Effect.forEach(called.length > 0 ? called : table, ({ path, load }) =>
    Effect.map(Effect.promise(load), (definition) => ({
      ...definition,
      ...Syntax.of(path.slice(0, -1), definition),
    })),
  )
}

const treeOf = (
  name: string,
  commands: ReadonlyArray<Loaded>,
  depth: number,
): Definition["command"] => {
  const [leaf] = commands
  if (leaf?.path.length === depth) return leaf.command
  const branches = Object.entries(Arr.groupBy(commands, ({ path }) => path[depth] ?? ""))
  const subcommands = branches.map(([word, members]) => treeOf(word, members, depth + 1))
  return Arr.isNonEmptyArray(subcommands)
    ? Command.withSubcommands(Command.make(name), subcommands)
    : Command.make(name)
}

/** Runs a command line, and prints the result unless it is an error. */
export const run = Effect.fnUntraced(function* (argv: ReadonlyArray<string>, version: string) {
  const show = (key: string, text: string) =>
    Output.success(
      Argv.has(argv, "--json"),
      { lane: null, data: { [key]: text }, evidence: {} },
      text,
    )

  const commands = yield* commandsFor(argv)
  const invocation = yield* Argv.read(commands, argv)
  if (invocation._tag === "Help") return yield* show("help", invocation.text)
  if (invocation._tag === "Version") return yield* show("version", version)
  if (invocation._tag === "Completions") {
    const { script } = yield* Effect.promise(() => import("./Completions.js"))
    return yield* show("completions", script(invocation.shell, commands))
  }
  const cli = Command.run(treeOf("lanekeeper", commands, 0), { name: "lanekeeper", version })
  yield* cli(["node", "lanekeeper", ...invocation.args]).pipe(
    Effect.catchIf(ValidationError.isValidationError, ({ error }) =>
      usage(Syntax.paragraphs(error).join(" ")),
    ),
    Effect.provideService(CliConfig.CliConfig, Syntax.config),
  )
})
