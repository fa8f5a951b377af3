// What a command reads from stdin: a text to work on, or a person's answer to a question.

import { createInterface } from "node:readline"
import { Terminal } from "@effect/platform/Terminal"
import * as NodeStream from "@effect/platform-node/NodeStream"
import * as NodeTerminal from "@effect/platform-node/NodeTerminal"
import * as Effect from "effect/Effect"
import { identity } from "effect/Function"
import * as Layer from "effect/Layer"
import { type InvalidInput, usage } from "../core/Errors.js"
import * as Input from "../core/Input.js"
import * as Output from "./Output.js"

/** An argument that is absent or `-` means that the text is on stdin. */
export const isStdinArgument = (argument: string | undefined): argument is "-" | undefined =>
  argument === undefined || argument === "-"

/**
 * Reads all of stdin. A terminal is refused, because an unattended caller would wait on it for
 * ever.
 */
export const readText = (argumentName: string): Effect.Effect<string, InvalidInput> =>
  Effect.suspend(() => {
    if (process.stdin.isTTY)
      return usage(`Give ${argumentName} as an argument, or pipe the text to stdin.`)
    return Input.fromStream(
      "stdin",
      NodeStream.fromReadable(() => process.stdin, identity),
    )
  })

// The prompts of `@effect/cli` write to stdout, which is for the result alone.
const ask = (question: string): Effect.Effect<boolean> =>
  Effect.acquireUseRelease(
    Effect.sync(() =>
      createInterface({ input: process.stdin, output: process.stderr, terminal: false }),
    ),
    (lines) =>
      Effect.async<boolean>((resume) => {
        lines.once("close", () => resume(Effect.succeed(false)))
        lines.question(`${Output.printable(question)} [y/N] `, (answer) =>
          resume(Effect.succeed(/^\s*y(es)?\s*$/i.test(answer))),
        )
      }),
    (lines) => Effect.sync(() => lines.close()),
  )

/** A way to ask for a yes or a no, if stdin is a terminal. An unattended caller is never asked. */
export const confirmation = (): typeof ask | undefined => (process.stdin.isTTY ? ask : undefined)

const withTerminal = <A, E, R>(use: (terminal: Terminal) => Effect.Effect<A, E, R>) =>
  Effect.flatMap(NodeTerminal.make(), use)

/**
 * Node's terminal, which `@effect/cli` asks for. It is opened only when it is used, because opening
 * it makes a piped stdin non-blocking, for the gate and for every other reader of that pipe.
 */
export const terminalLayer: Layer.Layer<Terminal> = Layer.succeed(Terminal, {
  columns: Effect.scoped(withTerminal(({ columns }) => columns)),
  rows: Effect.scoped(withTerminal(({ rows }) => rows)),
  isTTY: Effect.scoped(withTerminal(({ isTTY }) => isTTY)),
  readInput: withTerminal(({ readInput }) => readInput),
  readLine: Effect.scoped(withTerminal(({ readLine }) => readLine)),
  display: (text) => Effect.scoped(withTerminal(({ display }) => display(text))),
})
