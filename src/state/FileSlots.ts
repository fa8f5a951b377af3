// Keeps pools of slots in the state folder. A pool's folder holds these:
//
//   0/, 1/, …   the slots, each with a file for its holder and one for each of its guardians
//   queue/      the waiters, which `FileWaiters` keeps
//   ID/         the pool in which the holder with this id lends its slot
//
// A rename onto a folder succeeds only while that folder is empty, so exactly one contender wins a
// slot. A dead holder's file is removed by its own unique name, so nobody can evict a live holder.
import * as Path from "node:path"
import type { PlatformError } from "@effect/platform/Error"
import type { FileSystem } from "@effect/platform/FileSystem"
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import type { ResourceFailed } from "../core/Errors.js"
import * as Files from "../core/Files.js"
import * as Owner from "../core/Owner.js"
import * as FileWaiters from "./FileWaiters.js"
import * as Pools from "./Pools.js"
import type { StateFolder } from "./StateFolder.js"

// A holder in another container or boot cannot be looked up by its pid, so each holder shows that
// it is alive by touching its file.
const heartbeatMillis = 10_000
const leaseMillis = 60_000

const isHolderGone = Effect.fnUntraced(function* (
  fs: FileSystem,
  holderFile: string,
): Effect.fn.Return<boolean, PlatformError> {
  const liveness = yield* Owner.liveness(Path.basename(holderFile))
  if (liveness !== "unknown") return liveness === "dead"
  const silence = yield* FileWaiters.silenceOf(fs, holderFile)
  return silence > leaseMillis
})

/** Removes a holder's file, and then the pool in which it lent its slot. */
const removeHolder = Effect.fnUntraced(function* (
  fs: FileSystem,
  holderFile: string,
): Effect.fn.Return<void, PlatformError> {
  yield* fs.remove(holderFile, { force: true })
  const loanFolder = Path.join(holderFile, "../..", Path.basename(holderFile))
  // A borrower that is being ended may still write there, and what it leaves lends nothing.
  yield* Effect.ignore(fs.remove(loanFolder, { recursive: true }))
})

/** Says whether a slot has no live holder, and removes the file of a dead one. */
const isVacant = Effect.fnUntraced(function* (
  fs: FileSystem,
  slot: string,
): Effect.fn.Return<boolean, PlatformError> {
  for (const name of yield* FileWaiters.namesIn(fs, slot)) {
    const holderFile = Path.join(slot, name)
    const isGone = yield* isHolderGone(fs, holderFile)
    if (!isGone) return false
    yield* removeHolder(fs, holderFile)
  }
  return true
})

/** Finds a vacant slot, but leaves the first ones to the waiters that are ahead. */
const findVacant = Effect.fnUntraced(function* (
  fs: FileSystem,
  poolFolder: string,
  size: number,
  ahead: number,
): Effect.fn.Return<Option.Option<string>, PlatformError> {
  let toLeave = ahead
  for (let index = 0; index + toLeave < size; index++) {
    const slot = Path.join(poolFolder, String(index))
    const vacant = yield* isVacant(fs, slot)
    if (vacant && toLeave === 0) return Option.some(slot)
    if (vacant) toLeave -= 1
  }
  return Option.none()
})

const isLostRace = (error: PlatformError) => /^(ENOTEMPTY|EEXIST)/.test(Files.describeError(error))

/** Gives the path of our holder file, or `None` if another process took the slot first. */
const claim = Effect.fnUntraced(function* (
  fs: FileSystem,
  slot: string,
  request: Pools.Request,
): Effect.fn.Return<Option.Option<string>, PlatformError> {
  const id = yield* Pools.newId
  const record = yield* Pools.describe(request)
  const draft = `${slot}.${id}`
  return yield* fs.makeDirectory(draft, { recursive: true, mode: 0o700 }).pipe(
    Effect.zipRight(fs.writeFileString(Path.join(draft, id), record)),
    Effect.zipRight(fs.rename(draft, slot)),
    Effect.as(Option.some(Path.join(slot, id))),
    Effect.onError(() => Effect.ignore(fs.remove(draft, { recursive: true }))),
    Effect.catchIf(isLostRace, () => Effect.succeedNone),
  )
})

