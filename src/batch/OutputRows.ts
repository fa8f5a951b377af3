// The output of a batch. Each row is appended and flushed as it arrives, so for a while an id may
// have several, of which the last counts. The file is rewritten with one row each when the batch ends.
import { type FileHandle, open } from "node:fs/promises"
import * as Path from "node:path"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import * as Decode from "../core/Decode.js"
import { InvalidInput, ResourceFailed } from "../core/Errors.js"
import * as Files from "../core/Files.js"
import type { Usage } from "../lanes/Lane.js"
import type { Id } from "./InputRows.js"
import * as LineFile from "./LineFile.js"

export interface Row {
  readonly id: Id
  readonly ok: boolean
  readonly lane: string | null
  readonly text: string | null
  readonly json: unknown
  readonly usage: Usage | null
  readonly reason: string | null
  /** Why the row failed, and what to do about it. */
  readonly guidance: string | null
  /** That of the input row which it answers. */
  readonly hash: string
}

/** What is kept in memory of a row. */
export interface Stored extends LineFile.Place {
  readonly ok: boolean
  readonly hash: string | undefined
}

export interface OutputRows {
  /** The last row of each id, by the id as text. */
  readonly stored: ReadonlyMap<string, Stored>
  readonly append: (row: Row) => Effect.Effect<void, ResourceFailed>
}

const decodeRow = Decode.json(
  Schema.Struct({
    v: Schema.Literal(1),
    id: Schema.Union(Schema.String, Schema.Number),
    ok: Schema.Boolean,
    hash: Schema.optional(Schema.String),
  }),
)

const rowStart = '{"v":1,"id":'

/** A kill in the middle of a write leaves the start of a row, and a power cut may leave zeros. */
const isTorn = (text: string, { isEnded }: LineFile.Line): boolean => {
  const written = text.replace(/\0+$/, "")
  return !isEnded && (written.startsWith(rowStart) || rowStart.startsWith(written))
}

const notOurs = (path: string, { number }: LineFile.Line) =>
  new InvalidInput({
    reason: "input_unreadable",
    guidance: `Line ${number} of ${path} is not a row that this version of batch has written, so the file was left as it is. Give --out another file, or remove that line.`,
  })

/** Gives the rows that are there, and the size of the file without a row that was torn. */
const scan = Effect.fnUntraced(function* (path: string) {
  const fs = yield* FileSystem
  const stored = new Map<string, Stored>()
  let [size, lacksBreak] = [0, false]
  const add = (line: LineFile.Line): Effect.Effect<void, InvalidInput> => {
    const text = new TextDecoder().decode(line.bytes)
    const row = Option.getOrUndefined(decodeRow(text))
    if (row === undefined && isTorn(text, line)) return Effect.void
    if (row === undefined && text.trim() !== "") return notOurs(path, line)
    // An editor's byte order mark is no part of the row, which may be moved.
    const mark = line.bytes[0] === 0xef ? 3 : 0
    const [offset, length] = [line.offset + mark, line.length - mark]
    // The line break that is missing is added before anything else is written.
    lacksBreak = !line.isEnded
    size = offset + length
    if (row)
      stored.set(String(row.id), {
        offset,
        length: length + Number(lacksBreak),
        ok: row.ok,
        hash: row.hash,
      })
    return Effect.void
  }
  const chunks = fs.stream(path, { bufferSize: 2 })
  yield* LineFile.forEachChunk(path, chunks, (lines) =>
    Effect.forEach(lines, add, { discard: true }),
  )
  return { stored, size, lacksBreak }
})

const bytesPerWrite = 1024 * 1024

/**
 * Opens the file for the scope. At its end the rows are put into the order of `ids`, and those of
 * any other ids follow them.
 */
export const openAt = Effect.fn("OutputRows.open")(function* (
  path: string,
  ids: () => Iterable<string>,
): Effect.fn.Return<OutputRows, InvalidInput | ResourceFailed, FileSystem | Scope.Scope> {
  const fs = yield* FileSystem
  const cannotWrite = (cause: unknown) =>
    new ResourceFailed({
      reason: "write_failed",
      guidance: `Cannot write ${path} (${Files.describeError(cause)}).`,
      cause,
    })
  const attempt = <A>(work: () => Promise<A>) =>
    Effect.tryPromise({ try: work, catch: cannotWrite })

  yield* Effect.mapError(fs.makeDirectory(Path.dirname(path), { recursive: true }), cannotWrite)
  const file = yield* Effect.acquireRelease(
    attempt(() => open(path, "a+")),
    (handle) => Effect.promise(() => handle.close()),
  )
  if (!(yield* attempt(() => file.stat())).isFile())
    return yield* cannotWrite("it is not an ordinary file")
  const { stored, lacksBreak, ...scanned } = yield* scan(path)
  let { size } = scanned

  /** A write that failed may have left a part of its row, which the next one cuts off. */
  const write = (text: string) =>
    attempt(async () => {
      await file.truncate(size)
      await file.appendFile(text)
      await file.datasync()
      const place = { offset: size, length: Buffer.byteLength(text) }
      size += place.length
      return place
    })
  if (lacksBreak) yield* write("\n")

  const writes = yield* Effect.makeSemaphore(1)
  const append = (row: Row) =>
    write(Files.toLines([{ v: 1, ...row }])).pipe(
      Effect.map((place) => stored.set(String(row.id), { ...place, ok: row.ok, hash: row.hash })),
      Effect.asVoid,
      Effect.uninterruptible,
      writes.withPermits(1),
    )

  const rewrite = Effect.gen(function* () {
    const places = Array.from(new Set([...ids(), ...stored.keys()])).flatMap(
      (id) => stored.get(id) ?? [],
    )
    let end = 0
    const isInOrder = places.every(({ offset, length }) => {
      end += length
      return offset + length === end
    })
    if (isInOrder) return yield* attempt(() => file.truncate(end))

    const draft = yield* Effect.mapError(Files.draft(path, ""), cannotWrite)
    yield* attempt(() => copyLines(file, places, draft))
    yield* Effect.mapError(fs.rename(draft, path), cannotWrite)
  }).pipe(Effect.scoped)

  // Every row is saved already, so a failure here loses none.
  yield* Effect.addFinalizer(() =>
    Effect.catchAll(rewrite, ({ guidance }) =>
      Effect.logWarning(
        `${guidance} It may have several rows for an id, of which the last counts.`,
      ),
    ),
  )
  return { stored, append }
})

const copyLines = async (
  from: FileHandle,
  places: ReadonlyArray<LineFile.Place>,
  path: string,
): Promise<void> => {
  const to = await open(path, "a")
  try {
    let lines: Array<Buffer> = []
    let bytes = 0
    for (const place of places) {
      lines.push(await LineFile.readAt(from, place))
      bytes += place.length
      if (bytes < bytesPerWrite) continue
      await to.appendFile(Buffer.concat(lines))
      lines = []
      bytes = 0
    }
    await to.appendFile(Buffer.concat(lines))
    await to.sync()
  } finally {
    await to.close()
  }
}
