// Keeps the alerts' state, and sends what is in it. Every change is made under one lock and every
// delivery under another, so one process sends each alert however many have seen its cause.
import { randomUUID } from "node:crypto"
import * as Os from "node:os"
import { isDeepStrictEqual } from "node:util"
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { Config } from "../core/Config.js"
import { ResourceFailed } from "../core/Errors.js"
import type { Host } from "../core/Host.js"
import * as Programs from "../lanes/Programs.js"
import { AlertState, key, type State, type Undelivered } from "../state/AlertState.js"
import { withLock } from "../state/Lock.js"
import type { Slots } from "../state/Slots.js"
import * as Changes from "./Changes.js"
import type { Observation } from "./Observation.js"
import { NotDelivered, type Sink } from "./Sinks.js"

export type Services = Config | Host | Slots | AlertState

const read: Effect.Effect<State, ResourceFailed, AlertState> = Effect.flatMap(AlertState, (store) =>
  Effect.map(
    store.get(key),
    Option.getOrElse(() => Changes.empty),
  ),
).pipe(Effect.map(({ topics, outbox }) => ({ topics, outbox })))

/** Gives the state before and after. Most calls change nothing, and those take no lock. */
const update = Effect.fnUntraced(function* (
  change: (state: State, now: number) => State,
): Effect.fn.Return<readonly [before: State, after: State], ResourceFailed, Services> {
  const store = yield* AlertState
  const changed = Effect.zipWith(
    read,
    Clock.currentTimeMillis,
    (state, now) => [state, change(state, now)] as const,
  )
  const [before, wanted] = yield* changed
  if (isDeepStrictEqual(wanted, before)) return [before, before]

  const stored = yield* changed.pipe(
    Effect.tap(([, after]) => store.set(key, after)),
    Effect.uninterruptible,
    withLock("alerts", Duration.minutes(1)),
  )
  if (Option.isSome(stored)) return stored.value
  const guidance = "Another lanekeeper has held the alerts' lock for a minute. It may be stopped."
  return yield* new ResourceFailed({ reason: "state_unavailable", guidance })
})

/** Takes in what a command has seen, and says whether that added an alert, and whether any waits. */
export const record = Effect.fnUntraced(function* (
  observations: ReadonlyArray<Observation>,
): Effect.fn.Return<{ added: boolean; waiting: boolean }, ResourceFailed, Services> {
  const { lanes } = yield* Config
  const context = {
    host: Os.hostname(),
    newId: randomUUID,
    isRetired: (lane: string) => lanes[lane]?.disabled === true,
    isConfigured: (lane: string) => lane in lanes || lane in Programs.byKind,
  }
  const [before, after] = yield* update((state, now) =>
    Changes.apply(state, observations, { ...context, now }),
  )
  const newest = ({ outbox }: State) => outbox.at(-1)?.alert.id
  return { added: newest(after) !== newest(before), waiting: after.outbox.length > 0 }
})

const updateItem = (
  id: string,
  change: (item: Undelivered, now: number) => Undelivered | undefined,
) =>
  update((state, now) => ({
    ...state,
    outbox: state.outbox.flatMap((item) =>
      item.alert.id === id ? (change(item, now) ?? []) : item,
    ),
  }))

/** An alert leaves the outbox once every sink has it. */
const markDelivered = (id: string, sink: Sink, sinks: ReadonlyArray<Sink>) =>
  updateItem(id, (item) => {
    const delivered_to = [...item.delivered_to, sink.id]
    const isDone = sinks.every((each) => delivered_to.includes(each.id))
    return isDone ? undefined : { ...item, delivered_to }
  })

const markCutOff = (id: string, sink: Sink) =>
  updateItem(id, (item, at) => {
    const count = (item.cut_off?.[sink.id]?.count ?? 0) + 1
    return { ...item, cut_off: { ...item.cut_off, [sink.id]: { count, at } } }
  })

const nextFor = (sink: Sink): Effect.Effect<Undelivered | undefined, ResourceFailed, AlertState> =>
  Effect.map(read, ({ outbox }) =>
    outbox.find(({ delivered_to }) => !delivered_to.includes(sink.id)),
  )

/** Sends a sink its alerts, oldest first, and stops at the first failure to keep that order. */
const sendInOrder = Effect.fnUntraced(function* (sink: Sink, sinks: ReadonlyArray<Sink>) {
  for (let item = yield* nextFor(sink); item !== undefined; item = yield* nextFor(sink)) {
    const { alert } = item
    // An alert that has arrived must be marked, or it would be sent again.
    yield* Effect.uninterruptibleMask((restore) =>
      restore(sink.deliver(alert)).pipe(
        Effect.onInterrupt(() => Effect.ignore(markCutOff(alert.id, sink))),
        Effect.zipRight(markDelivered(alert.id, sink, sinks)),
      ),
    )
  }
})

const inTurn = ({ id }: Sink, patience: Duration.Duration) => withLock(`alerts-${id}`, patience)

type Sending = Effect.Effect<void, ResourceFailed | NotDelivered, Services>

/** Sends what is due. `patience` is how long to wait for another process that is sending to it. */
export const sendDue = (
  sink: Sink,
  sinks: ReadonlyArray<Sink>,
  patience: Duration.Duration,
): Sending =>
  Effect.gen(function* () {
    const item = yield* nextFor(sink)
    if (item === undefined || (yield* Clock.currentTimeMillis) < Changes.dueAt(item, sink.id))
      return
    yield* inTurn(sink, patience)(sendInOrder(sink, sinks))
  })

/** Sends all that is kept for a sink, however recently it was tried. */
export const sendAll = (sink: Sink, sinks: ReadonlyArray<Sink>): Sending =>
  inTurn(
    sink,
    Duration.minutes(1),
  )(sendInOrder(sink, sinks)).pipe(
    Effect.filterOrFail(
      Option.isSome,
      () => new NotDelivered({ why: "is in use by another lanekeeper" }),
    ),
    Effect.asVoid,
  )
