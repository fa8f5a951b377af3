// A child's output as it comes: from its pipes, and from files that it appends to.
import type { Readable } from "node:stream"
import type { FileSystem } from "@effect/platform/FileSystem"
import * as NodeStream from "@effect/platform-node/NodeStream"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Ref from "effect/Ref"
import * as Stream from "effect/Stream"
import { maxOutputBytes } from "../core/Launch.js"
import type { Event } from "./Guardian.js"

// Polled, not watched: a watch fails where the user's inotify instances are used up.
const pollInterval = "20 millis"

/** Gives up on a source that is still open well after the run's last process, as it is when one survives. */
export const untilDrained = (over: Effect.Effect<unknown>) =>
  Stream.interruptWhen(Effect.zipRight(over, Effect.sleep("2 seconds")))

const from = (source: string) => Stream.map((bytes: Uint8Array): Event => ({ _tag: "Output", source, bytes }))

/** What a pipe carries. `over` completes when the run's processes are gone. */
export const ofPipe = (source: string, pipe: Readable, over: Effect.Effect<unknown>): Stream.Stream<Event> =>
  NodeStream.fromReadable(
    () => pipe,
    (cause) => cause,
  ).pipe(
    Stream.orElse(() => Stream.empty),
    untilDrained(over),
    from(source),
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
      return size > offset ? fs.stream(path, { offset, bytesToRead: size - offset }) : Stream.empty
    })
    return Stream.repeatEffect(Effect.timeoutOption(isOver.await, pollInterval)).pipe(
      Stream.takeUntil(Option.isSome),
      Stream.flatMap(() => Stream.orElse(Stream.unwrap(appended), () => Stream.empty)),
    )
  }).pipe(Stream.unwrapScoped, from(source))
