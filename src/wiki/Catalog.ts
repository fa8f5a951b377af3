// The record's file. It lives in the wiki, so that a fresh checkout resumes. A change is appended at once, and the
// file is compacted when the sync ends.
import * as Path from "node:path"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { InvalidInput, type ResourceFailed } from "../core/Errors.js"
import * as Files from "../core/Files.js"
import * as Records from "./Records.js"
import * as WikiFolder from "./WikiFolder.js"

export const file = `${WikiFolder.ownFolder}/record.jsonl`

export const parse = (wiki: string, text: string) =>
  Effect.flatMap(Clock.currentTimeMillis, (now) =>
    Either.mapLeft(Records.parse(text, now), () => {
      const guidance = `${Path.join(wiki, file)} was written by a newer lanekeeper. Upgrade lanekeeper to sync this wiki.`
      return new InvalidInput({ reason: "input_unreadable", guidance })
    }),
  )

export const read = (wiki: string) =>
  Effect.flatMap(WikiFolder.readOwn(wiki, file), (bytes) =>
    parse(wiki, new TextDecoder().decode(bytes)),
  )

export interface Catalog {
  /** It changes as changes are saved. */
  readonly records: Records.Records
  readonly save: (changes: ReadonlyArray<Records.Change>) => Effect.Effect<void, ResourceFailed>
}

/** Saves in memory alone, for a dry run. */
export const scratch = (wiki: string) =>
  Effect.map(
    read(wiki),
    (records): Catalog => ({
      records,
      save: (changes) =>
        Effect.map(Clock.currentTimeMillis, (now) => {
          for (const change of changes) Records.apply(records, change, now)
        }),
    }),
  )

/** A change is on disk when `save` returns. */
export const open = Effect.fnUntraced(function* (wiki: string) {
  const fs = yield* FileSystem
  const path = Path.join(wiki, file)
  const { records, save: remember } = yield* scratch(wiki)
  yield* WikiFolder.prepare(wiki)

  let changed = false
  const compact = Effect.flatMap(Clock.currentTimeMillis, (now) =>
    WikiFolder.write(wiki, file, Records.render(records, now), { durable: true }),
  )
  // Every change is in the file already, so a compaction that fails loses nothing.
  yield* Effect.addFinalizer(() => (changed ? Effect.ignoreLogged(compact) : Effect.void))

  const catalog: Catalog = {
    records,
    save: Effect.fnUntraced(function* (changes) {
      if (changes.length === 0) return
      changed = true
      yield* remember(changes)
      yield* Files.appendRows(path, changes.map(Records.toRow), { durable: true }).pipe(
        Effect.mapError(WikiFolder.writeFailed(path)),
        Effect.provideService(FileSystem, fs),
      )
    }),
  }
  return catalog
})
