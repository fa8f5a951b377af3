import * as Command from "@effect/cli/Command"
import type { Nuked } from "../../loop/Nuke.js"
import { call } from "../Call.js"
import * as Flags from "../Flags.js"
import * as LoopFlags from "../LoopFlags.js"
import * as LoopText from "../LoopText.js"

const describe = ({ data: { nuked, kept } }: Nuked) =>
  [
    ...nuked.map(
      ({ loop_id, backup_branch }) => `${loop_id}: deleted. ${LoopText.backup(backup_branch)}`,
    ),
    ...kept.map(({ loop_id, detail }) => `${loop_id}: kept. ${detail}`),
  ]
    .map(LoopText.flat)
    .join("\n") || "No dead loops."

export const example = "lanekeeper loop nuke dead --yes"

export const command = Command.make(
  "nuke",
  {
    id: LoopFlags.id("A loop's id, or dead for every COMPLETE and CANCELLED one"),
    consent: LoopFlags.consent,
    common: Flags.common,
  },
  ({ common, consent, id }) =>
    call(common, (lanekeeper) => lanekeeper.nukeLoops({ id, ...consent }), describe),
).pipe(Command.withDescription("Delete a stopped loop's worktree, branch and Redis keys"))
