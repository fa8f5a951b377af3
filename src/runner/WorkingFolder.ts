// The folder in which a program with tools works.
import { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { type InvalidInput, usage } from "../core/Errors.js"
import { Host } from "../core/Host.js"
import * as Places from "../core/Places.js"

/** Gives the host as the program sees it, with `folder` as its working folder. */
export const hostIn = Effect.fnUntraced(function* (
  folder: string | undefined,
): Effect.fn.Return<Host["Type"], InvalidInput, Host | FileSystem> {
  const host = yield* Host
  if (folder === undefined) return host
  const fs = yield* FileSystem
  const cwd = Places.expand(host, folder)
  // Without this check, `spawn` would report a missing folder as a missing program.
  const info = yield* Effect.option(fs.stat(cwd))
  const isFolder = Option.isSome(info) && info.value.type === "Directory"
  if (!isFolder) return yield* usage(`cwd: ${cwd} is not a folder.`)
  return { ...host, cwd, env: { ...host.env, PWD: cwd } }
})