/**
 * Gives the path of our holder file. The queue is read before the slots, and a waiter leaves it
 * only once it holds its slot, so no waiter is missed in both places.
 */
const claimInTurn = Effect.fnUntraced(function* (
  fs: FileSystem,
  poolFolder: string,
  request: Pools.Request,
  waiter: FileWaiters.Waiter | undefined,
): Effect.fn.Return<Either.Either<string, Pools.Refusal>, PlatformError> {
  if (waiter !== undefined) yield* FileWaiters.attend(fs, poolFolder, waiter)
  while (true) {
    const ahead = yield* FileWaiters.countAhead(fs, poolFolder, request.size, waiter)
    const slot = yield* findVacant(fs, poolFolder, request.size, ahead)
    if (Option.isNone(slot)) return Either.left({ ahead })
    const holderFile = yield* claim(fs, slot.value, request)
    if (Option.isSome(holderFile)) return Either.right(holderFile.value)
  }
})

const isHeldIn = Effect.fnUntraced(function* (
  fs: FileSystem,
  poolFolder: string,
  id: string,
): Effect.fn.Return<boolean, PlatformError> {
  const names = yield* FileWaiters.namesIn(fs, poolFolder)
  for (const slot of names.filter((name) => /^\d+$/.test(name))) {
    const holderFile = Path.join(poolFolder, slot, id)
    if (yield* fs.exists(holderFile)) return !(yield* isHolderGone(fs, holderFile))
  }
  return false
})

const listIn = Effect.fnUntraced(function* (
  fs: FileSystem,
  poolFolder: string,
): Effect.fn.Return<Pools.Listing, PlatformError> {
  const holderFiles: Array<string> = []
  const names = yield* FileWaiters.namesIn(fs, poolFolder)
  for (const slot of names.filter((name) => /^\d+$/.test(name))) {
    for (const name of yield* FileWaiters.namesIn(fs, Path.join(poolFolder, slot))) {
      const file = Path.join(poolFolder, slot, name)
      if (!(yield* isHolderGone(fs, file))) holderFiles.push(file)
    }
  }
  const read = (files: ReadonlyArray<string>) =>
    Effect.forEach(files, (file) =>
      Effect.map(Files.ifPresent(fs.readFileString(file)), Option.getOrNull),
    ).pipe(Effect.map(Pools.claimantsIn))
  const waiterFiles = yield* FileWaiters.list(fs, poolFolder)
  return { holders: yield* read(holderFiles), waiters: yield* read(waiterFiles) }
})

