// A child's output as it comes: from its pipes, and from files that it appends to.
import type { FileSystem } from "@effect/platform/FileSystem"
import * as NodeStream from "@effect/platform-node/NodeStream"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { identity } from "effect/Function"
import * as Option from "effect/Option"
import * as Ref from "effect/Ref"
import * as Stream from "effect/Stream"
import { maxOutputBytes } from "../core/Launch.js"
import type { Event } from "./Guardian.js"
import type { Pipe } from "./Lifeline.js"

// Polled, not watched: a watch fails where the user's inotify instances are used up.
const pollInterval = "20 millis"

/** How long a source may stay open after the run's last process, as it does when one survives. */
export const patience = Duration.seconds(2)

export const from = (source: string) => Stream.map((bytes: Uint8Array): Event => ({ _tag: "Output", source, bytes }))

const looks = 8

/** Time in which the pipe waits for a slow reader does not count, so that nothing written is lost. */
const outwait = Effect.fnUntraced(function* ({ readable, cut }: Pipe) {
  for (let empty = 0; empty < looks; empty += readable.readableLength === 0 ? 1 : 0) {
    yield* Effect.sleep(Duration.unsafeDivide(patience, looks))
  }
  cut()
})

/** What a pipe carries. `over` completes when the run's processes are gone. */
export const ofPipe = (pipe: Pipe, over: Effect.Effect<unknown>): Stream.Stream<Uint8Array> =>
  Stream.unwrapScoped(
    Effect.as(
      Effect.forkScoped(Effect.zipRight(over, outwait(pipe))),
      Stream.orElse(
        NodeStream.fromReadable(
          () => pipe.readable,
          (cause) => cause,
        ),
        () => Stream.empty,
      ),
    ),
  )

/** What is appended to a file, which need not exist yet, up to one last look after `over`. */
export const ofFile = (
  fs: FileSystem,
  source: string,
  path: string,
  over: Effect.Effect<unknown>,
): Stream.Stream<Event> =>
  Effect.gen(function* () {
    const position = yield* Ref.make(0)
    const isOver = yield* Effect.makeLatch()
    yield* Effect.forkScoped(Effect.zipRight(over, isOver.open))

    const appended = Effect.gen(function* () {
      // One byte past the limit is enough for the reader to see that it was passed.
      const size = Math.min(Number((yield* fs.stat(path)).size), maxOutputBytes + 1)
      const seen = yield* Ref.getAndSet(position, size)
      const offset = size < seen ? 0 : seen
      if (size === offset) return yield* Option.none()
      const file = yield* fs.open(path)
      yield* file.seek(offset, "start")
      return yield* Effect.flatten(file.readAlloc(size - offset))
    }).pipe(Effect.scoped, Effect.option)
    return Stream.repeatEffect(Effect.timeoutOption(isOver.await, pollInterval)).pipe(
      Stream.takeUntil(Option.isSome),
      Stream.mapEffect(() => appended),
      Stream.filterMap(identity),
    )
  }).pipe(Stream.unwrapScoped, from(source))
