// Notes the state of everything in the working folder, so that two such notes show what has
// changed.
import { type BigIntStats, fstatSync } from "node:fs"
import { lstat, readdir } from "node:fs/promises"
import * as Path from "node:path"
import type { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Files from "../core/Files.js"
import { Host } from "../core/Host.js"
import * as Places from "../core/Places.js"
import { orUndefined } from "../core/Try.js"

/** A fingerprint of each entry, by its relative path. The path of a folder ends in a slash. */
export type FolderSnapshot = ReadonlyMap<string, string>

export const maxEntries = 200_000

/** Gives `None` past `maxEntries`. `isSkipped` is asked about each relative path. */
export const take = (
  isSkipped: (path: string) => boolean = () => false,
): Effect.Effect<Option.Option<FolderSnapshot>, never, Host | FileSystem> =>
  describe(isSkipped, fingerprintOf)

/** Does the same as `take`, but keeps what the caller wants of each entry. */
export const describe = Effect.fnUntraced(function* <A>(
  isSkipped: (path: string) => boolean,
  keep: (info: BigIntStats) => A,
): Effect.fn.Return<Option.Option<ReadonlyMap<string, A>>, never, Host | FileSystem> {
  const host = yield* Host
  const root = yield* Files.realPathOf(host.cwd)
  // We ourselves write to our state, to the runs' folders, and to where our output is sent.
  const stateFolder = yield* Files.realPathOf(Places.stateFolder(host))
  const isOurFolder = (path: string) =>
    path === stateFolder || /^lanekeeper-\d+-\d+-/.test(Path.basename(path))
  const ourOutputs = [inodeOfDescriptor(1), inodeOfDescriptor(2)]

  const snapshot = new Map<string, A>()
  const folders = [root]
  // The loop also visits the folders that it appends.
  for (const folder of folders) {
    const allPaths = yield* listFolder(folder)
    const paths = allPaths.filter(
      (path) => !isOurFolder(path) && !isSkipped(Path.relative(root, path)),
    )
    if (snapshot.size + paths.length > maxEntries) return Option.none()
    const entries = yield* Effect.promise(() => Promise.all(paths.map(statEntry)))
    for (const { path, info } of entries) {
      if (info === undefined || ourOutputs.includes(inodeOf(info))) continue
      const slash = info.isDirectory() ? "/" : ""
      snapshot.set(Path.relative(root, path) + slash, keep(info))
      if (info.isDirectory()) folders.push(path)
    }
  }
  return Option.some(snapshot)
})

/** The paths that were added, removed or written to. */
export const changes = (before: FolderSnapshot, after: FolderSnapshot): ReadonlyArray<string> => {
  const paths = new Set([...before.keys(), ...after.keys()])
  return Array.from(paths).filter((path) => before.get(path) !== after.get(path))
}

const listFolder = (folder: string) =>
  Effect.promise(async () => {
    const names = await readdir(folder).catch(() => [])
    return names.map((name) => Path.join(folder, name))
  })

/** This uses Node's `lstat`, because `FileSystem` would follow links. */
const statEntry = async (path: string) => {
  const info = await lstat(path, { bigint: true }).catch(() => undefined)
  return { path, info }
}

const inodeOf = ({ dev, ino }: BigIntStats) => `${dev}:${ino}`

const inodeOfDescriptor = (fd: number) =>
  orUndefined(() => inodeOf(fstatSync(fd, { bigint: true })))

/**
 * A folder's times are left out, because our own files in it move them too. A file is known by
 * its change time, which a writer cannot put back.
 */
const fingerprintOf = (info: BigIntStats) =>
  info.isDirectory() ? `${info.mode}` : `${info.size}:${info.ctimeNs}`
