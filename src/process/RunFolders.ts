// The runs' folders in TMPDIR. A name tells its owner and its run, so that a folder is all that `sweep` needs.
import { lstat } from "node:fs/promises"
import * as Path from "node:path"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { ResourceFailed } from "../core/Errors.js"
import * as Files from "../core/Files.js"
import { Host } from "../core/Host.js"
import * as Owner from "../core/Owner.js"
import type { Identity } from "../core/ProcStat.js"
import * as Marker from "./Marker.js"

export interface Run {
  readonly folder: string
  readonly requestId: string
  readonly owner: Identity
  /** `unknown` in another PID namespace or on another machine. Nothing of a run from an `earlier_boot` can be running. */
  readonly state: "alive" | "dead" | "earlier_boot" | "unknown"
}

export const unavailable = (host: Host["Type"]) => (cause: unknown) =>
  new ResourceFailed({
    reason: "temp_unavailable",
    guidance: `Cannot write in ${host.tmp} (${Files.describe(cause)}). Set TMPDIR to a writable folder with free space.`,
  })

const root = Effect.flatMap(Effect.all([Host, FileSystem]), ([host, fs]) =>
  Effect.mapError(fs.realPath(host.tmp), unavailable(host)),
)

export const pathFor = (requestId: string) =>
  Effect.zipWith(root, Owner.self, (tmp, owner) =>
    Path.join(tmp, `lanekeeper-${owner}-${requestId}`),
  )

const name = /^lanekeeper-((\d+)-(\d+)-[\da-f]{8}-\d+)-([\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})$/

const examine = Effect.fnUntraced(function* (folder: string) {
  const host = yield* Host
  const [, owner = "", pid, start, requestId = ""] = name.exec(Path.basename(folder)) ?? []
  // Anyone can make a name in a shared TMPDIR, and `FileSystem` would follow a link.
  const info = yield* Effect.tryPromise(() => lstat(folder))
  if (!info.isDirectory() || info.uid !== host.uid) return yield* Option.none()
  // To sweep the run that we are part of would end us halfway.
  const liveness = requestId === host.env[Marker.variable] ? "alive" : yield* Owner.liveness(owner)
  const state =
    liveness === "unknown" && (yield* Owner.predatesBoot(owner, info.mtime))
      ? "earlier_boot"
      : liveness
  const run: Run = { folder, requestId, owner: { pid: Number(pid), start: Number(start) }, state }
  return run
}, Effect.option)

/** This user's runs, other than those of this process. */
export const ofOthers = Effect.gen(function* () {
  const tmp = yield* root
  const names = yield* Effect.mapError(
    (yield* FileSystem).readDirectory(tmp),
    unavailable(yield* Host),
  )
  const own = `lanekeeper-${yield* Owner.self}-`
  const folders = names.filter((entry) => name.test(entry) && !entry.startsWith(own))
  return Arr.getSomes(yield* Effect.forEach(folders, (entry) => examine(Path.join(tmp, entry))))
})
