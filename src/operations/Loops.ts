import * as Effect from "effect/Effect"
import type { InvalidInput, ResourceFailed } from "../core/Errors.js"
import type { Diagnosed } from "../loop/Diagnose.js"
import type { Nuked } from "../loop/Nuke.js"
import type { Restarted } from "../loop/Restart.js"
import type { LoopStatus } from "../loop/Status.js"
import { decode } from "../options/Fields.js"
import type * as Options from "../options/Loops.js"
import type { Provide } from "./Services.js"

type Looked<A> = Effect.Effect<A, ResourceFailed | InvalidInput>

export interface Operations {
  /** Says why agent loops have stalled, and with `fix` repairs them. */
  readonly diagnoseLoops: (options?: Options.DiagnoseLoops) => Looked<Diagnosed>
  /** One loop's stories and stage: by default, the newest with pending stories. */
  readonly loopStatus: (options?: Options.LoopStatus) => Looked<LoopStatus>
  /** Keeps a stopped loop's work on a backup branch, and starts it afresh. */
  readonly restartLoop: (options: Options.RestartLoop) => Looked<Restarted>
  /** Deletes a stopped loop, or all the dead ones. Unmerged work is kept on a backup branch. */
  readonly nukeLoops: (options: Options.NukeLoops) => Looked<Nuked>
  /** One pass of the watchdog, for a cron function. */
  readonly checkLoops: (options?: Options.CheckLoops) => Looked<Diagnosed>
  /** The watchdog, until it is interrupted. No outage ends it. */
  readonly watchLoops: (options?: Options.WatchLoops) => Effect.Effect<never, InvalidInput>
}

// Loaded on demand, so that no other operation pays for an HTTP or a Redis client.
const loops = Effect.promise(() => import("../loop/Loops.js"))

const schemas = Effect.promise(() => import("../options/Loops.js"))

export const make = (provide: Provide): Operations => ({
  diagnoseLoops: Effect.fn("Lanekeeper.diagnoseLoops")(function* (options = {}) {
    return yield* (yield* loops).diagnose(yield* decode((yield* schemas).DiagnoseLoops, options))
  }, provide),

  loopStatus: Effect.fn("Lanekeeper.loopStatus")(function* (options = {}) {
    return yield* (yield* loops).status(yield* decode((yield* schemas).LoopStatus, options))
  }, provide),

  restartLoop: Effect.fn("Lanekeeper.restartLoop")(function* (options) {
    return yield* (yield* loops).restart(yield* decode((yield* schemas).RestartLoop, options))
  }, provide),

  nukeLoops: Effect.fn("Lanekeeper.nukeLoops")(function* (options) {
    return yield* (yield* loops).nuke(yield* decode((yield* schemas).NukeLoops, options))
  }, provide),

  checkLoops: Effect.fn("Lanekeeper.checkLoops")(function* (options = {}) {
    return yield* (yield* loops).check(yield* decode((yield* schemas).CheckLoops, options))
  }, provide),

  // It has no span of its own, which would never end. Each thing that it does or sees change has one.
  watchLoops: Effect.fnUntraced(function* (options = {}) {
    return yield* (yield* loops).watch(yield* decode((yield* schemas).WatchLoops, options))
  }, provide),
})
