// Streams a child's output as it comes, from its pipes and from files that it appends to. Each
// stream ends after the run's processes do, even if a survivor keeps writing.
import { statSync } from "node:fs"
import type { Readable } from "node:stream"
import type { FileSystem } from "@effect/platform/FileSystem"
import * as NodeStream from "@effect/platform-node/NodeStream"
import * as Arr from "effect/Array"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { identity } from "effect/Function"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import { maxOutputBytes, type ProcessSpec } from "../core/ProcessSpec.js"
import { orUndefined } from "../core/Try.js"
import type { RunClock } from "./RunClock.js"

/** Some bytes from `stdout`, from `stderr`, or from the followed file that `source` names. */
export interface Output {
  readonly _tag: "Output"
  readonly source: string
  readonly bytes: Uint8Array
}

/** Our end of the child's stdout or stderr. */
export interface Pipe {
  readonly readable: Readable
  /** Ends `readable` after what it holds, though a writer is still there. */
  readonly cut: () => void
  readonly bytesReceived: () => number
}

/** How long a pipe may stay open and idle after the run's end, as it does if a process survives. */
export const drainTimeout: Duration.Duration = Duration.seconds(2)

/** How many times within `drainTimeout` we check whether a pipe is empty. */
const drainChecks = 8

const cutWhenDrained = Effect.fnUntraced(function* (
  pipe: Pipe,
  clock: RunClock,
): Effect.fn.Return<void> {
  // No buffer holds this much. Whatever sends more is still writing, and would keep a slow reader
  // busy for ever.
  const byteLimit = pipe.bytesReceived() + maxOutputBytes
  let timesEmpty = 0
  while (timesEmpty < drainChecks && pipe.bytesReceived() <= byteLimit) {
    yield* clock.sleep(Duration.unsafeDivide(drainTimeout, drainChecks))
    // Time in which the pipe waits for a slow reader does not count, so that no output is lost.
    if (pipe.readable.readableLength === 0) timesEmpty++
  }
  pipe.cut()
})

/** Streams what a pipe carries. A pipe that breaks just ends the stream. */
export const fromPipe = (
  pipe: Pipe,
  processesEnded: Effect.Effect<void>,
  clock: RunClock,
): Stream.Stream<Uint8Array> => {
  const bytes = NodeStream.fromReadable(() => pipe.readable, identity).pipe(
    Stream.orElse(() => Stream.empty),
  )
  return processesEnded.pipe(
    Effect.zipRight(cutWhenDrained(pipe, clock)),
    Effect.forkScoped,
    Effect.as(bytes),
    Stream.unwrapScoped,
  )
}

export const withSource = (
  source: string,
  stream: Stream.Stream<Uint8Array>,
): Stream.Stream<Output> =>
  Stream.map(stream, (bytes): Output => ({ _tag: "Output", source, bytes }))

// We poll, because a watch fails where the user's inotify instances are used up.
const pollInterval = "20 millis"

interface FollowedFile {
  readonly source: string
  readonly path: string
  /** The size that the file had when it was last read. */
  lastSize: number
}

/**
 * This is synchronous, because it runs fifty times a second. It counts up to one byte past the
 * output limit, which shows the reader that the limit was passed.
 */
const sizeOf = (path: string): number => {
  const size = orUndefined(() => statSync(path, { throwIfNoEntry: false })?.size) ?? 0
  return Math.min(size, maxOutputBytes + 1)
}

const awaitChange = Effect.fnUntraced(function* (
  files: ReadonlyArray<FollowedFile>,
): Effect.fn.Return<void> {
  do {
    yield* Effect.sleep(pollInterval)
  } while (files.every(({ path, lastSize }) => sizeOf(path) === lastSize))
})

const readRange = (
  fs: FileSystem,
  path: string,
  from: number,
  to: number,
): Effect.Effect<Option.Option<Uint8Array>> =>
  Effect.gen(function* () {
    const file = yield* fs.open(path)
    yield* file.seek(from, "start")
    return yield* file.readAlloc(to - from)
  }).pipe(Effect.scoped, Effect.orElseSucceed(Option.none))

const readAppended = Effect.fnUntraced(function* (
  fs: FileSystem,
  file: FollowedFile,
): Effect.fn.Return<Option.Option<Output>> {
  const size = sizeOf(file.path)
  // A file that has shrunk was written anew, so we read it from its start.
  const start = size < file.lastSize ? 0 : file.lastSize
  file.lastSize = size
  if (size <= start) return Option.none()
  const appended = yield* readRange(fs, file.path, start, size)
  return Option.map(appended, (bytes) => ({ _tag: "Output", source: file.source, bytes }))
})

/** Streams what is appended to some files, which need not exist yet. */
export const fromFiles = (
  fs: FileSystem,
  paths: ProcessSpec["follow"],
  processesEnded: Effect.Effect<void>,
): Stream.Stream<Output> =>
  Stream.suspend(() => {
    const files = Object.entries(paths).map(([source, path]) => ({ source, path, lastSize: 0 }))
    if (files.length === 0) return Stream.empty

    const nextTrigger = Effect.raceFirst(
      Effect.as(processesEnded, "ended"),
      Effect.as(awaitChange(files), "changed"),
    )
    const readAll = Effect.forEach(files, (file) => readAppended(fs, file))
    // `takeUntil` keeps the last trigger, so the files are read once more after the run's end.
    return Stream.repeatEffect(nextTrigger).pipe(
      Stream.takeUntil((trigger) => trigger === "ended"),
      Stream.mapConcatEffect(() => Effect.map(readAll, Arr.getSomes)),
    )
  })
