// The wiki's record of what we wrote and summarised, as a value and as JSON lines. The last row for a path counts.
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Decode from "../core/Decode.js"
import * as Files from "../core/Files.js"
import * as Names from "./Names.js"

const version = 1
const keptMillis = 90 * 24 * 3_600_000

// Anyone who can push to the wiki can edit the record, and we remove the files that it names.
const FilePath = Schema.String.pipe(
  Schema.filter((path) => Names.isMirrored(path) && !/(^|\/)[./]|\0/.test(path)),
)

/** `of` is the hash of the page as it was summarised. */
const Summary = Schema.Struct({ text: Schema.String, of: Schema.String, lane: Schema.String })
export type Summary = typeof Summary.Type

const Entry = Schema.Struct({
  path: FilePath,
  /** Of the source file. */
  hash: Schema.String,
  /** Of the copy that we last wrote or adopted. */
  written: Schema.optional(Schema.String),
  title: Schema.String,
  problem: Schema.optional(Schema.Literal("not_utf8", "empty")),
  summary: Schema.optional(Summary),
  failures: Schema.optional(Schema.Number),
})
export type Entry = typeof Entry.Type

const Removal = Schema.Struct({
  path: FilePath,
  removed: Schema.Literal(true),
  /** We deleted our copy then, and the deletion is ours to commit. */
  at: Schema.optional(Schema.Number),
  /** The file may have been a secret, so no spare with one of these hashes is kept, not even from another machine. */
  forget: Schema.optional(Schema.Array(Schema.String)),
})
type Removal = typeof Removal.Type

/** A model's summary that no page has had since `at`. It is paid for, and its page may come back. */
const Spare = Schema.Struct({ spare: Summary, at: Schema.Number })

export type Change = Entry | Removal | typeof Spare.Type

const v = Schema.Literal(version)
const decodeRow = Decode.json(
  Schema.Union(
    Schema.Struct({ v, ...Entry.fields }),
    Schema.Struct({ v, ...Removal.fields }),
    Schema.Struct({ v, ...Spare.fields }),
  ),
)
const decodeNewer = Decode.json(
  Schema.Struct({ v: Schema.Number.pipe(Schema.greaterThan(version)) }),
)

export interface Records {
  readonly entries: Map<string, Entry>
  /** The files that we deleted. */
  readonly deleted: Map<string, Removal & { readonly at: number }>
  /** By the hash of the page. */
  readonly spares: Map<string, typeof Spare.Type>
}

export const hasSummary = (entry: Entry): boolean => entry.summary?.of === entry.hash

export const isExcerpt = (summary: Summary | undefined): boolean => summary?.lane === "extract"

/** Changes `records` in place. A model's summary that loses its page becomes a spare. */
export const apply = ({ entries, deleted, spares }: Records, change: Change, now: number): void => {
  if ("spare" in change) return void spares.set(change.spare.of, change)
  const spare = entries.get(change.path)?.summary
  if (spare && !isExcerpt(spare) && !spares.has(spare.of)) spares.set(spare.of, { spare, at: now })
  if ("removed" in change) {
    entries.delete(change.path)
    const { path, at, forget } = change
    for (const hash of forget ?? []) spares.delete(hash)
    if (at !== undefined) deleted.set(path, { path, removed: true, at, ...(forget && { forget }) })
  } else {
    entries.set(change.path, change)
    deleted.delete(change.path)
  }
}

export const parse = (text: string, now: number): Either.Either<Records, "newer"> => {
  const records: Records = { entries: new Map(), deleted: new Map(), spares: new Map() }
  for (const line of text.split("\n")) {
    // A row torn by a crash or a merge is passed over: at worst a page is summarised again, or shown as a conflict.
    const row = decodeRow(line)
    if (Option.isSome(row)) apply(records, row.value, now)
    else if (Option.isSome(decodeNewer(line))) return Either.left("newer")
  }
  return Either.right(records)
}

/** The best summary that there is of each version of a page, by its hash: a model's, else an excerpt. */
export const summaries = ({ entries, spares }: Records): ReadonlyMap<string, Summary> => {
  const best = new Map([...spares].map(([of, { spare }]) => [of, spare]))
  for (const { summary } of entries.values()) {
    if (summary && !(isExcerpt(summary) && best.has(summary.of))) best.set(summary.of, summary)
  }
  return best
}

/** The hashes of all that may summarise a page. A spare does not say whose it was, so every spare is among them. */
export const pastVersions = ({ spares }: Records, { summary }: Entry): ReadonlyArray<string> =>
  summary === undefined ? [] : [...new Set([summary.of, ...spares.keys()])]

export const toRow = (change: Change) => ({ v: version, ...change })

// One order of keys, so that two machines write the same bytes.
const ordered = ({ path, hash, written, title, problem, summary, failures }: Entry): Entry => ({
  ...{ path, hash, written, title, problem },
  ...{ summary: summary && { text: summary.text, of: summary.of, lane: summary.lane }, failures },
})

const byKey = <A>(map: ReadonlyMap<string, A>) => [...map].sort(([a], [b]) => (a < b ? -1 : 1))

/** One row for each file, and what is younger than 90 days of the rest. */
export const render = ({ entries, deleted, spares }: Records, now: number): string => {
  const inUse = new Set(
    [...entries.values()].map(({ summary }) => (isExcerpt(summary) ? undefined : summary?.of)),
  )
  const past = [
    ...byKey(deleted).map(([, removal]) => removal),
    ...byKey(spares).flatMap(([of, spare]) => (inUse.has(of) ? [] : [spare])),
  ]
  const rows = [
    ...byKey(entries).map(([, entry]) => ordered(entry)),
    ...past.filter(({ at }) => now - at < keptMillis),
  ]
  return Files.toLines(rows.map(toRow))
}

const isSame = (a: Entry, b: Entry | undefined) =>
  b !== undefined && JSON.stringify(ordered(a)) === JSON.stringify(ordered(b))

/**
 * Two descendants of one record, with every model's summary of both. A row describes a file, so theirs counts for
 * the files in `taken`, which come from their side. A row that they lost is restored.
 */
export const merge = (
  { base, ours, theirs }: Readonly<Record<"base" | "ours" | "theirs", Records>>,
  taken: ReadonlySet<string>,
  now: number,
): Records => {
  const merged: Records = {
    entries: new Map(),
    deleted: new Map(),
    spares: new Map([...ours.spares, ...theirs.spares]),
  }
  const rowOf = ({ entries, deleted }: Records, path: string): ReadonlyArray<Change> => {
    const row = entries.get(path) ?? deleted.get(path)
    return row ? [row] : []
  }
  for (const path of new Set(
    [ours, theirs].flatMap(({ entries, deleted }) => [...entries.keys(), ...deleted.keys()]),
  )) {
    const mine = ours.entries.get(path)
    const untouched = mine ? isSame(mine, base.entries.get(path)) : !base.entries.has(path)
    const sides = untouched || taken.has(path) ? [ours, theirs] : [theirs, ours]
    for (const change of sides.flatMap((side) => rowOf(side, path))) apply(merged, change, now)
  }
  return merged
}
