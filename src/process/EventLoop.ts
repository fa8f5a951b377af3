// Node runs timers before it reads. After SIGSTOP, or after a library caller has blocked the event loop, a timer
// therefore fires while the news that would have cancelled it still waits in a pipe.
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"

const heartbeatMillis = 100

/** A longer gap between two heartbeats is a stall. */
const stallMillis = 300

/** After a stall we read for a second, because a child that waited on a full pipe has still to write the rest. */
const heartbeatsToRecover = 10

/** Lets the event loop read from its pipes and run its timers. */
export const turn: Effect.Effect<void> = Effect.async((resume) => {
  const immediate = setImmediate(() => resume(Effect.void))
  return Effect.sync(() => clearImmediate(immediate))
})

// This file uses Node's own timers, because a stall is a fact about the process, whatever `Clock` a caller provides.
const heartbeat: Effect.Effect<void> = Effect.async((resume) => {
  const timer = setTimeout(() => resume(Effect.void), heartbeatMillis)
  return Effect.sync(() => clearTimeout(timer))
})

const uptimeMillis = () => process.uptime() * 1000

export interface Monitor {
  /** Completes once what waited in the pipes has been read. That takes no time unless there has just been a stall. */
  readonly catchUp: Effect.Effect<void>
}

/** Watches for stalls until the scope closes. */
export const monitor: Effect.Effect<Monitor, never, Scope.Scope> = Effect.gen(function* () {
  let lastHeartbeat = uptimeMillis()
  let heartbeatsOwed = 0
  const hasStalled = () => uptimeMillis() - lastHeartbeat > stallMillis
  const beat = () => {
    heartbeatsOwed = hasStalled() ? heartbeatsToRecover : Math.max(heartbeatsOwed - 1, 0)
    lastHeartbeat = uptimeMillis()
  }
  yield* Effect.acquireRelease(
    Effect.sync(() => setInterval(beat, heartbeatMillis)),
    (interval) => Effect.sync(() => clearInterval(interval)),
  )

  const catchUp = Effect.gen(function* () {
    // The first turn may end before the loop next reads.
    yield* turn
    yield* turn
    // The count is fixed here, so that a caller who blocks the loop again and again cannot put a timeout off for ever.
    const owed = hasStalled() ? heartbeatsToRecover : heartbeatsOwed
    for (let waited = 0; waited < owed; waited++) yield* heartbeat
  })
  return { catchUp }
})

/** A sleep to race against a helper program or a read, which lets a result that came in time win. */
export const sleep = (duration: Duration.DurationInput): Effect.Effect<void> =>
  Effect.scoped(Effect.flatMap(monitor, ({ catchUp }) => Effect.delay(catchUp, duration)))
