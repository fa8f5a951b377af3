// Tests when we cut a pipe that stays open after the run's end.
import { PassThrough } from "node:stream"
import { expect, it } from "@effect/vitest"
import { Effect, Fiber, Stream, TestClock } from "effect"
import { maxOutputBytes } from "../../src/core/ProcessSpec.js"
import * as ChildOutput from "../../src/process/ChildOutput.js"
import * as RunClock from "../../src/process/RunClock.js"

const clockWith = (catchUp) => RunClock.make({ suspendedMillis: Effect.succeed(0), catchUp })

it.effect("reads what waited behind a pipe that looked empty, before it cuts the pipe", () =>
  Effect.gen(function* () {
    const readable = new PassThrough()
    const waiting = [..."twelve bytes"]
    const pipe = { readable, cut: () => readable.end(), bytesReceived: () => 0 }
    // The pipe is read only when the clock catches up, as in a caller whose event loop is
    // blocked most of the time.
    const catchUp = Effect.sync(
      () => waiting.length > 0 && readable.write(waiting.splice(0, 2).join("")),
    )
    const text = Stream.mkString(
      Stream.decodeText(ChildOutput.fromPipe(pipe, Effect.void, clockWith(catchUp))),
    )
    const fiber = yield* Effect.fork(text)
    yield* TestClock.adjust("1 minute")
    expect(yield* Fiber.join(fiber)).toBe("twelve bytes")
  }),
)

it.effect("waits for a slow reader, but not while a survivor goes on writing", () =>
  Effect.gen(function* () {
    let [received, isCut] = [0, false]
    const pipe = {
      readable: new PassThrough(),
      cut: () => (isCut = true),
      bytesReceived: () => received,
    }
    pipe.readable.write("first")
    yield* Effect.fork(
      Stream.runForEach(
        ChildOutput.fromPipe(pipe, Effect.void, clockWith(Effect.void)),
        () => Effect.never,
      ),
    )
    yield* TestClock.adjust(1)
    pipe.readable.write("unread")

    yield* TestClock.adjust("5 seconds")
    expect(isCut).toBe(false)
    received = maxOutputBytes + 1
    yield* TestClock.adjust("1 second")
    expect(isCut).toBe(true)
  }),
)
