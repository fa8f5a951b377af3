// Lets one process at a time do something, among all that share the slots.
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Scope from "effect/Scope"
import type { ResourceFailed } from "../core/Errors.js"
import * as SlotQueue from "./SlotQueue.js"
import { Slots } from "./Slots.js"

/** Runs `work` under the lock of this name. It gives `None` if that did not come within `limit`. */
export const withLock =
  (name: string, limit: Duration.DurationInput) =>
  <A, E, R>(
    work: Effect.Effect<A, E, R>,
  ): Effect.Effect<Option.Option<A>, E | ResourceFailed, R | Slots> =>
    Effect.scopedWith(
      Effect.fnUntraced(function* (scope) {
        const slots = yield* Slots
        const requests = [{ pool: name, size: 1, linger: Duration.zero }]
        const wait = SlotQueue.awaitAny(slots, requests, Duration.decode(limit))
        const granted = yield* Scope.extend(wait, scope)
        return Option.isSome(granted) ? Option.some(yield* work) : Option.none()
      }),
    )
