// Passes a child's output on at the pace of its readers, until the child exits or passes a limit.
import { fstatSync } from "node:fs"
import type { Writable } from "node:stream"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Predicate from "effect/Predicate"
import * as Ref from "effect/Ref"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { ResourceFailed } from "../../core/Errors.js"
import type { Exit } from "../../core/ProcessSpec.js"
import { orUndefined } from "../../core/Try.js"
import type { Running } from "../../process/Guardian.js"

export type Source = "stdout" | "stderr"

/** A writer completes when the reader has taken the bytes. */
export type Writer<E> = (bytes: Uint8Array) => Effect.Effect<void, E>

export interface Limits {
  readonly timeout?: Duration.Duration | undefined
  readonly idleTimeout?: Duration.Duration | undefined
}

/** `tails` are the last bytes of stderr and of stdout. */
export interface Exited {
  readonly _tag: "Exited"
  readonly exit: Exit
  readonly tails: ReadonlyArray<Uint8Array>
}

/** The child passed a time limit, and was ended. */
export interface Overdue {
  readonly _tag: "Overdue"
  readonly reason: "outer_timeout" | "idle_timeout"
  readonly limit: Duration.Duration
}

/** The child exited in time, but its reader has stopped reading. */
export interface Unread {
  readonly _tag: "Unread"
  readonly waited: Duration.Duration
}

/** The caller gave up on the child, and it was ended. */
export interface GivenUp<Why> {
  readonly _tag: "GivenUp"
  readonly why: Why
}

export type Ending<Why = never> = Exited | Overdue | Unread | GivenUp<Why>

/** How long a reader may take over one write, once we have ended the child. */
const writeLimitAfterStop = Duration.seconds(3)

/** How long a reader may take over one write, past the timeout of a child that exited in time. */
const writeLimitAfterTimeout = Duration.minutes(1)

/** The child is ended as soon as `giveUp` completes. */
export const run: <E, Why = never>(
  child: Running,
  writers: Record<Source, Writer<E>>,
  limits: Limits,
  giveUp?: Effect.Effect<Why>,
) => Effect.Effect<Ending<Why>, E> = Effect.fn("Relay.run")(function* <E, Why>(
  child: Running,
  writers: Record<Source, Writer<E>>,
  { timeout, idleTimeout }: Limits,
  giveUp: Effect.Effect<Why> = Effect.never,
): Effect.fn.Return<Ending<Why>, E, Scope.Scope> {
  const activity = yield* trackActivity(child.clock)
  const timeoutFiber = yield* Effect.forkScoped(
    overdueAfter("outer_timeout", timeout, child.clock.sleep),
  )
  const copyStderr = copy(child.stderr, writers.stderr, activity)
  const copyStdout = copy(child.stdout, writers.stdout, activity)
  const copyFiber = yield* Effect.forkScoped(
    Effect.all([copyStderr, copyStdout], { concurrency: 2 }),
  )

  // What the child prints after SIGTERM is passed on too, unless the reader has stopped reading.
  const stopEarly = Effect.gen(function* () {
    yield* child.stop
    // This also runs as a finalizer, where the loser of a race could not otherwise be interrupted.
    yield* Effect.raceFirst(
      Effect.interruptible(Fiber.await(copyFiber)),
      Effect.interruptible(activity.awaitStalledReader(writeLimitAfterStop)),
    )
  })

  // A caller who gave a timeout relies on us to end, even if the reader has stopped for good.
  const giveUpOnReader = Effect.gen(function* () {
    yield* Fiber.join(timeoutFiber)
    yield* activity.awaitStalledReader(writeLimitAfterTimeout)
    return { _tag: "Unread", waited: writeLimitAfterTimeout } satisfies Unread
  })

  const relay = Effect.gen(function* () {
    const writeFailure = Effect.zipRight(Fiber.join(copyFiber), Effect.never)
    const exitOrEnded = yield* child.exit.pipe(
      Effect.raceFirst(Fiber.join(timeoutFiber)),
      Effect.raceFirst(overdueAfter("idle_timeout", idleTimeout, activity.awaitSilentChild)),
      Effect.raceFirst(Effect.map(giveUp, (why): GivenUp<Why> => ({ _tag: "GivenUp", why }))),
      Effect.raceFirst(writeFailure),
    )
    if ("_tag" in exitOrEnded) {
      yield* stopEarly
      return exitOrEnded
    }
    // The limits apply to the child, which has kept them, so a slow reader gets all of the output.
    yield* child.stop
    const deliverRest = Effect.map(
      Fiber.join(copyFiber),
      (tails): Exited => ({ _tag: "Exited", exit: exitOrEnded, tails }),
    )
    return yield* Effect.raceFirst(deliverRest, giveUpOnReader)
  })
  return yield* Effect.onInterrupt(relay, () => stopEarly)
}, Effect.scoped)

