// The ledgers to read: ours, or the named files.
import { FileSystem } from "@effect/platform/FileSystem"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { InvalidInput, type ResourceFailed } from "../core/Errors.js"
import { Host } from "../core/Host.js"
import * as Input from "../core/Input.js"
import { expand } from "../core/Places.js"
import type { Entry } from "../ledger/Entry.js"
import { Ledger } from "../state/Ledger.js"
import * as Rows from "./Rows.js"
import * as Tally from "./Tally.js"

export interface Read extends Rows.Counts {
  readonly ledger: string
}

interface Source {
  readonly ledger: string
  readonly bytes: Stream.Stream<Uint8Array, InvalidInput | ResourceFailed>
  /** Ours is, before the first run. */
  readonly mayBeEmpty: boolean
}

const ours = Effect.map(
  Ledger,
  ({ location, read }): ReadonlyArray<Source> => [
    { ledger: location, bytes: read, mayBeEmpty: true },
  ],
)

const named = Effect.fnUntraced(function* (paths: ReadonlyArray<string>) {
  const host = yield* Host
  const fs = yield* FileSystem
  const files = yield* Effect.forEach(paths, (given) => {
    const path = expand(host, given)
    // A pipe has no real path, and a missing file is reported when it is read.
    return Effect.map(
      Effect.orElseSucceed(fs.realPath(path), () => path),
      (real) => ({ path, real }),
    )
  })
  // A file that is named twice must not count its failures twice.
  return Arr.dedupeWith(files, (a, b) => a.real === b.real).map(
    ({ path }): Source => ({
      ledger: path,
      bytes: Stream.mapError(
        fs.stream(path, { chunkSize: 256 * 1024, bufferSize: 2 }),
        Input.unreadable(path),
      ),
      mayBeEmpty: false,
    }),
  )
})

const noRows = ({ ledger, unreadable_rows }: Read) =>
  new InvalidInput({
    reason: "input_unreadable",
    guidance:
      unreadable_rows === 0
        ? `${ledger} is empty, so it says nothing of any lane.`
        : `${ledger} has no readable row (${unreadable_rows} unreadable). A ledger is UTF-8 text with one JSON object a line, each with an ISO time "t" and a "provider".`,
    evidence: { unreadable_rows },
  })

const pour = Effect.fnUntraced(function* (
  { ledger, bytes, mayBeEmpty }: Source,
  tally: Tally.Tally,
) {
  const rows = Rows.make()
  const add = (entries: ReadonlyArray<Entry>) => {
    tally.add(entries)
    const guidance = `${ledger} names over ${Tally.maxTracked} lanes and causes. Its "provider" must be a lane's name.`
    return tally.isFull() ? new InvalidInput({ reason: "input_too_large", guidance }) : Effect.void
  }
  yield* Stream.runForEach(bytes, (chunk) => add(rows.push(chunk)))
  yield* add(rows.flush())
  const read: Read = { ledger, ...rows.counts() }
  return read.rows > 0 || (mayBeEmpty && read.unreadable_rows === 0) ? read : yield* noRows(read)
})

/** Adds every row to the tally, and says what each ledger held. */
export const readInto = Effect.fnUntraced(function* (
  tally: Tally.Tally,
  paths: ReadonlyArray<string>,
) {
  const sources = paths.length === 0 ? yield* ours : yield* named(paths)
  return yield* Effect.forEach(sources, (source) => pour(source, tally))
})
