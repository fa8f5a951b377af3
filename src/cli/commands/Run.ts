import * as Args from "@effect/cli/Args"
import * as Command from "@effect/cli/Command"
import * as Effect from "effect/Effect"
import { call } from "../Call.js"
import * as Flags from "../Flags.js"
import * as Output from "../Output.js"
import * as Stdin from "../Stdin.js"

export const example = 'lanekeeper run "Name three rivers." --timeout 1m'

export const command = Command.make(
  "run",
  {
    prompt: Args.text({ name: "PROMPT" }).pipe(
      Args.withDescription("The prompt; without it, stdin"),
      Args.optional,
    ),
    lane: Flags.lanes,
    model: Flags.optional("model", "MODEL", "The model to ask for"),
    timeout: Flags.timeout("How long the answer may take (5m)"),
    wait: Flags.optional(
      "wait",
      "DURATION",
      "How long to wait, in all, for a lane that is pending",
    ),
    common: Flags.common,
  },
  ({ common, prompt, ...options }) =>
    call(
      common,
      (lanekeeper) =>
        Effect.orElse(Stdin.unlessDash(prompt), () => Stdin.text("PROMPT")).pipe(
          Effect.flatMap((prompt) => lanekeeper.run({ ...options, prompt })),
        ),
      // A script gets the answer exactly; a terminal must not obey it.
      ({ data }) => (process.stdout.isTTY ? Output.harmless(data.text) : data.text),
    ),
).pipe(Command.withDescription("Get one answer, with no tools, from a throwaway home"))
