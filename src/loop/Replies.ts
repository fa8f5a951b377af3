// What Inngest answers. It sends 200 for a route that it does not have, and for some errors, so only a body is proof.
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Decode from "../core/Decode.js"
import * as Redact from "../core/Redact.js"
import type * as Snapshot from "./Snapshot.js"

const { maybe } = Decode

const Event = Schema.Struct({
  internal_id: Schema.String,
  name: Schema.String,
  received_at: Schema.Date,
  data: maybe(Schema.Record({ key: Schema.String, value: Schema.Unknown })),
})

export const eventOf = ({
  internal_id,
  name,
  received_at,
  data = {},
}: typeof Event.Type): Snapshot.Event => ({
  id: internal_id,
  name,
  at: received_at.getTime(),
  data,
})

const Run = Schema.Struct({
  id: Schema.String,
  status: Schema.String,
  function: Schema.Struct({ id: Schema.String }),
  trigger: maybe(Schema.Struct({ eventIds: maybe(Schema.Array(Schema.String)) })),
  queuedAt: Schema.Date,
  startedAt: maybe(Schema.Date),
  endedAt: maybe(Schema.Date),
  output: Schema.optional(Schema.Unknown),
})

const decodeOutput = Schema.decodeUnknownOption(
  Schema.Struct({
    status: maybe(Schema.String),
    error: maybe(Schema.Struct({ message: Schema.String })),
  }),
)

export const runOf = (run: typeof Run.Type): Snapshot.Run => {
  const output =
    run.output === undefined ? undefined : Option.getOrUndefined(decodeOutput(run.output))
  const result = output?.error?.message ?? output?.status
  return {
    id: run.id,
    function: run.function.id,
    status: run.status,
    triggers: run.trigger?.eventIds ?? [],
    startedAt: (run.startedAt ?? run.queuedAt).getTime(),
    endedAt: run.endedAt?.getTime(),
    result: result && Redact.text(result.slice(0, 4000), []).slice(0, 300),
  }
}

/** An empty page has no `data`, and the last has no `cursor`. */
export const RunPage = Schema.Struct({
  data: maybe(Schema.Array(Run)),
  page: Schema.Struct({ hasMore: maybe(Schema.Boolean), cursor: maybe(Schema.NonEmptyString) }),
}).pipe(Schema.filter(({ page }) => !page.hasMore || page.cursor !== undefined))

/** An error has `data: null` too, but no `metadata`. */
export const EventPage = Schema.Struct({
  data: maybe(Schema.Array(Event)),
  metadata: Schema.Object,
})

export const OneEvent = Schema.Struct({ data: Event })

export const Jobs = Schema.Struct({
  data: maybe(Schema.Array(Schema.Unknown)),
  metadata: Schema.Object,
})

export const Sent = Schema.Struct({ ids: Schema.Tuple(Schema.NonEmptyString) })

export const Cancelled = Schema.Struct({ data: Schema.Struct({ runId: Schema.String }) })
