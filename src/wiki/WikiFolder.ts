// Files in the wiki, by their path from its root. No link in it is ever followed.
// Reads are synchronous, which for thousands of small files is several times faster.
import { lstatSync, readdirSync, readFileSync, renameSync, rmdirSync } from "node:fs"
import * as Path from "node:path"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { ResourceFailed } from "../core/Errors.js"
import * as Files from "../core/Files.js"
import { orUndefined } from "../core/Try.js"

/** Where our own files live in a wiki. */
export const ownFolder = ".lanekeeper"

/** Above the index and the record of the largest wiki that we take. */
const maxBytes = 256 * 1024 * 1024

export const writeFailed = (path: string) => (cause: unknown) =>
  new ResourceFailed({
    reason: "write_failed",
    guidance: `Cannot update ${path} (${Files.describe(cause)}). Mend that and sync again: nothing finished is lost.`,
  })

/** `blocked`: a link, a folder or a huge file is at the path, or something other than a folder on the way to it. */
export type Found = Buffer | "absent" | "blocked"

const find = (wiki: string, path: string): Found => {
  const parts = path.split("/")
  let at = wiki
  for (const [index, part] of parts.entries()) {
    at += `/${part}`
    const info = lstatSync(at, { throwIfNoEntry: false })
    if (info === undefined) return "absent"
    if (index < parts.length - 1 ? !info.isDirectory() : !info.isFile() || info.size > maxBytes)
      return "blocked"
  }
  return readFileSync(at)
}

/** Synchronous calls on a file, which leave another writer next to no time between them. */
export const inOneStep = <A>(file: string, calls: () => A): Effect.Effect<A, ResourceFailed> =>
  Effect.try({ try: calls, catch: writeFailed(file) })

export const look = (wiki: string, path: string): Effect.Effect<Found, ResourceFailed> =>
  inOneStep(`${wiki}/${path}`, () => find(wiki, path))

/** One of our own files, at which nothing else may stand. Empty if it is not there. */
export const readOwn = (wiki: string, path: string): Effect.Effect<Buffer, ResourceFailed> =>
  Effect.flatMap(look(wiki, path), (found) =>
    found === "blocked"
      ? writeFailed(Path.join(wiki, path))(
          `a link, a folder or a file over ${maxBytes >> 20} MiB is in its way`,
        )
      : Effect.succeed(found === "absent" ? Buffer.alloc(0) : found),
  )

/** Makes our folder, without the drafts that a killed sync left in it. */
export const prepare = Effect.fnUntraced(
  function* (wiki: string) {
    const fs = yield* FileSystem
    const folder = Path.join(wiki, ownFolder)
    yield* fs.makeDirectory(folder, { recursive: true })
    for (const name of (yield* fs.readDirectory(folder)).filter(Files.isDraft))
      yield* fs.remove(Path.join(folder, name))
  },
  (effect, wiki) => Effect.mapError(effect, writeFailed(Path.join(wiki, ownFolder))),
)

export const write = (
  wiki: string,
  path: string,
  content: Uint8Array | string,
  options?: { durable: boolean },
) =>
  Effect.mapError(
    Files.replace(Path.join(wiki, path), content, {
      ...options,
      drafts: Path.join(wiki, ownFolder),
    }),
    writeFailed(Path.join(wiki, path)),
  )

/** The file that is to replace the one at `path`. It lies in our own folder, where the next sync clears it away. */
export const draft = (
  wiki: string,
  path: string,
  content: Uint8Array,
  options?: { durable: boolean },
): Effect.Effect<string, ResourceFailed, FileSystem | Scope.Scope> =>
  Effect.mapError(
    Files.draft(Path.join(wiki, path), content, { ...options, drafts: Path.join(wiki, ownFolder) }),
    writeFailed(Path.join(wiki, path)),
  )

const isSame = (a: Found, b: Found) =>
  typeof a === "string" || typeof b === "string" ? a === b : a.equals(b)

/** Writes a file unless someone has changed it since it was `found`, and says whether it did. */
export const writeOver = (
  wiki: string,
  path: string,
  found: Found,
  content: Uint8Array,
): Effect.Effect<boolean, ResourceFailed, FileSystem> => {
  const file = Path.join(wiki, path)
  const putInPlace = (name: string) =>
    inOneStep(file, () => {
      const untouched = isSame(find(wiki, path), found)
      if (untouched) renameSync(name, file)
      return untouched
    })
  return Effect.scoped(Effect.flatMap(draft(wiki, path, content), putInPlace))
}

/** Removes a file, and the folders that this leaves empty. */
export const remove = Effect.fnUntraced(function* (wiki: string, path: string) {
  const file = Path.join(wiki, path)
  yield* Effect.mapError((yield* FileSystem).remove(file), writeFailed(file))
  yield* Effect.sync(() => {
    for (let folder = Path.dirname(file); folder !== wiki; folder = Path.dirname(folder))
      orUndefined(() => rmdirSync(folder))
  })
})

const otherCase = (name: string) =>
  name === name.toUpperCase() ? name.toLowerCase() : name.toUpperCase()

/** Whether `a.md` and `A.md` would be one file here, as on macOS and on Windows drives. It writes nothing. */
export const ignoresCase = (folder: string): Effect.Effect<boolean> =>
  Effect.suspend(() => {
    const names = orUndefined(() => readdirSync(folder)) ?? []
    const other = names.map(otherCase).find((name) => !names.includes(name))
    if (other !== undefined)
      return Effect.succeed(orUndefined(() => lstatSync(Path.join(folder, other))) !== undefined)
    return folder === Path.dirname(folder)
      ? Effect.succeed(false)
      : ignoresCase(Path.dirname(folder))
  })
