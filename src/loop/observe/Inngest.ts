// A client of Inngest's REST API. Runs come from v2, which needs a server of 1.38 or later, and
// events come from v1.
import * as Context from "effect/Context"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Decode from "../../core/Decode.js"
import { ResourceFailed } from "../../core/Errors.js"
import * as Redact from "../../core/Redact.js"
import { iso } from "../../core/TimeText.js"
import { LoopSettings } from "../LoopSettings.js"
import { Http, type Query, type Request, type Response } from "./Http.js"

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
}

/** The items come newest first. A listing is not complete if it has more than `maxPages`. */
export interface Listing<A> {
  readonly items: ReadonlyArray<A>
  readonly isComplete: boolean
}

/** The message names the cause, and has no final full stop. */
export class InngestFailed extends Data.TaggedError("InngestFailed")<{
  readonly message: string
}> {}

/** The error of a command that cannot go on without Inngest. */
export const inngestUnreachable = (message: string): ResourceFailed =>
  new ResourceFailed({ reason: "inngest_unreachable", guidance: `${message}.` })

type Call<A> = Effect.Effect<A, InngestFailed>

interface InngestClient {
  /** The queued and running runs, of any age. */
  readonly activeRuns: Call<Listing<Run>>
  readonly endedRuns: (status: "COMPLETED" | "FAILED", since: number) => Call<Listing<Run>>
  readonly runsOfEvent: (eventId: string) => Call<ReadonlyArray<Run>>
  readonly events: (name: string, since: number) => Call<Listing<Event>>
  readonly event: (id: string) => Call<Event>
  /** Whether a step of the run is in Inngest's queue. A run that a crash left behind has none. */
  readonly hasJob: (runId: string) => Call<boolean>
  /** The result is false if the run had already ended by itself. */
  readonly cancel: (runId: string) => Call<boolean>
  /** The result is Inngest's own id for the event. */
  readonly send: (event: NewEvent) => Call<string>
  /** Fails if Inngest refuses the event key. It starts nothing. */
  readonly checkEventKey: Call<void>
}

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
  error: maybe(Schema.Struct({ message: Schema.String })),
})

/** An empty page has no `data`, and the last page has no `cursor`. */
const RunsReply = Schema.Struct({
  data: maybe(Schema.Array(RunBody)),
  page: Schema.Struct({ hasMore: maybe(Schema.Boolean), cursor: maybe(Schema.NonEmptyString) }),
}).pipe(Schema.filter(({ page }) => !page.hasMore || page.cursor !== undefined))

/** An empty page and an error both have `data: null`, but an error has no `metadata`. */
const EventsReply = Schema.Struct({ data: maybe(Schema.Array(EventBody)), metadata: Schema.Object })
const EventReply = Schema.Struct({ data: EventBody })
const JobsReply = Schema.Struct({
  data: maybe(Schema.Array(Schema.Unknown)),
  metadata: Schema.Object,
})
const SendReply = Schema.Struct({ ids: Schema.Tuple(Schema.NonEmptyString) })
const CancelReply = Schema.Struct({ data: Schema.Struct({ runId: Schema.String }) })

const toEvent = (body: typeof EventBody.Type): Event => ({
  id: body.internal_id,
  name: body.name,
  at: body.received_at.getTime(),
  data: body.data ?? {},
})

const resultIn = (output: unknown): string | undefined => {
  if (output === undefined) return undefined
  const decoded = Option.getOrUndefined(Schema.decodeUnknownOption(RunOutput)(output))
  const result = decoded?.error?.message ?? decoded?.status
  return result && Redact.text(result.slice(0, 4000), []).slice(0, 300)
}

const toRun = (body: typeof RunBody.Type): Run => ({
  id: body.id,
  function: body.function.id,
  status: body.status,
  triggers: body.trigger?.eventIds ?? [],
  startedAt: (body.startedAt ?? body.queuedAt).getTime(),
  endedAt: body.endedAt?.getTime(),
  result: resultIn(body.output),
})

const maxPages = 200
const runsPerPage = 100
const eventsPerPage = 50

interface Page<A> {
  readonly items: ReadonlyArray<A>
  /** The cursor of the next page, if there is one. */
  readonly cursor: string | undefined
}

const readAllPages = Effect.fnUntraced(function* <A>(
  readPage: (cursor: string | undefined) => Call<Page<A>>,
): Effect.fn.Return<Listing<A>, InngestFailed> {
  const items: Array<A> = []
  let cursor: string | undefined
  for (let count = 0; count < maxPages; count++) {
    const page = yield* readPage(cursor)
    items.push(...page.items)
    cursor = page.cursor
    if (cursor === undefined) break
  }
  return { items, isComplete: cursor === undefined }
})

