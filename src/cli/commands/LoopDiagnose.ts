import * as Command from "@effect/cli/Command"
import { call } from "../Call.js"
import * as Flags from "../Flags.js"
import * as LoopFlags from "../LoopFlags.js"
import * as LoopText from "../LoopText.js"

export const example = "lanekeeper loop diagnose all -c --fix"

export const command = Command.make(
  "diagnose",
  {
    id: LoopFlags.id("A loop's id, or all"),
    compact: LoopFlags.compact,
    fix: Flags.toggle("fix", "Repair what can safely be repaired"),
    merge: Flags.toggle("merge", "Let --fix finish an UNMERGED loop, which merges and pushes"),
    timeout: LoopFlags.timeout,
    common: Flags.common,
  },
  ({ common, compact, ...options }) =>
    call(
      common,
      (lanekeeper) => lanekeeper.diagnoseLoops(options),
      (outcome) => LoopText.diagnosed(outcome, compact),
    ),
).pipe(Command.withDescription("Say why an agent loop has stalled"))
