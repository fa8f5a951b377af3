// Gets work a slot of its lane. That is the one that it holds already, one that `Fallback` waited
// for on its behalf, one that a run around this process lends, or one of the lane's own.
import * as Arr from "effect/Array"
import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import * as Order from "effect/Order"
import * as Scope from "effect/Scope"
import type { ResourceFailed } from "../core/Errors.js"
import { Host } from "../core/Host.js"
import type { Account } from "../lanes/Lane.js"
import * as Escalation from "../process/Escalation.js"
import * as HeldSlots from "../process/HeldSlots.js"
import type * as Pools from "../state/Pools.js"
import * as SlotQueue from "../state/SlotQueue.js"
import { Slots } from "../state/Slots.js"

export type Services = Slots | Host

interface Request<L extends Account> extends Pools.Request {
  readonly lane: L
}

class CurrentLabel extends Context.Reference<CurrentLabel>()("lanekeeper/Label", {
  defaultValue: (): string | undefined => undefined,
}) {}

/** Stores the caller's name for the work with each slot that it holds or waits for. */
export const withLabel = <A, E, R>(
  work: Effect.Effect<A, E, R>,
  label: string | undefined,
): Effect.Effect<A, E, R> => Effect.provideService(work, CurrentLabel, label)

const poolOf = (lane: string) => `lane-${lane}`

/** The commands that sleep until a lane is due hold a slot of this pool, only so as to be listed. */
const sleepersOf = (lane: string) => `sleep-${lane}`

const maxListedSleepers = 1000

/** The loans come first, because a lent slot is of no use to anyone else. */
const requestsFor = <L extends Account>(
  lane: L,
): Effect.Effect<ReadonlyArray<Request<L>>, never, Host> =>
  Effect.zipWith(Host, CurrentLabel, ({ env }, label) => {
    const pool = poolOf(lane.name)
    const linger = Duration.sum(lane.settings.grace, Escalation.killMillis)
    const loans = HeldSlots.loansIn(env).filter((loan) => loan.startsWith(`${pool}/`))
    return [
      ...loans.map((loan) => ({ lane, linger, label, pool: loan, size: 1 })),
      { lane, linger, label, pool, size: lane.settings.concurrency },
    ]
  })

/** A slot that is held for work that has not asked for it yet. */
interface Reservation {
  readonly lane: string
  readonly slot: Pools.Slot
  /** Closing it releases the slot. */
  readonly scope: Scope.CloseableScope
}

/** What one command has gained by waiting, which it keeps from one try to the next. */
export interface Standing {
  readonly tickets: SlotQueue.Tickets
  reservation: Reservation | undefined
}

export const newStanding = (): Standing => ({ tickets: new Map(), reservation: undefined })

class CurrentStanding extends Context.Reference<CurrentStanding>()("lanekeeper/Standing", {
  defaultValue: (): Standing | undefined => undefined,
}) {}

/** Releases a reserved slot that no work has claimed. */
export const cancelReservation = (standing: Standing): Effect.Effect<void> =>
  Effect.suspend(() => {
    const { reservation } = standing
    standing.reservation = undefined
    return reservation === undefined ? Effect.void : Scope.close(reservation.scope, Exit.void)
  })

/** Runs one try of the work, which may claim the reserved slot. */
export const withStanding = <A, E, R>(
  work: Effect.Effect<A, E, R>,
  standing: Standing,
): Effect.Effect<A, E, R> =>
  work.pipe(
    Effect.provideService(CurrentStanding, standing),
    Effect.ensuring(cancelReservation(standing)),
  )

/**
 * Waits in the queues of all the lanes, and reserves the first slot that comes free. The caller
 * must `cancelReservation` in the end.
 */
export const reserve = <L extends Account>(
  lanes: ReadonlyArray<L>,
  limit: Duration.Duration,
  standing: Standing,
): Effect.Effect<Option.Option<L>, ResourceFailed, Services> =>
  Effect.uninterruptibleMask(
    Effect.fnUntraced(function* (restore) {
      const slots = yield* Slots
      const requests = yield* Effect.forEach(lanes, (lane) => requestsFor(lane))
      const scope = yield* Scope.make()
      const granted = yield* SlotQueue.awaitAny(
        slots,
        requests.flat(),
        limit,
        standing.tickets,
      ).pipe(
        Scope.extend(scope),
        restore,
        Effect.onError((cause) => Scope.close(scope, Exit.failCause(cause))),
      )
      if (Option.isNone(granted)) return Option.none()
      const { request, slot } = granted.value
      standing.reservation = { lane: request.lane.name, slot, scope }
      return Option.some(request.lane)
    }),
  )

