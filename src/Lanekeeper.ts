import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { flow } from "effect/Function"
import * as Layer from "effect/Layer"
import * as Record from "effect/Record"
import type { InvalidInput } from "./core/Errors.js"
import * as Health from "./operations/Health.js"
import * as Lanes from "./operations/Lanes.js"
import * as Loops from "./operations/Loops.js"
import * as Processes from "./operations/Processes.js"
import * as Services from "./operations/Services.js"
import * as Wiki from "./operations/Wiki.js"
import * as Tracing from "./telemetry/Tracing.js"

export interface Operations
  extends Lanes.Operations,
    Processes.Operations,
    Wiki.Operations,
    Health.Operations,
    Loops.Operations {}

const make = Effect.fnUntraced(function* (options: Services.LayerOptions) {
  const provide = Effect.provide(yield* Layer.build(Services.layer(options)))
  const trace = yield* provide(Tracing.make)
  const operations = {
    ...Lanes.make(provide),
    ...Processes.make(provide),
    ...Wiki.make(provide),
    ...Health.make(provide),
    ...Loops.make(provide),
  }
  // Each method opens its own span, so the tracer has to be chosen outside it.
  const traced = Record.map(
    operations,
    (operation: (options: never) => Effect.Effect<unknown, unknown>) => flow(operation, trace),
  )
  return Object.assign(operations, traced)
})

export class Lanekeeper extends Context.Tag("lanekeeper/Lanekeeper")<Lanekeeper, Operations>() {
  static readonly layerWith = (
    options: Services.LayerOptions,
  ): Layer.Layer<Lanekeeper, InvalidInput> => Layer.scoped(Lanekeeper, make(options))

  /** Configured as the command line is: by the environment and the usual file. */
  static readonly layer = Lanekeeper.layerWith({})
}
