// The two folders that a sync works on, DOCS and WIKI. They are found, locked and checked before
// anything is changed.
import { FileSystem } from "@effect/platform/FileSystem"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { InvalidInput, type Pending, type ResourceFailed, usage } from "../core/Errors.js"
import * as Files from "../core/Files.js"
import { Host } from "../core/Host.js"
import * as Input from "../core/Input.js"
import { expand } from "../core/Places.js"
import * as PathLock from "../state/PathLock.js"
import * as Docs from "./Docs.js"
import * as RemoteUrl from "./publish/RemoteUrl.js"
import * as WikiFolder from "./WikiFolder.js"

export interface Workspace extends Docs.Listing {
  /** The real path of DOCS. */
  readonly docs: string
  /** The real path of WIKI. */
  readonly wiki: string
}

/** The real path of WIKI, which need not exist yet. */
export const resolveWiki = Effect.fnUntraced(function* (
  out: string,
): Effect.fn.Return<string, InvalidInput, FileSystem | Host> {
  const host = yield* Host
  const folder = yield* RemoteUrl.checkIsFolder(out)
  return yield* Files.realPathOf(expand(host, folder))
})

/** Keeps other syncs out of the wiki for the scope, and waits up to `wait` for one that is in it. */
export const lock = (
  wiki: string,
  wait?: Duration.Duration,
): Effect.Effect<void, Pending | ResourceFailed, PathLock.Services> =>
  PathLock.take(
    `wiki-${WikiFolder.idOf(wiki)}`,
    `Another sync is working on ${wiki}. Try again when it has ended.`,
    wait,
  )

const noPages = (docs: string, { skippedLinks }: Docs.Listing): InvalidInput => {
  const [link] = skippedLinks
  const aboutLinks = link === undefined ? "" : ` Links such as ${link} are not followed.`
  const guidance = `${docs} holds no Markdown page, so the wiki was left as it is. Check the folder.${aboutLinks}`
  return new InvalidInput({ reason: "input_unreadable", guidance })
}

/** Finds and lists DOCS, and checks that it has pages. */
export const open = Effect.fn("Workspace.open")(function* (
  docsOption: string,
  wiki: string,
): Effect.fn.Return<Workspace, InvalidInput, FileSystem | Host> {
  const fs = yield* FileSystem
  const host = yield* Host
  const given = expand(host, docsOption)
  const docs = yield* Effect.mapError(fs.realPath(given), Input.unreadable(docsOption))
  if (Files.isInside(wiki, docs)) {
    return yield* usage(`DOCS (${docs}) must not be WIKI (${wiki}), or lie inside it.`)
  }

  const listing = yield* Docs.list(docs, wiki)
  if (!listing.files.some(Docs.isPage)) return yield* noPages(docs, listing)
  return { docs, wiki, ...listing }
})
