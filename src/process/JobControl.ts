// Passes Ctrl-Z and `fg` on to the runs. A run's processes are in a session of their own, which the
// terminal's signals do not reach.
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import * as RunClock from "./RunClock.js"

export interface Suspendable {
  readonly suspend: Effect.Effect<void>
  readonly resume: Effect.Effect<void>
}

export interface Service {
  /** Suspends and resumes a run together with this process, until the scope closes. */
  readonly register: (run: Suspendable) => Effect.Effect<void, never, Scope.Scope>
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
export const handleCtrlZ: Effect.Effect<Service, never, Scope.Scope> = Effect.gen(function* () {
  const runs = new Set<Suspendable>()
  let suspendedMillis = 0

  const stopRequested = yield* Effect.makeLatch()
  const onSignal = () => stopRequested.unsafeOpen()
  const installHandler = Effect.sync(() => process.on("SIGTSTP", onSignal))
  const removeHandler = Effect.sync(() => process.off("SIGTSTP", onSignal))
  yield* Effect.acquireRelease(installHandler, () => removeHandler)

  // The handler is removed only while the runs are suspended, so that a quick second Ctrl-Z cannot
  // stop this process without them.
  const stopTogether = Effect.gen(function* () {
    const stoppedAt = yield* RunClock.monotonicMillis
    for (const run of runs) yield* run.suspend
    yield* removeHandler
    // This call returns when we are continued. We send SIGTSTP because, unlike SIGSTOP, the kernel
    // discards it where no shell could continue us.
    process.kill(process.pid, "SIGTSTP")
    yield* stopRequested.close
    yield* installHandler
    for (const run of runs) yield* run.resume
    const continuedAt = yield* RunClock.monotonicMillis
    suspendedMillis += continuedAt - stoppedAt
  })
  yield* stopRequested.whenOpen(stopTogether).pipe(Effect.forever, Effect.forkScoped)

  const register = (run: Suspendable) =>
    Effect.acquireRelease(
      Effect.sync(() => runs.add(run)),
      () => Effect.sync(() => runs.delete(run)),
    ).pipe(Effect.asVoid)

  return { register, suspendedMillis: Effect.sync(() => suspendedMillis) }
})
