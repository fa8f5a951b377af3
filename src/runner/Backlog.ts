// Holds a child's output from its arrival until it is parsed, and splits it into lines. Parsing a
// line can cost a thousand times more than receiving it, so the bytes are counted as they arrive.
// A program that prints without end then meets the size limit at the speed of the pipe.
import * as Effect from "effect/Effect"
import * as Queue from "effect/Queue"
import { type Line, maxOutputBytes } from "../core/ProcessSpec.js"
import * as EventLoop from "../process/EventLoop.js"

export interface Backlog {
  /** Keeps a chunk. Once its source is past the size limit, it keeps nothing and gives `false`. */
  readonly add: (source: string, bytes: Uint8Array) => Effect.Effect<boolean>
  /** Says that nothing more will be added. */
  readonly end: Effect.Effect<void>
  /** Hands the lines to `feed` in order, and completes after the last. */
  readonly read: (feed: (lines: ReadonlyArray<Line>) => Effect.Effect<void>) => Effect.Effect<void>
}

interface Slice {
  readonly source: string
  readonly bytes: Uint8Array
}

/** A followed file can arrive as one huge chunk, which must not become all its lines at once. */
const sliceBytes = 16 * 1024

/** The pipes and the timers get a turn after this many lines. */
const linesPerTurn = 128

/**
 * How many more lines of a source are read once it is past the limit. The run has failed by then,
 * but its records may show something worse, such as a tool that ran. An agent's stream of 32 MiB
 * has fewer lines than this.
 */
const maxLinesPastLimit = 350_000

const bytesIn = (lines: ReadonlyArray<Line>): number =>
  lines.reduce((sum, { text }) => sum + Buffer.byteLength(text) + 1, 0)

export interface Options {
  /** Lines that have been read no longer count against the size limit. */
  readonly boundsOnlyUnread?: boolean
}

export const make = Effect.fnUntraced(function* ({
  boundsOnlyUnread,
}: Options): Effect.fn.Return<Backlog> {
  const slices = yield* Queue.unbounded<Slice | "end">()
  const sizes = new Map<string, number>()
  const sizeOf = (source: string) => sizes.get(source) ?? 0
  const isPastLimit = (source: string) => sizeOf(source) > maxOutputBytes

  const add: Backlog["add"] = (source, bytes) =>
    Effect.sync(() => {
      sizes.set(source, sizeOf(source) + bytes.length)
      if (isPastLimit(source)) return false
      for (let at = 0; at < bytes.length; at += sliceBytes) {
        slices.unsafeOffer({ source, bytes: bytes.subarray(at, at + sliceBytes) })
      }
      return true
    })

  const read: Backlog["read"] = Effect.fnUntraced(function* (feed) {
    const splitter = makeLineSplitter()
    let linesSinceTurn = 0
    let linesPastLimit = 0
    while (true) {
      const slice = yield* slices.take
      if (slice === "end") break
      const pastLimit = isPastLimit(slice.source)
      if (pastLimit && linesPastLimit >= maxLinesPastLimit) continue
      const lines = splitter.push(slice.source, slice.bytes)
      if (pastLimit) linesPastLimit += lines.length
      else if (boundsOnlyUnread) sizes.set(slice.source, sizeOf(slice.source) - bytesIn(lines))

      for (let at = 0; at < lines.length; at += linesPerTurn) {
        const batch = lines.slice(at, at + linesPerTurn)
        yield* feed(batch)
        linesSinceTurn += batch.length
        if (linesSinceTurn >= linesPerTurn) {
          linesSinceTurn = 0
          yield* EventLoop.turn
        }
      }
    }
    // We cut off the last line of a source that is past the limit, so that line is dropped.
    yield* feed(splitter.flush().filter(({ source }) => !isPastLimit(source)))
  })

  return { add, end: Effect.asVoid(slices.offer("end")), read }
})

export interface LineSplitter {
  /** Gives the lines that this chunk completes. */
  readonly push: (source: string, bytes: Uint8Array) => ReadonlyArray<Line>
  /** Gives the last line of each source, if it never got its newline. */
  readonly flush: () => ReadonlyArray<Line>
}

interface PartialLine {
  readonly decoder: InstanceType<typeof TextDecoder>
  text: string
}

/** The splitter keeps each source's unfinished line, so a line or character may span chunks. */
export const makeLineSplitter = (): LineSplitter => {
  const partialLines = new Map<string, PartialLine>()
  return {
    push: (source, bytes) => {
      const partial = partialLines.get(source) ?? { decoder: new TextDecoder(), text: "" }
      partialLines.set(source, partial)
      // Only the new text is searched, so that one very long line takes linear time.
      const texts = partial.decoder.decode(bytes, { stream: true }).split("\n")
      texts[0] = partial.text + texts[0]
      partial.text = texts.pop() ?? ""
      return texts.map((text) => toLine(source, text))
    },
    flush: () =>
      Array.from(partialLines)
        .filter(([, { text }]) => text !== "")
        .map(([source, { text }]) => toLine(source, text)),
  }
}

const toLine = (source: string, text: string): Line => ({
  source,
  text: text.endsWith("\r") ? text.slice(0, -1) : text,
})
