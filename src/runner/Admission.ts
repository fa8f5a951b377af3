// Decides whether a lane may be launched at this moment. A cooldown stops a lane, or one of its
// models, whose quota is spent. Slots limit how many of the lane's runs go on at once.
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import * as Schedule from "effect/Schedule"
import type * as Scope from "effect/Scope"
import * as Durations from "../core/Durations.js"
import { Pending, type ResourceFailed } from "../core/Errors.js"
import type { Account } from "../lanes/Lane.js"
import { safeName } from "../ledger/Untrusted.js"
import { Cooldowns } from "../state/Stores.js"
import * as Guidance from "./Guidance.js"
import * as LaneSlots from "./LaneSlots.js"

/** The model that a launch asks for. `undefined` is the program's default, a model of its own. */
type Model = string | undefined

/** When the lane's cooldown and the model's own end, in epoch milliseconds. It is 0 for none. */
const cooldownEnds = Effect.fnUntraced(function* (lane: Account, model: Model) {
  const cooldowns = yield* Cooldowns
  const ofLane = Option.getOrUndefined(yield* cooldowns.get(lane.name))
  const ofModels = cooldowns.models === undefined ? [] : yield* cooldowns.models.list(lane.name)
  const ofModel = ofModels.find((cooldown) => cooldown.model === (model ?? null))
  return { lane: ofLane?.until.getTime() ?? 0, model: ofModel?.until.getTime() ?? 0 }
})

const modelGuidance = ({ name }: Account, model: Model, wait: Duration.Duration): string => {
  const which = model === undefined ? "its default model" : `the model ${safeName(model)}`
  const time = Durations.format(Duration.toMillis(wait))
  return `${name} has spent its quota for ${which}. Try again in ${time}. Another model may work now.`
}

/** Fails while the quota of the lane, or of this model of it, is known to be spent. */
export const checkCooldown = Effect.fnUntraced(function* (
  lane: Account,
  model: Model,
): Effect.fn.Return<void, Pending | ResourceFailed, Cooldowns> {
  const ends = yield* cooldownEnds(lane, model)
  const until = Math.max(ends.lane, ends.model)
  const now = yield* Clock.currentTimeMillis
  const secondsLeft = Math.ceil((until - now) / 1000)
  if (secondsLeft <= 0) return

  const advice = Guidance.adviseWait(lane, "quota", secondsLeft)
  const fields = { ...advice, lane: lane.name, cooldownUntil: new Date(until) }
  if (ends.lane > now) return yield* new Pending(fields)
  const guidance = modelGuidance(lane, model, advice.retryAfter)
  return yield* new Pending({ ...fields, guidance, subreason: "model_quota" })
})

/**
 * Starts a cooldown if the error is a spent quota. It gives the error back, and that of a model's
 * own quota then names the model. A cooldown that cannot be saved must not hide the error.
 */
export const startCooldown = Effect.fnUntraced(function* (
  lane: Account,
  model: Model,
  error: Pending,
): Effect.fn.Return<Pending, never, Cooldowns> {
  if (error.reason !== "quota") return error
  const cooldowns = yield* Cooldowns
  const models = error.subreason === "model_quota" ? cooldowns.models : undefined
  const now = yield* Clock.currentTimeMillis
  const until = new Date(now + Duration.toMillis(error.retryAfter))

  yield* Effect.gen(function* () {
    const ends = yield* cooldownEnds(lane, model)
    // Of two runs that meet the limit together, the server may tell only one the real reset time.
    if (until.getTime() <= (models === undefined ? ends.lane : ends.model)) return
    if (models === undefined) return yield* cooldowns.set(lane.name, { until })
    yield* models.set(lane.name, { model: model ?? null, until })
  }).pipe(
    Effect.catchAll(({ guidance }) => Effect.logWarning(`The cooldown was not saved. ${guidance}`)),
  )

  if (models === undefined) return error
  return new Pending({ ...error, guidance: modelGuidance(lane, model, error.retryAfter) })
})

/** An answer of one model shows that the lane's quota is back, and says nothing of other models. */
export const liftCooldown = Effect.fnUntraced(function* (
  lane: Account,
  model: Model,
): Effect.fn.Return<void, ResourceFailed, Cooldowns> {
  const cooldowns = yield* Cooldowns
  yield* cooldowns.remove(lane.name)
  if (cooldowns.models !== undefined) yield* cooldowns.models.remove(lane.name, model ?? null)
})

/** A long wait in silence would look like a hang. */
const announceWait = ({ name, settings }: Account): Effect.Effect<void> =>
  Effect.logInfo(
    `Waiting up to ${Durations.format(settings.slot_wait)} for a slot of ${name}.`,
  ).pipe(
    Effect.delay("3 seconds"),
    Effect.when(() => !Duration.isZero(settings.slot_wait)),
    Effect.asVoid,
  )

/** Holds a slot for the scope, or fails once the lane's `slot_wait` has passed. */
export const takeSlotDespiteCooldown = (
  lane: Account,
): Effect.Effect<LaneSlots.Taken, Pending | ResourceFailed, LaneSlots.Services | Scope.Scope> =>
  Effect.acquireUseRelease(
    Effect.fork(Effect.interruptible(announceWait(lane))),
    () => LaneSlots.take(lane),
    Fiber.interrupt,
  ).pipe(
    Effect.filterOrFail(
      (taken) => taken !== "busy",
      () => Guidance.pending(lane, "concurrency"),
    ),
  )

/**
 * Holds a slot for the scope, or fails once the lane's `slot_wait` has passed. The run that freed
 * the slot may have spent the quota, so after a wait this checks the lane's cooldown again, and
 * that of the model if `launch` is given.
 */
export const takeSlot = Effect.fnUntraced(function* (
  lane: Account,
  launch?: { readonly model: Model },
): Effect.fn.Return<void, Pending | ResourceFailed, LaneSlots.Services | Cooldowns | Scope.Scope> {
  const taken = yield* takeSlotDespiteCooldown(lane)
  if (taken !== "waited") return
  yield* Effect.catchIf(
    checkCooldown(lane, launch?.model),
    (error) => launch === undefined && error.subreason === "model_quota",
    () => Effect.void,
  )
})

const batchSlotWait = Duration.minutes(15)

/** The lane as a batch of prompts uses it, which waits at least fifteen minutes for each slot. */
export const forBatch = <L extends Account>(lane: L): L => {
  const slot_wait = Duration.max(lane.settings.slot_wait, batchSlotWait)
  return { ...lane, settings: { ...lane.settings, slot_wait } }
}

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
