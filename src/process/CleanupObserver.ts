// Lets a caller learn how the cleanup of an interrupted run went.
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { Cleanup } from "../core/Evidence.js"

type Observer = (cleanup: Cleanup) => Effect.Effect<void>

const ignoreCleanup: Observer = () => Effect.void

/** An interrupted run has no result in which to report its cleanup, so it calls this instead. */
export class CleanupObserver extends Context.Reference<CleanupObserver>()(
  "lanekeeper/CleanupObserver",
  { defaultValue: (): Observer => ignoreCleanup },
) {}
