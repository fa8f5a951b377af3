// Passes a child's output on at its readers' pace, until the child exits or a limit is passed.
import * as Data from "effect/Data"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Ref from "effect/Ref"
import * as Stream from "effect/Stream"
import type { Exit } from "../../core/Launch.js"
import type { Running } from "../../process/Guardian.js"

type Source = "stdout" | "stderr"

/** Completes when the reader has taken the bytes. */
export type Writer<E> = (bytes: Uint8Array) => Effect.Effect<void, E>

export interface Limits {
  readonly timeout?: Duration.Duration | undefined
  readonly idleTimeout?: Duration.Duration | undefined
}

export type Ending = Data.TaggedEnum<{
  /** `tails` are the last bytes of stderr and of stdout. */
  Exited: { readonly exit: Exit; readonly tails: ReadonlyArray<Uint8Array> }
  Overdue: { readonly reason: "outer_timeout" | "idle_timeout"; readonly limit: Duration.Duration }
  /** The child exited in time, but its reader has stopped reading. */
  Unread: { readonly patience: Duration.Duration }
}>
export const Ending = Data.taggedEnum<Ending>()

type Overdue = Data.TaggedEnum.Value<Ending, "Overdue">

const tailBytes = 64 * 1024

/** How long a reader may take over one write, once we have ended the child. */
const readerPatience = Duration.seconds(3)

/** How long a reader may take over one write, once the timeout of a child that exited in time has passed. */
const lateReaderPatience = Duration.minutes(1)

const nothing: Uint8Array = new Uint8Array()

const keep = (tail: Uint8Array, bytes: Uint8Array): Uint8Array =>
  bytes.length >= tailBytes
    ? bytes
    : Buffer.concat([tail.subarray(bytes.length - tailBytes), bytes])

export const untilOver: <E>(
  child: Running,
  writers: Record<Source, Writer<E>>,
  limits: Limits,
) => Effect.Effect<Ending, E> = Effect.fn("Relay.untilOver")(function* <E>(
  child: Running,
  writers: Record<Source, Writer<E>>,
  { timeout, idleTimeout }: Limits,
) {
  const { clock } = child
  /** How many writes are under way, and when one last began or ended. */
  const activity = yield* Ref.make({ writes: 0, at: yield* clock.now })
  const count = (change: number) =>
    Effect.flatMap(clock.now, (at) =>
      Ref.update(activity, ({ writes }) => ({ writes: writes + change, at })),
    )

  const pump = (source: Source) =>
    Stream.runFoldEffect(child[source], nothing, (tail, bytes) =>
      Effect.as(Effect.all([count(1), writers[source](bytes), count(-1)]), keep(tail, bytes)),
    )

  /** Completes when the child, or else the reader, has kept us waiting for `limit` on end. */
  const keptWaitingBy = Effect.fnUntraced(function* (
    who: "child" | "reader",
    limit: Duration.Duration,
  ) {
    while (true) {
      const before = yield* activity
      const waitingFor = before.writes > 0 ? "reader" : "child"
      const since = waitingFor === who ? before.at : yield* clock.now
      yield* clock.sleepUntil(since + Duration.toMillis(limit))
      if (waitingFor === who && (yield* activity) === before) return
    }
  })

  /** The reader's time starts now, whenever its current write began. */
  const readerStalls = (patience: Duration.Duration) =>
    Effect.zipRight(count(0), keptWaitingBy("reader", patience))

  const overdue = (
    reason: Overdue["reason"],
    limit: Duration.Duration | undefined,
    wait: (limit: Duration.Duration) => Effect.Effect<void>,
  ) =>
    limit === undefined ? Effect.never : Effect.as(wait(limit), Ending.Overdue({ reason, limit }))

  const timedOut = yield* Effect.forkScoped(overdue("outer_timeout", timeout, clock.sleep))
  const pumps = yield* Effect.forkScoped(
    Effect.all([pump("stderr"), pump("stdout")], { concurrency: 2 }),
  )

  // Passes on what the child prints after SIGTERM too, but a reader that has stopped reading must not hold us for ever.
  const cutShort = Effect.gen(function* () {
    yield* child.stop
    const readerStopped = readerStalls(readerPatience)
    // This also runs as a finalizer, where the loser of a race could not otherwise be interrupted.
    yield* Effect.raceFirst(
      Effect.interruptible(Fiber.await(pumps)),
      Effect.interruptible(readerStopped),
    )
  })

  // A caller who gave a timeout relies on our ending, even when the reader has stopped for good.
  const readerGone = Effect.gen(function* () {
    yield* Fiber.join(timedOut)
    yield* readerStalls(lateReaderPatience)
    return Ending.Unread({ patience: lateReaderPatience })
  })

  const relay = Effect.gen(function* () {
    const first = yield* child.exit.pipe(
      Effect.raceFirst(Fiber.join(timedOut)),
      Effect.raceFirst(
        overdue("idle_timeout", idleTimeout, (limit) => keptWaitingBy("child", limit)),
      ),
      Effect.raceFirst(Effect.zipRight(Fiber.join(pumps), Effect.never)),
    )
    if ("_tag" in first) return yield* Effect.as(cutShort, first)
    // The limits are on the child, which has kept them, so a slow reader still gets all of its output.
    yield* child.stop
    const delivered = Effect.map(Fiber.join(pumps), (tails) =>
      Ending.Exited({ exit: first, tails }),
    )
    return yield* Effect.raceFirst(delivered, readerGone)
  })
  return yield* Effect.onInterrupt(relay, () => cutShort)
}, Effect.scoped)
