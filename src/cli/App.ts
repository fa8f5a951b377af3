// The command tree, and what one command line does with it.
import type { CliApp } from "@effect/cli/CliApp"
import * as CliConfig from "@effect/cli/CliConfig"
import * as Command from "@effect/cli/Command"
import * as ValidationError from "@effect/cli/ValidationError"
import * as Effect from "effect/Effect"
import type { InvalidInput, ResourceFailed } from "../core/Errors.js"
import * as Completions from "./Completions.js"
import * as Health from "./commands/Health.js"
import * as Lanes from "./commands/Lanes.js"
import * as Loops from "./commands/Loops.js"
import * as Mcp from "./commands/Mcp.js"
import * as Operator from "./commands/Operator.js"
import * as Processes from "./commands/Processes.js"
import * as Wiki from "./commands/Wiki.js"
import * as Define from "./Define.js"
import * as Guard from "./Guard.js"
import * as Help from "./Help.js"
import * as Output from "./Output.js"
import * as Termination from "./Termination.js"

export const tree: Define.Tree = Define.group("lanekeeper", [
  ...Operator.commands,
  Define.group("wiki", Wiki.commands),
  ...Lanes.commands,
  ...Processes.commands,
  ...Health.commands,
  Define.group("loop", Loops.commands),
  ...Mcp.commands,
])

// Without the first setting, the library would swallow `--DRY-RUN` and ignore it.
const cliConfig = CliConfig.make({ isCaseSensitive: true, autoCorrectLimit: 0 })

/** Lets `@effect/cli` parse the line and run its command, and gives that command's exit code. */
export const execute = (
  { command, infos }: Define.Tree,
  line: Guard.Line,
  version: string,
): Effect.Effect<number, InvalidInput, CliApp.Environment> =>
  Guard.check(infos, line).pipe(
    Effect.flatMap((args) =>
      Command.run(command, { name: "lanekeeper", version })(["node", "lanekeeper", ...args]),
    ),
    Effect.provideService(CliConfig.CliConfig, cliConfig),
    // The guard has refused every line that the library would, so its refusal is a bug of ours.
    Effect.catchIf(ValidationError.isValidationError, Effect.die),
    Effect.as(0),
    Effect.catchTag("Exit", ({ code }) => Effect.succeed(code)),
  )

const helpFor = ({ command, group }: Guard.Line): string => {
  if (command !== undefined) return Help.ofCommand(command)
  return Help.ofCommands(group.length > 0 ? group : tree.infos)
}

const dispatch = (
  argv: ReadonlyArray<string>,
  line: Guard.Line,
): Effect.Effect<number, InvalidInput | ResourceFailed, CliApp.Environment> => {
  const print = (key: string, text: string) =>
    Output.success(
      Guard.has(argv, "--json"),
      { lane: null, data: { [key]: text }, evidence: {} },
      text,
      "answer",
    )

  if (Guard.has(argv, "--help") || Guard.has(argv, "-h")) return print("help", helpFor(line))
  if (Guard.has(argv, "--version")) return print("version", PACKAGE_VERSION)
  if (argv[0] !== "--completions") return execute(tree, line, PACKAGE_VERSION)

  const shell = argv.slice(1).join(" ")
  return Completions.isShell(shell)
    ? print("completions", Completions.script(shell, tree.infos))
    : Guard.refusal([], "--completions takes bash, zsh or fish, alone.")
}

/** Runs a command line, prints its result, and gives the exit code. */
export const run = Effect.fnUntraced(function* (
  argv: ReadonlyArray<string>,
): Effect.fn.Return<number, never, CliApp.Environment> {
  const line = Guard.split(tree.infos, argv)
  const code = yield* Effect.suspend(() => dispatch(argv, line)).pipe(
    Termination.toFailure,
    Effect.catchAll(Output.failure(Guard.has(argv, "--json"))),
    Effect.provideService(Output.Quiet, Guard.has(argv, "--quiet")),
  )
  // To Claude Code, a hook's exit code 2 means "block the turn".
  return code === 2 && line.words[0] === "gate" ? 1 : code
})
