// Takes a slot from the first of several pools that has one, at once or after a wait in all of
// their queues. One fiber looks at the pools in turn, so it never holds two slots.
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Schedule from "effect/Schedule"
import * as Scope from "effect/Scope"
import type { ResourceFailed } from "../core/Errors.js"
import * as Pools from "./Pools.js"

export interface Granted<R extends Pools.Request> {
  readonly request: R
  readonly slot: Pools.Slot
}

type Grant<R extends Pools.Request> = Effect.Effect<
  Option.Option<Granted<R>>,
  ResourceFailed,
  Scope.Scope
>

/** The tickets of a caller who has left the queues without a slot, by pool. */
export type Tickets = Map<string, number>

/** The pause between two looks is short only for the few waiters whose turn is next. */
const pauseMillis = { next: 20, later: 100 }

const longestOutageMillis = 10_000

/** A waiter looks so often that it would meet every restart of Redis, so it sits a short one out. */
const throughOutage = (timeLeftMillis: number) => ({
  while: ({ reason }: ResourceFailed) => reason === "redis_unreachable",
  schedule: Schedule.upTo(
    Schedule.spaced(pauseMillis.later),
    Math.min(Math.max(timeLeftMillis, 0), longestOutageMillis),
  ),
})

const refused: Pools.Refusal = { ahead: Number.POSITIVE_INFINITY }

/** Stands in for the queue of a store that has none. */
const unordered = ({ take }: Pools.Pools): Pools.Queue => {
  const slot: Pools.Slot = { loan: undefined, keepFor: () => Effect.void }
  const look = ({ pool, size }: Pools.Request): Pools.Look =>
    Effect.map(take(pool, size), (taken) => (taken ? Either.right(slot) : Either.left(refused)))
  return {
    take: look,
    join: (request) => Effect.succeed({ ticket: 0, look: look(request) }),
    isHeld: () => Effect.succeed(false),
    list: () => Effect.succeed({ holders: [], waiters: [] }),
  }
}

const queueOf = (pools: Pools.Pools): Pools.Queue => pools.queue ?? unordered(pools)

/** A loan is open only while its lender is alive and holds the slot. */
const isOpen = (queue: Pools.Queue, { pool }: Pools.Request) => {
  const lender = Pools.lenderOf(pool)
  return lender === undefined ? Effect.succeed(true) : queue.isHeld(lender.pool, lender.id)
}

/** Says whether `takeAny` would succeed, and takes nothing. */
export const anyFree = (
  pools: Pools.Pools,
  requests: ReadonlyArray<Pools.Request>,
): Effect.Effect<boolean, ResourceFailed> =>
  Effect.exists(requests, (request) =>
    Effect.flatMap(isOpen(queueOf(pools), request), (open) =>
      open ? pools.anyFree(request.pool, request.size) : Effect.succeed(false),
    ),
  )

/** Holds a slot for the scope, if one is free that no waiter is due. */
export const takeAny = <R extends Pools.Request>(
  pools: Pools.Pools,
  requests: ReadonlyArray<R>,
): Grant<R> =>
  Effect.gen(function* () {
    const queue = queueOf(pools)
    for (const request of requests) {
      if (!(yield* isOpen(queue, request))) continue
      const slot = yield* queue.take(request)
      if (Either.isRight(slot)) return Option.some({ request, slot: slot.right })
    }
    return Option.none()
  })

/**
 * Waits up to `limit` for a slot, and holds it for the scope. If none comes, `tickets` keeps the
 * caller's places for its next wait.
 */
export const awaitAny = <R extends Pools.Request>(
  pools: Pools.Pools,
  requests: ReadonlyArray<R>,
  limit: Duration.Duration,
  tickets: Tickets = new Map(),
): Grant<R> =>
  Effect.scopedWith(
    Effect.fnUntraced(function* (waiting) {
      const queue = queueOf(pools)
      const endsAt = (yield* Clock.currentTimeMillis) + Duration.toMillis(limit)
      const places = new Map<R, Pools.Place>()

      const join = Effect.fnUntraced(function* (request: R) {
        // A ticket serves once, so that many waits of one caller cannot all go to its place.
        const ticket = tickets.get(request.pool)
        tickets.delete(request.pool)
        const place = yield* Scope.extend(queue.join(request, ticket), waiting)
        places.set(request, place)
        return place
      })

      /** Gives the slot, or else the pause before the next look. */
      const lookAtAll = Effect.gen(function* () {
        let pause = pauseMillis.later
        for (const request of requests) {
          if (!(yield* isOpen(queue, request))) continue
          const { look } = places.get(request) ?? (yield* join(request))
          const slot = yield* look
          if (Either.isRight(slot)) return Either.right({ request, slot: slot.right })
          if (slot.left.ahead < request.size) pause = pauseMillis.next
        }
        return Either.left(pause)
      })

      while (true) {
        const timeLeft = endsAt - (yield* Clock.currentTimeMillis)
        const looked = yield* Effect.retry(lookAtAll, throughOutage(timeLeft))
        if (Either.isRight(looked)) return Option.some(looked.right)
        const now = yield* Clock.currentTimeMillis
        if (now >= endsAt) break
        yield* Effect.sleep(Math.min(looked.left, endsAt - now))
      }

      for (const [{ pool }, { ticket }] of places) tickets.set(pool, ticket)
      return Option.none()
    }),
  )
