// The manifest says which files of the wiki we wrote, and what their summaries are. This module has
// its value, its JSON lines and its merge. `ManifestStore` keeps it in the wiki's `record.jsonl`.
import * as Data from "effect/Data"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Decode from "../core/Decode.js"
import * as Files from "../core/Files.js"
import * as Docs from "./Docs.js"

const formatVersion = 1

/** Removals and spare summaries are kept for 90 days. */
const retentionMillis = 90 * 24 * 3_600_000

// Anyone who can push to the wiki can edit the manifest, and we remove the files that it names. So
// a path must be that of a page or an image, and must be neither hidden nor outside the wiki.
const FilePath = Schema.String.pipe(
  Schema.filter((path) => Docs.isPageOrImage(path) && !/(^|\/)[./]|\0/.test(path)),
)

const Summary = Schema.Struct({
  text: Schema.String,
  /** The hash of the page as it was summarised. */
  of: Schema.String,
  lane: Schema.String,
})
export type Summary = typeof Summary.Type

const Entry = Schema.Struct({
  path: FilePath,
  /** The hash of the source file. */
  hash: Schema.String,
  /** The hash of the copy that we last wrote or adopted. */
  written: Schema.optional(Schema.String),
  title: Schema.String,
  /** Why the page has no text to summarise. */
  problem: Schema.optional(Schema.Literal("not_utf8", "empty")),
  summary: Schema.optional(Summary),
  /** The number of failed attempts at a summary. Pages with fewer go first. */
  failures: Schema.optional(Schema.Number),
})
export type Entry = typeof Entry.Type

const Removal = Schema.Struct({
  path: FilePath,
  removed: Schema.Literal(true),
  /** When we deleted our copy. With it, the deletion is ours to commit. */
  at: Schema.optional(Schema.Number),
  /**
   * The file may have been a secret, so no spare summary with one of these hashes is kept, not even
   * one from another machine.
   */
  forget: Schema.optional(Schema.Array(Schema.String)),
})
type Removal = typeof Removal.Type

/** A model's summary that has had no page since `at`. We keep it in case the page comes back. */
const SpareSummary = Schema.Struct({ spare: Summary, at: Schema.Number })
type SpareSummary = typeof SpareSummary.Type

/** One row of the file. The last row for a path counts. */
export type Change = Entry | Removal | SpareSummary

export interface Manifest {
  /** The source files, by path. */
  readonly entries: Map<string, Entry>
  /** The copies that we deleted, by path. */
  readonly deleted: Map<string, Removal & { readonly at: number }>
  /** The spare summaries, by the hash of their page. */
  readonly spares: Map<string, SpareSummary>
}

/** Whether the page has a summary of its present text. */
export const hasCurrentSummary = (entry: Entry): boolean => entry.summary?.of === entry.hash

/** Whether the summary is only the page's first words, and not a model's. */
export const isExcerpt = (summary: Summary | undefined): boolean => summary?.lane === "extract"

const withLineEndings = (bytes: Buffer, ending: string): Buffer =>
  Buffer.from(bytes.toString("latin1").replace(/\r?\n/g, ending), "latin1")

/**
 * Gives the hash under which the entry knows these bytes, or `undefined` if they are someone
 * else's. A file that equals its source is ours, whoever wrote it. So is our copy with the other
 * line endings, which a git checkout may give it.
 */
export const recogniseCopy = (bytes: Buffer, { hash, written }: Entry): string | undefined => {
  const actual = Files.sha256(bytes)
  if (actual === hash || actual === written) return actual
  const matchesWith = (ending: string) => Files.sha256(withLineEndings(bytes, ending)) === written
  return matchesWith("\n") || matchesWith("\r\n") ? written : undefined
}

/** The best summary of each version of a page, by its hash. A model's is better than an excerpt. */
export const bestSummaries = ({ entries, spares }: Manifest): ReadonlyMap<string, Summary> => {
  const best = new Map<string, Summary>()
  for (const [hash, { spare }] of spares) best.set(hash, spare)
  for (const { summary } of entries.values()) {
    if (summary === undefined) continue
    if (!isExcerpt(summary) || !best.has(summary.of)) best.set(summary.of, summary)
  }
  return best
}

/**
 * The hashes of all the summaries that may describe a page. A spare summary does not say which page
 * it came from, so every one of them is included.
 */
export const summaryHashes = ({ spares }: Manifest, { summary }: Entry): ReadonlyArray<string> =>
  summary === undefined ? [] : [...new Set([summary.of, ...spares.keys()])]

const keepAsSpare = ({ spares }: Manifest, summary: Summary | undefined, now: number): void => {
  if (summary === undefined || isExcerpt(summary) || spares.has(summary.of)) return
  spares.set(summary.of, { spare: summary, at: now })
}

