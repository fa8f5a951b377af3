// The wiki's record of what we wrote and summarised. It lives in the wiki, so that a fresh checkout resumes.
// A change is appended at once, and the last row for a path counts; the file is compacted when the sync ends.
import * as Path from "node:path"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Decode from "../core/Decode.js"
import { InvalidInput, type ResourceFailed } from "../core/Errors.js"
import * as Files from "../core/Files.js"
import * as Docs from "./Docs.js"
import * as WikiFolder from "./WikiFolder.js"

const file = `${WikiFolder.ownFolder}/record.jsonl`
const version = 1

// Anyone who can push to the wiki can edit the record, and we remove the files that it names.
const PagePath = Schema.String.pipe(
  Schema.filter((path) => Docs.isPage(path) && path.split("/").every((part) => part !== "" && !part.startsWith("."))),
)

const Entry = Schema.Struct({
  path: PagePath,
  /** Of the source page. */
  hash: Schema.String,
  /** Of the copy that we last wrote or adopted. Only a file with this hash is ours to change. */
  written: Schema.optional(Schema.String),
  title: Schema.String,
  problem: Schema.optional(Schema.Literal("not_utf8", "empty")),
  /** `of` is the hash of the page as it was summarised. */
  summary: Schema.optional(Schema.Struct({ text: Schema.String, of: Schema.String, lane: Schema.String })),
  failures: Schema.optional(Schema.Number),
})
export type Entry = typeof Entry.Type

const Removal = Schema.Struct({ path: PagePath, removed: Schema.Literal(true) })
export type Change = Entry | typeof Removal.Type

const decodeRow = Decode.json(
  Schema.extend(Schema.Struct({ v: Schema.Literal(version) }), Schema.Union(Removal, Entry)),
)
const decodeNewer = Decode.json(Schema.Struct({ v: Schema.Number.pipe(Schema.greaterThan(version)) }))

export const hasSummary = (entry: Entry): boolean => entry.summary?.of === entry.hash

export const isExcerpt = (entry: Entry): boolean => entry.summary?.lane === "extract"

export interface Catalog {
  readonly entries: Effect.Effect<ReadonlyMap<string, Entry>>
  /** On disk when it returns. */
  readonly save: (changes: ReadonlyArray<Change>) => Effect.Effect<void, ResourceFailed>
}

const toRow = (change: Change) => ({ v: version, ...change })

export const open = Effect.fn("Catalog.open")(function* (wiki: string) {
  const fs = yield* FileSystem
  const path = Path.join(wiki, file)
  const stored = Option.match(yield* WikiFolder.readOwn(wiki, file), {
    onNone: () => "",
    onSome: (bytes) => new TextDecoder().decode(bytes),
  })

  const entries = new Map<string, Entry>()
  const apply = (change: Change) =>
    "removed" in change ? entries.delete(change.path) : entries.set(change.path, change)
  for (const line of stored.split("\n")) {
    // A row torn by a crash or a merge is passed over: at worst a page is summarised again, or shown as a conflict.
    const row = decodeRow(line)
    if (Option.isSome(row)) apply(row.value)
    else if (Option.isSome(decodeNewer(line))) {
      const guidance = `${path} was written by a newer lanekeeper. Upgrade lanekeeper to sync this wiki.`
      return yield* new InvalidInput({ reason: "input_unreadable", guidance })
    }
  }
  yield* Effect.mapError(fs.makeDirectory(Path.dirname(path), { recursive: true }), WikiFolder.writeFailed(path))

  let changed = false
  const compact = Effect.suspend(() => {
    const rows = [...entries.keys()].sort().flatMap((key) => entries.get(key) ?? [])
    return WikiFolder.write(wiki, file, Files.toLines(Schema.encodeSync(Schema.Array(Entry))(rows).map(toRow)))
  })
  // Every change is in the file already, so a compaction that fails loses nothing.
  yield* Effect.addFinalizer(() => (changed ? Effect.ignoreLogged(compact) : Effect.void))

  const catalog: Catalog = {
    entries: Effect.sync(() => entries),
    save: (changes) =>
      Effect.suspend(() => {
        if (changes.length === 0) return Effect.void
        changed = true
        for (const change of changes) apply(change)
        return Files.appendRows(path, changes.map(toRow), { durable: true })
      }).pipe(Effect.mapError(WikiFolder.writeFailed(path)), Effect.provideService(FileSystem, fs)),
  }
  return catalog
})
