import * as Effect from "effect/Effect"
import type * as Result from "../core/Result.js"
import { Lanekeeper, type Operations } from "../Lanekeeper.js"
import * as Output from "./Output.js"

/** All that a command does: call one operation, and print what it succeeds with. Errors are printed in one place. */
export const call = <O extends Result.Outcome, E, R>(
  { json, config }: { readonly json: boolean; readonly config: string | undefined },
  operation: (lanekeeper: Operations) => Effect.Effect<O, E, R>,
  describe: (outcome: O) => string,
) =>
  Lanekeeper.pipe(
    Effect.flatMap(operation),
    Effect.provide(Lanekeeper.layerWith({ config })),
    Effect.flatMap((outcome) => Output.success(json, outcome, describe(outcome))),
  )
