// `loop watch` is the watchdog. It repeats `Check` until it is interrupted, and outlives outages.
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Ref from "effect/Ref"
import * as Schedule from "effect/Schedule"
import * as Schema from "effect/Schema"
import type { InvalidInput, ResourceFailed } from "../core/Errors.js"
import * as Field from "../core/Field.js"
import * as Check from "./Check.js"
import { Receipts } from "./fix/Receipts.js"
import * as Targets from "./folder/Targets.js"
import type { Dependencies } from "./LoopServices.js"

export const Options = Schema.Struct({
  interval: Field.positiveDuration("The time between passes (1m)"),
  ...Check.Options.fields,
})
export type Options = typeof Options.Type

/** Records that an outage has begun, or with no error that it has ended. */
const recordOutage = Effect.fnUntraced(function* (error: ResourceFailed | undefined) {
  const receipts = yield* Receipts
  const writeReceipt = receipts.write({
    action: "loop.watch",
    success: error === undefined,
    message: error ? `Cannot watch, and will keep trying. ${error.guidance}` : "Watching again.",
    metadata: { loop_id: null, error: error?.reason },
  })
  // The disk may be what has failed, and then the line in the log is enough.
  yield* Effect.ignore(writeReceipt)
}, Effect.provide(Receipts.layer))

export const run = Effect.fnUntraced(function* (
  options: Options,
): Effect.fn.Return<never, InvalidInput, Dependencies> {
  const { interval = Duration.minutes(1), ...checkOptions } = options
  // A wrong path is refused now. One that goes missing later only makes its loop UNKNOWN.
  const targets = yield* Targets.resolve(options)
  const outageReason = yield* Ref.make<ResourceFailed["reason"] | undefined>(undefined)

  // Each pass gets services of its own, so that nothing builds up or goes stale over months.
  const pass = Effect.gen(function* () {
    const error = yield* Check.pass(targets, checkOptions).pipe(
      Effect.as(undefined),
      Effect.catchTag("ResourceFailed", Effect.succeed),
    )
    const previousReason = yield* Ref.getAndSet(outageReason, error?.reason)
    if (error?.reason !== previousReason) yield* recordOutage(error)
  })

  yield* Effect.repeat(pass, Schedule.spaced(interval))
  return yield* Effect.never
})
