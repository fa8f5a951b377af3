// The commands with which a person looks after the lanes: `status`, `init`, `reset` and `alert`.
import * as Os from "node:os"
import * as Effect from "effect/Effect"
import * as Deliveries from "../../alerts/Deliveries.js"
import * as Columns from "../../core/Columns.js"
import * as Render from "../../health/status/Render.js"
import * as Status from "../../health/status/Status.js"
import { Lanekeeper } from "../../Lanekeeper.js"
import * as Init from "../../runner/Init.js"
import * as Reset from "../../runner/Reset.js"
import * as Define from "../Define.js"
import * as Output from "../Output.js"

const status = Define.operation({
  name: "status",
  summary: "Show every lane: its sign-in, state, quota and work, and what to do next",
  example: "lanekeeper status --refresh",
  options: Status.Options,
  call: (lanekeeper, options) => lanekeeper.status(options),
  describe: (shown, { refresh = false }) => Render.render(shown, Os.homedir(), refresh),
})

const describeInit = ({ data, evidence: { programs, backup } }: Init.Initialised): string => {
  const rows = Columns.align(data.lanes.map((lane) => [`  ${lane}`, programs[lane] ?? ""]))
  const kept = backup === null ? [] : [`The old configuration is in ${backup}.`]
  const lines = [`Wrote ${data.path}, with these lanes in fallback order:`, ...rows, ...kept]
  return Output.printable(`${lines.join("\n")}\n\nSee whether they can work:\n  lanekeeper status`)
}

/** The file that `--config` names is the one to write, so it may be missing or damaged. */
const runInit = Effect.fnUntraced(function* ({ json, config, decode }: Define.Invocation) {
  const options = yield* decode(Init.Options)
  const written = yield* Effect.provide(
    Effect.flatMap(Lanekeeper, (lanekeeper) => lanekeeper.init({ ...options, path: config })),
    Lanekeeper.layerWith({ config: {} }),
  )
  return yield* Output.success(json, written, describeInit(written))
})

const init = Define.custom({
  name: "init",
  summary: "Write a configuration for the agent CLIs that are on PATH",
  example: "lanekeeper init",
  options: Init.Options,
  handler: Define.printingFailures(runInit),
})

const reset = Define.operation({
  name: "reset",
  summary: "Lift a lane's cooldowns",
  example: "lanekeeper reset --lane codex",
  options: Reset.Options,
  call: (lanekeeper, options) => lanekeeper.reset(options),
  describe: ({ lane, data }) =>
    `${lane}: ${data.lifted ? "its cooldown is lifted" : "it had no cooldown"}.`,
})

const describeDeliveries =
  (success: string) =>
  ({ data: { deliveries } }: Deliveries.Delivered): string => {
    const rows = deliveries.map(({ sink, format, error }) => [
      sink,
      format,
      error === null ? success : `FAILED. ${error}`,
    ])
    return Output.printable(Columns.align([["Sink", "Format", "Result"], ...rows]).join("\n"))
  }

const alertTest = Define.operation({
  name: "alert test",
  summary: "Send a test alert to each URL and command in the configuration",
  example: "lanekeeper alert test",
  options: Deliveries.Options,
  call: (lanekeeper) => lanekeeper.alertTest(),
  describe: describeDeliveries("delivered"),
})

const alertSend = Define.operation({
  name: "alert send",
  summary: "Send the alerts that are kept, and wait for a slow sink",
  example: "lanekeeper alert send",
  options: Deliveries.Options,
  call: (lanekeeper) => lanekeeper.alertSend(),
  describe: describeDeliveries("has every alert"),
})

export const commands: Define.Commands = [
  status,
  init,
  reset,
  Define.group("alert", [alertTest, alertSend]),
]
