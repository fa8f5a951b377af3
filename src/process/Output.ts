// A child's output as it comes: from its pipes, and from files that it appends to.
import { statSync } from "node:fs"
import type { FileSystem } from "@effect/platform/FileSystem"
import * as NodeStream from "@effect/platform-node/NodeStream"
import * as Arr from "effect/Array"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import { type Launch, maxOutputBytes } from "../core/Launch.js"
import { orUndefined } from "../core/Try.js"
import type { Event } from "./Guardian.js"
import type { Pipe } from "./Lifeline.js"
import type { RunClock } from "./RunClock.js"

// Polled, not watched: a watch fails where the user's inotify instances are used up.
const pollInterval = "20 millis"

/** How long a source may stay open after the run's last process, as it does when one survives. */
export const patience = Duration.seconds(2)

export const from = (source: string) =>
  Stream.map((bytes: Uint8Array): Event => ({ _tag: "Output", source, bytes }))

const looks = 8

/** Cuts a pipe that something keeps open after the run's processes are gone. */
const outwait = Effect.fnUntraced(function* ({ readable, cut, received }: Pipe, clock: RunClock) {
  // No buffer holds this much, so whatever sends more is still writing, and would keep a slow reader busy for ever.
  const limit = received() + maxOutputBytes
  let emptyLooks = 0
  while (emptyLooks < looks && received() <= limit) {
    yield* clock.sleep(Duration.unsafeDivide(patience, looks))
    // Time in which the pipe waits for a slow reader does not count, so that nothing written is lost.
    if (readable.readableLength === 0) emptyLooks++
  }
  cut()
})

/** What a pipe carries. `over` completes when the run's processes are gone. */
export const ofPipe = (
  pipe: Pipe,
  over: Effect.Effect<unknown>,
  clock: RunClock,
): Stream.Stream<Uint8Array> =>
  Stream.unwrapScoped(
    Effect.as(
      Effect.forkScoped(Effect.zipRight(over, outwait(pipe, clock))),
      Stream.orElse(
        NodeStream.fromReadable(
          () => pipe.readable,
          (cause) => cause,
        ),
        () => Stream.empty,
      ),
    ),
  )

// Synchronous, since it is asked fifty times a second. One byte past the limit shows the reader that it was passed.
const sizeOf = (path: string) =>
  Math.min(
    orUndefined(() => statSync(path, { throwIfNoEntry: false })?.size) ?? 0,
    maxOutputBytes + 1,
  )

const readRange = Effect.fnUntraced(
  function* (fs: FileSystem, path: string, from: number, to: number) {
    const file = yield* fs.open(path)
    yield* file.seek(from, "start")
    return yield* Effect.flatten(file.readAlloc(to - from))
  },
  Effect.scoped,
  Effect.option,
)

/** What is appended to some files, which need not exist yet, up to one last look after `over`. */
export const ofFiles = (
  fs: FileSystem,
  paths: Launch["follow"],
  over: Effect.Effect<unknown>,
): Stream.Stream<Event> =>
  Stream.suspend(() => {
    const files = Object.entries(paths).map(([source, path]) => ({ source, path, seen: 0 }))
    if (files.length === 0) return Stream.empty
    const changed = Effect.gen(function* () {
      do yield* Effect.sleep(pollInterval)
      while (files.every(({ path, seen }) => sizeOf(path) === seen))
    })
    const appended = Effect.fnUntraced(function* (file: (typeof files)[number]) {
      const size = sizeOf(file.path)
      const start = size < file.seen ? 0 : file.seen
      file.seen = size
      const bytes = size > start ? yield* readRange(fs, file.path, start, size) : Option.none()
      return Option.map(bytes, (bytes): Event => ({ _tag: "Output", source: file.source, bytes }))
    })
    return Stream.repeatEffect(Effect.raceFirst(Effect.as(over, "over"), changed)).pipe(
      Stream.takeUntil((news) => news === "over"),
      Stream.mapConcatEffect(() => Effect.map(Effect.forEach(files, appended), Arr.getSomes)),
    )
  })
