// The checks on DOCS and WIKI that come before anything is changed.
import * as Path from "node:path"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import { InvalidInput, Pending, usage } from "../core/Errors.js"
import * as Files from "../core/Files.js"
import { expand, Host } from "../core/Host.js"
import * as Input from "../core/Input.js"
import { Slots } from "../state/Slots.js"
import * as Docs from "./Docs.js"
import * as IndexPage from "./IndexPage.js"
import * as WikiFolder from "./WikiFolder.js"

/** The real path of a folder that need not exist yet. */
const resolve = (path: string): Effect.Effect<string, never, FileSystem> =>
  Effect.orElse(
    Effect.flatMap(FileSystem, (fs) => fs.realPath(path)),
    () => Effect.map(resolve(Path.dirname(path)), (parent) => Path.join(parent, Path.basename(path))),
  )

/** Finds the pages, and holds the wiki against other syncs for the scope. */
export const open = Effect.fn("Folders.open")(function* (request: { readonly docs: string; readonly out: string }) {
  const fs = yield* FileSystem
  const host = yield* Host
  const docs = yield* Effect.mapError(fs.realPath(expand(host, request.docs)), Input.unreadable(request.docs))
  const wiki = yield* resolve(expand(host, request.out))
  if (Files.isInside(wiki, docs)) return yield* usage(`DOCS (${docs}) must not be WIKI (${wiki}), or lie inside it.`)

  const listing = yield* Docs.list(docs, wiki)
  if (listing.pages.length === 0) {
    const guidance = `${docs} holds no Markdown page, so the wiki was left as it is. Check the folder.`
    return yield* new InvalidInput({ reason: "input_unreadable", guidance })
  }
  const isIndex = (page: string) => page.toLowerCase() === IndexPage.name.toLowerCase()
  for (const page of listing.pages.filter(isIndex)) {
    if (page === IndexPage.name || (yield* WikiFolder.ignoresCase(wiki))) {
      return yield* usage(`${Path.join(docs, page)} has the name of the wiki's ${IndexPage.name}. Rename it.`)
    }
  }

  if (!(yield* (yield* Slots).take(`wiki-${Files.sha256(wiki).slice(0, 32)}`, 1))) {
    const guidance = `Another sync is working on ${wiki}. Try again when it has ended.`
    return yield* new Pending({ reason: "concurrency", guidance, evidence: { retry_after_seconds: 60 } })
  }
  yield* IndexPage.check(wiki)
  return { docs, wiki, ...listing }
})
