// The supervisor's reads and writes in a run's folder.
import { readdir } from "node:fs/promises"
import * as Path from "node:path"
import type { PlatformError } from "@effect/platform/Error"
import type { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { type Entry, maxOutputBytes } from "../core/Launch.js"

export const write = (
  fs: FileSystem,
  entries: ReadonlyArray<Entry>,
): Effect.Effect<void, PlatformError> =>
  Effect.forEach(
    entries,
    Effect.fnUntraced(function* (entry) {
      const folder = entry._tag === "Folder" ? entry.path : Path.dirname(entry.path)
      yield* fs.makeDirectory(folder, { recursive: true, mode: 0o700 })
      if (entry._tag === "Link") yield* fs.symlink(entry.target, entry.path)
      if (entry._tag === "File") {
        yield* fs.writeFileString(entry.path, entry.content, {
          mode: entry.content.startsWith("#!") ? 0o700 : 0o600,
        })
      }
    }),
    { discard: true },
    // A write that outlived an interruption could bring back the folder after its removal.
  ).pipe(Effect.uninterruptible)

export const survey = (
  fs: FileSystem,
  folder: string,
): Effect.Effect<ReadonlyArray<Entry>, Error> =>
  Effect.gen(function* () {
    // `FileSystem` follows links, and a credential must not be read through ours.
    const found = yield* Effect.tryPromise(() => readdir(folder, { withFileTypes: true }))
    const entries: Array<Entry> = []
    for (const item of found) {
      const path = Path.join(folder, item.name)
      if (item.isDirectory()) entries.push(...(yield* survey(fs, path)))
      else if (item.isSymbolicLink())
        entries.push({ _tag: "Link", path, target: yield* fs.readLink(path) })
      else entries.push({ _tag: "File", path, content: yield* fs.readFileString(path) })
    }
    return entries
  })

export const read = (fs: FileSystem, path: string): Effect.Effect<Option.Option<string>> =>
  Effect.gen(function* () {
    const { type, size } = yield* fs.stat(path)
    const trusted = type === "File" && size <= maxOutputBytes && (yield* fs.realPath(path)) === path
    return trusted ? Option.some(yield* fs.readFileString(path)) : Option.none()
  }).pipe(Effect.orElseSucceed(Option.none))
