// The commands that find broken lanes: `health`, and the `gate` for Claude Code.
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { Config } from "../../core/Config.js"
import { usage } from "../../core/Errors.js"
import * as Field from "../../core/Field.js"
import { Host } from "../../core/Host.js"
import * as Install from "../../gate/Install.js"
import * as Hook from "../../gate/main.js"
import * as Health from "../../health/Health.js"
import * as Render from "../../health/Render.js"
import * as Define from "../Define.js"
import * as Output from "../Output.js"

const Format = Schema.String.pipe(
  Schema.filter((name) => name === "table" || name === "markdown", {
    message: ({ actual }) => `must be table or markdown, not ${JSON.stringify(actual)}`,
  }),
)

const health = Define.operation({
  name: "health",
  summary: "Find the lanes that need repair, and say how to repair them",
  example: "lanekeeper health --since 7d --format markdown",
  options: Schema.Struct({
    ...Health.Options.fields,
    format: Field.flag(
      "table|markdown",
      Format,
      "A table for the terminal (the default), or Markdown for a ticket",
    ),
  }),
  call: (lanekeeper, { format: _, ...options }) => lanekeeper.health(options),
  describe: (checked, { format = "table" }) => Render.render(checked, Render.styles[format]),
})

const GateOptions = Schema.Struct({
  install: Field.toggle("Add the hook to Claude Code's settings"),
  uninstall: Field.toggle("Remove it from them"),
  settings: Field.flag("FILE", Field.Text, "The settings file to edit (~/.claude/settings.json)"),
})

const describeEdit = ({ data: { settings, hook, changed } }: Install.Edited): string => {
  if (hook === null) return `The gate ${changed ? "was removed from" : "is not in"} ${settings}.`
  return `The gate ${changed ? "is now" : "was already"} a Stop hook in ${settings}:\n\n  ${hook}`
}

const installHook = (settings: string | undefined, config: string | undefined) =>
  Install.install({ settings, config, node: process.execPath, script: process.argv[1] ?? "" }).pipe(
    // Loading the configuration checks it. A hook with a broken one would check no turn.
    Effect.provide(Config.layerWith(config)),
  )

const runGate = Effect.fnUntraced(function* ({ json, config, decode }: Define.Invocation) {
  const { install, uninstall, settings } = yield* decode(GateOptions)
  if (install && uninstall) return yield* usage("Give --install or --uninstall, not both.")
  // The binary starts the hook directly, unless a flag stands before the word `gate`.
  if (!install && !uninstall) return Hook.main(process.argv.slice(2))

  const edited = install ? yield* installHook(settings, config) : yield* Install.uninstall(settings)
  return yield* Output.success(json, edited, Output.printable(describeEdit(edited)))
}, Effect.provide(Host.layer))

const gate = Define.custom({
  name: "gate",
  summary: "Keep a Claude Code turn from ending on a lane that nobody repaired",
  example: "lanekeeper gate --install",
  options: GateOptions,
  handler: Define.printingFailures(runGate),
})

export const commands: Define.Commands = [health, gate]
