import * as Command from "@effect/cli/Command"
import { call } from "../Call.js"
import * as Flags from "../Flags.js"
import * as LoopFlags from "../LoopFlags.js"
import * as LoopText from "../LoopText.js"

export const example = "lanekeeper loop watch --interval 1m"

export const command = Command.make(
  "watch",
  {
    interval: Flags.optional("interval", "DURATION", "The time between passes (1m)"),
    once: Flags.toggle("once", "Make one pass and exit, for cron"),
    timeout: LoopFlags.timeout,
    common: Flags.common,
  },
  ({ common, once, interval, timeout }) =>
    call(
      common,
      (lanekeeper) =>
        once ? lanekeeper.checkLoops({ timeout }) : lanekeeper.watchLoops({ interval, timeout }),
      (outcome) => LoopText.diagnosed(outcome, true),
    ),
).pipe(Command.withDescription("Watch the loops, and fix those that stay silent"))
