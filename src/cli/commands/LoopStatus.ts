import * as Args from "@effect/cli/Args"
import * as Command from "@effect/cli/Command"
import * as Option from "effect/Option"
import type { LoopStatus } from "../../loop/Status.js"
import { call } from "../Call.js"
import * as Flags from "../Flags.js"
import * as LoopFlags from "../LoopFlags.js"
import * as LoopText from "../LoopText.js"

const describe = ({ data: { loop, stories, all_loops } }: LoopStatus, compact: boolean) => {
  if (loop === null) return "No loops."
  const lines = stories.map(
    ({ id, title, status }) => `  ${status.padEnd(9)}${LoopText.flat(`${id} ${title}`)}`,
  )
  const others = all_loops
    .filter(({ loop_id }) => loop_id !== loop.loop_id && !compact)
    .map(
      ({ loop_id, title, passed, total }) =>
        `  ${LoopText.flat(`${loop_id} | ${title} | ${passed}/${total} passed`)}`,
    )
  const section = (title: string, rows: ReadonlyArray<string>) =>
    rows.length > 0 ? [title, ...rows] : []
  return [
    LoopText.loop(loop, compact),
    ...section("Stories", lines),
    ...section("Other loops", others),
  ].join("\n")
}

export const example = "lanekeeper loop status -c"

export const command = Command.make(
  "status",
  {
    id: Args.optional(LoopFlags.id("A loop's id; without it, the newest with pending stories")),
    compact: LoopFlags.compact,
    common: Flags.common,
  },
  ({ common, compact, id }) =>
    call(
      common,
      (lanekeeper) => lanekeeper.loopStatus({ id: Option.getOrUndefined(id) }),
      (outcome) => describe(outcome, compact),
    ),
).pipe(Command.withDescription("Show a loop's stories and stage"))
