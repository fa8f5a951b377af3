import * as Args from "@effect/cli/Args"
import * as Command from "@effect/cli/Command"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Docs from "../../wiki/Docs.js"
import { call } from "../Call.js"
import * as Flags from "../Flags.js"
import * as Stdin from "../Stdin.js"

export const example = "lanekeeper wiki summarize docs/setup.md"

export const command = Command.make(
  "summarize",
  {
    file: Args.text({ name: "FILE" }).pipe(
      Args.withDescription("The page; without it, stdin"),
      Args.optional,
    ),
    lane: Flags.lanes,
    timeout: Flags.timeout("How long the summary may take (5m)"),
    noPreflight: Flags.toggle("no-preflight", "Skip the preflight"),
    common: Flags.common,
  },
  ({ common, file, noPreflight, ...options }) =>
    call(
      common,
      (lanekeeper) =>
        Effect.flatMap(
          Option.match(Stdin.unlessDash(file), {
            onNone: () => Stdin.text("FILE"),
            onSome: Docs.readNamed,
          }),
          (text) => lanekeeper.summarize({ ...options, text, preflight: !noPreflight }),
        ),
      ({ lane, data }) => data.summary ?? `No summary: the lane is ${lane}.`,
    ),
).pipe(Command.withDescription("Summarise one page"))
