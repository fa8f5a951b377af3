// Builds a temporary overlay: a folder that looks like one of the user's, apart from a few files.
// Every other entry is a symbolic link, so the program reads and writes the user's own. What it
// adds beside those links is copied to the user's folder when it has ended.
import { cp, lstat } from "node:fs/promises"
import * as Path from "node:path"
import type { PlatformError } from "@effect/platform/Error"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import type * as Credential from "../core/Credential.js"
import type { ResourceFailed } from "../core/Errors.js"
import * as Files from "../core/Files.js"
import { Host } from "../core/Host.js"
import type { Entry } from "../core/ProcessSpec.js"
import * as Homes from "../lanes/Homes.js"
import type { Overlay } from "../lanes/WithTools.js"
import type { GuardedRun } from "../process/Guardian.js"
import * as RunFolders from "../process/RunFolders.js"

/** Where the overlay differs from the user's folder. Both sets hold relative paths. */
interface Shape {
  readonly base: string
  readonly folder: string
  readonly replaced: ReadonlySet<string>
  /** The real folders on the way to the replaced files. */
  readonly parents: ReadonlySet<string>
}

const parentsOf = (path: string): ReadonlyArray<string> => {
  const parent = Path.dirname(path)
  return parent === "." ? [parent] : [...parentsOf(parent), parent]
}

/** The entries of the overlay's real folders, as `root` has them, that are not the overlay's own. */
const listOthers = Effect.fnUntraced(function* (
  { replaced, parents }: Shape,
  root: string,
): Effect.fn.Return<ReadonlyArray<string>, PlatformError, FileSystem> {
  const fs = yield* FileSystem
  const paths: Array<string> = []
  for (const parent of parents) {
    const names = yield* Files.ifPresent(fs.readDirectory(Path.join(root, parent)))
    paths.push(...Option.getOrElse(names, Arr.empty<string>).map((name) => Path.join(parent, name)))
  }
  return paths.filter((path) => !replaced.has(path) && !parents.has(path))
})

/** These are not written as entries of the run, because the guardian takes such links for tokens. */
const linkOthers = Effect.fnUntraced(function* (shape: Shape) {
  const fs = yield* FileSystem
  const paths = yield* listOthers(shape, shape.base)
  for (const path of paths) {
    yield* fs.symlink(Path.join(shape.base, path), Path.join(shape.folder, path))
  }
  return new Set(paths)
})

/** A file that was saved over its link replaces the user's. Anything else replaces nothing. */
const copyBack = Effect.fnUntraced(
  function* (shape: Shape, linked: ReadonlySet<string>) {
    const paths = yield* listOthers(shape, shape.folder)
    const copy = async (path: string) => {
      const source = Path.join(shape.folder, path)
      const info = await lstat(source)
      if (!info.isFile() && !info.isDirectory()) return
      const options = { recursive: true, verbatimSymlinks: true, force: linked.has(path) }
      await cp(source, Path.join(shape.base, path), options)
    }
    const copied = Effect.validateAll(paths, (path) => Effect.tryPromise(() => copy(path)))
    yield* Effect.mapError(copied, ([first]) => first.cause)
  },
  (copied, { base }) =>
    Effect.catchAll(copied, (cause) => {
      const why = Files.describeError(cause)
      return Effect.logWarning(`What the program added to ${base} could not be kept (${why}).`)
    }),
)

/** Gives the overlay's path. Close the scope after the child has ended and before the run is. */
export const make = Effect.fnUntraced(function* (
  guarded: GuardedRun,
  { base, files = {}, login }: Overlay,
  credentialFields: Credential.Fields | undefined,
): Effect.fn.Return<string, ResourceFailed, Host | FileSystem | Scope.Scope> {
  const host = yield* Host
  const folder = Homes.homePath(guarded.folder)
  const entries: Array<Entry> = [
    { _tag: "Folder", path: folder },
    ...Object.entries(files).map(([path, text]) => Homes.file(Path.join(folder, path), text)),
  ]
  if (login !== undefined) {
    const path = Path.join(folder, login.path)
    entries.push({ _tag: "Link", path, target: login.target, credentialFields })
  }
  yield* guarded.writeEntries(entries)
  if (base === undefined) return folder

  const replaced = new Set([...Object.keys(files), ...Arr.fromNullable(login?.path)])
  const shape: Shape = {
    base,
    folder,
    replaced,
    parents: new Set([...replaced].flatMap(parentsOf)),
  }
  yield* Effect.acquireRelease(
    Effect.mapError(linkOthers(shape), (cause) => RunFolders.tempUnavailable(host, cause)),
    (linked) => copyBack(shape, linked),
  )
  return folder
})
