// Decides whether a lane may be launched at this moment. A cooldown stops a lane whose quota is
// spent, and slots limit how many of its runs go on at once.
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schedule from "effect/Schedule"
import type * as Scope from "effect/Scope"
import { Pending, type ResourceFailed } from "../core/Errors.js"
import type { Account } from "../lanes/Lane.js"
import { Slots } from "../state/Slots.js"
import { Cooldowns } from "../state/Stores.js"
import * as Guidance from "./Guidance.js"

/** Fails while the lane's quota is known to be spent. */
export const checkCooldown = Effect.fnUntraced(function* (
  lane: Account,
): Effect.fn.Return<void, Pending | ResourceFailed, Cooldowns> {
  const cooldowns = yield* Cooldowns
  const cooldown = yield* cooldowns.get(lane.name)
  if (Option.isNone(cooldown)) return

  const { until } = cooldown.value
  const now = yield* Clock.currentTimeMillis
  const secondsLeft = Math.ceil((until.getTime() - now) / 1000)
  if (secondsLeft <= 0) return
  return yield* new Pending({
    ...Guidance.adviseWait(lane, "quota", secondsLeft),
    lane: lane.name,
    cooldownUntil: until,
  })
})

export const startCooldown = Effect.fnUntraced(function* (
  lane: Account,
  length: Duration.Duration,
): Effect.fn.Return<void, ResourceFailed, Cooldowns> {
  const now = yield* Clock.currentTimeMillis
  const until = new Date(now + Duration.toMillis(length))
  const cooldowns = yield* Cooldowns
  const current = yield* cooldowns.get(lane.name)
  // Of two runs that meet the limit together, the server may tell only one the real reset time.
  if (Option.isSome(current) && current.value.until >= until) return
  yield* cooldowns.set(lane.name, { until })
})

export const liftCooldown = (lane: Account): Effect.Effect<void, ResourceFailed, Cooldowns> =>
  Effect.flatMap(Cooldowns, (cooldowns) => cooldowns.remove(lane.name))

const poolOf = (lane: Account) => `lane-${lane.name}`

const tryTakeSlot = (lane: Account) =>
  Effect.flatMap(Slots, (slots) => slots.take(poolOf(lane), lane.settings.concurrency))

/** Fails if all of the lane's slots are held, and takes none itself. */
export const checkSlot = Effect.fnUntraced(function* (
  lane: Account,
): Effect.fn.Return<void, Pending | ResourceFailed, Slots> {
  const slots = yield* Slots
  const anyFree = yield* slots.anyFree(poolOf(lane), lane.settings.concurrency)
  if (!anyFree) return yield* Guidance.pending(lane, "concurrency")
})

/** Holds a slot for the scope, or fails at once. */
export const takeSlot = Effect.fnUntraced(function* (
  lane: Account,
): Effect.fn.Return<void, Pending | ResourceFailed, Slots | Scope.Scope> {
  const taken = yield* tryTakeSlot(lane)
  if (!taken) return yield* Guidance.pending(lane, "concurrency")
})

/** Repeats `isDone` until it is true or `limit` has passed, and gives its last value. */
export const pollUntil = <E, R>(
  isDone: Effect.Effect<boolean, E, R>,
  {
    every,
    limit,
  }: { readonly every: Duration.DurationInput; readonly limit: Duration.DurationInput },
): Effect.Effect<boolean, E, R> => {
  const schedule = Schedule.spaced(every).pipe(
    Schedule.upTo(limit),
    Schedule.passthrough<unknown, boolean, never>,
    Schedule.untilInput((done: boolean) => done),
  )
  return Effect.repeat(isDone, schedule)
}

/** Waits for a slot, and holds it for the scope. It gives `false` after fifteen minutes. */
export const awaitSlot = (
  lane: Account,
): Effect.Effect<boolean, ResourceFailed, Slots | Scope.Scope> =>
  pollUntil(tryTakeSlot(lane), { every: "100 millis", limit: "15 minutes" })
