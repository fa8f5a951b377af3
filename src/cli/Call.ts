import * as Effect from "effect/Effect"
import type * as Result from "../core/Result.js"
import { Lanekeeper, type Operations } from "../Lanekeeper.js"
import * as Output from "./Output.js"

interface Common {
  readonly json: boolean
  readonly config: string | undefined
}

export const perform = <A, E, R>(
  { config }: Common,
  operation: (lanekeeper: Operations) => Effect.Effect<A, E, R>,
) => Effect.provide(Effect.flatMap(Lanekeeper, operation), Lanekeeper.layerWith({ config }))

/** All that a command does: call one operation, and print what it succeeds with. Errors are printed in one place. */
export const call = <O extends Result.Outcome, E, R>(
  common: Common,
  operation: (lanekeeper: Operations) => Effect.Effect<O, E, R>,
  describe: (outcome: O) => string,
) =>
  Effect.flatMap(perform(common, operation), (outcome) =>
    Output.success(common.json, outcome, describe(outcome)),
  )
