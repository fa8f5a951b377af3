import * as Command from "@effect/cli/Command"
import type { Ready } from "../../runner/Preflight.js"
import { call } from "../Call.js"
import * as Flags from "../Flags.js"

const describe = ({ lane, evidence }: Ready) => {
  if (evidence.preflight_method === "none") return `${lane}: ok. It needs no sign-in.`
  if (evidence.deep) return `${lane}: ok. It gave a real answer.`
  const how =
    evidence.preflight_method === "canary" ? "It signed in" : "Its token file holds a credential"
  return `${lane}: ok. ${how}. To prove it with one real answer, add --deep.`
}

export const example = "lanekeeper preflight --lane agy --deep"

export const command = Command.make(
  "preflight",
  {
    lane: Flags.lanes,
    canary: Flags.toggle("canary", "Launch the lane even if its token file looks good"),
    deep: Flags.toggle("deep", "Get one real answer, which also lifts a cooldown"),
    timeout: Flags.timeout(
      "How long to wait for the sign-in (30s), or with --deep for the answer (5m)",
    ),
    common: Flags.common,
  },
  ({ common, ...options }) => call(common, (lanekeeper) => lanekeeper.preflight(options), describe),
).pipe(Command.withDescription("Say whether a lane can work now"))
