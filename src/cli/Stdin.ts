// What a command reads from stdin: a text to work on, or a person's answer to a question.

import { fstatSync } from "node:fs"
import { createInterface } from "node:readline"
import { Terminal } from "@effect/platform/Terminal"
import * as NodeTerminal from "@effect/platform-node/NodeTerminal"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import type { InvalidInput } from "../core/Errors.js"
import * as Input from "../core/Input.js"
import * as Output from "./Output.js"

/** An argument that is absent or `-` means that the text is on stdin. */
export const isStdinArgument = (argument: string | undefined): argument is "-" | undefined =>
  argument === undefined || argument === "-"

export const readText = (argumentName: string): Effect.Effect<string, InvalidInput> =>
  Effect.flatMap(Input.stdin(argumentName), (bytes) => Input.fromStream("stdin", bytes))

const FIONREAD = 0x541b

/** Linux gives a pipe no size, so it is asked how many bytes wait there. Nothing is consumed. */
const hasUnreadBytes: Effect.Effect<boolean> = Effect.tryPromise(async () => {
  const info = fstatSync(0)
  if (info.isCharacterDevice()) return false
  if (info.isFile() || process.platform !== "linux") return info.size > 0
  const { default: koffi } = await import("koffi")
  const count = new Int32Array(1)
  const result = koffi.load(null).func("int ioctl(int, unsigned long, void *)")(0, FIONREAD, count)
  return result === 0 && count[0] !== 0
}).pipe(Effect.orElseSucceed(() => false))

/**
 * Warns of text on a stdin that is not going to be read. To read it unasked would break shell
 * loops. A slow writer may not have written yet, so it looks again when the scope closes.
 */
export const warnIfUnread: Effect.Effect<void, never, Scope.Scope> = Effect.gen(function* () {
  const warn = Effect.logWarning(
    "The text on stdin is not read. To give it to the model, add --input -. To hide this warning, add < /dev/null.",
  )
  if (yield* hasUnreadBytes) return yield* warn
  yield* Effect.addFinalizer(() => Effect.whenEffect(warn, hasUnreadBytes))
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
