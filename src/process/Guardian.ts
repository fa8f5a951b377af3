// The way into this folder. The `Guardian` service opens a guarded run, and `contain` uses one and
// then checks that nothing of it is left.
import { FileSystem } from "@effect/platform/FileSystem"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import { CleanupUnverified, type LaneUnavailable, ResourceFailed } from "../core/Errors.js"
import type { Cleanup, UnsavedCredential } from "../core/Evidence.js"
import { Host } from "../core/Host.js"
import * as Sh from "../core/Sh.js"
import * as Cleanups from "./Cleanups.js"
import { type Dependencies, type GuardedRun, type Options, open } from "./GuardedRun.js"
import type { TrackingMethod } from "./guardian/Protocol.js"
import { ProcessTable } from "./ProcessTable.js"

export type { Child, Command, Event, GuardedRun, Options, Running } from "./GuardedRun.js"

/** Runs programs so that none of their processes or files outlive the run. */
export class Guardian extends Context.Tag("lanekeeper/Guardian")<
  Guardian,
  {
    /**
     * Makes a private folder in which one child may be started. Closing the scope must end all of
     * the child's processes and remove the folder, also after an interruption. It fails with
     * `ResourceFailed` if there can be no folder, and with `LaneUnavailable` if no process can be
     * supervised here.
     */
    readonly open: (
      options: Options,
    ) => Effect.Effect<GuardedRun, ResourceFailed | LaneUnavailable, Scope.Scope>
  }
>() {
  /** `method` is the best way of tracking processes that its guardians may try. */
  static readonly layerWith = (
    method: TrackingMethod,
  ): Layer.Layer<Guardian, never, Dependencies> =>
    Layer.effect(
      Guardian,
      Effect.gen(function* () {
        const context = yield* Effect.context<Dependencies>()
        // Each run must have its caller's scope, so the rest of the layer's context is left out.
        const services = Context.pick(Host, FileSystem, ProcessTable)(context)
        return Guardian.of({ open: (options) => Effect.provide(open(options, method), services) })
      }),
    )

  /** Each run gets a guardian process, which tracks it in the best way that the system allows. */
  static readonly layer: Layer.Layer<Guardian, never, Dependencies> =
    Guardian.layerWith("subreaper")
}

/** The error for a cleanup that left something behind, or cannot show that it did not. */
export const cleanupUnverified = (cleanup: Cleanup): CleanupUnverified =>
  new CleanupUnverified({
    reason: cleanup.status === "survivor" ? "cleanup_survivor" : "cleanup_unverified",
    guidance: `The run cannot be shown to have left nothing behind: ${cleanup.detail}. Check that before the next run.`,
    cleanup,
  })

const restoreCommand = ({ path, kept_at }: UnsavedCredential): string => {
  const kept = Sh.word(kept_at)
  return `cat ${kept} > ${Sh.word(path)} && rm ${kept}`
}

/** The error that a cleanup amounts to, if any. */
export const cleanupError = (cleanup: Cleanup): CleanupUnverified | ResourceFailed | undefined => {
  if (!Cleanups.isClean(cleanup)) return cleanupUnverified(cleanup)
  if (cleanup.unsaved_credentials === undefined) return undefined
  return new ResourceFailed({
    reason: "credential_not_saved",
    guidance:
      `The login needs your help: ${cleanup.detail}. The old token may no longer work, so make ` +
      "the file writable and run this before you use the CLI again.",
    command: cleanup.unsaved_credentials.map(restoreCommand).join(" && "),
    cleanup,
  })
}

/** What came of a guarded run, and what became of its processes and its folder. */
export interface Contained<A, E> {
  readonly outcome: Either.Either<A, E | CleanupUnverified | ResourceFailed>
  readonly cleanup: Cleanup
}

/**
 * Opens a guarded run, uses it and closes it. If the cleanup cannot be verified, or a token was not
 * saved, that error replaces the outcome. The effect itself fails only if no run could be opened.
 */
export const contain = <A, E, R>(
  options: Options,
  use: (guarded: GuardedRun) => Effect.Effect<A, E, R>,
): Effect.Effect<
  Contained<A, E>,
  LaneUnavailable | ResourceFailed,
  Guardian | Exclude<R, Scope.Scope>
> =>
  Effect.gen(function* () {
    const guardian = yield* Guardian
    const guarded = yield* guardian.open(options)
    const outcome = yield* Effect.either(use(guarded))
    const cleanup = yield* guarded.close
    const error = cleanupError(cleanup)
    return { outcome: error === undefined ? outcome : Either.left(error), cleanup }
  }).pipe(Effect.scoped)
