// A slot is a folder, and its holder is the one file in it. A rename onto a folder succeeds only while that
// folder is empty, so exactly one contender wins; and a dead holder's file is removed by its own unique name,
// so nobody can evict a live one.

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

// A holder in another container or boot cannot be looked up, so it proves that it lives by touching its file.
const heartbeat = "10 seconds"
const leaseMillis = 60_000

const isGone = Effect.fnUntraced(function* (fs: FileSystem, holder: string) {
  const liveness = yield* Owner.liveness(Path.basename(holder))
  if (liveness !== "unknown") return liveness === "dead"
  const touched = Option.flatMap(yield* Files.ifPresent(fs.stat(holder)), (info) => info.mtime)
  const now = yield* Clock.currentTimeMillis
  return !Option.exists(touched, (time) => now - time.getTime() <= leaseMillis)
})

const isVacant = Effect.fnUntraced(function* (fs: FileSystem, slot: string) {
  for (const name of Option.getOrElse(yield* Files.ifPresent(fs.readDirectory(slot)), Arr.empty)) {
    if (!(yield* isGone(fs, Path.join(slot, name)))) return false
    yield* fs.remove(Path.join(slot, name), { force: true })
  }
  return true
})

const lostRace = (error: PlatformError) => /^(ENOTEMPTY|EEXIST)/.test(Files.describe(error))

const claim = Effect.fnUntraced(function* (fs: FileSystem, slot: string) {
  const holder = `${yield* Owner.self}-${randomUUID()}`
  const draft = `${slot}.${holder}`
  return yield* fs.makeDirectory(draft, { recursive: true }).pipe(
    Effect.zipRight(fs.writeFileString(Path.join(draft, holder), "")),
    Effect.zipRight(fs.rename(draft, slot)),
    Effect.as(Option.some(Path.join(slot, holder))),
    Effect.onError(() => Effect.ignore(fs.remove(draft, { recursive: true }))),
    Effect.catchIf(lostRace, () => Effect.succeedNone),
  )
})

function* slotsOf(pool: string, size: number) {
  for (let index = 0; index < size; index++) yield Path.join(pool, String(index))
}

const claimAny = Effect.fnUntraced(function* (fs: FileSystem, pool: string, size: number) {
  for (const slot of slotsOf(pool, size)) {
    const holder = (yield* isVacant(fs, slot)) ? yield* claim(fs, slot) : Option.none()
    if (Option.isSome(holder)) return holder
  }
  return Option.none<string>()
})

/** Limits that hold across processes, and free themselves when their holder dies. */
export interface Pools {
  /** Holds one of the pool's `size` slots for the scope, or says at once that none is free. */
  readonly take: (pool: string, size: number) => Effect.Effect<boolean, ResourceFailed, Scope.Scope>
  /** Only looks, so that asking never turns a run away. */
  readonly anyFree: (pool: string, size: number) => Effect.Effect<boolean, ResourceFailed>
}

const inFiles = Effect.map(
  StateFolder,
  (state): Pools => ({
    take: Effect.fnUntraced(function* (pool: string, size: number) {
      const inPool = <A>(
        work: (fs: FileSystem, folder: string) => Effect.Effect<A, PlatformError>,
      ) => state.use(`slots/${pool}`, (folder, fs) => work(fs, folder))
      const holder = yield* Effect.acquireRelease(
        inPool((fs, folder) => claimAny(fs, folder, size)),
        Option.match({
          onNone: () => Effect.void,
          onSome: (file) => Effect.ignoreLogged(inPool((fs) => fs.remove(file))),
        }),
      )
      if (Option.isNone(holder)) return false
      yield* Clock.currentTimeMillis.pipe(
        Effect.flatMap((now) =>
          inPool((fs) => fs.utimes(holder.value, new Date(now), new Date(now))),
        ),
        Effect.ignoreLogged,
        Effect.delay(heartbeat),
        Effect.forever,
        Effect.interruptible,
        Effect.forkScoped,
      )
      return true
    }),
    anyFree: (pool, size) =>
      state.use(`slots/${pool}`, (folder, fs) =>
        Effect.exists(slotsOf(folder, size), (slot) => isVacant(fs, slot)),
      ),
  }),
)

/** The slots of an account, which several machines may share. */
export class Slots extends Context.Tag("lanekeeper/Slots")<Slots, Pools>() {
  static readonly layer: Layer.Layer<Slots, never, StateFolder> = Layer.effect(Slots, inFiles)
}

/** The slots of something on this machine, such as a folder. */
export class LocalSlots extends Context.Tag("lanekeeper/LocalSlots")<LocalSlots, Pools>() {
  static readonly layer: Layer.Layer<LocalSlots, never, StateFolder> = Layer.effect(
    LocalSlots,
    inFiles,
  )
}
