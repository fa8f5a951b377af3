// The queue of a pool in the state folder. Each waiter is one file, whose name starts with its
// ticket, so the sorted names are the order of arrival. The queue only decides whose turn it is.
// The limit itself rests on `FileSlots`.
import * as Path from "node:path"
import type { PlatformError } from "@effect/platform/Error"
import type { FileSystem } from "@effect/platform/FileSystem"
import * as Arr from "effect/Array"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Files from "../core/Files.js"
import * as Owner from "../core/Owner.js"
import * as Pools from "./Pools.js"

export interface Waiter {
  readonly ticket: number
  readonly id: string
  /** The content of its file. */
  readonly record: string
}

const ticketDigits = 15
const waiterName = new RegExp(`^\\d{${ticketDigits}}-`)

const queueOf = (poolFolder: string) => Path.join(poolFolder, "queue")
const nameOf = ({ ticket, id }: Waiter) => `${String(ticket).padStart(ticketDigits, "0")}-${id}`
const fileOf = (poolFolder: string, waiter: Waiter) =>
  Path.join(queueOf(poolFolder), nameOf(waiter))

/** The names in a folder, or none if it is not there. */
export const namesIn = (
  fs: FileSystem,
  folder: string,
): Effect.Effect<ReadonlyArray<string>, PlatformError> =>
  Effect.map(Files.ifPresent(fs.readDirectory(folder)), Option.getOrElse(Arr.empty<string>))

/** The milliseconds since a file was touched, which are infinite if it is gone. */
export const silenceOf = Effect.fnUntraced(function* (
  fs: FileSystem,
  file: string,
): Effect.fn.Return<number, PlatformError> {
  const info = yield* Files.ifPresent(fs.stat(file))
  const touchedAt = Option.flatMap(info, ({ mtime }) => mtime)
  const now = yield* Clock.currentTimeMillis
  return Option.isSome(touchedAt) ? now - touchedAt.value.getTime() : Number.POSITIVE_INFINITY
})

const namesInOrder = (fs: FileSystem, poolFolder: string) =>
  Effect.map(namesIn(fs, queueOf(poolFolder)), (names) =>
    names.filter((name) => waiterName.test(name)).sort(),
  )

/** A ticket is the time of arrival, but never before another's, even if the clock was set back. */
export const nextTicket = Effect.fnUntraced(function* (
  fs: FileSystem,
  poolFolder: string,
): Effect.fn.Return<number, PlatformError> {
  const names = yield* namesInOrder(fs, poolFolder)
  const lastTicket = Number.parseInt(names.at(-1) ?? "0", 10)
  const now = yield* Clock.currentTimeMillis
  return Math.max(Math.floor(now), lastTicket + 1)
})

/** Shows that the waiter is there. One that was taken for gone gets its old place back. */
export const attend = Effect.fnUntraced(function* (
  fs: FileSystem,
  poolFolder: string,
  waiter: Waiter,
): Effect.fn.Return<void, PlatformError> {
  const file = fileOf(poolFolder, waiter)
  const now = new Date(yield* Clock.currentTimeMillis)
  const touched = yield* Files.ifPresent(fs.utimes(file, now, now))
  if (Option.isSome(touched)) return
  yield* fs.makeDirectory(queueOf(poolFolder), { recursive: true, mode: 0o700 })
  yield* fs.writeFileString(file, waiter.record)
})

export const leave = (
  fs: FileSystem,
  poolFolder: string,
  waiter: Waiter,
): Effect.Effect<void, PlatformError> => fs.remove(fileOf(poolFolder, waiter), { force: true })

const isWaiting = Effect.fnUntraced(function* (
  fs: FileSystem,
  file: string,
): Effect.fn.Return<boolean, PlatformError> {
  const liveness = yield* Owner.liveness(Path.basename(file).replace(waiterName, ""))
  if (liveness === "dead") return false
  const silence = yield* silenceOf(fs, file)
  return silence <= Pools.waiterLeaseMillis
})

/**
 * Counts the live waiters before this one, or before a newcomer, up to `limit`. It removes the
 * files of those that are gone.
 */
export const countAhead = Effect.fnUntraced(function* (
  fs: FileSystem,
  poolFolder: string,
  limit: number,
  waiter: Waiter | undefined,
): Effect.fn.Return<number, PlatformError> {
  let ahead = 0
  for (const name of yield* namesInOrder(fs, poolFolder)) {
    if (ahead >= limit || (waiter !== undefined && name >= nameOf(waiter))) break
    const file = Path.join(queueOf(poolFolder), name)
    if (yield* isWaiting(fs, file)) ahead += 1
    else yield* fs.remove(file, { force: true })
  }
  return ahead
})

/** The files of the live waiters. */
export const list = (
  fs: FileSystem,
  poolFolder: string,
): Effect.Effect<ReadonlyArray<string>, PlatformError> =>
  namesInOrder(fs, poolFolder).pipe(
    Effect.map(Arr.map((name) => Path.join(queueOf(poolFolder), name))),
    Effect.flatMap(Effect.filter((file) => isWaiting(fs, file))),
  )
