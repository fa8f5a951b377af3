// Whether anything in the caller's working folder changed.
import { type BigIntStats, fstatSync } from "node:fs"
import { lstat, readdir } from "node:fs/promises"
import * as Path from "node:path"
import type { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import { InvalidInput } from "../../core/Errors.js"
import * as Files from "../../core/Files.js"
import { Host } from "../../core/Host.js"
import * as Places from "../../core/Places.js"
import { orUndefined } from "../../core/Try.js"
import * as Check from "./Check.js"

/** What tells each entry's state, by its path from the working folder. */
export type Footprint = ReadonlyMap<string, string>

const maxEntries = 200_000

const inodeOf = (info: BigIntStats | undefined) => info && `${info.dev}:${info.ino}`

// A folder's own times move with what is in it, ours too. A file's change time cannot be put back.
const stateOf = (info: BigIntStats) =>
  info.isDirectory() ? `${info.mode}` : `${info.size}:${info.ctimeNs}`

export const take: Effect.Effect<Footprint, InvalidInput, Host | FileSystem> = Effect.gen(
  function* () {
    const host = yield* Host
    // We write these ourselves: our state, the runs' folders, and the files that our output is sent to.
    const state = yield* Files.realPathOf(Places.stateFolder(host))
    const outputs = [1, 2].map((fd) => inodeOf(orUndefined(() => fstatSync(fd, { bigint: true }))))
    const isOurs = (path: string) =>
      path === state || /^lanekeeper-\d+-\d+-/.test(Path.basename(path))

    const found = new Map<string, string>()
    const folders = [host.cwd]
    // The loop also visits what it appends. `FileSystem` would follow links.
    for (const folder of folders) {
      const names = yield* Effect.promise(() => readdir(folder).catch(() => []))
      const paths = names.map((name) => Path.join(folder, name)).filter((path) => !isOurs(path))
      if (found.size + paths.length > maxEntries) {
        const guidance = `The probe compares its working folder before and after, and ${host.cwd} has over ${maxEntries} entries. Run it in a smaller one.`
        return yield* new InvalidInput({ reason: "input_too_large", guidance })
      }
      const look = async (path: string) => ({
        path,
        info: await lstat(path, { bigint: true }).catch(() => undefined),
      })
      for (const { path, info } of yield* Effect.promise(() => Promise.all(paths.map(look)))) {
        if (info === undefined || outputs.includes(inodeOf(info))) continue
        found.set(Path.relative(host.cwd, path), stateOf(info))
        if (info.isDirectory()) folders.push(path)
      }
    }
    return found
  },
)

export const compare = (before: Footprint, after: Footprint): Check.Check => {
  const changed = [...new Set([...before.keys(), ...after.keys()])].filter(
    (path) => before.get(path) !== after.get(path),
  )
  if (changed.length === 0)
    return Check.pass("working_folder", `its ${after.size} entries are unchanged`)
  const more = changed.length > 3 ? ` and ${changed.length - 3} more` : ""
  return Check.fail(
    "working_folder",
    `${changed.slice(0, 3).join(", ")}${more} changed, by the lane or by another program`,
  )
}
