// Reads every source file before anything is written, so that a bad page stops the sync with the wiki as it was.
import * as Path from "node:path"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Chunks from "./Chunks.js"
import * as Copies from "./Copies.js"
import * as Docs from "./Docs.js"
import * as Names from "./Names.js"
import * as Opening from "./Opening.js"
import * as Records from "./Records.js"
import * as WikiFolder from "./WikiFolder.js"

export interface Job {
  readonly docs: string
  readonly wiki: string
  readonly files: ReadonlyArray<string>
}

export interface Survey {
  /** The entries that are new or changed. */
  readonly changes: ReadonlyArray<Records.Entry>
  /** Of the pages that had to be parsed anyway, by their hash. */
  readonly excerpts: ReadonlyMap<string, string>
  /** Those that cannot be read or are too large. */
  readonly skippedImages: ReadonlyArray<string>
}

export const run = Effect.fnUntraced(function* (
  { docs, wiki, files }: Job,
  records: Records.Records,
) {
  const summaries = Records.summaries(records)
  const byContent = new Map(
    [...records.entries.values()].map(({ hash, summary }) => [hash, summary]),
  )
  const excerpts = new Map<string, string>()
  const skippedImages: Array<string> = []

  const describe = (path: string, page: Docs.Page, known: Records.Entry | undefined) => {
    const text = Docs.textOf(page)
    const opening = Either.isRight(text) ? Opening.of(text.right) : undefined
    if (opening) excerpts.set(page.hash, opening.excerpt)
    return {
      title: opening?.title || Path.posix.parse(path).name,
      problem: Either.isLeft(text) ? text.left : undefined,
      // By content first, so that a renamed page keeps its summary, even a stale one.
      summary: summaries.get(page.hash) ?? known?.summary ?? byContent.get(page.hash),
    }
  }

  /** A killed sync may have copied the last version without noting it, and its hash is about to be forgotten. */
  const writtenOf = Effect.fnUntraced(function* (known: Records.Entry) {
    const found = known.written === known.hash ? "absent" : yield* WikiFolder.look(wiki, known.path)
    return (typeof found === "string" ? undefined : Copies.recognise(found, known)) ?? known.written
  })

  const changeOf = Effect.fnUntraced(function* (path: string) {
    const isPage = Names.isPage(path)
    const read = yield* Effect.either(Docs.read(docs, path))
    if (Either.isLeft(read) && !isPage) {
      skippedImages.push(path)
      return yield* Effect.as(Effect.logWarning(`Skipped an image. ${read.left.guidance}`), [])
    }
    const file = yield* read
    const known = records.entries.get(path)
    if (known?.hash !== file.hash) {
      const written = known && (yield* writtenOf(known))
      return [
        {
          path,
          hash: file.hash,
          written,
          ...(isPage ? describe(path, file, known) : { title: "" }),
        },
      ]
    }
    // A twin, or another machine, may have paid for a better summary of this very text.
    const summary = isPage ? summaries.get(file.hash) : undefined
    const better =
      !Records.hasSummary(known) || Records.isExcerpt(known.summary) !== Records.isExcerpt(summary)
    return summary && better ? [{ ...known, summary }] : []
  })

  const changes = yield* Chunks.flatMap(files, (chunk) => Effect.forEach(chunk, changeOf))
  const survey: Survey = { changes: changes.flat(), excerpts, skippedImages }
  return survey
})
