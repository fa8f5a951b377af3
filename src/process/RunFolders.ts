// The runs' folders in TMPDIR, as a supervisor names, finds, fills and reads them. A folder's name
// holds its owner and its run's id, so a sweep needs nothing but the folder. The guardian makes the
// folder, and `FolderCleanup` removes it.
import type { Stats } from "node:fs"
import { lstat, readdir } from "node:fs/promises"
import * as Path from "node:path"
import type { PlatformError } from "@effect/platform/Error"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Arr from "effect/Array"
import type { UnknownException } from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { ResourceFailed } from "../core/Errors.js"
import * as Files from "../core/Files.js"
import { Host } from "../core/Host.js"
import * as Owner from "../core/Owner.js"
import { type Entry, maxOutputBytes } from "../core/ProcessSpec.js"
import type { Identity } from "../core/ProcStat.js"
import * as Marker from "./Marker.js"

/** A run that has a folder in TMPDIR. */
export interface Run {
  readonly folder: string
  readonly requestId: string
  /** The run's supervisor. */
  readonly owner: Identity
  /**
   * Whether the owner still runs. That is `unknown` for one in another PID namespace or on another
   * machine. No process of a run from an `earlier_boot` can be running.
   */
  readonly state: "alive" | "dead" | "earlier_boot" | "unknown"
}

export const tempUnavailable = (host: Host["Type"], cause: unknown): ResourceFailed =>
  new ResourceFailed({
    reason: "temp_unavailable",
    guidance: `Cannot write in ${host.tmp} (${Files.describeError(cause)}). Set TMPDIR to a writable folder with free space.`,
    cause,
  })

const realTmp: Effect.Effect<string, ResourceFailed, Host | FileSystem> = Effect.gen(function* () {
  const host = yield* Host
  const fs = yield* FileSystem
  return yield* Effect.mapError(fs.realPath(host.tmp), (cause) => tempUnavailable(host, cause))
})

/** Gives the path for the folder of a run of this process. */
export const pathFor = Effect.fnUntraced(function* (
  requestId: string,
): Effect.fn.Return<string, ResourceFailed, Host | FileSystem> {
  const tmp = yield* realTmp
  const owner = yield* Owner.self
  return Path.join(tmp, `lanekeeper-${owner}-${requestId}`)
})

/** It captures the owner, the owner's pid, the owner's start time, and the run's id. */
const folderName =
  /^lanekeeper-((\d+)-(\d+)-[\da-f]{8}-\d+)-([\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})$/

const stateOfOwner = Effect.fnUntraced(function* (
  owner: string,
  folderInfo: Stats,
): Effect.fn.Return<Run["state"]> {
  const liveness = yield* Owner.liveness(owner)
  if (liveness !== "unknown") return liveness
  const predatesBoot = yield* Owner.predatesBoot(owner, folderInfo.mtime)
  return predatesBoot ? "earlier_boot" : "unknown"
})

/** Gives `None` unless the path is a real folder of this user's. */
const runAt = Effect.fnUntraced(function* (
  folder: string,
): Effect.fn.Return<Option.Option<Run>, never, Host> {
  const host = yield* Host
  // Anyone can make such a name in a shared TMPDIR, and `FileSystem` would follow a link.
  const found = yield* Effect.option(Effect.tryPromise(() => lstat(folder)))
  const info = Option.getOrUndefined(found)
  if (!info?.isDirectory() || info.uid !== host.uid) return Option.none()

  const [, owner = "", pid, start, requestId = ""] = folderName.exec(Path.basename(folder)) ?? []
  // A run that started us counts as alive, because a sweep of it would end us halfway.
  const startedUs = requestId === host.env[Marker.variable]
  const state = startedUs ? "alive" : yield* stateOfOwner(owner, info)
  return Option.some({
    folder,
    requestId,
    owner: { pid: Number(pid), start: Number(start) },
    state,
  })
})

/** Lists this user's runs, other than those of this process. */
export const listOthers: Effect.Effect<Array<Run>, ResourceFailed, Host | FileSystem> = Effect.gen(
  function* () {
    const host = yield* Host
    const fs = yield* FileSystem
    const tmp = yield* realTmp
    const names = yield* fs
      .readDirectory(tmp)
      .pipe(Effect.mapError((cause) => tempUnavailable(host, cause)))
    const self = yield* Owner.self
    const isOfAnother = (name: string) =>
      folderName.test(name) && !name.startsWith(`lanekeeper-${self}-`)
    const folders = names.filter(isOfAnother).map((name) => Path.join(tmp, name))
    const runs = yield* Effect.forEach(folders, (folder) => runAt(folder))
    return Arr.getSomes(runs)
  },
)

const writeEntry = Effect.fnUntraced(function* (
  fs: FileSystem,
  entry: Entry,
): Effect.fn.Return<void, PlatformError> {
  const folder = entry._tag === "Folder" ? entry.path : Path.dirname(entry.path)
  yield* fs.makeDirectory(folder, { recursive: true, mode: 0o700 })
  if (entry._tag === "Link") yield* fs.symlink(entry.target, entry.path)
  if (entry._tag === "File") {
    const isScript = entry.content.startsWith("#!")
    yield* fs.writeFileString(entry.path, entry.content, { mode: isScript ? 0o700 : 0o600 })
  }
})

/** This is uninterruptible, because a late write could bring the folder back after its removal. */
export const writeEntries = (
  fs: FileSystem,
  entries: ReadonlyArray<Entry>,
): Effect.Effect<void, PlatformError> =>
  Effect.forEach(entries, (entry) => writeEntry(fs, entry), { discard: true }).pipe(
    Effect.uninterruptible,
  )

/** Lists the files and links in a folder and below it. */
export const listEntries = (
  fs: FileSystem,
  folder: string,
): Effect.Effect<ReadonlyArray<Entry>, PlatformError | UnknownException> =>
  Effect.gen(function* () {
    // `FileSystem` follows links, and a credential must not be read through one of ours.
    const items = yield* Effect.tryPromise(() => readdir(folder, { withFileTypes: true }))
    const entries: Array<Entry> = []
    for (const item of items) {
      const path = Path.join(folder, item.name)
      if (item.isDirectory()) {
        const below = yield* listEntries(fs, path)
        entries.push(...below)
      } else if (item.isSymbolicLink()) {
        const target = yield* fs.readLink(path)
        entries.push({ _tag: "Link", path, target })
      } else {
        const content = yield* fs.readFileString(path)
        entries.push({ _tag: "File", path, content })
      }
    }
    return entries
  })

/**
 * Reads a file that a child could have replaced. It gives `None` unless the path is an ordinary
 * file, is reached through no link, and is within the output limit.
 */
export const readFile = (fs: FileSystem, path: string): Effect.Effect<Option.Option<string>> =>
  Effect.gen(function* () {
    const { type, size } = yield* fs.stat(path)
    if (type !== "File" || size > maxOutputBytes) return Option.none()
    const realPath = yield* fs.realPath(path)
    if (realPath !== path) return Option.none()
    return yield* Effect.asSome(fs.readFileString(path))
  }).pipe(Effect.orElseSucceed(Option.none))
