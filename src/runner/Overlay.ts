// Builds a temporary overlay: a folder that looks like one of the user's, apart from a few files.
// Every other entry is a symbolic link, so the program reads and writes the user's own. What it
// adds beside those links is copied to the user's folder when it has ended.
import { randomUUID } from "node:crypto"
import { cp, lstat, readlink, rename, symlink } from "node:fs/promises"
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
import * as Places from "../core/Places.js"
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

/** Renames the user's entry if the program has renamed its link, as an editor does for a backup. */
const followRename = async (
  { base, folder }: Shape,
  path: string,
  target: string,
): Promise<void> => {
  const destination = Path.join(base, path)
  const oldPath = Path.relative(base, target)
  const stillLinked = await readlink(Path.join(folder, oldPath)).catch(() => undefined)
  const wasRenamed = Files.isInside(base, target) && stillLinked !== target
  if (!wasRenamed) return symlink(target, destination)
  const isTaken = await lstat(destination).then(
    () => true,
    () => false,
  )
  if (isTaken) throw new Error(`${oldPath} was renamed to ${path}, which exists`)
  return rename(target, destination)
}

/** A file that was saved over its link replaces the user's. Anything else replaces nothing. */
const copyEntry = async ({ base, folder }: Shape, path: string, force: boolean): Promise<void> => {
  const source = Path.join(folder, path)
  const info = await lstat(source)
  if (!info.isFile() && !info.isDirectory()) return
  await cp(source, Path.join(base, path), { recursive: true, verbatimSymlinks: true, force })
}

/** The overlay is about to be removed, so what the user's folder did not take is kept elsewhere. */
const keepAside = Effect.fnUntraced(function* (
  { base, folder }: Shape,
  path: string,
  cause: unknown,
) {
  const host = yield* Host
  const copy = Path.join(Places.stateFolder(host), `unsaved-${randomUUID()}-${Path.basename(path)}`)
  const options = { recursive: true, verbatimSymlinks: true }
  const isKept = yield* Effect.isSuccess(
    Effect.tryPromise(() => cp(Path.join(folder, path), copy, options)),
  )
  const problem = `${Path.join(base, path)} could not be updated (${Files.describeError(cause)}).`
  yield* Effect.logWarning(isKept ? `${problem} The program's version is in ${copy}.` : problem)
})

/** Renames come first, because a new file may be about to take the old name. */
const copyBack = Effect.fnUntraced(function* (shape: Shape, linked: ReadonlySet<string>) {
  const fs = yield* FileSystem
  const paths = yield* listOthers(shape, shape.folder)
  const attempt = (path: string, step: () => Promise<void>) =>
    Effect.tryPromise(step).pipe(
      Effect.as(true),
      Effect.catchAll(({ cause }) => Effect.as(keepAside(shape, path, cause), false)),
    )

  const notRenamed = new Set<string>()
  for (const path of paths) {
    const target = Option.getOrUndefined(
      yield* Effect.option(fs.readLink(Path.join(shape.folder, path))),
    )
    if (target === undefined || target === Path.join(shape.base, path)) continue
    if (!(yield* attempt(path, () => followRename(shape, path, target)))) notRenamed.add(target)
  }
  for (const path of paths) {
    const isOnlyCopy = notRenamed.has(Path.join(shape.base, path))
    if (isOnlyCopy) yield* keepAside(shape, path, "its old version would be lost")
    else yield* attempt(path, () => copyEntry(shape, path, linked.has(path)))
  }
}, Effect.ignoreLogged)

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
