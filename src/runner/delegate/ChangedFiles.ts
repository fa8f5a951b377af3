// Finds the files that a turn changed, by comparing the working folder before and after it. An
// agent's own reports would miss what its commands wrote, and git's status what it committed.
import * as Path from "node:path"
import type { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { Host } from "../../core/Host.js"
import { Git, splitOnNul } from "../../process/Git.js"
import * as FolderSnapshot from "../FolderSnapshot.js"

type Services = Host | FileSystem

/** The agent may have changed the repository's settings, so git must run no program of theirs. */
const listIgnored = [
  ...["-c", "core.fsmonitor=false", "ls-files", "-z"],
  ...["--others", "--ignored", "--exclude-standard", "--directory"],
]

const snapshot: Effect.Effect<
  Option.Option<FolderSnapshot.FolderSnapshot>,
  never,
  Services
> = Effect.gen(function* () {
  const { cwd } = yield* Host
  const git = yield* Git
  // Outside a repository, and without git, nothing is ignored.
  const listed = yield* Effect.orElseSucceed(git.text(cwd, listIgnored), () => "")
  const ignored = new Set(splitOnNul(listed).map((path) => path.replace(/\/$/, "")))
  return yield* FolderSnapshot.take(
    (path) => ignored.has(path) || [".git", "node_modules"].includes(Path.basename(path)),
  )
}).pipe(Effect.provide(Git.layer))

/** Notes the folder's state, and gives an effect that lists the files that have changed since. */
export const track: Effect.Effect<
  Effect.Effect<ReadonlyArray<string>, never, Services>,
  never,
  Services
> = Effect.map(snapshot, (before) =>
  Effect.gen(function* () {
    const after = yield* snapshot
    const changes = Option.zipWith(before, after, FolderSnapshot.changes)
    if (Option.isSome(changes)) return changes.value.filter((path) => !path.endsWith("/"))
    yield* Effect.logWarning(
      `The folder has over ${FolderSnapshot.maxEntries} entries, so the changed files are not known.`,
    )
    return []
  }),
)
