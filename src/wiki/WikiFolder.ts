// Files in the wiki, by their path from its root. No link in it is ever followed.
import { lstatSync, rmdirSync } from "node:fs"
import * as Path from "node:path"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { ResourceFailed } from "../core/Errors.js"
import * as Files from "../core/Files.js"
import { orUndefined } from "../core/Try.js"

/** Where our own files live in a wiki. */
export const ownFolder = ".lanekeeper"

export const writeFailed = (path: string) => (cause: unknown) =>
  new ResourceFailed({
    reason: "write_failed",
    guidance: `Cannot update ${path} (${Files.describe(cause)}). Mend that and sync again: nothing finished is lost.`,
  })

/** `blocked`: a link or a folder is at the path, or something other than a folder on the way to it. */
const kindOf = (wiki: string, path: string): "absent" | "file" | "blocked" => {
  const parts = path.split("/")
  for (let depth = 1; depth <= parts.length; depth++) {
    const info = lstatSync(Path.join(wiki, ...parts.slice(0, depth)), { throwIfNoEntry: false })
    if (info === undefined) return "absent"
    if (depth === parts.length ? !info.isFile() : !info.isDirectory()) return "blocked"
  }
  return "file"
}

export const look = Effect.fnUntraced(function* (wiki: string, path: string) {
  const file = Path.join(wiki, path)
  const kind = yield* Effect.try({ try: () => kindOf(wiki, path), catch: writeFailed(file) })
  return kind === "file" ? yield* Effect.mapError((yield* FileSystem).readFile(file), writeFailed(file)) : kind
})

/** One of our own files, at which nothing else may stand. */
export const readOwn = (wiki: string, path: string) =>
  Effect.flatMap(look(wiki, path), (found) =>
    found === "blocked"
      ? writeFailed(Path.join(wiki, path))("a link or a folder is in its way")
      : Effect.succeed(found === "absent" ? Option.none() : Option.some(Buffer.from(found))),
  )

export const write = (wiki: string, path: string, content: Uint8Array | string) =>
  Effect.mapError(Files.replace(Path.join(wiki, path), content), writeFailed(Path.join(wiki, path)))

/** Removes a file, and the folders that this leaves empty. */
export const remove = Effect.fnUntraced(function* (wiki: string, path: string) {
  const file = Path.join(wiki, path)
  yield* Effect.mapError((yield* FileSystem).remove(file), writeFailed(file))
  yield* Effect.sync(() => {
    for (let folder = Path.dirname(file); folder !== wiki; folder = Path.dirname(folder))
      orUndefined(() => rmdirSync(folder))
  })
})

/** Whether `a.md` and `A.md` would be one file here, as on macOS and on Windows drives. */
export const ignoresCase = Effect.fnUntraced(
  function* (wiki: string) {
    const fs = yield* FileSystem
    yield* fs.makeDirectory(Path.join(wiki, ownFolder), { recursive: true })
    return yield* fs.exists(Path.join(wiki, ownFolder.toUpperCase()))
  },
  (effect, wiki) => Effect.mapError(effect, writeFailed(wiki)),
)
