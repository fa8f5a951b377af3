// Removes the lock files that our own git leaves when it is killed outright, as by a power cut. A
// lock does not say whose it is, so each call that may take one keeps a marker file that says when
// it ran. A lock is removed only if it dates from a call that never finished, and if no git is at
// work in the checkout.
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

export interface Repository {
  readonly wiki: string
  readonly gitFolder: string
  /** The folder that holds the branches. It differs from `gitFolder` in a linked worktree. */
  readonly commonFolder: string
}

/**
 * A marker's name ends in the time at which its call began. Its modification time is when the call
 * was last alive.
 */
const markerPrefix = "lanekeeper-running-"

/** This allows for the heartbeat, the time that git is given to end, and coarse file times. */
const slackMillis = 2000

/** Runs a git call under a marker, which stays if git is killed. */
export const withMarker = Effect.fnUntraced(function* (
  gitFolder: string,
  call: Effect.Effect<Completed, ResourceFailed>,
): Effect.fn.Return<Completed, ResourceFailed, FileSystem> {
  const fs = yield* FileSystem
  const began = yield* Clock.currentTimeMillis
  const marker = Path.join(gitFolder, `${markerPrefix}${began}`)
  yield* Effect.mapError(fs.writeFileString(marker, ""), WikiFolder.writeFailed(gitFolder))

  const heartbeat = Clock.currentTimeMillis.pipe(
    Effect.flatMap((now) => fs.utimes(marker, new Date(now), new Date(now))),
    Effect.ignore,
    Effect.delay("250 millis"),
    Effect.forever,
  )
  const done = yield* Effect.raceFirst(call, heartbeat)
  const wasKilled = done.code === null || done.code > 128
  if (!wasKilled) yield* Effect.ignore(fs.remove(marker))
  return done
})

const modifiedAt = Effect.fnUntraced(function* (path: string) {
  const fs = yield* FileSystem
  const info = yield* Files.ifPresent(fs.stat(path))
  const modified = Option.flatMap(info, ({ mtime }) => mtime)
  return Option.getOrUndefined(modified)?.getTime()
})

const findLocks = Effect.fnUntraced(function* ({ gitFolder, commonFolder }: Repository) {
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

const cannotRemove = (lock: string, why: string): ResourceFailed =>
  new ResourceFailed({
    reason: "git_failed",
    guidance: `An interrupted publish may have left ${lock}, but ${why}. Publish again when no git is at work there.`,
  })

const checkNoGitIsRunning = Effect.fnUntraced(function* (wiki: string, lock: string) {
  const host = yield* Host
  const { processes } = yield* Effect.mapError(WorkingFolders.within(wiki, host), (error) =>
    cannotRemove(lock, `the processes cannot be listed (${error.message})`),
  )
  const git = processes.find(({ name }) => /^git(-|$)/.test(name))
  if (git) return yield* cannotRemove(lock, `it may belong to the git with process id ${git.pid}`)
})

/** Removes the locks that date from one unfinished call, and then that call's marker. */
const removeLocksOfCall = Effect.fnUntraced(function* (repository: Repository, markerName: string) {
  const fs = yield* FileSystem
  const marker = Path.join(repository.gitFolder, markerName)
  const began = Number(markerName.slice(markerPrefix.length))
  const lastHeartbeat = yield* modifiedAt(marker)
  const ended = lastHeartbeat ?? began

  const locks = yield* findLocks(repository)
  for (const lock of locks) {
    const lockedAt = yield* modifiedAt(lock)
    if (lockedAt === undefined) continue
    if (lockedAt < began - slackMillis || lockedAt > ended + slackMillis) continue
    yield* checkNoGitIsRunning(repository.wiki, lock)
    // In the meantime, its holder may have finished, and another git may have taken the lock.
    const lockedAtAfterCheck = yield* modifiedAt(lock)
    if (lockedAtAfterCheck === lockedAt) yield* fs.remove(lock, { force: true })
  }
  yield* fs.remove(marker)
})

const tryRemove = Effect.fnUntraced(function* (repository: Repository) {
  const fs = yield* FileSystem
  const names = yield* fs.readDirectory(repository.gitFolder)
  const markers = names.filter((name) => name.startsWith(markerPrefix))
  for (const marker of markers) yield* removeLocksOfCall(repository, marker)
})

/**
 * Removes the locks that an earlier publish left. It waits a moment for a git of that publish that
 * is still ending.
 */
export const remove = Effect.fn("StaleLocks.remove")(function* (
  repository: Repository,
): Effect.fn.Return<void, ResourceFailed, FileSystem | Host> {
  yield* tryRemove(repository).pipe(
    Effect.retry(Schedule.upTo(Schedule.spaced("250 millis"), "1500 millis")),
    Effect.catchTag("SystemError", "BadArgument", WikiFolder.writeFailed(repository.gitFolder)),
  )
})
