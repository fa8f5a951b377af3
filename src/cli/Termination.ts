// Turns each way in which a command can fail (an error, a defect or a signal) into a result and an
// exit code. `NodeRuntime.runMain` is no use here: it exits 0 on SIGTERM, and ignores SIGHUP.
import { constants } from "node:os"
import * as Arr from "effect/Array"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Ref from "effect/Ref"
import type * as Scope from "effect/Scope"
import type { LanekeeperError } from "../core/Errors.js"
import type { Cleanup } from "../core/Evidence.js"
import * as Files from "../core/Files.js"
import * as Result from "../core/Result.js"
import { CleanupObserver } from "../process/CleanupObserver.js"
import * as Cleanups from "../process/Cleanups.js"
import * as Guardian from "../process/Guardian.js"
import * as JobControl from "../process/JobControl.js"
import { Failure } from "./Output.js"

export const ofError = (error: LanekeeperError): Failure =>
  new Failure({ result: Result.fromError(error), code: Result.exitCodeOf(error), error })

const ofDefect = Effect.fnUntraced(function* (defect: unknown) {
  yield* Effect.logDebug(Cause.pretty(Cause.die(defect)))
  const guidance = `${Files.describeError(defect)}. This is a bug: --verbose shows where.`
  return yield* new Failure({ result: Result.aborted("internal_error", guidance), code: 1 })
})

export const toFailure = <A, R>(
  work: Effect.Effect<A, LanekeeperError, R>,
): Effect.Effect<A, Failure, R> =>
  work.pipe(Effect.mapError(ofError), Effect.catchAllDefect(ofDefect))

const signals = ["SIGINT", "SIGTERM", "SIGHUP"] as const
type Signal = (typeof signals)[number]

// The handlers are never removed, so that a second signal cannot cut the cleanup short.
const firstSignal = Effect.async<Signal>((resume) => {
  for (const signal of signals) process.on(signal, () => resume(Effect.succeed(signal)))
})

/** A cleanup that cannot be verified wins over the signal that caused it. */
const ofSignal = (signal: Signal, cleanup: Cleanup | undefined): Failure => {
  if (cleanup !== undefined && !Cleanups.isClean(cleanup))
    return ofError(Guardian.cleanupUnverified(cleanup))
  const result = Result.aborted("interrupted", `Stopped by ${signal}. Run it again to finish.`)
  const evidence = cleanup === undefined ? {} : { cleanup }
  return new Failure({ result: { ...result, evidence }, code: 128 + constants.signals[signal] })
}

/** Runs a command's work. A signal interrupts it, and Ctrl-Z suspends its runs along with us. */
export const supervise = Effect.fnUntraced(function* <A, R>(
  work: Effect.Effect<A, LanekeeperError, R>,
): Effect.fn.Return<A, Failure, R | Scope.Scope> {
  const cleanups = yield* Ref.make<ReadonlyArray<Cleanup>>([])
  const jobControl = yield* JobControl.handleCtrlZ
  const first = yield* Effect.raceFirst(
    Effect.map(firstSignal, Either.left),
    Effect.map(work, Either.right),
  ).pipe(
    Effect.provideService(CleanupObserver, (cleanup) => Ref.update(cleanups, Arr.append(cleanup))),
    Effect.provideService(JobControl.JobControl, jobControl),
    toFailure,
  )
  if (Either.isRight(first)) return first.right
  return yield* ofSignal(first.left, Cleanups.combineAll(yield* cleanups))
}, Effect.scoped)