/** Completes when `wait` does. Without a limit, it never completes. */
const overdueAfter = (
  reason: Overdue["reason"],
  limit: Duration.Duration | undefined,
  wait: (limit: Duration.Duration) => Effect.Effect<void>,
): Effect.Effect<Overdue> =>
  limit === undefined ? Effect.never : Effect.as(wait(limit), { _tag: "Overdue", reason, limit })

const tailBytes = 64 * 1024

/** Copies one output to its writer, and gives its last bytes. */
const copy = <E>(output: Stream.Stream<Uint8Array>, write: Writer<E>, activity: Activity) =>
  Stream.runFoldEffect(output, new Uint8Array(), (tail: Uint8Array, bytes) =>
    Effect.as(activity.whileWriting(write(bytes)), appendToTail(tail, bytes)),
  )

export const appendToTail = (tail: Uint8Array, bytes: Uint8Array): Uint8Array => {
  if (bytes.length >= tailBytes) return bytes
  const roomLeft = tailBytes - bytes.length
  return Buffer.concat([tail.subarray(-roomLeft), bytes])
}

/** Tells a silent child from a slow reader. Time spent on a write is never the child's silence. */
interface Activity {
  readonly whileWriting: <E>(write: Effect.Effect<void, E>) => Effect.Effect<void, E>
  /** Completes when the child has printed nothing for `limit`. */
  readonly awaitSilentChild: (limit: Duration.Duration) => Effect.Effect<void>
  /** Completes when a write has taken `limit`. Time before this call does not count. */
  readonly awaitStalledReader: (limit: Duration.Duration) => Effect.Effect<void>
}

const trackActivity = Effect.fnUntraced(function* (
  clock: Running["clock"],
): Effect.fn.Return<Activity> {
  const startedAt = yield* clock.now
  const state = yield* Ref.make({ openWrites: 0, changedAt: startedAt })
  const addWrites = (change: number) =>
    Effect.flatMap(clock.now, (changedAt) =>
      Ref.update(state, ({ openWrites }) => ({ openWrites: openWrites + change, changedAt })),
    )
  const restartTimer = addWrites(0)

  /** Completes when one side has kept us waiting for `limit` without a break. */
  const awaitStall = Effect.fnUntraced(function* (
    side: "child" | "reader",
    limit: Duration.Duration,
  ) {
    while (true) {
      const before = yield* Ref.get(state)
      const waitingFor = before.openWrites > 0 ? "reader" : "child"
      const since = waitingFor === side ? before.changedAt : yield* clock.now
      yield* clock.sleepUntil(since + Duration.toMillis(limit))
      const after = yield* Ref.get(state)
      if (waitingFor === side && after === before) return
    }
  })

  return {
    whileWriting: (write) => Effect.all([addWrites(1), write, addWrites(-1)], { discard: true }),
    awaitSilentChild: (limit) => awaitStall("child", limit),
    awaitStalledReader: (limit) => Effect.zipRight(restartTimer, awaitStall("reader", limit)),
  }
})

export const writerTo =
  (source: Source, stream: Writable): Writer<ResourceFailed> =>
  (bytes) =>
    Effect.async((resume) => {
      stream.write(bytes, (cause) => {
        if (!cause) return resume(Effect.void)
        // The stream is about to emit the same error, which would crash a caller with no listener.
        if (stream.listenerCount("error") === 0) stream.once("error", () => {})
        const guidance = `The command was ended, because its ${source} could not be passed on (${cause.message}).`
        resume(new ResourceFailed({ reason: "write_failed", guidance, cause }))
      })
    })

/** Two streams have the same destination after `2>&1`, or on a terminal. */
export const haveSameDestination = (first: Writable, second: Writable): boolean =>
  destinationOf(first) === destinationOf(second)

/** Gives the device and inode behind a stream, or else the stream itself. */
const destinationOf = (stream: Writable): string | Writable => {
  const fd = Predicate.hasProperty(stream, "fd") ? stream.fd : undefined
  if (!Predicate.isNumber(fd)) return stream
  const file = orUndefined(() => fstatSync(fd, { bigint: true }))
  return file?.ino ? `${file.dev}:${file.ino}` : stream
}
