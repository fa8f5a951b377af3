// The watchdog, which repeats `Check` until it is interrupted.

import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Ref from "effect/Ref"
import * as Schedule from "effect/Schedule"
import * as Schema from "effect/Schema"
import type { InvalidInput, ResourceFailed } from "../core/Errors.js"
import * as Field from "../core/Field.js"
import * as Check from "./Check.js"
import { Receipts } from "./Receipts.js"

export const Options = Schema.Struct({
  interval: Field.positiveDuration("The time between passes (1m)"),
  ...Check.Options.fields,
})
export type Options = typeof Options.Type

/** Repeats `once` for ever. An outage is reported when it begins and when it ends. */
const repeatedly = Effect.fnUntraced(function* <R>(
  once: Effect.Effect<unknown, ResourceFailed | InvalidInput, R>,
  interval: Duration.Duration,
) {
  const outage = yield* Ref.make<string | undefined>(undefined)
  const note = Effect.fnUntraced(function* (error: ResourceFailed | undefined) {
    if ((yield* Ref.getAndSet(outage, error?.reason)) === error?.reason) return
    const message = error
      ? `Cannot watch, and will keep trying. ${error.guidance}`
      : "Watching again."
    const deed = {
      action: "loop.watch",
      success: !error,
      message,
      metadata: { loop_id: null, error: error?.reason },
    } as const
    // The log has it even when the disk is what failed.
    yield* Effect.ignore(
      Effect.provide(
        Effect.flatMap(Receipts, ({ write }) => write(deed)),
        Receipts.Default,
      ),
    )
  })
  const round = once.pipe(
    Effect.as(undefined),
    Effect.catchTag("ResourceFailed", Effect.succeed),
    Effect.flatMap(note),
  )
  return yield* Effect.zipRight(Effect.repeat(round, Schedule.spaced(interval)), Effect.never)
})

// Each pass has services of its own, so that nothing builds up or goes stale over months.
export const run = ({ interval = Duration.minutes(1), ...request }: Options) =>
  repeatedly(Check.run(request), interval)
