import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { Cleanup } from "../core/Evidence.js"

/** An interrupted run has no result in which to report its cleanup, so it calls this instead. */
export class CleanupObserver extends Context.Reference<CleanupObserver>()(
  "lanekeeper/CleanupObserver",
  {
    defaultValue: (): ((cleanup: Cleanup) => Effect.Effect<void>) => () => Effect.void,
  },
) {}
