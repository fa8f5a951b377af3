import * as Command from "@effect/cli/Command"
import * as Effect from "effect/Effect"
import { Config } from "../../core/Config.js"
import { usage } from "../../core/Errors.js"
import { Host } from "../../core/Host.js"
import * as Install from "../../gate/Install.js"
import { main } from "../../gate/main.js"
import * as Flags from "../Flags.js"
import * as Output from "../Output.js"

const describe = ({ data: { settings, hook, changed } }: Install.Edited) =>
  Output.harmless(
    hook === null
      ? `The gate ${changed ? "was removed from" : "is not in"} ${settings}.`
      : `The gate ${changed ? "is now" : "was already"} a Stop hook in ${settings}:\n\n  ${hook}`,
  )

export const example = "lanekeeper gate --install"

export const command = Command.make(
  "gate",
  {
    install: Flags.toggle("install", "Add the hook to Claude Code's settings"),
    uninstall: Flags.toggle("uninstall", "Remove it from them"),
    settings: Flags.optional(
      "settings",
      "FILE",
      "The settings file to edit (~/.claude/settings.json)",
    ),
    common: Flags.common,
  },
  Effect.fnUntraced(function* ({ install, uninstall, settings, common: { json, config } }) {
    if (install && uninstall) return yield* usage("Give --install or --uninstall, not both.")
    // The binary hands the hook its line directly, unless a flag stands before the word `gate`.
    if (!install && !uninstall) return yield* new Output.Exit({ code: main(process.argv.slice(2)) })
    const request = { settings, config, node: process.execPath, script: process.argv[1] ?? "" }
    const edited = yield* install
      ? // A hook with a broken configuration would check no turn.
        Effect.provide(Install.install(request), Config.layerWith(config))
      : Install.uninstall(settings)
    yield* Output.success(json, edited, describe(edited))
  }, Effect.provide(Host.layer)),
).pipe(
  Command.withDescription("Keep a Claude Code turn from ending on a lane that nobody repaired"),
)
