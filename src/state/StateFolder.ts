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

const make: Effect.Effect<StateFolder["Type"], never, Host | FileSystem> = Effect.gen(function* () {
  const host = yield* Host
  const fs = yield* FileSystem
  const root = Places.stateFolder(host)
  const unavailable = (cause: PlatformError) =>
    new ResourceFailed({
      reason: "state_unavailable",
      guidance: `Cannot use the state folder ${root} (${Files.describe(cause)}). Repair it, or set LANEKEEPER_STATE_DIR.`,
    })
  const pathOf = (path: string) => Path.join(root, path)
  return StateFolder.of({
    pathOf,
    stream: (path) =>
      Stream.catchAll(fs.stream(pathOf(path), { chunkSize: 256 * 1024, bufferSize: 2 }), (error) =>
        error._tag === "SystemError" && error.reason === "NotFound"
          ? Stream.empty
          : Stream.fail(unavailable(error)),
      ),
    use: (path, work) =>
      fs.makeDirectory(Path.dirname(pathOf(path)), { recursive: true, mode: 0o700 }).pipe(
        Effect.andThen(() => work(pathOf(path), fs)),
        Effect.catchTag("SystemError", "BadArgument", unavailable),
        Effect.provideService(FileSystem, fs),
      ),
  })
})

/** The private folder that holds everything we remember between runs. It is made at first use. */
export class StateFolder extends Context.Tag("lanekeeper/StateFolder")<
  StateFolder,
  {
    readonly pathOf: (path: string) => string
    /** A file's bytes, or none if it is not there. Nothing is made. */
    readonly stream: (path: string) => Stream.Stream<Uint8Array, ResourceFailed>
    /** Works on a path in the folder, whose parents exist by then. */
    readonly use: <A>(
      path: string,
      work: (
        absolute: string,
        fs: FileSystem,
      ) => Effect.Effect<A, PlatformError | ResourceFailed, FileSystem>,
    ) => Effect.Effect<A, ResourceFailed>
  }
>() {
  static readonly layer: Layer.Layer<StateFolder, never, Host | FileSystem> = Layer.effect(
    StateFolder,
    make,
  )
}
