import * as CliConfig from "@effect/cli/CliConfig"
import * as Command from "@effect/cli/Command"
import * as ValidationError from "@effect/cli/ValidationError"
import * as Effect from "effect/Effect"
import { usage } from "../core/Errors.js"
import * as Argv from "./Argv.js"
import * as Pin from "./commands/Pin.js"
import * as Preflight from "./commands/Preflight.js"
import * as Run from "./commands/Run.js"
import * as WikiSummarize from "./commands/WikiSummarize.js"
import * as WikiSync from "./commands/WikiSync.js"
import * as Output from "./Output.js"
import * as Syntax from "./Syntax.js"

const wiki = Command.withSubcommands(Command.make("wiki"), [WikiSync.command, WikiSummarize.command])
const root = Command.withSubcommands(Command.make("lanekeeper"), [wiki, Preflight.command, Run.command, Pin.command])

export const commands = [
  Syntax.of(["wiki"], WikiSync),
  Syntax.of(["wiki"], WikiSummarize),
  Syntax.of([], Preflight),
  Syntax.of([], Run),
  Syntax.of([], Pin),
]

/** Runs a command line, and prints the result unless it is an error. */
export const run = Effect.fnUntraced(function* (argv: ReadonlyArray<string>, version: string) {
  const show = (key: string, text: string) =>
    Output.success(Argv.has(argv, "--json"), { lane: null, data: { [key]: text }, evidence: {} }, text)

  const invocation = yield* Argv.read(commands, argv)
  if (invocation._tag === "Help") return yield* show("help", invocation.text)
  if (invocation._tag === "Version") return yield* show("version", version)
  yield* Command.run(root, { name: "lanekeeper", version })(["node", "lanekeeper", ...invocation.args]).pipe(
    Effect.catchIf(ValidationError.isValidationError, ({ error }) => usage(Syntax.paragraphs(error).join(" "))),
    Effect.provideService(CliConfig.CliConfig, Syntax.config),
  )
})
