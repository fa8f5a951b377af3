import * as Command from "@effect/cli/Command"
import type { Restarted } from "../../loop/Restart.js"
import { call } from "../Call.js"
import * as Flags from "../Flags.js"
import * as LoopFlags from "../LoopFlags.js"
import * as LoopText from "../LoopText.js"

const describe = ({ data, concern }: Restarted) =>
  LoopText.flat(
    `${data.loop_id}: ${concern?.guidance ?? `started afresh in ${data.project}.`} ${LoopText.backup(data.backup_branch)}`,
  )

export const example = "lanekeeper loop restart loop-mjl2k9x0-4f7a2c --yes"

export const command = Command.make(
  "restart",
  {
    id: LoopFlags.id("A loop's id"),
    project: Flags.optional("project", "DIR", "The project's folder, if the PRD does not name it"),
    prd: Flags.optional(
      "prd",
      "FILE",
      "The PRD's path in the project (the loop's own, else prd.json)",
    ),
    consent: LoopFlags.consent,
    timeout: LoopFlags.timeout,
    common: Flags.common,
  },
  ({ common, consent, ...options }) =>
    call(common, (lanekeeper) => lanekeeper.restartLoop({ ...options, ...consent }), describe),
).pipe(
  Command.withDescription("Keep a stopped loop's work on a backup branch, and start it afresh"),
)