const isHeld = ({ name }: Account): Effect.Effect<boolean> =>
  Effect.map(HeldSlots.all, (held) => held.some(({ lane }) => lane === name))

/**
 * Moves the reserved slot into the caller's scope. Only the first caller gets it, so work that
 * launches many times cannot exceed the limit, and queues again like anyone else.
 */
const claimReservation = Effect.fnUntraced(function* ({
  name,
}: Account): Effect.fn.Return<Pools.Slot | undefined, never, Scope.Scope> {
  const standing = yield* CurrentStanding
  if (standing?.reservation?.lane !== name) return undefined
  const { slot, scope } = standing.reservation
  standing.reservation = undefined
  yield* Effect.addFinalizer((exit) => Scope.close(scope, exit))
  return slot
}, Effect.uninterruptible)

/** Says whether `take` would have a slot at once, and takes none. */
export const isFree = Effect.fnUntraced(function* (
  lane: Account,
): Effect.fn.Return<boolean, ResourceFailed, Services> {
  const standing = yield* CurrentStanding
  if (standing?.reservation?.lane === lane.name || (yield* isHeld(lane))) return true
  const slots = yield* Slots
  const requests = yield* requestsFor(lane)
  return yield* SlotQueue.anyFree(slots, requests)
})

/** How `take` ended. After `waited`, what was checked before may no longer be true. */
export type Taken = "at_once" | "waited" | "busy"

/** Holds a slot of the lane for the scope, after a wait of up to the lane's `slot_wait`. */
export const take = Effect.fnUntraced(function* (
  lane: Account,
): Effect.fn.Return<Taken, ResourceFailed, Services | Scope.Scope> {
  if (yield* isHeld(lane)) return "at_once"
  const hold = (slot: Pools.Slot, taken: Taken) =>
    Effect.as(HeldSlots.add({ ...slot, lane: lane.name }), taken)

  const reserved = yield* claimReservation(lane)
  if (reserved !== undefined) return yield* hold(reserved, "at_once")

  const slots = yield* Slots
  const requests = yield* requestsFor(lane)
  const free = yield* SlotQueue.takeAny(slots, requests)
  if (Option.isSome(free)) return yield* hold(free.value.slot, "at_once")

  const limit = lane.settings.slot_wait
  if (Duration.isZero(limit)) return "busy"
  const standing = yield* CurrentStanding
  const freed = yield* SlotQueue.awaitAny(slots, requests, limit, standing?.tickets)
  return Option.isSome(freed) ? yield* hold(freed.value.slot, "waited") : "busy"
})

/** Lists the caller as waiting for a lane that is not due yet, until the scope closes. */
export const showAsWaiting = Effect.fnUntraced(function* (
  lane: string,
): Effect.fn.Return<void, never, Slots | Scope.Scope> {
  const { queue } = yield* Slots
  const label = yield* CurrentLabel
  const request = { pool: sleepersOf(lane), size: maxListedSleepers, linger: Duration.zero, label }
  if (queue !== undefined) yield* Effect.ignoreLogged(queue.take(request))
})

/** What runs on a lane, and what waits for a slot or a reset. Each list has the oldest first. */
export const list = Effect.fnUntraced(function* (
  lane: string,
): Effect.fn.Return<
  Record<"running" | "waiting", ReadonlyArray<Pools.Claimant>>,
  ResourceFailed,
  Slots
> {
  const { queue } = yield* Slots
  if (queue === undefined) return { running: [], waiting: [] }
  const { holders, waiters } = yield* queue.list(poolOf(lane))
  const sleepers = yield* queue.list(sleepersOf(lane))
  const oldestFirst = Arr.sortWith(({ since }: Pools.Claimant) => since, Order.string)
  return { running: oldestFirst(holders), waiting: oldestFirst([...waiters, ...sleepers.holders]) }
})
