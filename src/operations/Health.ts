import * as Effect from "effect/Effect"
import type * as Errors from "../core/Errors.js"
import type { Checked } from "../health/Health.js"
import { decode } from "../options/Fields.js"
import type * as Options from "../options/Health.js"
import type { Provide } from "./Services.js"

export interface Operations {
  /** Finds the lanes that need repair, in our ledger or in the given ones. A finding is a `concern`, not an error. */
  readonly health: (
    options?: Options.Health,
  ) => Effect.Effect<Checked, Errors.InvalidInput | Errors.ResourceFailed>
}

const schemas = Effect.promise(() => import("../options/Health.js"))

export const make = (provide: Provide): Operations => ({
  health: Effect.fn("Lanekeeper.health")(function* (options = {}) {
    const request = yield* decode((yield* schemas).Health, options)
    return yield* (yield* Effect.promise(() => import("../health/Health.js"))).run(request)
  }, provide),
})
