// Limits how many processes do something at once, with pools of slots in the state folder.
//
// A slot is a folder, and its holder is the one file in it. A rename onto a folder succeeds only
// while that folder is empty, so exactly one contender wins. A dead holder's file is removed by its
// own unique name, so nobody can evict a live holder.
import { randomUUID } from "node:crypto"
import * as Path from "node:path"
import type { PlatformError } from "@effect/platform/Error"
import type { FileSystem } from "@effect/platform/FileSystem"
import * as Arr from "effect/Array"
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import type { ResourceFailed } from "../core/Errors.js"
import * as Files from "../core/Files.js"
import * as Owner from "../core/Owner.js"
import { StateFolder } from "./StateFolder.js"

/**
 * Named pools of slots, whose limits hold across processes. A pool needs no setting up: each call
 * gives its name and its size.
 */
export interface Pools {
  /**
   * Takes one of the pool's `size` slots until the scope closes, and gives `true`. If all are held,
   * it gives `false` without waiting. The slot must also come free if its holder dies.
   */
  readonly take: (pool: string, size: number) => Effect.Effect<boolean, ResourceFailed, Scope.Scope>
  /** Says whether `take` would succeed. It must hold no slot, so that it turns no run away. */
  readonly anyFree: (pool: string, size: number) => Effect.Effect<boolean, ResourceFailed>
}

// A holder in another container or boot cannot be looked up by its pid, so each holder shows that
// it is alive by touching its file.
const heartbeatInterval = "10 seconds"
const leaseMillis = 60_000

const isHolderGone = Effect.fnUntraced(function* (
  fs: FileSystem,
  holderFile: string,
): Effect.fn.Return<boolean, PlatformError> {
  const liveness = yield* Owner.liveness(Path.basename(holderFile))
  if (liveness !== "unknown") return liveness === "dead"

  const info = yield* Files.ifPresent(fs.stat(holderFile))
  const touchedAt = Option.flatMap(info, ({ mtime }) => mtime)
  const now = yield* Clock.currentTimeMillis
  const hasLease = Option.exists(touchedAt, (time) => now - time.getTime() <= leaseMillis)
  return !hasLease
})

/** Says whether a slot has no live holder, and removes the file of a dead one. */
const isVacant = Effect.fnUntraced(function* (
  fs: FileSystem,
  slot: string,
): Effect.fn.Return<boolean, PlatformError> {
  const names = yield* Files.ifPresent(fs.readDirectory(slot))
  for (const name of Option.getOrElse(names, Arr.empty)) {
    const holderFile = Path.join(slot, name)
    const isGone = yield* isHolderGone(fs, holderFile)
    if (!isGone) return false
    yield* fs.remove(holderFile, { force: true })
  }
  return true
})

const isLostRace = (error: PlatformError) => /^(ENOTEMPTY|EEXIST)/.test(Files.describeError(error))

/** Gives the path of our holder file, or `None` if another process took the slot first. */
const claim = Effect.fnUntraced(function* (
  fs: FileSystem,
  slot: string,
): Effect.fn.Return<Option.Option<string>, PlatformError> {
  const owner = yield* Owner.self
  const holder = `${owner}-${randomUUID()}`
  const draft = `${slot}.${holder}`
  return yield* fs.makeDirectory(draft, { recursive: true }).pipe(
    Effect.zipRight(fs.writeFileString(Path.join(draft, holder), "")),
    Effect.zipRight(fs.rename(draft, slot)),
    Effect.as(Option.some(Path.join(slot, holder))),
    Effect.onError(() => Effect.ignore(fs.remove(draft, { recursive: true }))),
    Effect.catchIf(isLostRace, () => Effect.succeedNone),
  )
})

/** The paths are made one at a time, because a pool may be very large. */
function* slotsOf(poolFolder: string, size: number): Iterable<string> {
  for (let index = 0; index < size; index++) yield Path.join(poolFolder, String(index))
}

const claimAny = Effect.fnUntraced(function* (
  fs: FileSystem,
  poolFolder: string,
  size: number,
): Effect.fn.Return<Option.Option<string>, PlatformError> {
  for (const slot of slotsOf(poolFolder, size)) {
    const vacant = yield* isVacant(fs, slot)
    if (!vacant) continue
    const holderFile = yield* claim(fs, slot)
    if (Option.isSome(holderFile)) return holderFile
  }
  return Option.none()
})

const inFiles = (state: StateFolder["Type"]): Pools => {
  const folderOf = (pool: string) => `slots/${pool}`

  const release = (pool: string, holderFile: string) =>
    state.use(folderOf(pool), (_, fs) => fs.remove(holderFile)).pipe(Effect.ignoreLogged)

  const touch = Effect.fnUntraced(function* (pool: string, holderFile: string) {
    const millis = yield* Clock.currentTimeMillis
    const now = new Date(millis)
    yield* state.use(folderOf(pool), (_, fs) => fs.utimes(holderFile, now, now))
  })

  const take = Effect.fnUntraced(function* (pool: string, size: number) {
    const holderFile = yield* Effect.acquireRelease(
      state.use(folderOf(pool), (folder, fs) => claimAny(fs, folder, size)),
      (claimed) => (Option.isSome(claimed) ? release(pool, claimed.value) : Effect.void),
    )
    if (Option.isNone(holderFile)) return false

    yield* touch(pool, holderFile.value).pipe(
      Effect.ignoreLogged,
      Effect.delay(heartbeatInterval),
      Effect.forever,
      Effect.interruptible,
      Effect.forkScoped,
    )
    return true
  })

  const anyFree = (pool: string, size: number) =>
    state.use(folderOf(pool), (folder, fs) =>
      Effect.exists(slotsOf(folder, size), (slot) => isVacant(fs, slot)),
    )

  return { take, anyFree }
}

/** The slots that keep a lane's `concurrency`. Machines that share an account may share these. */
export class Slots extends Context.Tag("lanekeeper/Slots")<Slots, Pools>() {
  /** Keeps the slots in the state folder. */
  static readonly layer: Layer.Layer<Slots, never, StateFolder> = Layer.effect(
    Slots,
    Effect.map(StateFolder, inFiles),
  )
}

/** The slots that lock something on this machine, such as a wiki's folder or a token's file. */
export class LocalSlots extends Context.Tag("lanekeeper/LocalSlots")<LocalSlots, Pools>() {
  /** Keeps the slots in the state folder, even when the other state is in Redis. */
  static readonly layer: Layer.Layer<LocalSlots, never, StateFolder> = Layer.effect(
    LocalSlots,
    Effect.map(StateFolder, inFiles),
  )
}
