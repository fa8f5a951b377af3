// Keeps the manifest in a file inside the wiki, so that a fresh checkout resumes where the last
// sync stopped. Each change is appended at once, and the file is compacted when the sync ends.
import * as Path from "node:path"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type * as Scope from "effect/Scope"
import { InvalidInput, type ResourceFailed } from "../core/Errors.js"
import * as Files from "../core/Files.js"
import * as Manifest from "./Manifest.js"
import * as WikiFolder from "./WikiFolder.js"

/** The file's path from the wiki's root. */
export const path = `${WikiFolder.ownFolder}/record.jsonl`

export interface ManifestStore {
  /** The manifest, which `save` changes in place. */
  readonly manifest: Manifest.Manifest
  readonly save: (changes: ReadonlyArray<Manifest.Change>) => Effect.Effect<void, ResourceFailed>
}

/** Parses one version of the file. `wiki` serves only the error's message. */
export const decode = Effect.fnUntraced(function* (
  wiki: string,
  bytes: Uint8Array,
): Effect.fn.Return<Manifest.Manifest, InvalidInput> {
  const now = yield* Clock.currentTimeMillis
  const parsed = Manifest.parse(new TextDecoder().decode(bytes), now)
  if (Either.isRight(parsed)) return parsed.right
  const guidance = `${Path.join(wiki, path)} was written by a newer lanekeeper. Upgrade lanekeeper to sync this wiki.`
  return yield* new InvalidInput({ reason: "input_unreadable", guidance })
})

export const read = (
  wiki: string,
): Effect.Effect<Manifest.Manifest, InvalidInput | ResourceFailed> =>
  Effect.flatMap(WikiFolder.readOwn(wiki, path), (bytes) => decode(wiki, bytes))

/** Opens a store that saves only in memory, for a dry run. */
export const openInMemory = Effect.fnUntraced(function* (
  wiki: string,
): Effect.fn.Return<ManifestStore, InvalidInput | ResourceFailed> {
  const manifest = yield* read(wiki)
  const save = Effect.fnUntraced(function* (changes: ReadonlyArray<Manifest.Change>) {
    const now = yield* Clock.currentTimeMillis
    for (const change of changes) Manifest.apply(manifest, change, now)
  })
  return { manifest, save }
})

const compact = Effect.fnUntraced(function* (wiki: string, manifest: Manifest.Manifest) {
  const now = yield* Clock.currentTimeMillis
  yield* WikiFolder.write(wiki, path, Manifest.render(manifest, now), { durable: true })
})

/** Opens a store whose changes are on disk when `save` returns. */
export const open = Effect.fnUntraced(function* (
  wiki: string,
): Effect.fn.Return<ManifestStore, InvalidInput | ResourceFailed, FileSystem | Scope.Scope> {
  const fs = yield* FileSystem
  const file = Path.join(wiki, path)
  const inMemory = yield* openInMemory(wiki)
  const { manifest } = inMemory
  yield* WikiFolder.prepareOwnFolder(wiki)

  let hasChanged = false
  // Every change is in the file already, so a compaction that fails loses nothing.
  yield* Effect.addFinalizer(() =>
    hasChanged ? Effect.ignoreLogged(compact(wiki, manifest)) : Effect.void,
  )

  const save = Effect.fnUntraced(function* (changes: ReadonlyArray<Manifest.Change>) {
    if (changes.length === 0) return
    hasChanged = true
    yield* inMemory.save(changes)
    yield* Files.appendRows(file, changes.map(Manifest.toRow), { durable: true }).pipe(
      Effect.mapError(WikiFolder.writeFailed(file)),
      Effect.provideService(FileSystem, fs),
    )
  })
  return { manifest, save }
})
