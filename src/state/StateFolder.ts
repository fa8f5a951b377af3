// The private folder that holds everything that lanekeeper remembers between runs.
import * as Path from "node:path"
import type { PlatformError } from "@effect/platform/Error"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Stream from "effect/Stream"
import { ResourceFailed } from "../core/Errors.js"
import * as Files from "../core/Files.js"
import { Host } from "../core/Host.js"
import * as Places from "../core/Places.js"

const isNotFound = (error: PlatformError) =>
  error._tag === "SystemError" && error.reason === "NotFound"

const folderAt = (root: string, fs: FileSystem): StateFolder["Type"] => {
  const pathOf = (path: string) => Path.join(root, path)
  const unavailable = (cause: PlatformError) =>
    new ResourceFailed({
      reason: "state_unavailable",
      guidance: `Cannot use the state folder ${root} (${Files.describeError(cause)}). Repair it, or set LANEKEEPER_STATE_DIR.`,
      cause,
    })

  return {
    pathOf,
    stream: (path) => {
      const bytes = fs.stream(pathOf(path), { chunkSize: 256 * 1024, bufferSize: 2 })
      return Stream.catchAll(bytes, (error) =>
        isNotFound(error) ? Stream.empty : Stream.fail(unavailable(error)),
      )
    },
    use: (path, work) => {
      const absolute = pathOf(path)
      return fs.makeDirectory(Path.dirname(absolute), { recursive: true, mode: 0o700 }).pipe(
        Effect.andThen(() => work(absolute, fs)),
        Effect.catchTag("SystemError", "BadArgument", unavailable),
        Effect.provideService(FileSystem, fs),
      )
    },
  }
}

/**
 * The folder in which the default ledger, slots and stores keep their files. Every `path` is
 * relative to it, such as `pins/codex.json`.
 */
export class StateFolder extends Context.Tag("lanekeeper/StateFolder")<
  StateFolder,
  {
    /** Gives the absolute path, without touching the disk. */
    readonly pathOf: (path: string) => string
    /** Streams a file's bytes. The stream is empty if there is no file, and nothing is created. */
    readonly stream: (path: string) => Stream.Stream<Uint8Array, ResourceFailed>
    /**
     * Makes the path's parent folders, readable by this user only, and then runs `work` on the
     * absolute path. `work` gets the file system as an argument and as a service. Each of its
     * `PlatformError`s must become a `ResourceFailed` with the reason `state_unavailable`.
     */
    readonly use: <A>(
      path: string,
      work: (
        absolute: string,
        fs: FileSystem,
      ) => Effect.Effect<A, PlatformError | ResourceFailed, FileSystem>,
    ) => Effect.Effect<A, ResourceFailed>
  }
>() {
  /** The folder is `LANEKEEPER_STATE_DIR` or the usual place, and is made at its first use. */
  static readonly layer: Layer.Layer<StateFolder, never, Host | FileSystem> = Layer.effect(
    StateFolder,
    Effect.zipWith(Host, FileSystem, (host, fs) => folderAt(Places.stateFolder(host), fs)),
  )
}
