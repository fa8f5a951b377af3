import * as Command from "@effect/cli/Command"
import type { Swept } from "../../runner/Sweep.js"
import { call } from "../Call.js"
import * as Flags from "../Flags.js"
import * as Output from "../Output.js"

const describe = ({ data }: Swept) => {
  const [ended, removed] = data.dry_run ? ["Would end", "Would remove"] : ["Ended", "Removed"]
  const lines = [
    ...data.swept.flatMap(({ folder, processes, request_id, cleanup }) => [
      processes.length > 0 && `${ended} pid ${processes.join(", ")} of the run ${request_id}.`,
      `${removed} ${folder}${cleanup?.detail ? `, but ${cleanup.detail}` : ""}.`,
    ]),
    data.swept.length === 0 && "No dead run has left anything.",
    ...data.left_alone.map(({ folder, owner, owner_pid }) =>
      owner === "alive"
        ? `Left alone: a live run of pid ${owner_pid}.`
        : `Left alone: ${folder}, whose owner cannot be seen from here. Sweep where it ran.`,
    ),
  ]
  return Output.harmless(lines.filter(Boolean).join("\n"))
}

export const example = "lanekeeper sweep --dry-run"

export const command = Command.make(
  "sweep",
  { dryRun: Flags.toggle("dry-run", "Say what would be ended and removed"), common: Flags.common },
  ({ common, ...options }) => call(common, (lanekeeper) => lanekeeper.sweep(options), describe),
).pipe(Command.withDescription("End the processes and remove the folders of dead runs"))
