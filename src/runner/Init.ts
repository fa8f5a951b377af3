// The `init` job, which writes a configuration for the agent CLIs that are on PATH. It runs none.
import * as Path from "node:path"
import type { PlatformError } from "@effect/platform/Error"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { type InvalidInput, LaneUnavailable, ResourceFailed, usage } from "../core/Errors.js"
import * as Field from "../core/Field.js"
import * as Files from "../core/Files.js"
import { Host } from "../core/Host.js"
import * as Places from "../core/Places.js"
import type { Outcome } from "../core/Result.js"
import * as Programs from "../lanes/Programs.js"
import * as Registry from "../lanes/Registry.js"
import * as Binary from "./Binary.js"
import * as Credentials from "./Credentials.js"

export const Options = Schema.Struct({
  force: Field.toggle("Replace a configuration that is there, and keep a copy of it"),
  /** The file to write. The default is `LANEKEEPER_CONFIG`, or else the usual file. */
  path: Schema.optional(Field.Text),
})
export type Options = typeof Options.Type

export type Initialised = Outcome<
  {
    readonly path: string
    /** The lanes that were found, in their fallback order. */
    readonly lanes: ReadonlyArray<string>
  },
  {
    /** The full path of each lane's program. */
    readonly programs: Readonly<Record<string, string>>
    /** The copy of the configuration that was replaced. */
    readonly backup: string | null
  }
>

const hasSignIn = (kind: string) =>
  Registry.withKind(Registry.unconfigured(kind)).pipe(
    Effect.flatten,
    Effect.flatMap((lane) => Credentials.find(lane)),
    Effect.match({ onSuccess: ({ access }) => access.store !== "none", onFailure: () => false }),
  )

const noneFound = (): LaneUnavailable =>
  new LaneUnavailable({
    reason: "command_not_found",
    guidance: `No agent CLI is on PATH, so nothing was written. Install one of ${Programs.names.join(", ")}, and sign in to it.`,
    command: Programs.all.find(({ install }) => install)?.install ?? null,
  })

/** Gives the path of the copy. An earlier copy is never replaced. */
const backUp = Effect.fnUntraced(function* (
  path: string,
): Effect.fn.Return<string, PlatformError, FileSystem> {
  const fs = yield* FileSystem
  let backup = `${path}.bak`
  for (let count = 2; yield* fs.exists(backup); count++) backup = `${path}.bak${count}`
  yield* fs.copyFile(path, backup)
  return backup
})

const write = Effect.fnUntraced(function* (path: string, text: string, force: boolean) {
  const fs = yield* FileSystem
  if (!(yield* fs.exists(path))) {
    yield* fs.makeDirectory(Path.dirname(path), { recursive: true })
    // A lane's `env` may come to hold a key.
    yield* fs.writeFileString(path, text, { flag: "wx", mode: 0o600 })
    return null
  }
  if (!force) return yield* usage(`${path} is there already. To replace it, add --force.`)
  const backup = yield* backUp(path)
  // The file may be a symbolic link into the user's dotfiles.
  yield* Files.replace(yield* fs.realPath(path), text)
  return backup
})

export const run = Effect.fn("Init.run")(function* (
  options: Options,
): Effect.fn.Return<
  Initialised,
  InvalidInput | LaneUnavailable | ResourceFailed,
  Host | FileSystem | Registry.CustomKinds
> {
  const host = yield* Host
  const named = options.path ?? (host.env.LANEKEEPER_CONFIG || undefined)
  const path = named === undefined ? Places.usualConfig(host) : Places.expand(host, named)
  const programs = yield* Binary.findAgents
  const found = Object.keys(programs)
  if (found.length === 0) return yield* noneFound()

  // A lane that is signed out would cost every prompt a launch, so those come last.
  const lanes = Arr.union(yield* Effect.filter(found, hasSignIn), found)
  const settings = Object.fromEntries(lanes.map((name) => [name, { bin: programs[name] }]))
  const text = `${JSON.stringify({ version: 1, default_lanes: lanes, lanes: settings }, null, 2)}\n`
  const backup = yield* write(path, text, options.force === true).pipe(
    Effect.catchTag("SystemError", "BadArgument", (cause) => {
      const guidance = `Cannot write ${path} (${Files.describeError(cause)}).`
      return new ResourceFailed({ reason: "write_failed", guidance, cause })
    }),
  )
  return { lane: null, data: { path, lanes }, evidence: { programs, backup } }
})
