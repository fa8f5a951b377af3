// The first stage of a sync, which compares the source files with the manifest. It reads them all
// before anything is written, so that a bad page stops the sync with the wiki as it was.
import * as Path from "node:path"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import type { InvalidInput, ResourceFailed } from "../core/Errors.js"
import * as Docs from "./Docs.js"
import * as Manifest from "./Manifest.js"
import { MarkdownParser } from "./Markdown.js"
import * as WikiFolder from "./WikiFolder.js"
import type { Workspace } from "./Workspace.js"

export interface Scanned {
  /** The manifest's entries that are new or have changed. */
  readonly changes: ReadonlyArray<Manifest.Entry>
  /** The excerpts of the pages that had to be parsed anyway, by each page's hash. */
  readonly excerpts: ReadonlyMap<string, string>
  /** The images that cannot be read or are too large. */
  readonly skippedImages: ReadonlyArray<string>
}

/**
 * The hash of our copy of a file whose source has changed. A killed sync may have copied the last
 * version without noting that, and the entry is about to lose that version's hash.
 */
const hashOfCopy = Effect.fnUntraced(function* (
  wiki: string,
  known: Manifest.Entry,
): Effect.fn.Return<string | undefined, ResourceFailed> {
  if (known.written === known.hash) return known.written
  const content = yield* WikiFolder.read(wiki, known.path)
  if (typeof content === "string") return known.written
  return Manifest.recogniseCopy(content, known) ?? known.written
})

/** An identical page, or another machine, may have paid for a better summary of the same text. */
const withBetterSummary = (
  known: Manifest.Entry,
  best: Manifest.Summary | undefined,
): Manifest.Entry | undefined => {
  if (best === undefined) return undefined
  const isOtherKind = Manifest.isExcerpt(known.summary) !== Manifest.isExcerpt(best)
  const isBetter = isOtherKind || !Manifest.hasCurrentSummary(known)
  return isBetter ? { ...known, summary: best } : undefined
}

export const run = Effect.fnUntraced(function* (
  { docs, wiki, files }: Workspace,
  manifest: Manifest.Manifest,
): Effect.fn.Return<Scanned, InvalidInput | ResourceFailed, MarkdownParser> {
  const parser = yield* MarkdownParser
  const bestSummaries = Manifest.bestSummaries(manifest)
  // A renamed page is found here by its content, and so keeps its summary even if that is stale.
  const summariesByContent = new Map(
    Array.from(manifest.entries.values(), ({ hash, summary }) => [hash, summary]),
  )
  const excerpts = new Map<string, string>()
  const skippedImages: Array<string> = []

  const describePage = (path: string, page: Docs.SourceFile, known: Manifest.Entry | undefined) => {
    const text = Docs.textOf(page)
    const preview = Either.isRight(text) ? parser.preview(text.right) : undefined
    if (preview) excerpts.set(page.hash, preview.excerpt)
    return {
      title: preview?.title || Path.posix.parse(path).name,
      problem: Either.isLeft(text) ? text.left.problem : undefined,
      summary: bestSummaries.get(page.hash) ?? known?.summary ?? summariesByContent.get(page.hash),
    }
  }

  /** Gives the file's new entry, or `undefined` if the manifest is right about it. */
  const scanFile = Effect.fnUntraced(function* (
    path: string,
  ): Effect.fn.Return<Manifest.Entry | undefined, InvalidInput | ResourceFailed> {
    const isPage = Docs.isPage(path)
    const read = yield* Effect.either(Docs.read(docs, path))
    if (Either.isLeft(read)) {
      if (isPage) return yield* read.left
      skippedImages.push(path)
      yield* Effect.logWarning(`Skipped an image. ${read.left.guidance}`)
      return undefined
    }

    const file = read.right
    const known = manifest.entries.get(path)
    if (known?.hash === file.hash) {
      return isPage ? withBetterSummary(known, bestSummaries.get(file.hash)) : undefined
    }
    const written = known ? yield* hashOfCopy(wiki, known) : undefined
    const description = isPage ? describePage(path, file, known) : { title: "" }
    return { path, hash: file.hash, written, ...description }
  })

  const entries = yield* WikiFolder.inChunks(files, (chunk) => Effect.forEach(chunk, scanFile))
  return { changes: entries.filter(Predicate.isNotUndefined), excerpts, skippedImages }
})
