// The second stage of a sync, which copies the pages and images into the wiki. It overwrites and
// removes only what an earlier sync wrote.
import type { FileSystem } from "@effect/platform/FileSystem"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { InvalidInput, ResourceFailed } from "../core/Errors.js"
import * as Progress from "../core/Progress.js"
import * as Docs from "./Docs.js"
import * as Manifest from "./Manifest.js"
import type { ManifestStore } from "./ManifestStore.js"
import type { Prepared } from "./Sync.js"
import * as WikiFolder from "./WikiFolder.js"

export type Action = "added" | "updated" | "removed" | "unchanged" | "conflict"

export interface Mirrored {
  readonly path: string
  readonly action: Action
}

export interface Request extends Prepared {
  /** The images that are still in DOCS, but are not to be copied. */
  readonly skippedImages: ReadonlyArray<string>
  readonly store: ManifestStore
}

/** One copy at a time would spend most of its time waiting for the thread pool. */
const copiesAtOnce = 16

/** What the wiki holds at an entry's path. */
interface Target {
  readonly content: WikiFolder.Content
  /** The hash of the content, if it is a copy of ours. */
  readonly copyHash: string | undefined
  /** Whether the content is someone else's, and has to stay. */
  readonly isConflict: boolean
}

const inspectTarget = (
  { wiki, options }: Request,
  entry: Manifest.Entry,
): Effect.Effect<Target, ResourceFailed> =>
  Effect.map(WikiFolder.read(wiki, entry.path), (content) => {
    if (typeof content === "string") {
      return { content, copyHash: undefined, isConflict: content === "blocked" }
    }
    const copyHash = Manifest.recogniseCopy(content, entry)
    return { content, copyHash, isConflict: copyHash === undefined && !options.force }
  })

/** What was done about one file. The `action` is reported, and the `change` is saved. */
interface FileResult {
  readonly path: string
  readonly action?: Action
  readonly change?: Manifest.Change
}

/** Removes our copy of a file that has left DOCS. */
const removeCopy = Effect.fnUntraced(function* (
  request: Request,
  entry: Manifest.Entry,
): Effect.fn.Return<FileResult, ResourceFailed, FileSystem> {
  const { path } = entry
  const { content, copyHash, isConflict } = yield* inspectTarget(request, entry)
  const wasCopied = entry.written !== undefined || copyHash !== undefined
  const mayBeSecret = request.skippedLinks.includes(path)
  if (mayBeSecret && wasCopied) {
    yield* Effect.logWarning(
      `An earlier sync copied ${path}, a link that is not followed. If its target is a secret, change the secret: the wiki's git history may still hold it.`,
    )
  }
  const forget = mayBeSecret && { forget: Manifest.summaryHashes(request.store.manifest, entry) }

  // If we never wrote the file, whatever is at its path is someone else's and is no conflict.
  if (!wasCopied) return { path, change: { path, removed: true, ...forget } }
  if (isConflict) return { path, action: "conflict" }
  if (content !== "absent" && !request.options.dryRun) yield* WikiFolder.remove(request.wiki, path)
  const at = yield* Clock.currentTimeMillis
  return { path, action: "removed", change: { path, removed: true, at, ...forget } }
})

/** Brings our copy of a file up to date. */
const updateCopy = Effect.fnUntraced(function* (
  request: Request,
  entry: Manifest.Entry,
): Effect.fn.Return<FileResult, InvalidInput | ResourceFailed, FileSystem> {
  const { path } = entry
  const { content, copyHash, isConflict } = yield* inspectTarget(request, entry)
  if (copyHash === entry.hash) {
    if (copyHash === entry.written) return { path, action: "unchanged" }
    // The file equals its source, so we adopt it as our copy.
    return { path, action: "unchanged", change: { ...entry, written: copyHash } }
  }
  if (isConflict) return { path, action: "conflict" }

  const action = content === "absent" ? "added" : "updated"
  if (request.options.dryRun) return { path, action }
  const source = yield* Docs.read(request.docs, path)
  const wasWritten = yield* WikiFolder.writeIfUnchanged(request.wiki, path, content, source.bytes)
  if (!wasWritten) return { path, action: "conflict" }
  return { path, action, change: { ...entry, written: source.hash } }
})

const updateCopies = (request: Request, entries: ReadonlyArray<Manifest.Entry>) =>
  WikiFolder.inChunks(entries, (chunk, offset) => {
    const progress = { done: offset + chunk.length, total: entries.length }
    return Effect.forEach(chunk, (entry) => updateCopy(request, entry), {
      concurrency: copiesAtOnce,
    }).pipe(Effect.zipLeft(Progress.report("pages", progress)))
  })

/** Makes the wiki follow the manifest, which the scan has brought up to date. */
export const run = Effect.fn("Mirror.run")(function* (
  request: Request,
): Effect.fn.Return<ReadonlyArray<Mirrored>, InvalidInput | ResourceFailed, FileSystem> {
  const { store } = request
  const inDocs = new Set(request.files)
  const skipped = new Set(request.skippedImages)
  const entries = [...store.manifest.entries.values()].filter(({ path }) => !skipped.has(path))
  const gone = entries.filter(({ path }) => !inDocs.has(path))
  const kept = entries.filter(({ path }) => inDocs.has(path))

  // Removals come first, because where case does not count, a page that was renamed only in case is
  // the same file.
  const removals = yield* WikiFolder.inChunks(gone, (chunk) =>
    Effect.forEach(chunk, (entry) => removeCopy(request, entry)),
  )
  const updates = yield* updateCopies(request, kept)
  const results = [...removals, ...updates]

  // After a crash before this line, the copies equal their sources, and the next sync adopts them.
  yield* store.save(results.flatMap(({ change }) => change ?? []))
  const mirrored = results.flatMap(({ path, action }) => (action ? [{ path, action }] : []))
  return mirrored.sort((a, b) => (a.path < b.path ? -1 : 1))
})
