// Asks git about a folder in which an agent may be working, without getting in its way.
import * as Path from "node:path"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import type { Environment } from "../../core/Host.js"
import { Git, type Options } from "../../process/Git.js"
import { Unreadable } from "./Observation.js"

/** Our git has this variable set. It works in a loop's folder, and is no agent. */
export const observerVariable = "LANEKEEPER_ONLOOKER"

export const gitEnv: Environment = {
  [observerVariable]: "1",
  // Otherwise our `git status` could hold the index's lock while an agent tries to commit.
  GIT_OPTIONAL_LOCKS: "0",
}

/** A file monitor would be a daemon that we leave behind in the folder. */
const settings: Environment = {
  GIT_CONFIG_PARAMETERS: "'core.fsmonitor=false' 'core.quotePath=false' 'log.showSignature=false'",
}

export const withDefaults = (options: Options): Options => ({
  ...options,
  env: { ...gitEnv, ...settings, ...options.env },
  timeout: "10 seconds",
})

export const text = Effect.fnUntraced(function* (
  folder: string,
  args: ReadonlyArray<string>,
  options: Options = {},
): Effect.fn.Return<string, Unreadable, Git> {
  const git = yield* Git
  return yield* Effect.mapError(
    git.text(folder, args, withDefaults(options)),
    ({ guidance }) => new Unreadable({ message: guidance.replace(/\.+$/, "") }),
  )
})

export const lines = (
  folder: string,
  args: ReadonlyArray<string>,
): Effect.Effect<ReadonlyArray<string>, Unreadable, Git> =>
  Effect.map(text(folder, args), (output) => output.split("\n").filter((line) => line !== ""))

/** This does not ask git, so that a folder outside any repository needs none to be installed. */
export const isInRepository = Effect.fnUntraced(function* (
  folder: string,
): Effect.fn.Return<boolean, never, FileSystem> {
  const fs = yield* FileSystem
  const hasOwn = yield* Effect.isSuccess(fs.access(Path.join(folder, ".git")))
  const parent = Path.dirname(folder)
  return hasOwn || (parent !== folder && (yield* isInRepository(parent)))
})
