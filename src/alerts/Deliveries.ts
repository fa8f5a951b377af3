// The `alert test` and `alert send` jobs. Unlike any other, they wait for each sink for as long as
// it may take, and say how that went.
import { randomUUID } from "node:crypto"
import * as Os from "node:os"
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { Config } from "../core/Config.js"
import * as Durations from "../core/Durations.js"
import { InvalidInput, type ResourceFailed } from "../core/Errors.js"
import type { Host } from "../core/Host.js"
import type { Outcome } from "../core/Result.js"
import * as Alerts from "./Alerts.js"
import * as Changes from "./Changes.js"
import * as Outbox from "./Outbox.js"
import * as Sinks from "./Sinks.js"

export const Options = Schema.Struct({})

export interface Delivery {
  /** The origin of the sink's URL, or the name of its program. */
  readonly sink: string
  readonly format: Sinks.Sink["format"]
  readonly ok: boolean
  /** Why an alert was not delivered. */
  readonly error: string | null
}

export type Delivered = Outcome<
  { readonly deliveries: ReadonlyArray<Delivery> },
  Record<never, never>
>

const configuredSinks: Effect.Effect<
  ReadonlyArray<Sinks.Sink>,
  InvalidInput,
  Config
> = Effect.flatMap(Config, ({ alerts }) => {
  if (alerts.length > 0) return Effect.succeed(Sinks.makeAll(alerts))
  const guidance =
    'The configuration has no alerts. Add one, such as "alerts": [{ "url": "https://ntfy.sh/YOUR-TOPIC", "format": "ntfy" }].'
  return new InvalidInput({ reason: "config_invalid", guidance })
})

const tryEach = Effect.fnUntraced(function* <E, R>(
  sinks: ReadonlyArray<Sinks.Sink>,
  deliver: (sink: Sinks.Sink) => Effect.Effect<void, Sinks.NotDelivered | E, R>,
) {
  const tryOne = (sink: Sinks.Sink) =>
    deliver(sink).pipe(
      Effect.as(null),
      Effect.catchIf(
        (error) => error instanceof Sinks.NotDelivered,
        ({ why }) => Effect.succeed(`It ${why}`),
      ),
      Effect.map((error) => ({ sink: sink.name, format: sink.format, ok: error === null, error })),
    )
  const deliveries = yield* Effect.forEach(sinks, tryOne, { concurrency: "unbounded" })

  const delivered: Delivered = { lane: null, data: { deliveries }, evidence: {} }
  const failed = deliveries.filter(({ ok }) => !ok).map(({ sink }) => sink)
  if (failed.length === 0) return delivered
  const guidance = `An alert did not reach ${failed.join(", ")}. Check alerts in the configuration.`
  const concern = { reason: "delivery_failed", guidance, command: null } as const
  return { ...delivered, concern }
})

const news = {
  event: "test",
  lane: null,
  reason: null,
  title: "This is a test",
  guidance: "Alerts reach you here. Nothing needs to be done.",
  command: null,
  message: null,
} as const

const warnIfSlow = ({ name }: Sinks.Sink, time: Duration.Duration): Effect.Effect<void> =>
  Duration.lessThan(time, Alerts.timeToFinish)
    ? Effect.void
    : Effect.logWarning(
        `${name} took ${Durations.format(time)}, and a short command does not wait that long. Run \`lanekeeper alert send\` from cron, so that it gets every alert.`,
      )

export const test = Effect.fn("Deliveries.test")(function* (): Effect.fn.Return<
  Delivered,
  InvalidInput,
  Config | Host
> {
  const sinks = yield* configuredSinks
  const now = yield* Clock.currentTimeMillis
  const alert = Changes.toAlert(news, { now, host: Os.hostname(), newId: randomUUID })
  return yield* tryEach<never, Host>(sinks, (sink) =>
    Effect.flatMap(Effect.timed(sink.deliver(alert)), ([time]) => warnIfSlow(sink, time)),
  )
})

/** Sends the alerts that earlier commands have kept, and the reminders that are due. */
export const send = Effect.fn("Deliveries.send")(function* (): Effect.fn.Return<
  Delivered,
  InvalidInput | ResourceFailed,
  Outbox.Services
> {
  const sinks = yield* configuredSinks
  yield* Outbox.record([])
  return yield* tryEach(sinks, (sink) => Outbox.sendAll(sink, sinks))
})
