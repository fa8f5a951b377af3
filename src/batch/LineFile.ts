// Reads the lines of a large file one by one, and again later by their place. Only those places
// are kept in memory.
import type { FileHandle } from "node:fs/promises"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import type { InvalidInput } from "../core/Errors.js"
import * as Input from "../core/Input.js"

/** Where a line stands in a file, in bytes, with its line break. */
export interface Place {
  readonly offset: number
  readonly length: number
}

export interface Line extends Place {
  /** Lines are counted from 1. */
  readonly number: number
  readonly bytes: Uint8Array
  /** It is false for a last line that has no line break. */
  readonly isEnded: boolean
}

const newline = 0x0a

/** Calls `handle` with the lines that each chunk completes. `name` is for the errors. */
export const forEachChunk = Effect.fnUntraced(function* <E, R>(
  name: string,
  chunks: Stream.Stream<Uint8Array, unknown>,
  handle: (lines: ReadonlyArray<Line>) => Effect.Effect<void, E, R>,
): Effect.fn.Return<void, E | InvalidInput, R> {
  let pending: Array<Uint8Array> = []
  let [offset, number, pendingBytes] = [0, 0, 0]

  const endLine = (last: Uint8Array, isEnded: boolean): Line => {
    const bytes = pending.length === 0 ? last : Buffer.concat([...pending, last])
    const line = { number: ++number, offset, length: bytes.length, bytes, isEnded }
    offset += bytes.length
    pending = []
    pendingBytes = 0
    return line
  }

  const onChunk = (chunk: Uint8Array): Effect.Effect<void, E | InvalidInput, R> => {
    const lines: Array<Line> = []
    let start = 0
    for (let end = chunk.indexOf(newline); end >= 0; end = chunk.indexOf(newline, start)) {
      lines.push(endLine(chunk.subarray(start, end + 1), true))
      start = end + 1
    }
    if (start < chunk.length) pending.push(chunk.subarray(start))
    pendingBytes += chunk.length - start
    return pendingBytes > Input.maxBytes
      ? Input.tooLarge(`Line ${number + 1} of ${name}`)
      : handle(lines)
  }

  yield* Stream.runForEach(Stream.mapError(chunks, Input.unreadable(name)), onChunk)
  if (pending.length > 0) yield* handle([endLine(new Uint8Array(), false)])
})

export const readAt = async (file: FileHandle, { offset, length }: Place): Promise<Buffer> => {
  const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(length), 0, length, offset)
  if (bytesRead < length) throw new Error("it was cut short by another program")
  return buffer
}
