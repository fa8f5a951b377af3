// The folders that `--dir` names, each with its task list and its log.
import * as Path from "node:path"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { type InvalidInput, usage } from "../../core/Errors.js"
import * as Field from "../../core/Field.js"
import { Host } from "../../core/Host.js"
import * as Input from "../../core/Input.js"
import { expand } from "../../core/Places.js"

export const Options = Schema.Struct({
  dir: Field.repeatedFlag("FOLDER", "The folder of a loop that works through a task list"),
  tasks: Field.flag("FILE", Field.Text, "Its task list, in JSON or Markdown (the usual names)"),
  log: Field.flag("FILE", Field.Text, "Its output, whose end shows a spent quota or a sign-out"),
})
export type Options = typeof Options.Type

/** Each path is absolute, and has no symbolic link in it. */
export interface Target {
  readonly folder: string
  readonly tasks: string | undefined
  readonly log: string | undefined
}

const realPathOf = Effect.fnUntraced(function* (path: string, type: "File" | "Directory") {
  const fs = yield* FileSystem
  const info = yield* Effect.mapError(fs.stat(path), Input.unreadable(path))
  if (info.type !== type)
    return yield* usage(`${path} is not a ${type === "File" ? "file" : "folder"}.`)
  return yield* Effect.mapError(fs.realPath(path), Input.unreadable(path))
})

/** A file is looked for in the loop's folder, and for a single loop in the working folder too. */
const findFile = Effect.fnUntraced(function* (folder: string, isAlone: boolean, given?: string) {
  if (given === undefined) return undefined
  const host = yield* Host
  const inFolder = realPathOf(expand(host, given, folder), "File")
  if (!isAlone) return yield* inFolder
  const here = realPathOf(expand(host, given), "File")
  return yield* Effect.catchAll(inFolder, (error) => Effect.orElseFail(here, () => error))
})

/** Gives no target if `dir` names none, and the command is then about joelclaw's loops. */
export const resolve = Effect.fnUntraced(function* ({
  dir = [],
  tasks,
  log,
}: Options): Effect.fn.Return<ReadonlyArray<Target>, InvalidInput, FileSystem | Host> {
  const host = yield* Host
  const named = Arr.ensure(dir)
  const folders = Arr.dedupe(
    yield* Effect.forEach(named, (path) => realPathOf(expand(host, path), "Directory")),
  )
  const files = [tasks, log].filter((path) => path !== undefined)
  if (folders.length === 0 && files.length > 0) return yield* usage("--tasks and --log need --dir.")
  if (folders.length > 1 && files.some((path) => Path.isAbsolute(path) || path.startsWith("~"))) {
    return yield* usage("With several --dir, --tasks and --log are relative to each folder.")
  }
  return yield* Effect.forEach(folders, (folder) =>
    Effect.all({
      folder: Effect.succeed(folder),
      tasks: findFile(folder, folders.length === 1, tasks),
      log: findFile(folder, folders.length === 1, log),
    }),
  )
})
