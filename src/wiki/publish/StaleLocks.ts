// The lock files that our own git leaves when it is killed outright, as by a power cut. A lock does not say whose it
// is. So each call that may take one keeps a note of when it ran, and a lock is removed only if it dates from a call
// that never finished and no git is at work in the checkout.
import * as Path from "node:path"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schedule from "effect/Schedule"
import { ResourceFailed } from "../../core/Errors.js"
import * as Files from "../../core/Files.js"
import { Host } from "../../core/Host.js"
import type { Completed } from "../../process/Git.js"
import * as WorkingFolders from "../../process/WorkingFolders.js"
import * as WikiFolder from "../WikiFolder.js"

/** A note's name ends in the time at which its call began. Its modification time is when the call was last alive. */
const notePrefix = "lanekeeper-running-"

/** Allows for the note's heartbeat, for the time that git is given to end, and for coarse file times. */
const slackMillis = 2000

/** Runs a git call under a note, which stays if git is killed. */
export const noted = Effect.fnUntraced(function* (
  gitFolder: string,
  call: Effect.Effect<Completed, ResourceFailed>,
): Effect.fn.Return<Completed, ResourceFailed, FileSystem> {
  const fs = yield* FileSystem
  const note = Path.join(gitFolder, `${notePrefix}${yield* Clock.currentTimeMillis}`)
  yield* Effect.mapError(fs.writeFileString(note, ""), WikiFolder.writeFailed(gitFolder))
  const heartbeat = Effect.flatMap(Clock.currentTimeMillis, (now) =>
    fs.utimes(note, new Date(now), new Date(now)),
  )
  const done = yield* Effect.raceFirst(
    call,
    Effect.forever(Effect.delay(Effect.ignore(heartbeat), "250 millis")),
  )
  const wasKilled = done.code === null || done.code > 128
  if (!wasKilled) yield* Effect.ignore(fs.remove(note))
  return done
})

export interface Repository {
  readonly wiki: string
  readonly gitFolder: string
  /** Where the branches are. It differs from `gitFolder` in a linked worktree. */
  readonly commonFolder: string
}

const modifiedAt = Effect.fnUntraced(function* (path: string) {
  const fs = yield* FileSystem
  const info = yield* Files.ifPresent(fs.stat(path))
  return Option.getOrUndefined(Option.flatMap(info, ({ mtime }) => mtime))?.getTime()
})

const locksIn = Effect.fnUntraced(function* ({ gitFolder, commonFolder }: Repository) {
  const fs = yield* FileSystem
  const locks: Array<string> = []
  for (const root of new Set([gitFolder, commonFolder])) {
    for (const part of ["", "objects", "refs", "reftable"]) {
      const folder = Path.join(root, part)
      const names = yield* Files.ifPresent(fs.readDirectory(folder, { recursive: part === "refs" }))
      for (const name of Option.getOrElse(names, () => [])) {
        if (name.endsWith(".lock")) locks.push(Path.join(folder, name))
      }
    }
  }
  return locks
})

const cannotRemove = (lock: string, why: string) =>
  new ResourceFailed({
    reason: "git_failed",
    guidance: `An interrupted publish may have left ${lock}, but ${why}. Publish again when no git is at work there.`,
  })

const removeLeftBy = Effect.fnUntraced(function* (repository: Repository, note: string) {
  const fs = yield* FileSystem
  const began = Number(Path.basename(note).slice(notePrefix.length))
  const ended = (yield* modifiedAt(note)) ?? began
  for (const lock of yield* locksIn(repository)) {
    const lockedAt = yield* modifiedAt(lock)
    if (lockedAt === undefined || lockedAt < began - slackMillis || lockedAt > ended + slackMillis)
      continue
    const { residents } = yield* Effect.mapError(
      WorkingFolders.within(repository.wiki, yield* Host),
      (cause) => cannotRemove(lock, `the processes cannot be listed (${cause})`),
    )
    const git = residents.find(({ name }) => /^git(-|$)/.test(name))
    if (git) return yield* cannotRemove(lock, `it may belong to the git with process id ${git.pid}`)
    // While we looked, its holder may have finished, and another git may have taken it.
    if ((yield* modifiedAt(lock)) === lockedAt) yield* fs.remove(lock, { force: true })
  }
  yield* fs.remove(note)
})

/** Removes the locks that an earlier publish left. It waits a moment for a git of that publish that is still ending. */
export const remove = Effect.fn("StaleLocks.remove")(
  function* (repository: Repository) {
    const fs = yield* FileSystem
    const notes = (yield* fs.readDirectory(repository.gitFolder)).filter((name) =>
      name.startsWith(notePrefix),
    )
    for (const note of notes) yield* removeLeftBy(repository, Path.join(repository.gitFolder, note))
  },
  Effect.retry(Schedule.upTo(Schedule.spaced("250 millis"), "1500 millis")),
  (effect, { gitFolder }): Effect.Effect<void, ResourceFailed, FileSystem | Host> =>
    Effect.catchTag(effect, "SystemError", "BadArgument", WikiFolder.writeFailed(gitFolder)),
)
