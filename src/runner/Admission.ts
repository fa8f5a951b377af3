// Whether a lane may be launched now: its cooldown and its slots.
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schedule from "effect/Schedule"
import { withContext } from "../core/Errors.js"
import type { Account } from "../lanes/Lane.js"
import { Slots } from "../state/Slots.js"
import { Cooldowns } from "../state/Stores.js"
import * as Guidance from "./Guidance.js"

export const checkCooldown = Effect.fnUntraced(function* (lane: Account) {
  const cooldown = yield* (yield* Cooldowns).get(lane.name)
  if (Option.isNone(cooldown)) return
  const { until } = cooldown.value
  const seconds = Math.ceil((until.getTime() - (yield* Clock.currentTimeMillis)) / 1000)
  if (seconds <= 0) return
  return yield* withContext(Guidance.pending(lane, "quota", seconds), {
    evidence: { cooldown_until: until.toISOString() },
  })
})

export const startCooldown = Effect.fnUntraced(function* (lane: Account, seconds: number) {
  const until = new Date((yield* Clock.currentTimeMillis) + seconds * 1000)
  const cooldowns = yield* Cooldowns
  // Of two runs that meet the limit together, only one may be told the real reset.
  if (Option.exists(yield* cooldowns.get(lane.name), (known) => known.until >= until)) return
  yield* cooldowns.set(lane.name, { until })
})

export const liftCooldown = (lane: Account) =>
  Effect.flatMap(Cooldowns, (cooldowns) => cooldowns.remove(lane.name))

const orBusy = (lane: Account) =>
  Effect.flatMap((free: boolean) => (free ? Effect.void : Guidance.pending(lane, "concurrency")))

const tryTake = (lane: Account) =>
  Effect.flatMap(Slots, (slots) => slots.take(`lane-${lane.name}`, lane.settings.concurrency))

export const checkSlot = (lane: Account) =>
  Effect.flatMap(Slots, (slots) =>
    slots.anyFree(`lane-${lane.name}`, lane.settings.concurrency),
  ).pipe(orBusy(lane))

/** Holds a slot for the scope, or fails at once. */
export const takeSlot = (lane: Account) => tryTake(lane).pipe(orBusy(lane))

const patience = Schedule.spaced("100 millis").pipe(
  Schedule.upTo("15 minutes"),
  Schedule.passthrough<unknown, boolean, never>,
)

/** Holds a slot for the scope, waiting for one. `false` if none came free in fifteen minutes. */
export const awaitSlot = (lane: Account) =>
  Effect.repeat(
    tryTake(lane),
    Schedule.untilInput(patience, (held) => held),
  )