export const make = (state: StateFolder["Type"]): Pools.Pools => {
  const inPool = <A>(
    pool: string,
    work: (fs: FileSystem, poolFolder: string) => Effect.Effect<A, PlatformError>,
  ): Effect.Effect<A, ResourceFailed> =>
    state.use("slots", (slots, fs) => work(fs, Path.join(slots, pool)))

  const hold = Effect.fnUntraced(function* (
    { pool, linger }: Pools.Request,
    holderFile: string,
  ): Effect.fn.Return<Pools.Slot, never, Scope.Scope> {
    const id = Path.basename(holderFile)
    const guardianFiles: Array<string> = []
    const quietly = (work: (fs: FileSystem) => Effect.Effect<unknown, PlatformError>) =>
      Effect.ignoreLogged(inPool(pool, work))

    // If the processes can outlive the lease, the file is dated ahead by the difference.
    const leadMillis = Math.max(Duration.toMillis(linger) + heartbeatMillis - leaseMillis, 0)
    const touch = quietly(
      Effect.fnUntraced(function* (fs) {
        const now = yield* Clock.currentTimeMillis
        const time = new Date(now + leadMillis)
        for (const file of [holderFile, ...guardianFiles]) yield* fs.utimes(file, time, time)
      }),
    )
    const release = quietly(
      Effect.fnUntraced(function* (fs) {
        for (const file of guardianFiles) yield* fs.remove(file, { force: true })
        yield* removeHolder(fs, holderFile)
      }),
    )
    const keepFor = (owner: string) =>
      quietly((fs) => {
        const file = Path.join(Path.dirname(holderFile), `${owner}-guardian`)
        guardianFiles.push(file)
        return fs.writeFileString(file, JSON.stringify({ v: 1, guardian_of: id }))
      }).pipe(Effect.uninterruptible)

    yield* Pools.holdForScope(heartbeatMillis, touch, release)
    if (leadMillis > 0) yield* touch
    return { loan: Pools.loanOf(pool, id), keepFor }
  })

  const look = (request: Pools.Request, waiter?: FileWaiters.Waiter): Pools.Look =>
    Effect.gen(function* () {
      const claimed = yield* inPool(request.pool, (fs, folder) =>
        claimInTurn(fs, folder, request, waiter),
      )
      if (Either.isLeft(claimed)) return Either.left(claimed.left)
      return Either.right(yield* hold(request, claimed.right))
    }).pipe(Effect.uninterruptible)

  /** The pool of each of this process's own waiters. */
  const ownWaiters = new Map<FileWaiters.Waiter, string>()

  /** Hundreds of waiters that each read the whole queue would keep the first from its turn. */
  const isFarBehind = ({ pool, size }: Pools.Request, { ticket }: FileWaiters.Waiter): boolean => {
    let ahead = 0
    for (const [other, otherPool] of ownWaiters) {
      if (otherPool === pool && other.ticket < ticket && ++ahead > size) return true
    }
    return false
  }

  const join: Pools.Queue["join"] = Effect.fnUntraced(function* (request, earlierTicket) {
    const { pool } = request
    const ticket = earlierTicket ?? (yield* inPool(pool, FileWaiters.nextTicket))
    const id = yield* Pools.newId
    const record = yield* Pools.describe(request)
    const waiter = { ticket, id, record }
    yield* Effect.acquireRelease(
      inPool(pool, (fs, folder) => FileWaiters.attend(fs, folder, waiter)),
      () =>
        Effect.ignoreLogged(inPool(pool, (fs, folder) => FileWaiters.leave(fs, folder, waiter))),
    )
    yield* Effect.acquireRelease(
      Effect.sync(() => ownWaiters.set(waiter, pool)),
      () => Effect.sync(() => ownWaiters.delete(waiter)),
    )

    let attendedAt = yield* Clock.currentTimeMillis
    const onlyAttend = Effect.gen(function* () {
      const now = yield* Clock.currentTimeMillis
      if (now - attendedAt >= Pools.waiterLeaseMillis / 4) {
        attendedAt = now
        yield* inPool(pool, (fs, folder) => FileWaiters.attend(fs, folder, waiter))
      }
      return Either.left({ ahead: request.size })
    })
    return {
      ticket,
      look: Effect.suspend(() =>
        isFarBehind(request, waiter) ? onlyAttend : look(request, waiter),
      ),
    }
  })

  const isHeld = (pool: string, id: string) =>
    inPool(pool, (fs, folder) => isHeldIn(fs, folder, id))

  const anyFree = (pool: string, size: number) =>
    inPool(pool, (fs, folder) =>
      FileWaiters.countAhead(fs, folder, size, undefined).pipe(
        Effect.flatMap((ahead) => findVacant(fs, folder, size, ahead)),
        Effect.map(Option.isSome),
      ),
    )

  const list = (pool: string) => inPool(pool, listIn)

  return Pools.fromQueue({ take: look, join, isHeld, list }, anyFree)
}
