// Passes a child's output on at its readers' pace, until the child exits or a limit is passed.
import * as Clock from "effect/Clock"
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
}>
export const Ending = Data.taggedEnum<Ending>()

const tailBytes = 64 * 1024

/** How long a reader gets to take the last output of a run that is past its limit. */
const lastCall = Duration.seconds(3)

const nothing: Uint8Array = new Uint8Array()

const keep = (tail: Uint8Array, bytes: Uint8Array): Uint8Array =>
  bytes.length >= tailBytes ? bytes : Buffer.concat([tail.subarray(bytes.length - tailBytes), bytes])

export const untilOver = Effect.fn("Relay.untilOver")(function* <E>(
  child: Running,
  writers: Record<Source, Writer<E>>,
  { timeout, idleTimeout }: Limits,
) {
  const activity = yield* Ref.make({ writes: 0, at: yield* Clock.currentTimeMillis })
  const count = (change: number) =>
    Effect.flatMap(Clock.currentTimeMillis, (at) =>
      Ref.update(activity, ({ writes }) => ({ writes: writes + change, at })),
    )

  const pump = (source: Source) =>
    Stream.runFoldEffect(child[source], nothing, (tail, bytes) =>
      Effect.as(Effect.all([count(1), writers[source](bytes), count(-1)]), keep(tail, bytes)),
    )

  // A child that waits for a slow reader is not silent.
  const silence = Effect.fnUntraced(function* (limit: Duration.Duration) {
    while (true) {
      const { writes, at } = yield* Ref.get(activity)
      const left = Duration.toMillis(limit) - (writes > 0 ? 0 : (yield* Clock.currentTimeMillis) - at)
      if (left <= 0) return Ending.Overdue({ reason: "idle_timeout", limit })
      yield* Effect.sleep(left)
    }
  })

  const pumps = yield* Effect.forkScoped(Effect.all([pump("stderr"), pump("stdout")], { concurrency: 2 }))
  const deadline = yield* Effect.forkScoped(
    timeout === undefined
      ? Effect.never
      : Effect.as(Effect.sleep(timeout), Ending.Overdue({ reason: "outer_timeout", limit: timeout })),
  )
  const first = yield* child.exit.pipe(
    Effect.raceFirst(Fiber.join(deadline)),
    Effect.raceFirst(idleTimeout === undefined ? Effect.never : silence(idleTimeout)),
    Effect.raceFirst(Effect.zipRight(Fiber.join(pumps), Effect.never)),
  )
  yield* child.stop

  if ("_tag" in first) return yield* Effect.as(Effect.timeoutOption(Fiber.await(pumps), lastCall), first)
  return yield* Effect.raceFirst(
    Effect.map(Fiber.join(pumps), (tails): Ending => Ending.Exited({ exit: first, tails })),
    Effect.zipLeft(Fiber.join(deadline), Effect.sleep(lastCall)),
  )
}, Effect.scoped)
