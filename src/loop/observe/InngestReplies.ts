// The answers of Inngest's REST API, and what we keep of them.
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Decode from "../../core/Decode.js"
import * as Redact from "../../core/Redact.js"

export interface Event {
  /** Inngest's own id, by which a run names its trigger. */
  readonly id: string
  readonly name: string
  readonly at: number
  readonly data: Readonly<Record<string, unknown>>
}

/** An event to send. Its `id` is ours, and Inngest runs two events with the same id only once. */
export type NewEvent = Omit<Event, "at">

export interface Run {
  readonly id: string
  readonly function: string
  readonly status: string
  /** The ids of the events that started the run. */
  readonly triggers: ReadonlyArray<string>
  readonly startedAt: number
  readonly endedAt: number | undefined
  /** The error of a run that failed, or else the `status` that it returned. */
  readonly result: string | undefined
  /** The run has merged a loop, and could not push it. */
  readonly pushFailed: boolean
}

/** What a run's entry in Inngest's queue is doing. A run that a crash left behind has `none`. */
export type Job = "leased" | "asleep" | "backing-off" | "waiting" | "none"

// Inngest answers 200 for a route that it does not have, and for some errors. Only a body that fits
// one of these schemas proves that a request worked.

const { maybe } = Decode

const EventBody = Schema.Struct({
  internal_id: Schema.String,
  name: Schema.String,
  received_at: Schema.Date,
  data: maybe(Schema.Record({ key: Schema.String, value: Schema.Unknown })),
})

const RunBody = Schema.Struct({
  id: Schema.String,
  status: Schema.String,
  function: Schema.Struct({ id: Schema.String }),
  trigger: maybe(Schema.Struct({ eventIds: maybe(Schema.Array(Schema.String)) })),
  queuedAt: Schema.Date,
  startedAt: maybe(Schema.Date),
  endedAt: maybe(Schema.Date),
  output: Schema.optional(Schema.Unknown),
})

const RunOutput = Schema.Struct({
  status: maybe(Schema.String),
  pushResult: maybe(Schema.String),
  error: maybe(Schema.Struct({ message: Schema.String })),
})

const JobBody = Schema.Struct({
  kind: maybe(Schema.String),
  attempt: maybe(Schema.Number),
  Raw: maybe(Schema.Struct({ leaseID: maybe(Schema.String) })),
})

const toEvent = (body: typeof EventBody.Type): Event => ({
  id: body.internal_id,
  name: body.name,
  at: body.received_at.getTime(),
  data: body.data ?? {},
})

const toRun = (body: typeof RunBody.Type): Run => {
  const output = Option.getOrUndefined(Schema.decodeUnknownOption(RunOutput)(body.output ?? {}))
  const result = output?.error?.message ?? output?.status
  return {
    id: body.id,
    function: body.function.id,
    status: body.status,
    triggers: body.trigger?.eventIds ?? [],
    startedAt: (body.startedAt ?? body.queuedAt).getTime(),
    endedAt: body.endedAt?.getTime(),
    result: result && Redact.text(result.slice(0, 4000), []).slice(0, 300),
    pushFailed: output?.pushResult?.startsWith("push_failed") ?? false,
  }
}

const toJob = (jobs: ReadonlyArray<typeof JobBody.Type>): Job => {
  if (jobs.length === 0) return "none"
  if (jobs.some(({ Raw }) => Raw?.leaseID !== undefined)) return "leased"
  if (jobs.some(({ kind }) => kind === "sleep")) return "asleep"
  return jobs.some(({ attempt = 0 }) => attempt > 0) ? "backing-off" : "waiting"
}

/** Reads the text of an answer, and gives `None` if it is not the one that was asked for. */
export type Reader<A> = (text: string) => Option.Option<A>

const reader = <A, I, B>(schema: Schema.Schema<A, I>, keep: (reply: A) => B): Reader<B> => {
  const decode = Decode.json(schema)
  return (text) => Option.map(decode(text), keep)
}

export interface Page<A> {
  readonly items: ReadonlyArray<A>
  /** The cursor of the next page, if there is one. */
  readonly cursor: string | undefined
}

const Paging = Schema.Struct({
  hasMore: maybe(Schema.Boolean),
  cursor: maybe(Schema.NonEmptyString),
}).pipe(Schema.filter(({ hasMore, cursor }) => !hasMore || cursor !== undefined))

/** In v2, an empty page has no `data`, and the last page has no `cursor`. */
const v2Page = <A, I, B>(item: Schema.Schema<A, I>, keep: (item: A) => B): Reader<Page<B>> =>
  reader(Schema.Struct({ data: maybe(Schema.Array(item)), page: Paging }), ({ data, page }) => ({
    items: (data ?? []).map(keep),
    cursor: page.hasMore ? page.cursor : undefined,
  }))

/** In v1, an empty list and an error both have `data: null`, but an error has no `metadata`. */
const v1List = <A, I, B>(item: Schema.Schema<A, I>, keep: (items: ReadonlyArray<A>) => B) =>
  reader(Schema.Struct({ data: maybe(Schema.Array(item)), metadata: Schema.Object }), ({ data }) =>
    keep(data ?? []),
  )

export const runs: Reader<Page<Run>> = v2Page(RunBody, toRun)

/** A page of apps, or of an app's functions. */
export const ids: Reader<Page<string>> = v2Page(
  Schema.Struct({ id: Schema.String }),
  ({ id }) => id,
)

export const events: Reader<ReadonlyArray<Event>> = v1List(EventBody, (all) => all.map(toEvent))

export const job: Reader<Job> = v1List(JobBody, toJob)

export const event: Reader<Event> = reader(Schema.Struct({ data: EventBody }), ({ data }) =>
  toEvent(data),
)

/** Inngest's own id for an event that it has accepted. */
export const sent: Reader<string> = reader(
  Schema.Struct({ ids: Schema.Tuple(Schema.NonEmptyString) }),
  ({ ids }) => ids[0],
)

export const cancelled: Reader<string> = reader(
  Schema.Struct({ data: Schema.Struct({ runId: Schema.String }) }),
  ({ data }) => data.runId,
)
