// Streams our own ledger, or the files that the user names, into the statistics in bounded memory.
import { StringDecoder } from "node:string_decoder"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { InvalidInput, type ResourceFailed } from "../core/Errors.js"
import { Host } from "../core/Host.js"
import * as Input from "../core/Input.js"
import { expand } from "../core/Places.js"
import * as Entry from "../ledger/Entry.js"
import { Ledger } from "../state/Ledger.js"
import { type Aggregator, maxTracked } from "./LaneStats.js"

export interface RowCounts {
  readonly rows: number
  readonly unreadable_rows: number
  /** Lines are counted from 1. */
  readonly first_unreadable_line: number | null
}

/** What one ledger held. */
export interface LedgerSummary extends RowCounts {
  readonly ledger: string
}

/** Parses one ledger from chunks of bytes that may end anywhere, even inside a character. */
export class RowParser {
  private readonly decoder = new StringDecoder("utf8")
  private unfinishedLine = ""
  private lineNumber = 0
  private rows = 0
  private unreadableRows = 0
  private firstUnreadableLine: number | null = null

  /** Returns the rows that this chunk completes. */
  push(chunk: Uint8Array): ReadonlyArray<Entry.Entry> {
    const lines = this.decoder.write(chunk).split("\n")
    // A row that is over the limit is unreadable whatever follows, so it need not grow.
    const isTooLong = this.unfinishedLine.length > Entry.maxLength
    lines[0] = isTooLong ? this.unfinishedLine : this.unfinishedLine + lines[0]
    this.unfinishedLine = lines.pop() ?? ""
    return this.parse(lines)
  }

  /** Returns the last row, if it has no newline. */
  flush(): ReadonlyArray<Entry.Entry> {
    return this.parse([this.unfinishedLine + this.decoder.end()])
  }

  counts(): RowCounts {
    return {
      rows: this.rows,
      unreadable_rows: this.unreadableRows,
      first_unreadable_line: this.firstUnreadableLine,
    }
  }

  private parse(lines: ReadonlyArray<string>): ReadonlyArray<Entry.Entry> {
    const entries: Array<Entry.Entry> = []
    for (const line of lines) {
      this.lineNumber++
      const entry = Entry.parse(line)
      if (entry !== undefined) {
        entries.push(entry)
      } else if (line.trim() !== "") {
        this.unreadableRows++
        this.firstUnreadableLine ??= this.lineNumber
      }
    }
    this.rows += entries.length
    return entries
  }
}

export type ReadError = InvalidInput | ResourceFailed

/** Is given the rows too, in chunks, so that a second reader needs no second pass. */
export type OnEntries = (entries: ReadonlyArray<Entry.Entry>) => void

interface Source {
  readonly location: string
  readonly bytes: Stream.Stream<Uint8Array, ReadError>
  /** Our own ledger is empty before the first run. An empty file that was named is a mistake. */
  readonly mayBeEmpty: boolean
}

const ownLedger: Effect.Effect<Source, never, Ledger> = Effect.map(Ledger, (ledger) => ({
  location: ledger.location,
  bytes: ledger.read,
  mayBeEmpty: true,
}))

const namedFiles = Effect.fnUntraced(function* (
  paths: ReadonlyArray<string>,
): Effect.fn.Return<ReadonlyArray<Source>, never, Host | FileSystem> {
  const host = yield* Host
  const fs = yield* FileSystem

  const resolve = Effect.fnUntraced(function* (given: string) {
    const path = expand(host, given)
    // A pipe has no real path, and a missing file is reported when it is read.
    const realPath = yield* Effect.orElseSucceed(fs.realPath(path), () => path)
    return { path, realPath }
  })
  const files = yield* Effect.forEach(paths, (given) => resolve(given))

  // A file that is named twice must not have its failures counted twice.
  const distinct = Arr.dedupeWith(files, (a, b) => a.realPath === b.realPath)
  return distinct.map(({ path }) => {
    const chunks = fs.stream(path, { chunkSize: 256 * 1024, bufferSize: 2 })
    const bytes = Stream.mapError(chunks, Input.unreadable(path))
    return { location: path, bytes, mayBeEmpty: false }
  })
})

const noRows = ({ ledger, unreadable_rows }: LedgerSummary): InvalidInput =>
  new InvalidInput({
    reason: "input_unreadable",
    guidance:
      unreadable_rows === 0
        ? `${ledger} is empty, so it says nothing of any lane.`
        : `${ledger} has no readable row (${unreadable_rows} unreadable). A ledger is UTF-8 text with one JSON object a line, each with an ISO time "t" and a "provider".`,
    evidence: { unreadable_rows },
  })

const tooManyLanes = (location: string): InvalidInput =>
  new InvalidInput({
    reason: "input_too_large",
    guidance: `${location} names over ${maxTracked} lanes and causes. Its "provider" must be a lane's name.`,
  })

const readSource = Effect.fnUntraced(function* (
  { location, bytes, mayBeEmpty }: Source,
  aggregator: Aggregator,
  onEntries: OnEntries | undefined,
): Effect.fn.Return<LedgerSummary, ReadError> {
  const parser = new RowParser()
  const add = (entries: ReadonlyArray<Entry.Entry>): Effect.Effect<void, InvalidInput> => {
    aggregator.add(entries)
    onEntries?.(entries)
    return aggregator.isOverLimit() ? tooManyLanes(location) : Effect.void
  }
  yield* Stream.runForEach(bytes, (chunk) => add(parser.push(chunk)))
  yield* add(parser.flush())

  const summary = { ledger: location, ...parser.counts() }
  if (summary.rows > 0) return summary
  if (mayBeEmpty && summary.unreadable_rows === 0) return summary
  return yield* noRows(summary)
})

/** Adds every row of these files to the aggregator. With no paths, it reads our own ledger. */
export const readInto = Effect.fnUntraced(function* (
  aggregator: Aggregator,
  paths: ReadonlyArray<string>,
  onEntries?: OnEntries,
): Effect.fn.Return<ReadonlyArray<LedgerSummary>, ReadError, Host | FileSystem | Ledger> {
  const sources = paths.length === 0 ? [yield* ownLedger] : yield* namedFiles(paths)
  return yield* Effect.forEach(sources, (source) => readSource(source, aggregator, onEntries))
})