const applyRemoval = (manifest: Manifest, { path, at, forget }: Removal): void => {
  manifest.entries.delete(path)
  for (const hash of forget ?? []) manifest.spares.delete(hash)
  if (at === undefined) return
  manifest.deleted.set(path, { path, removed: true, at, ...(forget && { forget }) })
}

/** Changes the manifest in place. A model's summary that loses its page becomes a spare. */
export const apply = (manifest: Manifest, change: Change, now: number): void => {
  if ("spare" in change) {
    manifest.spares.set(change.spare.of, change)
    return
  }
  keepAsSpare(manifest, manifest.entries.get(change.path)?.summary, now)
  if ("removed" in change) {
    applyRemoval(manifest, change)
  } else {
    manifest.entries.set(change.path, change)
    manifest.deleted.delete(change.path)
  }
}

const v = Schema.Literal(formatVersion)

const decodeRow = Decode.json(
  Schema.Union(
    Schema.Struct({ v, ...Entry.fields }),
    Schema.Struct({ v, ...Removal.fields }),
    Schema.Struct({ v, ...SpareSummary.fields }),
  ),
)

const decodeNewerRow = Decode.json(
  Schema.Struct({ v: Schema.Number.pipe(Schema.greaterThan(formatVersion)) }),
)

/** A newer lanekeeper wrote the manifest. */
export class NewerFormat extends Data.TaggedError("NewerFormat") {}

/**
 * Skips any row that a crash or a merge has torn. At worst, a page is then summarised again, or is
 * shown as a conflict.
 */
export const parse = (text: string, now: number): Either.Either<Manifest, NewerFormat> => {
  const manifest: Manifest = { entries: new Map(), deleted: new Map(), spares: new Map() }
  for (const line of text.split("\n")) {
    const row = decodeRow(line)
    if (Option.isSome(row)) apply(manifest, row.value, now)
    else if (Option.isSome(decodeNewerRow(line))) return Either.left(new NewerFormat())
  }
  return Either.right(manifest)
}

export const toRow = (change: Change): Change & { readonly v: number } => ({
  v: formatVersion,
  ...change,
})

/** Gives the keys one order, so that two machines write the same bytes. */
const canonical = ({ path, hash, written, title, problem, summary, failures }: Entry): Entry => ({
  path,
  hash,
  written,
  title,
  problem,
  summary: summary && { text: summary.text, of: summary.of, lane: summary.lane },
  failures,
})

const valuesByKey = <A>(map: ReadonlyMap<string, A>): ReadonlyArray<A> => {
  const sorted = [...map].sort(([a], [b]) => (a < b ? -1 : 1))
  return sorted.map(([, value]) => value)
}

/** Writes one row for each file, and then the removals and spare summaries that are still kept. */
export const render = ({ entries, deleted, spares }: Manifest, now: number): string => {
  const hashesInUse = new Set<string>()
  for (const { summary } of entries.values()) {
    if (summary !== undefined && !isExcerpt(summary)) hashesInUse.add(summary.of)
  }
  const unusedSpares = valuesByKey(spares).filter(({ spare }) => !hashesInUse.has(spare.of))
  const history = [...valuesByKey(deleted), ...unusedSpares]
  const recentHistory = history.filter(({ at }) => now - at < retentionMillis)
  const rows = [...valuesByKey(entries).map(canonical), ...recentHistory]
  return Files.toLines(rows.map(toRow))
}

const isSameEntry = (a: Entry | undefined, b: Entry | undefined): boolean =>
  JSON.stringify(a && canonical(a)) === JSON.stringify(b && canonical(b))

const pathsOf = ({ entries, deleted }: Manifest): ReadonlyArray<string> => [
  ...entries.keys(),
  ...deleted.keys(),
]

/**
 * Merges two descendants of one manifest, and keeps every model's summary of both. A row describes
 * a file, so their row wins for the files in `fromTheirs`, which the merge takes from their side.
 * A row that they have lost is restored.
 */
export const merge = (
  { base, ours, theirs }: Readonly<Record<"base" | "ours" | "theirs", Manifest>>,
  fromTheirs: ReadonlySet<string>,
  now: number,
): Manifest => {
  const spares = new Map([...ours.spares, ...theirs.spares])
  const merged: Manifest = { entries: new Map(), deleted: new Map(), spares }
  for (const path of new Set([...pathsOf(ours), ...pathsOf(theirs)])) {
    const unchangedByUs = isSameEntry(ours.entries.get(path), base.entries.get(path))
    const theirsWins = unchangedByUs || fromTheirs.has(path)
    // The losing row is applied too, so that its summary becomes a spare.
    const loserThenWinner = theirsWins ? [ours, theirs] : [theirs, ours]
    for (const side of loserThenWinner) {
      const row = side.entries.get(path) ?? side.deleted.get(path)
      if (row !== undefined) apply(merged, row, now)
    }
  }
  return merged
}