const makeClient = Effect.gen(function* () {
  const { inngestUrl, eventKey, signingKey } = yield* LoopSettings
  const http = yield* Http
  const baseUrl = inngestUrl.origin + inngestUrl.pathname.replace(/\/$/, "")
  const headers = signingKey === undefined ? {} : { authorization: `Bearer ${signingKey}` }

  const urlOf = (path: ReadonlyArray<string>) =>
    [baseUrl, ...path.map(encodeURIComponent)].join("/")

  const failed = (problem: string) =>
    new InngestFailed({ message: `Inngest at ${inngestUrl.host} ${problem}` })

  const keyRefused = (subject: string, variable: string) =>
    failed(`refuses the key for ${subject} (HTTP 401): check ${variable}`)

  const request = (details: Request) =>
    Effect.mapError(http.send(details), ({ message }) => failed(`cannot be reached (${message})`))

  const get = (path: ReadonlyArray<string>, query: Query = {}) =>
    request({ method: "GET", url: urlOf(path), headers, query })

  // A development server accepts any event key.
  const postEvent = (json: object) =>
    request({ method: "POST", url: urlOf(["e", eventKey ?? "none"]), json })

  /** `subject` names what was asked for, and `keyVariable` holds the key that it needs. */
  const decodeReply = <A, I>(
    { status, text }: Response,
    schema: Schema.Schema<A, I>,
    subject: string,
    keyVariable = "INNGEST_SIGNING_KEY",
  ): Call<A> => {
    if (status === 401) return keyRefused(subject, keyVariable)
    const reply = status === 200 ? Decode.json(schema)(text) : Option.none()
    return Effect.mapError(reply, () =>
      failed(`gave no usable answer for ${subject} (HTTP ${status})`),
    )
  }

  const listRuns = (path: ReadonlyArray<string>, query: Query) =>
    readAllPages<Run>(
      Effect.fnUntraced(function* (cursor) {
        const response = yield* get(path, { ...query, cursor })
        const subject = "its runs, which a server before 1.38 cannot list"
        const { data = [], page } = yield* decodeReply(response, RunsReply, subject)
        return { items: data.map(toRun), cursor: page.hasMore ? page.cursor : undefined }
      }),
    )

  const activeRuns = listRuns(["v2", "runs"], { status: ["QUEUED", "RUNNING"], limit: runsPerPage })

  const endedRuns = (status: string, since: number) =>
    listRuns(["v2", "runs"], {
      status,
      from: iso(since),
      limit: runsPerPage,
      includeOutput: "true",
    })

  // This asks v2, because v1 caches even an empty answer for 15 seconds.
  const runsOfEvent = (eventId: string) =>
    listRuns(["v2", "events", eventId, "runs"], { includeOutput: "true" }).pipe(
      Effect.map(({ items }) => items),
    )

  const events = (name: string, since: number) =>
    readAllPages<Event>(
      Effect.fnUntraced(function* (cursor) {
        const query = { name, received_after: iso(since), limit: eventsPerPage, cursor }
        const response = yield* get(["v1", "events"], query)
        const { data = [] } = yield* decodeReply(response, EventsReply, "its events")
        const next = data.length < eventsPerPage ? undefined : data.at(-1)?.internal_id
        return { items: data.map(toEvent), cursor: next }
      }),
    )

  // An event never changes, and every fix asks again for the triggers of the active runs.
  const eventCache = new Map<string, Event>()
  const event = Effect.fnUntraced(function* (id: string) {
    const cached = eventCache.get(id)
    if (cached !== undefined) return cached
    const response = yield* get(["v1", "events", id])
    const { data } = yield* decodeReply(response, EventReply, `the event ${id}`)
    const fetched = toEvent(data)
    eventCache.set(id, fetched)
    return fetched
  })

  const hasJob = Effect.fnUntraced(function* (runId: string) {
    const response = yield* get(["v1", "runs", runId, "jobs"])
    const { data = [] } = yield* decodeReply(response, JobsReply, `the jobs of run ${runId}`)
    return data.length > 0
  })

  // This asks v2, because v1 answers 404 for a run that is still active.
  const cancel = Effect.fnUntraced(function* (runId: string) {
    const url = urlOf(["v2", "runs", runId, "cancel"])
    const response = yield* request({ method: "POST", url, headers, json: {} })
    if (response.status === 409) return response.text.includes("run_already_cancelled")
    yield* decodeReply(response, CancelReply, `cancelling run ${runId}`)
    return true
  })

  const send = Effect.fnUntraced(function* (newEvent: NewEvent) {
    const response = yield* postEvent(newEvent)
    const { ids } = yield* decodeReply(response, SendReply, "the event", "INNGEST_EVENT_KEY")
    return ids[0]
  })

  // Inngest refuses an event that has no name, but only after it has checked the key.
  const checkEventKey = Effect.flatMap(postEvent({ data: {} }), ({ status }) =>
    status === 401 ? keyRefused("events", "INNGEST_EVENT_KEY") : Effect.void,
  )

  return { activeRuns, endedRuns, runsOfEvent, events, event, hasJob, cancel, send, checkEventKey }
})

export class Inngest extends Context.Tag("lanekeeper/Inngest")<Inngest, InngestClient>() {
  static readonly layer: Layer.Layer<Inngest, never, LoopSettings | Http> = Layer.effect(
    Inngest,
    makeClient,
  )
}
