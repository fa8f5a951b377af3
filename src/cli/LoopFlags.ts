import { createInterface } from "node:readline"
import * as Args from "@effect/cli/Args"
import * as Options from "@effect/cli/Options"
import * as Effect from "effect/Effect"
import * as Flags from "./Flags.js"
import * as Output from "./Output.js"

export const id = (description: string) =>
  Args.withDescription(Args.text({ name: "ID" }), description)

export const compact = Options.withAlias(
  Flags.toggle("compact", "Print a few lines for each loop"),
  "c",
)

export const timeout = Flags.timeout("How long to wait to see that it worked (30s)")

// On stderr, which `@effect/cli`'s prompts cannot use: stdout is for the result alone.
const confirm = (question: string) =>
  Effect.acquireUseRelease(
    Effect.sync(() =>
      createInterface({ input: process.stdin, output: process.stderr, terminal: false }),
    ),
    (lines) =>
      Effect.async<boolean>((resume) => {
        lines.once("close", () => resume(Effect.succeed(false)))
        lines.question(`${Output.harmless(question)} [y/N] `, (answer) =>
          resume(Effect.succeed(/^\s*y(es)?\s*$/i.test(answer))),
        )
      }),
    (lines) => Effect.sync(() => lines.close()),
  )

/** Only a terminal is asked: an unattended caller would wait for ever. */
export const consent = Options.map(Flags.toggle("yes", "Do not ask first"), (yes) => ({
  yes,
  confirm: process.stdin.isTTY ? confirm : undefined,
}))
