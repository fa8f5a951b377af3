import * as Command from "@effect/cli/Command"
import type { Pinned } from "../../runner/Pin.js"
import { call } from "../Call.js"
import * as Flags from "../Flags.js"

const describe = ({ lane, data }: Pinned) =>
  data.pinned
    ? `${lane}: pinned to ${data.version} (SHA-256 ${data.sha256}).\nAny other binary is now refused. After an upgrade, pin again.`
    : `${lane}: not pinned. Any supported version runs.`

export const example = "lanekeeper pin --lane agy"

export const command = Command.make(
  "pin",
  {
    lane: Flags.optional("lane", "NAME", "The lane"),
    clear: Flags.toggle("clear", "Remove the pin"),
    common: Flags.common,
  },
  ({ common, ...options }) => call(common, (lanekeeper) => lanekeeper.pin(options), describe),
).pipe(Command.withDescription("Record a lane's version and SHA-256, and refuse any other"))
