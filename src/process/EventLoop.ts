// Keeps a stalled event loop from causing a false timeout. Node runs timers before it reads. After
// SIGSTOP, or after a library caller has blocked the event loop, a timer therefore fires while the
// output that would have cancelled it still waits in a pipe.
//
// This file uses Node's own timers, because a stall is a fact about the process, whatever `Clock` a
// caller provides.
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"

const heartbeatMillis = 100

/** A longer gap between two heartbeats is a stall. */
const stallMillis = 300

/** After a stall we read for a second, since a child that met a full pipe has more to write. */
const heartbeatsToRecover = 10

/** Lets the event loop read from its pipes and run its timers. */
export const turn: Effect.Effect<void> = Effect.async((resume) => {
  const immediate = setImmediate(() => resume(Effect.void))
  return Effect.sync(() => clearImmediate(immediate))
})

const waitOneHeartbeat: Effect.Effect<void> = Effect.async((resume) => {
  const timer = setTimeout(() => resume(Effect.void), heartbeatMillis)
  return Effect.sync(() => clearTimeout(timer))
})

const uptimeMillis = () => process.uptime() * 1000

export interface StallMonitor {
  /** Completes once what waited in the pipes has been read. It takes time only after a stall. */
  readonly catchUp: Effect.Effect<void>
}

/** Watches for stalls until the scope closes. */
export const monitorStalls: Effect.Effect<StallMonitor, never, Scope.Scope> = Effect.gen(
  function* () {
    let lastHeartbeat = uptimeMillis()
    let heartbeatsUntilRecovered = 0
    const hasStalled = () => uptimeMillis() - lastHeartbeat > stallMillis
    const onHeartbeat = () => {
      if (hasStalled()) heartbeatsUntilRecovered = heartbeatsToRecover
      else if (heartbeatsUntilRecovered > 0) heartbeatsUntilRecovered--
      lastHeartbeat = uptimeMillis()
    }
    yield* Effect.acquireRelease(
      Effect.sync(() => setInterval(onHeartbeat, heartbeatMillis)),
      (interval) => Effect.sync(() => clearInterval(interval)),
    )

    const catchUp = Effect.gen(function* () {
      // It takes two turns, because the first may end before the loop next reads.
      yield* turn
      yield* turn
      // The count is fixed here, so that a caller who blocks the loop again and again cannot put a
      // timeout off for ever.
      const heartbeats = hasStalled() ? heartbeatsToRecover : heartbeatsUntilRecovered
      for (let waited = 0; waited < heartbeats; waited++) yield* waitOneHeartbeat
    })
    return { catchUp }
  },
)

/** Sleeps and then catches up. Raced against some work, it lets a result that came in time win. */
export const sleep = (duration: Duration.DurationInput): Effect.Effect<void> =>
  Effect.gen(function* () {
    const { catchUp } = yield* monitorStalls
    yield* Effect.sleep(duration)
    yield* catchUp
  }).pipe(Effect.scoped)
