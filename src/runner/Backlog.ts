// A child's output between its arrival and its reading. Reading a line can cost a thousand times more than receiving
// it, so the bytes are counted as they arrive: a program that prints without end is then refused at the pipe's speed.
import * as Effect from "effect/Effect"
import * as Queue from "effect/Queue"
import { type Line, maxOutputBytes } from "../core/Launch.js"
import * as EventLoop from "../process/EventLoop.js"
import * as Lines from "./Lines.js"

export interface Backlog {
  /** Keeps a chunk for `read`. It gives `false`, and keeps nothing, once the source is past the size limit. */
  readonly add: (source: string, bytes: Uint8Array) => Effect.Effect<boolean>
  /** Says that nothing more will be added. */
  readonly end: Effect.Effect<void>
  /** Hands the lines to `feed` in order, and completes after the last. */
  readonly read: (feed: (lines: ReadonlyArray<Line>) => Effect.Effect<void>) => Effect.Effect<void>
}

/** A followed file can arrive as one chunk of any size, which must not become millions of lines at once. */
const sliceBytes = 16 * 1024

/** The pipes and the timers get a turn after this many lines. */
const linesPerTurn = 128

/**
 * How many more lines of a source are read once it is past the limit. The run has failed by then, but its records may
 * show something worse, such as a tool that ran. An agent's stream of 32 MiB has fewer lines than this.
 */
const linesPastLimit = 350_000

export const make: Effect.Effect<Backlog> = Effect.gen(function* () {
  const slices = yield* Queue.unbounded<
    { readonly source: string; readonly bytes: Uint8Array } | "end"
  >()
  const sizes = new Map<string, number>()
  const isPastLimit = (source: string) => (sizes.get(source) ?? 0) > maxOutputBytes

  const add: Backlog["add"] = (source, bytes) =>
    Effect.sync(() => {
      sizes.set(source, (sizes.get(source) ?? 0) + bytes.length)
      if (isPastLimit(source)) return false
      for (let at = 0; at < bytes.length; at += sliceBytes) {
        slices.unsafeOffer({ source, bytes: bytes.subarray(at, at + sliceBytes) })
      }
      return true
    })

  const read: Backlog["read"] = Effect.fnUntraced(function* (feed) {
    const splitter = Lines.make()
    let sinceTurn = 0
    let readPastLimit = 0
    for (let slice = yield* slices.take; slice !== "end"; slice = yield* slices.take) {
      const pastLimit = isPastLimit(slice.source)
      if (pastLimit && readPastLimit >= linesPastLimit) continue
      const lines = splitter.push(slice.source, slice.bytes)
      if (pastLimit) readPastLimit += lines.length

      for (let at = 0; at < lines.length; at += linesPerTurn) {
        const batch = lines.slice(at, at + linesPerTurn)
        yield* feed(batch)
        sinceTurn += batch.length
        if (sinceTurn < linesPerTurn) continue
        sinceTurn = 0
        yield* EventLoop.turn
      }
    }
    // The last line of a source that is past the limit was cut off by us.
    yield* feed(splitter.flush().filter(({ source }) => !isPastLimit(source)))
  })

  return { add, end: Effect.asVoid(slices.offer("end")), read }
})
