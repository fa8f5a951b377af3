// Ctrl-Z. A run's processes are in a session of their own, which the terminal's signal does not reach, so we pass it on.
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import * as RunClock from "./RunClock.js"

export interface Run {
  readonly suspend: Effect.Effect<void>
  readonly resume: Effect.Effect<void>
}

export interface Service {
  /** Has a run suspended and resumed with this process, until the scope closes. */
  readonly register: (run: Run) => Effect.Effect<void, never, Scope.Scope>
  /** How long the runs have been suspended so far. */
  readonly suspendedMillis: Effect.Effect<number>
}

/** By default nothing is suspended, because a library must leave its caller's signals alone. */
export class JobControl extends Context.Reference<JobControl>()("lanekeeper/JobControl", {
  defaultValue: (): Service => ({
    register: () => Effect.void,
    suspendedMillis: Effect.succeed(0),
  }),
}) {}

/** Handles SIGTSTP for the whole process, until the scope closes. */
export const make: Effect.Effect<Service, never, Scope.Scope> = Effect.gen(function* () {
  const runs = new Set<Run>()
  let suspendedMillis = 0

  const stopRequested = yield* Effect.makeLatch()
  const onSignal = () => stopRequested.unsafeOpen()
  const handleSignal = Effect.sync(() => process.on("SIGTSTP", onSignal))
  const restoreDefault = Effect.sync(() => process.off("SIGTSTP", onSignal))
  yield* Effect.acquireRelease(handleSignal, () => restoreDefault)

  // The default action applies only while the runs are suspended, so a quick second Ctrl-Z cannot stop us alone.
  const stopTogether = Effect.gen(function* () {
    const stoppedAt = yield* RunClock.monotonicMillis
    for (const run of runs) yield* run.suspend
    yield* restoreDefault
    // The call returns when we are continued. Unlike SIGSTOP, SIGTSTP is discarded where no shell could continue us.
    process.kill(process.pid, "SIGTSTP")
    yield* stopRequested.close
    yield* handleSignal
    for (const run of runs) yield* run.resume
    const continuedAt = yield* RunClock.monotonicMillis
    suspendedMillis += continuedAt - stoppedAt
  })
  yield* Effect.forkScoped(Effect.forever(stopRequested.whenOpen(stopTogether)))

  return {
    register: (run) =>
      Effect.asVoid(
        Effect.acquireRelease(
          Effect.sync(() => runs.add(run)),
          () => Effect.sync(() => runs.delete(run)),
        ),
      ),
    suspendedMillis: Effect.sync(() => suspendedMillis),
  }
})
