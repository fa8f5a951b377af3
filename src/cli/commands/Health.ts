import * as Command from "@effect/cli/Command"
import * as Options from "@effect/cli/Options"
import { usage } from "../../core/Errors.js"
import * as Report from "../../health/Report.js"
import { call } from "../Call.js"
import * as Flags from "../Flags.js"

export const example = "lanekeeper health --since 7d --format markdown"

export const command = Command.make(
  "health",
  {
    ledger: Options.repeated(
      Flags.required("ledger", "FILE", "A ledger to read instead of our own; may be repeated"),
    ),
    since: Flags.optional("since", "DURATION", "How far back the window reaches (24h)"),
    now: Flags.optional("now", "TIME", "Judge as of this ISO time, leaving out later rows"),
    format: Flags.optional(
      "format",
      "table|markdown",
      "A table for the terminal (the default), or Markdown for a ticket",
    ),
    common: Flags.common,
  },
  ({ common, format = "table", ...options }) =>
    format === "table" || format === "markdown"
      ? call(
          common,
          (lanekeeper) => lanekeeper.health(options),
          (checked) => Report.render(checked, Report.styles[format]),
        )
      : usage(`--format takes table or markdown, not ${JSON.stringify(format)}.`),
).pipe(Command.withDescription("Find the lanes that need repair, and say how to repair them"))
