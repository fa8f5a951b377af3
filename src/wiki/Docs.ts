// The source folder.
import { readdir } from "node:fs/promises"
import * as Path from "node:path"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Decode from "../core/Decode.js"
import type { InvalidInput } from "../core/Errors.js"
import * as Files from "../core/Files.js"
import * as Input from "../core/Input.js"

export const isPage = (path: string): boolean => /\.(md|markdown)$/i.test(path)

/** `page-2` before `page-10`, and the same in every locale, so that two machines write one index. */
const asPeopleCount = new Intl.Collator("en", { numeric: true }).compare

export interface Listing {
  /** Relative to the folder, with `/` between the parts, sorted. */
  readonly pages: ReadonlyArray<string>
  /** Links that lead to a folder, out of DOCS, or nowhere. */
  readonly skippedLinks: ReadonlyArray<string>
}

/** Both folders are real paths. A folder that cannot be read is an error, or its pages would seem removed. */
export const list = Effect.fn("Docs.list")(function* (docs: string, wiki: string) {
  const fs = yield* FileSystem
  const pages: Array<string> = []
  const skippedLinks: Array<string> = []

  const judgeLink = (link: string) =>
    Effect.gen(function* () {
      const target = yield* fs.realPath(link)
      if ((yield* fs.stat(target)).type === "Directory") return "skipped"
      if (!isPage(link)) return "other"
      return Files.isInside(docs, target) && !Files.isInside(wiki, target) ? "page" : "skipped"
    }).pipe(Effect.orElseSucceed(() => (isPage(link) ? "skipped" : "other")))

  const folders = [""]
  // The loop also visits what it appends.
  for (const folder of folders) {
    const here = Path.join(docs, folder)
    const items = yield* Effect.tryPromise({
      try: () => readdir(here, { withFileTypes: true }),
      catch: Input.unreadable(here),
    })
    for (const item of items) {
      const path = Path.posix.join(folder, item.name)
      const absolute = Path.join(docs, path)
      if (item.name.startsWith(".") || item.name === "node_modules" || absolute === wiki) continue
      if (item.name.includes("\uFFFD") && (item.isDirectory() || isPage(path))) {
        return yield* Input.unreadable(absolute)("its name is not UTF-8, so rename it")
      }
      const link = item.isSymbolicLink() ? yield* judgeLink(absolute) : "other"
      if (item.isDirectory()) folders.push(path)
      else if (link === "skipped") skippedLinks.push(path)
      else if (link === "page" || (item.isFile() && isPage(path))) pages.push(path)
    }
  }
  const listing: Listing = { pages: pages.sort().sort(asPeopleCount), skippedLinks: skippedLinks.sort() }
  return listing
})

export interface Page {
  readonly bytes: Uint8Array
  readonly hash: string
}

export const read = (docs: string, path: string): Effect.Effect<Page, InvalidInput, FileSystem> =>
  Effect.gen(function* () {
    const fs = yield* FileSystem
    const file = Path.join(docs, path)
    const { size } = yield* Effect.mapError(fs.stat(file), Input.unreadable(file))
    if (size > Input.maxBytes) return yield* Input.tooLarge(file)
    const bytes = yield* Effect.mapError(fs.readFile(file), Input.unreadable(file))
    return { bytes, hash: Files.sha256(bytes) }
  })

/** A page's text, or why there is none to summarise. */
export const textOf = ({ bytes }: Page): Either.Either<string, "not_utf8" | "empty"> => {
  const text = Decode.utf8(bytes)
  // UTF-16 without a byte order mark is valid UTF-8, full of NULs.
  if (Either.isLeft(text) || text.right.includes("\0")) return Either.left("not_utf8")
  return text.right.trim() === "" ? Either.left("empty") : Either.right(text.right)
}
