// The source folder.

import { readFileSync, realpathSync, statSync } from "node:fs"
import { readdir } from "node:fs/promises"
import * as Path from "node:path"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Decode from "../core/Decode.js"
import { InvalidInput } from "../core/Errors.js"
import * as Files from "../core/Files.js"
import * as Input from "../core/Input.js"
import * as Names from "./Names.js"

const maxFiles = 200_000

/** `page-2` before `page-10`, and the same in every locale, so that two machines write one index. */
const asPeopleCount = new Intl.Collator("en", { numeric: true }).compare

export interface Listing {
  /** Pages and images: relative to the folder, with `/` between the parts, sorted. */
  readonly files: ReadonlyArray<string>
  /** Links that lead to a folder, to a file that is not mirrored itself, or nowhere. */
  readonly skippedLinks: ReadonlyArray<string>
}

/** Both folders are real paths. A folder that cannot be read is an error, or its pages would seem removed. */
export const list = Effect.fn("Docs.list")(function* (docs: string, wiki: string) {
  const fs = yield* FileSystem
  const files: Array<string> = []
  const skippedLinks: Array<string> = []

  const judgeLink = (link: string) =>
    Effect.gen(function* () {
      const target = yield* fs.realPath(link)
      const { type } = yield* fs.stat(target)
      if (type === "Directory") return "skipped"
      if (!Names.isMirrored(link)) return "other"
      const isPublished =
        Names.isPublished(Path.relative(docs, target)) && !Files.isInside(wiki, target)
      return type === "File" && isPublished ? "file" : "skipped"
    }).pipe(Effect.orElseSucceed(() => (Names.isMirrored(link) ? "skipped" : "other")))

  const folders = [""]
  // The loop also visits what it appends.
  for (const folder of folders) {
    const here = Path.join(docs, folder)
    const items = yield* Effect.tryPromise({
      try: () => readdir(here, { withFileTypes: true }),
      catch: Input.unreadable(here),
    })
    for (const item of items) {
      const path = folder === "" ? item.name : `${folder}/${item.name}`
      const absolute = Path.join(here, item.name)
      if (Names.isHidden(item.name) || absolute === wiki) continue
      if (item.name.includes("\uFFFD") && (item.isDirectory() || Names.isPage(path))) {
        return yield* Input.unreadable(absolute)("its name is not UTF-8, so rename it")
      }
      const link = item.isSymbolicLink() ? yield* judgeLink(absolute) : "other"
      if (item.isDirectory()) folders.push(path)
      else if (link === "skipped") skippedLinks.push(path)
      else if (link === "file" || (item.isFile() && Names.isMirrored(path))) files.push(path)
    }
    if (files.length > maxFiles) {
      const guidance = `${docs} holds over ${maxFiles} pages and images, the limit for one wiki. Split it.`
      return yield* new InvalidInput({ reason: "input_too_large", guidance })
    }
  }
  const listing: Listing = {
    files: files.sort().sort(asPeopleCount),
    skippedLinks: skippedLinks.sort(),
  }
  return listing
})

export interface Page {
  readonly bytes: Uint8Array
  readonly hash: string
}

/** Synchronous, which for thousands of small files is several times faster. */
export const read = (docs: string, path: string): Effect.Effect<Page, InvalidInput> => {
  const file = `${docs}/${path}`
  return Effect.flatMap(
    Effect.try({
      try: () => {
        // A checkout or a pull in DOCS may have put a link here since the listing.
        const target = realpathSync.native(file)
        if (target !== file && !Names.isPublished(Path.relative(docs, target))) {
          throw new Error("it has become a link to a file that is not mirrored")
        }
        return statSync(target).size > Input.maxBytes ? undefined : readFileSync(target)
      },
      catch: Input.unreadable(file),
    }),
    (bytes) =>
      bytes ? Effect.succeed({ bytes, hash: Files.sha256(bytes) }) : Input.tooLarge(file),
  )
}

/** Reads a page that was named on its own. A link with a page's name must lead to a page, as it must in a sync. */
export const readNamed = Effect.fnUntraced(function* (
  file: string,
): Effect.fn.Return<string, InvalidInput, FileSystem> {
  if (Names.isPage(file)) {
    const fs = yield* FileSystem
    const realPath = (path: string) => Effect.mapError(fs.realPath(path), Input.unreadable(file))
    const target = yield* realPath(file)
    const folder = yield* realPath(Path.dirname(file))
    const isLink = target !== Path.join(folder, Path.basename(file))
    // There is no DOCS to stay inside, so only the way down to the target counts.
    if (isLink && !Names.isPublished(Path.relative(folder, target).replace(/^(\.\.\/)+/, ""))) {
      const guidance = `${file} is a link to ${target}, which is hidden or not a page. To summarise that, name it itself.`
      return yield* new InvalidInput({ reason: "input_unreadable", guidance })
    }
  }
  return yield* Input.fromFile(file)
})

/** A page's text, or why there is none to summarise. */
export const textOf = ({ bytes }: Page): Either.Either<string, "not_utf8" | "empty"> => {
  const text = Decode.utf8(bytes)
  // UTF-16 without a byte order mark is valid UTF-8, full of NULs.
  if (Option.isNone(text) || text.value.includes("\0")) return Either.left("not_utf8")
  return text.value.trim() === "" ? Either.left("empty") : Either.right(text.value)
}
