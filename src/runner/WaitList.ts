// The lanes of one command that are pending, and the time that is left to wait for them. A busy
// lane is waited for in its queue, and any other until the time that its error named.
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Durations from "../core/Durations.js"
import type { Pending, ResourceFailed } from "../core/Errors.js"
import type { Account } from "../lanes/Lane.js"
import * as LaneSlots from "./LaneSlots.js"

/** An account, or a lane that runs no program and so has no slots. */
export type Candidate = Account | Pick<Account, "name">

export interface WaitList<L> {
  /** It holds the places in the queues, and the slot that `awaitFirst` waited for. */
  readonly standing: LaneSlots.Standing
  readonly add: (lane: L, error: Pending) => Effect.Effect<void>
  readonly clear: Effect.Effect<void>
  /** Takes the first lane that comes back, or gives `undefined` if none does in the time left. */
  readonly awaitFirst: Effect.Effect<L | undefined, ResourceFailed, LaneSlots.Services>
  /** How long until the first lane is due, if there is one. */
  readonly retryAfter: Effect.Effect<Duration.Duration | undefined>
}

interface Entry<L> {
  readonly lane: L
  readonly error: Pending
  readonly dueAt: number
}

/** Every retry uses up this much of the wait, so that retries with no pause come to an end. */
const leastCostMillis = 1000

const isBusy = <L extends Candidate>(entry: Entry<L>): entry is Entry<L & Account> =>
  entry.error.reason === "concurrency" && "settings" in entry.lane

/** Nobody knows when a slot will come free, so the advice for a busy lane does not run down. */
const timeUntilDue = (entry: Entry<Candidate>, now: number): Duration.Duration => {
  const { retryAfter } = entry.error
  if (isBusy(entry)) return retryAfter
  return Duration.min(retryAfter, Duration.seconds(Math.ceil((entry.dueAt - now) / 1000)))
}

/** A lane that is due after `endsAt`, in epoch milliseconds, is not waited for. */
export const make = <L extends Candidate>(
  wait: Duration.Duration,
  endsAt = Number.POSITIVE_INFINITY,
): WaitList<L> => {
  const entries = new Map<L, Entry<L>>()
  const standing = LaneSlots.newStanding()
  let millisLeft = Duration.toMillis(wait)

  const add = (lane: L, error: Pending) =>
    Effect.map(Clock.currentTimeMillis, (now) => {
      entries.set(lane, { lane, error, dueAt: now + Duration.toMillis(error.retryAfter) })
    })

  const waitFrom = Effect.fnUntraced(function* (now: number) {
    const all = Array.from(entries.values())
    const busy = all.filter(isBusy).map(({ lane }) => lane)
    const isInTime = ({ dueAt }: Entry<L>) => dueAt - now <= millisLeft && dueAt < endsAt
    const timed = all.filter((entry) => !isBusy(entry) && isInTime(entry))
    const [due] = timed.sort((a, b) => a.dueAt - b.dueAt)
    const millis = Math.max(due ? due.dueAt - now : Math.min(millisLeft, endsAt - now), 0)

    const time = Durations.format(millis)
    if (busy.length === 0) {
      if (due === undefined) return undefined
      return yield* LaneSlots.showAsWaiting(due.lane.name).pipe(
        Effect.zipRight(
          Effect.logWarning(`Waiting ${time} for ${due.lane.name} (${due.error.reason}).`),
        ),
        Effect.zipRight(Effect.sleep(millis)),
        Effect.as(due.lane),
        Effect.scoped,
      )
    }

    const names = busy.map(({ name }) => name).join(" or ")
    const orDue = due ? `, and then trying ${due.lane.name} again (${due.error.reason})` : ""
    yield* Effect.logWarning(`Waiting up to ${time} for ${names} (concurrency)${orDue}.`)
    const freed = yield* LaneSlots.reserve(busy, Duration.millis(millis), standing)
    return Option.getOrElse(freed, () => due?.lane)
  })

  const awaitFirst = Effect.gen(function* () {
    const startedAt = yield* Clock.currentTimeMillis
    if (entries.size === 0 || millisLeft <= 0 || startedAt >= endsAt) return undefined
    const lane = yield* waitFrom(startedAt)
    const spent = (yield* Clock.currentTimeMillis) - startedAt
    millisLeft -= lane === undefined ? spent : Math.max(spent, leastCostMillis)
    if (lane !== undefined) entries.delete(lane)
    return lane
  })

  const retryAfter = Effect.map(Clock.currentTimeMillis, (now) => {
    const times = Array.from(entries.values(), (entry) => timeUntilDue(entry, now))
    return times.sort(Duration.Order).at(0)
  })

  const clear = Effect.sync(() => entries.clear())
  return { standing, add, clear, awaitFirst, retryAfter }
}
