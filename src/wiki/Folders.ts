// The checks on DOCS and WIKI that come before anything is changed.
import * as Path from "node:path"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import { InvalidInput, usage } from "../core/Errors.js"
import * as Files from "../core/Files.js"
import { Host } from "../core/Host.js"
import * as Input from "../core/Input.js"
import { expand } from "../core/Places.js"
import * as Docs from "./Docs.js"
import * as IndexPage from "./IndexPage.js"
import * as Names from "./Names.js"
import * as WikiFolder from "./WikiFolder.js"

export interface Folders extends Docs.Listing {
  readonly docs: string
  readonly wiki: string
}

/** The real path of WIKI, which need not exist yet. */
export const wikiAt = (out: string): Effect.Effect<string, never, FileSystem | Host> =>
  Effect.flatMap(Host, (host) => Files.realPathOf(expand(host, out)))

export const find = Effect.fn("Folders.find")(function* (
  request: { readonly docs: string },
  wiki: string,
) {
  const fs = yield* FileSystem
  const host = yield* Host
  const docs = yield* Effect.mapError(
    fs.realPath(expand(host, request.docs)),
    Input.unreadable(request.docs),
  )
  if (Files.isInside(wiki, docs))
    return yield* usage(`DOCS (${docs}) must not be WIKI (${wiki}), or lie inside it.`)

  const listing = yield* Docs.list(docs, wiki)
  if (!listing.files.some(Names.isPage)) {
    const [link] = listing.skippedLinks
    const links = link === undefined ? "" : ` Links such as ${link} are not followed.`
    const guidance = `${docs} holds no Markdown page, so the wiki was left as it is. Check the folder.${links}`
    return yield* new InvalidInput({ reason: "input_unreadable", guidance })
  }
  const isIndex = (name: string) => name.toLowerCase() === IndexPage.name.toLowerCase()
  for (const name of listing.files.flatMap((path) => path.split("/", 1)).filter(isIndex)) {
    if (name === IndexPage.name || (yield* WikiFolder.ignoresCase(wiki))) {
      return yield* usage(
        `${Path.join(docs, name)} has the name of the wiki's ${IndexPage.name}. Rename it.`,
      )
    }
  }
  const folders: Folders = { docs, wiki, ...listing }
  return folders
})
