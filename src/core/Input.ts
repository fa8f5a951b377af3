// Reads a user's text from a file or a stream, within a size limit.
import { createReadStream } from "node:fs"
import { FileSystem } from "@effect/platform/FileSystem"
import * as NodeStream from "@effect/platform-node/NodeStream"
import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import { identity } from "effect/Function"
import * as Stream from "effect/Stream"
import * as Decode from "./Decode.js"
import { InvalidInput, usage } from "./Errors.js"
import * as Files from "./Files.js"

/** The most that we read of one prompt, page or configuration. */
export const maxBytes = 32 * 1024 * 1024

export const unreadable =
  (name: string) =>
  (cause: unknown): InvalidInput =>
    new InvalidInput({
      reason: "input_unreadable",
      guidance: `Cannot read ${name}: ${Files.describeError(cause)}.`,
      cause,
    })

export const tooLarge = (name: string): InvalidInput =>
  new InvalidInput({
    reason: "input_too_large",
    guidance: `${name} is over the limit of ${maxBytes >> 20} MiB.`,
  })

export const decode = (name: string, bytes: Uint8Array): Effect.Effect<string, InvalidInput> =>
  Effect.mapError(
    Decode.utf8(bytes),
    () =>
      new InvalidInput({
        reason: "input_unreadable",
        guidance: `${name} is not UTF-8 text. Save it as UTF-8.`,
      }),
  )

/** Reads a user's text in bounded memory. */
export const fromStream = <E>(
  name: string,
  bytes: Stream.Stream<Uint8Array, E>,
): Effect.Effect<string, InvalidInput> =>
  bytes.pipe(
    Stream.mapError(unreadable(name)),
    Stream.mapAccumEffect(0, (size, chunk) =>
      size + chunk.length > maxBytes
        ? tooLarge(name)
        : Effect.succeed([size + chunk.length, chunk] as const),
    ),
    Stream.runCollect,
    Effect.flatMap((chunks) => decode(name, Buffer.concat(Chunk.toReadonlyArray(chunks)))),
  )

/** A terminal is refused, because an unattended caller would wait on it for ever. */
export const stdin = (
  argumentName: string,
): Effect.Effect<Stream.Stream<Uint8Array, unknown>, InvalidInput> =>
  Effect.suspend(() =>
    process.stdin.isTTY
      ? usage(`Give ${argumentName} as an argument, or pipe the text to stdin.`)
      : Effect.succeed(NodeStream.fromReadable(() => process.stdin, identity)),
  )

/** The platform's own stream reads at offsets, which a pipe such as `<(git diff)` refuses. */
export const bytesOf = (path: string): Stream.Stream<Uint8Array, unknown> =>
  NodeStream.fromReadable(() => createReadStream(path), identity)

export const fromFile = Effect.fnUntraced(function* (
  path: string,
): Effect.fn.Return<string, InvalidInput, FileSystem> {
  const fs = yield* FileSystem
  const { type, size } = yield* Effect.mapError(fs.stat(path), unreadable(path))
  // A pipe or a device has no size to check, so it is counted as it is read.
  if (type !== "File") return yield* fromStream(path, bytesOf(path))
  if (size > maxBytes) return yield* tooLarge(path)
  const bytes = yield* Effect.mapError(fs.readFile(path), unreadable(path))
  return yield* decode(path, bytes)
})
