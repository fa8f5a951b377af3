// Admits a launch on a lane that keeps a `reserve`, or whose `billing` holds it to a subscription.
// Such a lane reads its own quota whenever the last reading is stale.
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import * as Durations from "../../core/Durations.js"
import {
  type CleanupUnverified,
  LaneUnavailable,
  Pending,
  type ResourceFailed,
} from "../../core/Errors.js"
import * as Quota from "../../core/Quota.js"
import type { Account, Lane } from "../../lanes/Lane.js"
import { withLock } from "../../state/Lock.js"
import type { Slots } from "../../state/Slots.js"
import * as Admission from "../Admission.js"
import * as Guidance from "../Guidance.js"
import * as Readings from "./Readings.js"
import * as Rules from "./Rules.js"

export type Services = Readings.Services | Slots

export type Refused = Pending | LaneUnavailable | CleanupUnverified | ResourceFailed

export const isWatched = ({ settings }: Account): boolean =>
  settings.reserve !== undefined || settings.billing !== undefined

/** Of many runs that start together, one asks the CLI and the others wait for its reading. */
const inTurn = ({ name }: Lane) => withLock(`quota-${name}`, Duration.minutes(1))

const refreshIfStale = Effect.fnUntraced(function* (lane: Lane) {
  const now = yield* Clock.currentTimeMillis
  if (!Rules.isStale(lane, yield* Readings.known(lane), now)) return
  yield* Effect.catchTag(Readings.refresh(lane), "Unreadable", ({ why }) =>
    lane.settings.reserve === undefined
      ? Effect.logDebug(`The quota of ${lane.name} is unknown. ${why}`)
      : Effect.logWarning(
          `The quota of ${lane.name} cannot be read, so its reserve may be spent. ${why}`,
        ),
  )
})

/** Gives the error that the last reading calls for, if any. It asks no program. */
export const findRefusal = Effect.fnUntraced(function* (
  lane: Lane,
  model: string | undefined,
): Effect.fn.Return<Pending | LaneUnavailable | undefined, never, Readings.Services> {
  const { name, settings } = lane
  const known = yield* Readings.known(lane)
  const now = yield* Clock.currentTimeMillis
  if (known?.reading === undefined) return undefined
  const command = `lanekeeper status --lane ${name} --refresh`

  const low = Rules.below(settings.reserve ?? 0, Rules.windowsFor(lane, known.reading, model, now))
  // A window that names no reset could hold the lane for ever, so only a fresh reading of it counts.
  const binding = low.filter(({ resets_at }) => resets_at !== null || known.failed_at === undefined)
  const resetsAt = Rules.lastReset(binding)
  const window = binding.find(({ resets_at }) => resets_at?.getTime() === resetsAt)
  if (window !== undefined && (yield* Readings.applies(lane))) {
    const advice = Guidance.adviseWait(
      lane,
      "reserve",
      resetsAt && Math.ceil((resetsAt - now) / 1000),
    )
    const guidance = `${name} has ${Quota.percent(window.remaining)} of its ${window.name} quota left, and keeps ${Quota.percent(settings.reserve ?? 0)} in reserve. Try again in ${Durations.format(advice.retryAfter)}.`
    return new Pending({ ...advice, guidance, command, lane: name, launched: false })
  }
  if (settings.billing === undefined || !Rules.isOnOverage(known, now)) return undefined
  const reason = "metered_billing"
  const guidance = Guidance.describe(lane, reason, { reason })
  return new LaneUnavailable({ reason, guidance, command, lane: name, launched: false })
})

/** A watched lane first looks whether its cooldown has ended early. */
export const checkCooldown = (
  lane: Lane,
  model: string | undefined,
): Effect.Effect<void, Refused, Services> => {
  const check = Admission.checkCooldown(lane, model)
  if (!isWatched(lane)) return check
  return Effect.catchTag(check, "Pending", () =>
    Effect.zipRight(inTurn(lane)(refreshIfStale(lane)), check),
  )
}

/** Fails if the lane must keep what it has left. With `launches`, it counts one more run. */
export const check = Effect.fnUntraced(function* (
  lane: Lane,
  model: string | undefined,
  { launches }: { readonly launches: boolean },
): Effect.fn.Return<void, Refused, Services> {
  if (!isWatched(lane)) return
  const judge = Effect.gen(function* () {
    const refusal = yield* findRefusal(lane, model)
    if (refusal !== undefined) return yield* refusal
    const known = yield* Readings.known(lane)
    const counts = launches && !lane.kind.quota?.comesWithRuns
    if (known !== undefined && counts)
      yield* Readings.save(lane, { ...known, runs: known.runs + 1 })
  })
  const judged = yield* inTurn(lane)(Effect.zipRight(refreshIfStale(lane), judge))
  if (Option.isNone(judged)) yield* judge
})

/** Checks the cooldown, holds a slot for the scope, and then checks the quota. */
export const admit = (
  lane: Lane,
  model: string | undefined,
): Effect.Effect<void, Refused, Services | Scope.Scope> =>
  checkCooldown(lane, model).pipe(
    Effect.zipRight(Admission.takeSlot(lane, { model })),
    Effect.zipRight(check(lane, model, { launches: true })),
  )
