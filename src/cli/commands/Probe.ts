import * as Command from "@effect/cli/Command"
import * as Options from "@effect/cli/Options"
import * as Columns from "../../core/Columns.js"
import type { Probed } from "../../runner/probe/Probe.js"
import { call } from "../Call.js"
import * as Flags from "../Flags.js"
import * as Output from "../Output.js"

const describe = ({ data: { checks }, concern }: Probed) => {
  const table = Columns.align([
    ["Lane", "Check", "Result", "Detail"],
    ...checks.map(({ lane, name, status, detail }) => [
      lane,
      name,
      status === "pass" ? "pass" : "FAIL",
      detail,
    ]),
  ])
  return Output.harmless(
    `${table.join("\n")}\n\n${concern?.guidance ?? `All ${checks.length} checks passed.`}`,
  )
}

export const example = "lanekeeper probe --lane codex"

export const command = Command.make(
  "probe",
  {
    lane: Options.repeated(Flags.required("lane", "NAME", "The lane; repeat it to probe several")),
    common: Flags.common,
  },
  ({ common, ...options }) => call(common, (lanekeeper) => lanekeeper.probe(options), describe),
).pipe(
  Command.withDescription("Try to break a lane's isolation and cleanup, in 4 prompts (agy: 6)"),
)
