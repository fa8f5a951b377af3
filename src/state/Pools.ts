// What a store of slots offers. `FileSlots` and `RedisSlots` are the two stores, and `SlotQueue`
// waits on either.
import { randomUUID } from "node:crypto"
import * as Os from "node:os"
import * as Arr from "effect/Array"
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import * as Decode from "../core/Decode.js"
import type { ResourceFailed } from "../core/Errors.js"
import * as Owner from "../core/Owner.js"

/**
 * Named pools of slots, whose limits hold across processes. A pool needs no setting up: each call
 * gives its name and its size.
 */
export interface Pools {
  /**
   * Takes one of the pool's `size` slots until the scope closes, and gives `true`. If all are held,
   * it gives `false` without waiting. The slot must also come free if its holder dies.
   */
  readonly take: (pool: string, size: number) => Effect.Effect<boolean, ResourceFailed, Scope.Scope>
  /** Says whether `take` would succeed. It must hold no slot, so that it turns no run away. */
  readonly anyFree: (pool: string, size: number) => Effect.Effect<boolean, ResourceFailed>
  /** Without this, waiters repeat `take` in no order, and no slot is lent to a nested call. */
  readonly queue?: Queue | undefined
}

/** Asks for one slot of a pool. */
export interface Request {
  readonly pool: string
  readonly size: number
  /** How long the holder's processes may go on after the holder is killed. */
  readonly linger: Duration.Duration
  /** The caller's name for the work, which is stored with the waiter and the holder. */
  readonly label?: string | undefined
}

export interface Slot {
  /** The pool of one in which the holder's nested calls can borrow this slot. */
  readonly loan: string | undefined
  /** Keeps the slot taken while this `Owner` lives, even if the holder is killed. */
  readonly keepFor: (owner: string) => Effect.Effect<void>
}

/** No slot was left for the caller. */
export interface Refusal {
  /** The live waiters that come first. They are counted only up to the pool's size. */
  readonly ahead: number
}

/** Takes a slot until the scope closes, if more are free than there are waiters ahead. */
export type Look = Effect.Effect<Either.Either<Slot, Refusal>, ResourceFailed, Scope.Scope>

/** A waiter's place in the queue of a pool. */
export interface Place {
  /** The lowest ticket is served first. */
  readonly ticket: number
  /** Each look also shows that the waiter is still there. */
  readonly look: Look
}

export interface Queue {
  /** Looks once, from behind every waiter. */
  readonly take: (request: Request) => Look
  /** Stands in the queue until the scope closes: at its end, or where an earlier `ticket` stood. */
  readonly join: (
    request: Request,
    ticket: number | undefined,
  ) => Effect.Effect<Place, ResourceFailed, Scope.Scope>
  /** Whether the claimant with this id still holds a slot of the pool. */
  readonly isHeld: (pool: string, id: string) => Effect.Effect<boolean, ResourceFailed>
  /** Lists the live holders and waiters, in any order. */
  readonly list: (pool: string) => Effect.Effect<Listing, ResourceFailed>
}

const Claimant = Schema.Struct({
  host: Schema.String,
  pid: Schema.Number,
  /** When it began to hold or to wait, in ISO 8601. */
  since: Schema.String,
  label: Schema.optionalWith(Schema.NullOr(Schema.String), { default: () => null }),
})
export type Claimant = typeof Claimant.Type

export type Listing = Readonly<Record<"holders" | "waiters", ReadonlyArray<Claimant>>>

/** Reads what `describe` wrote. Anything else, such as a guardian's file, is left out. */
export const claimantsIn = (records: ReadonlyArray<string | null>): ReadonlyArray<Claimant> =>
  Arr.filterMap(records, (record) => Decode.json(Claimant)(record))

/** A waiter that has not looked for this long, such as a stopped one, is passed over. */
export const waiterLeaseMillis = 2000

/** A new id for a waiter or a holder. It starts with this process's name as an `Owner`. */
export const newId: Effect.Effect<string> = Effect.map(
  Owner.self,
  (owner) => `${owner}-${randomUUID()}`,
)

/** The JSON that is stored with a waiter or a holder, for whoever lists them. */
export const describe = ({ label }: Request): Effect.Effect<string> =>
  Effect.map(Clock.currentTimeMillis, (now) =>
    JSON.stringify({ v: 1, host: Os.hostname(), pid: process.pid, since: new Date(now), label }),
  )

/** A loan is named by its lender's pool and id, so the loan of a loan has a longer path. */
export const loanOf = (pool: string, id: string): string => `${pool}/${id}`

/** The holder whose slot this pool lends, or `undefined` if the pool is no loan. */
export const lenderOf = (
  pool: string,
): { readonly pool: string; readonly id: string } | undefined => {
  const cut = pool.lastIndexOf("/")
  return cut < 0 ? undefined : { pool: pool.slice(0, cut), id: pool.slice(cut + 1) }
}

/** Renews a holder's lease at each interval, and then releases its slot with the scope. */
export const holdForScope = (
  interval: Duration.DurationInput,
  renew: Effect.Effect<void>,
  release: Effect.Effect<void>,
): Effect.Effect<void, never, Scope.Scope> => {
  // A renewal that was cut short could still arrive after the release, and take the slot again.
  const heartbeat = Effect.uninterruptible(renew).pipe(Effect.delay(interval), Effect.forever)
  return Effect.addFinalizer(() => release).pipe(
    Effect.zipRight(Effect.forkScoped(Effect.interruptible(heartbeat))),
    Effect.asVoid,
  )
}

export const fromQueue = (queue: Queue, anyFree: Pools["anyFree"]): Pools => ({
  take: (pool, size) =>
    Effect.map(queue.take({ pool, size, linger: Duration.zero }), Either.isRight),
  anyFree,
  queue,
})
