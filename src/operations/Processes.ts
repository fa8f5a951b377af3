import * as Effect from "effect/Effect"
import type * as Errors from "../core/Errors.js"
import { decode } from "../options/Fields.js"
import type * as Options from "../options/Processes.js"
import type { Executed } from "../runner/exec/Exec.js"
import type { Swept } from "../runner/exec/Sweeping.js"
import type { Provide } from "./Services.js"

export interface Operations {
  /** Supervises any command, and leaves nothing of it behind. It fails unless the command exits 0. */
  readonly exec: (
    options: Options.Exec,
  ) => Effect.Effect<
    Executed,
    Exclude<Errors.LanekeeperError, Errors.VersionDrift | Errors.IsolationViolated>
  >
  /** Ends the processes and removes the folders of runs whose owner is dead. */
  readonly sweep: (
    options?: Options.Sweep,
  ) => Effect.Effect<Swept, Errors.CleanupUnverified | Errors.ResourceFailed | Errors.InvalidInput>
}

const schemas = Effect.promise(() => import("../options/Processes.js"))

export const make = (provide: Provide): Operations => ({
  exec: Effect.fn("Lanekeeper.exec")(function* (options) {
    const request = yield* decode((yield* schemas).Exec, options)
    return yield* (yield* Effect.promise(() => import("../runner/exec/Exec.js"))).run(request)
  }, provide),

  sweep: Effect.fn("Lanekeeper.sweep")(function* (options = {}) {
    const request = yield* decode((yield* schemas).Sweep, options)
    return yield* (yield* Effect.promise(() => import("../runner/exec/Sweeping.js"))).run(request)
  }, provide),
})
