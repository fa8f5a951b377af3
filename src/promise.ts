// `lanekeeper/promise` gives the service's methods as promises, for a caller that does not use Effect.
import * as Arr from "effect/Array"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import * as ManagedRuntime from "effect/ManagedRuntime"
import * as Record from "effect/Record"
import { usage } from "./core/Errors.js"
import type { Cleanup } from "./core/Evidence.js"
import { Progress, type Update } from "./core/Progress.js"
import { type AnsweredWith, Lanekeeper, type Operations, type Options } from "./Lanekeeper.js"
import { CleanupObserver } from "./process/CleanupObserver.js"
import * as Cleanups from "./process/Cleanups.js"
import * as Guardian from "./process/Guardian.js"
import type * as AnswerSchema from "./runner/typed/AnswerSchema.js"
import type { LayerOptions } from "./Services.js"

export {
  AuthRequired,
  CleanupUnverified,
  InvalidInput,
  IsolationViolated,
  type LanekeeperError,
  LaneUnavailable,
  Pending,
  ResourceFailed,
  RunFailed,
  TimedOut,
  VersionDrift,
} from "./core/Errors.js"

/** What every method takes besides its own options. */
export interface CallOptions {
  /** Aborting ends the call's processes, and then rejects it with the signal's reason. */
  readonly signal?: AbortSignal | undefined
  /** It is told how far a batch or a wiki job has got. */
  readonly onProgress?: ((update: Update) => void) | undefined
}

type Given<K extends keyof Operations> = Omit<
  NonNullable<Parameters<Operations[K]>[0]>,
  "confirm"
> &
  CallOptions

type Answer<K extends keyof Operations> = Promise<Effect.Effect.Success<ReturnType<Operations[K]>>>

type Methods = {
  readonly [K in keyof Operations]: undefined extends Parameters<Operations[K]>[0]
    ? (options?: Given<K>) => Answer<K>
    : (options: Given<K>) => Answer<K>
}

export interface PromiseLanekeeper extends Omit<Methods, "run"> {
  readonly run: {
    <S extends AnswerSchema.Given>(
      options: Options.Run & CallOptions & { readonly schema: S },
    ): Promise<AnsweredWith<AnswerSchema.TypeOf<S>>>
    (options: Given<"run">): Answer<"run">
  }
  /** Aborts the calls that are running, waits for their cleanup, and closes any connection. */
  readonly close: () => Promise<void>
}

/** Effect's own logger writes to stdout, which may be the caller's product or its protocol. */
const toStderr = Logger.make(({ logLevel, message }) => {
  const prefix = logLevel._tag === "Warning" ? "warning: " : ""
  const text = Arr.ensure(message)
    .join(" ")
    .replace(/[^\P{Cc}\n\t]/gu, "\uFFFD")
  process.stderr.write(`lanekeeper: ${prefix}${text}\n`)
})

const logsOnStderr = Logger.replace(Logger.defaultLogger, toStderr)

/** A cleanup that cannot be verified wins over the abort that caused it. */
const reasonOfAbort = (cleanups: ReadonlyArray<Cleanup>, signal: AbortSignal): unknown => {
  const cleanup = Cleanups.combineAll(cleanups)
  return (cleanup && Guardian.cleanupError(cleanup)) ?? signal.reason
}

/** Rejects with `InvalidInput` if the configuration is wrong. */
export const createLanekeeper = async (options: LayerOptions = {}): Promise<PromiseLanekeeper> => {
  const runtime = ManagedRuntime.make(
    Layer.provideMerge(Lanekeeper.layerWith(options), logsOnStderr),
  )
  const opened = await runtime.runPromiseExit(Lanekeeper)
  if (Exit.isFailure(opened)) {
    await runtime.dispose()
    throw Cause.squash(opened.cause)
  }

  const running = new Map<AbortController, Promise<unknown>>()
  let isClosed = false

  const toPromise =
    (method: (options: never) => Effect.Effect<unknown, unknown>) =>
    async ({ signal, onProgress, ...given }: CallOptions = {}) => {
      if (isClosed) throw usage("This lanekeeper is closed. Create another.")
      signal?.throwIfAborted()
      const controller = new AbortController()
      const abort = () => controller.abort(signal?.reason)
      signal?.addEventListener("abort", abort)

      const cleanups: Array<Cleanup> = []
      // The method checks its options itself.
      const call = method(given as never).pipe(
        Effect.provideService(CleanupObserver, (cleanup) =>
          Effect.sync(() => void cleanups.push(cleanup)),
        ),
        Effect.provideService(Progress, {
          report: (update) => Effect.sync(() => onProgress?.(update)),
        }),
      )
      const ended = runtime.runPromiseExit(call, { signal: controller.signal })
      running.set(controller, ended)
      const exit = await ended
      running.delete(controller)
      signal?.removeEventListener("abort", abort)

      if (Exit.isSuccess(exit)) return exit.value
      throw Cause.isInterruptedOnly(exit.cause)
        ? reasonOfAbort(cleanups, controller.signal)
        : Cause.squash(exit.cause)
    }

  const close = async () => {
    isClosed = true
    for (const controller of running.keys()) controller.abort()
    await Promise.all(running.values())
    await runtime.dispose()
  }

  // Each method keeps its own types, which a map over all of them cannot show.
  const methods: object = Record.map({ ...opened.value }, toPromise)
  return { ...methods, close } as PromiseLanekeeper
}
