// The folders in which an agent may name a path.
import { FileSystem } from "@effect/platform/FileSystem"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { type InvalidInput, usage } from "../core/Errors.js"
import * as Files from "../core/Files.js"
import { Host } from "../core/Host.js"
import { expand } from "../core/Places.js"

const make = Effect.fnUntraced(function* (named: ReadonlyArray<string>) {
  const fs = yield* FileSystem
  const host = yield* Host
  const folders = yield* Effect.forEach(named.length > 0 ? named : [host.cwd], (root) =>
    fs.realPath(expand(host, root)).pipe(
      Effect.tap((folder) => fs.readDirectory(folder)),
      Effect.mapError((cause) =>
        usage(`--root ${root} is not a folder that can be read (${Files.describeError(cause)}).`),
      ),
    ),
  )
  const resolve = Effect.fnUntraced(
    function* (argument: string, path: string) {
      const real = yield* Files.realPathOf(expand(host, path))
      if (folders.some((folder) => Files.isInside(folder, real))) return real
      return yield* usage(
        `${argument} (${path}) leads outside ${folders.join(" and ")}. A person can allow another folder with --root.`,
      )
    },
    Effect.provideService(FileSystem, fs),
  )
  return { folders, resolve }
})

export class Roots extends Context.Tag("lanekeeper/Roots")<
  Roots,
  {
    readonly folders: ReadonlyArray<string>
    /**
     * The real path, without symbolic links or `..`, if it lies in a root. Use this path and not
     * the given one, because this is the one that was checked.
     */
    readonly resolve: (argument: string, path: string) => Effect.Effect<string, InvalidInput>
  }
>() {
  /** With no folder named, the working folder is the one root. */
  static readonly layerWith = (
    named: ReadonlyArray<string>,
  ): Layer.Layer<Roots, InvalidInput, FileSystem | Host> => Layer.effect(Roots, make(named))
}
