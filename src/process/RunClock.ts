// The clock that measures every time limit on a run. It leaves out the time for which the run was
// suspended, and lets no limit expire while the run's output is still unread.
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"

export interface RunClock {
  /** Milliseconds since an arbitrary moment. They stand still while the run is suspended. */
  readonly now: Effect.Effect<number>
  /** Completes when `now` has reached `at`, and what the run did before that has been read. */
  readonly sleepUntil: (at: number) => Effect.Effect<void>
  /** Does the same for a time that is counted from now. */
  readonly sleep: (duration: Duration.DurationInput) => Effect.Effect<void>
}

export interface Options {
  /** How long the run's processes have been suspended so far. */
  readonly suspendedMillis: Effect.Effect<number>
  /** Completes once their unread output and their exit have been read. */
  readonly catchUp: Effect.Effect<void>
}

/** Unlike the time of day, this does not jump when the system's clock is set. */
export const monotonicMillis: Effect.Effect<number> = Effect.map(
  Clock.currentTimeNanos,
  (nanos) => Number(nanos) / 1e6,
)

export const make = ({ suspendedMillis, catchUp }: Options): RunClock => {
  const now = Effect.zipWith(
    monotonicMillis,
    suspendedMillis,
    (total, suspended) => total - suspended,
  )

  const sleepUntil = Effect.fnUntraced(function* (at: number) {
    let time = yield* now
    // A suspension during the sleep leaves more to wait for.
    while (time < at) {
      yield* Effect.sleep(at - time)
      time = yield* now
    }
    yield* catchUp
  })

  const sleep = (duration: Duration.DurationInput) =>
    Effect.flatMap(now, (time) => sleepUntil(time + Duration.toMillis(duration)))

  return { now, sleepUntil, sleep }
}
