// Sends alerts beside an operation. The operation only hands over what it sees, so no receiver can
// fail it, and none can delay it but for a moment at its end.
import * as Arr from "effect/Array"
import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Mailbox from "effect/Mailbox"
import { Config } from "../core/Config.js"
import { Host } from "../core/Host.js"
import * as Entry from "../ledger/Entry.js"
import * as KnownLanes from "../ledger/KnownLanes.js"
import { type Row, withFormatVersion } from "../state/Ledger.js"
import * as Observation from "./Observation.js"
import * as Outbox from "./Outbox.js"
import * as Sinks from "./Sinks.js"

interface Listener {
  readonly mailbox: Mailbox.Mailbox<Observation.Observation>
  readonly lanes: KnownLanes.KnownLanes
}

/** It is absent when no alerts are configured. */
class CurrentListener extends Context.Reference<CurrentListener>()("lanekeeper/Alerts", {
  defaultValue: (): Listener | undefined => undefined,
}) {}

export const observe = (
  ...observations: ReadonlyArray<Observation.Observation>
): Effect.Effect<void> =>
  Effect.flatMap(CurrentListener, (listener) =>
    Effect.asVoid(listener?.mailbox.offerAll(observations) ?? Effect.void),
  )

/** Observes a ledger row of work that began at `since`, with the error that it is about. */
export const observeRow = Effect.fnUntraced(function* (
  row: Row,
  since: number,
  error: Observation.Explained | undefined,
): Effect.fn.Return<void> {
  const listener = yield* CurrentListener
  const entry = listener && Entry.parse(JSON.stringify(withFormatVersion(row)))
  if (listener === undefined || entry === undefined) return
  const lane = KnownLanes.get(listener.lanes, entry.provider)
  yield* observe(...Observation.ofRow(lane, entry, since, error))
})

/** Together these stay under two seconds. The second one lets a command sink be ended. */
export const timeToFinish: Duration.Duration = Duration.millis(1500)
const timeToStop = Duration.millis(300)

/** The wait has a fiber of its own, so that it also serves an operation that was interrupted. */
const awaitAtMost = (fiber: Fiber.Fiber<void>, limit: Duration.Duration): Effect.Effect<void> =>
  Fiber.await(fiber).pipe(
    Effect.timeoutOption(limit),
    Effect.interruptible,
    Effect.forkDaemon,
    Effect.flatMap(Fiber.await),
    Effect.asVoid,
  )

/** A long operation looks this often for reminders that are due, and for deliveries to try again. */
const lookEvery = Duration.minutes(1)

/** Handles all that has come meanwhile at once, until the mailbox has ended. */
const drain = Effect.fnUntraced(function* <A, R>(
  mailbox: Mailbox.ReadonlyMailbox<A>,
  handle: (items: Arr.NonEmptyReadonlyArray<A>) => Effect.Effect<void, never, R>,
): Effect.fn.Return<void, never, R> {
  while (true) {
    const [taken, hasEnded] = yield* mailbox.takeAll
    const items = Array.from(taken)
    if (Arr.isNonEmptyArray(items)) yield* handle(items)
    if (hasEnded) return
  }
})

const kept = "It is kept, and a later command will try again."

/** Sends to one sink each time that it is woken, and once more when the mailbox has ended. */
const runSender = Effect.fnUntraced(function* (
  sink: Sinks.Sink,
  sinks: ReadonlyArray<Sinks.Sink>,
  wakes: Mailbox.ReadonlyMailbox<Duration.Duration>,
) {
  let hasWarned = false
  const warn = (why: string) =>
    Effect.suspend(() => {
      const warning = hasWarned
        ? Effect.void
        : Effect.logWarning(`An alert was not delivered: ${why} ${kept}`)
      hasWarned = true
      return warning
    })

  const send = (patience: Duration.Duration) =>
    Outbox.sendDue(sink, sinks, patience).pipe(
      Effect.catchTags({
        NotDelivered: ({ why }) => warn(`${sink.name} ${why.replace(/\.$/, "")}.`),
        ResourceFailed: ({ guidance }) => warn(guidance),
      }),
      Effect.onInterrupt(() =>
        warn(`${sink.name} was too slow, and only \`lanekeeper alert send\` waits for it.`),
      ),
    )
  yield* drain(wakes, (patiences) => send(Arr.max(patiences, Duration.Order)))
})

/** Records the observations as they come, and wakes the senders when there is something to send. */
const runRecorder = Effect.fnUntraced(function* (
  observations: Mailbox.ReadonlyMailbox<Observation.Observation>,
  sinks: ReadonlyArray<Sinks.Sink>,
) {
  const senders = yield* Effect.forEach(
    sinks,
    Effect.fnUntraced(function* (sink) {
      const wakes = yield* Mailbox.make<Duration.Duration>()
      return { wakes, fiber: yield* Effect.fork(runSender(sink, sinks, wakes)) }
    }),
  )

  const record = Effect.fnUntraced(
    function* (seen: ReadonlyArray<Observation.Observation>) {
      const { added, waiting } = yield* Outbox.record(seen)
      // Only the process that added an alert waits for another that is sending, and only a look
      // without observations tries old ones again. A dead receiver then costs a batch little.
      if (!added && !(waiting && seen.length === 0)) return
      for (const { wakes } of senders) yield* wakes.offer(added ? lookEvery : Duration.zero)
    },
    Effect.catchAll(({ guidance }) => Effect.logWarning(`No alert can be sent. ${guidance}`)),
  )

  const looks = yield* Effect.fork(Effect.forever(Effect.delay(record([]), lookEvery)))
  yield* record([])
  yield* drain(observations, record)
  yield* Fiber.interrupt(looks)
  for (const { wakes } of senders) yield* wakes.end
  yield* Fiber.joinAll(senders.map(({ fiber }) => fiber))
})

/** Runs an operation, and sends the alerts that it causes and those that earlier ones left. */
export const during = Effect.fnUntraced(function* <A, E, R>(
  operation: Effect.Effect<A, E, R>,
): Effect.fn.Return<A, E, R | Outbox.Services> {
  const config = yield* Config
  if (config.alerts.length === 0) return yield* operation

  const lanes = KnownLanes.fromConfig(config.lanes, yield* Host)
  const sinks = Sinks.makeAll(config.alerts)
  const mailbox = yield* Mailbox.make<Observation.Observation>()
  return yield* Effect.acquireUseRelease(
    Effect.forkDaemon(Effect.interruptible(runRecorder(mailbox, sinks))),
    () => Effect.provideService(operation, CurrentListener, { mailbox, lanes }),
    Effect.fnUntraced(function* (recorder) {
      yield* mailbox.end
      yield* awaitAtMost(recorder, timeToFinish)
      yield* Fiber.interruptFork(recorder)
      yield* awaitAtMost(recorder, timeToStop)
    }),
  )
})
