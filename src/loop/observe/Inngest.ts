// A client of Inngest's REST API. Runs come from v2, which needs a server of 1.38 or later, and
// events come from v1.
import * as Context from "effect/Context"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { ResourceFailed } from "../../core/Errors.js"
import { iso } from "../../core/TimeText.js"
import { LoopSettings } from "../LoopSettings.js"
import { Http, type Query, type Request, type Response } from "./Http.js"
import type { Event, Job, NewEvent, Page, Reader, Run } from "./InngestReplies.js"
import * as Replies from "./InngestReplies.js"

/** The items come newest first. A listing is not complete if it has more than `maxPages`. */
export interface Listing<A> {
  readonly items: ReadonlyArray<A>
  readonly isComplete: boolean
}

/** The ids of some apps, and of functions in them. */
export interface Registered {
  readonly apps: ReadonlyArray<string>
  readonly functions: ReadonlyArray<string>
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
  /** Every function that Inngest can run. A server before 1.40 does not say. */
  readonly registered: Call<Registered | undefined>
  /** The runs that were queued after `since`, without their results. */
  readonly runs: (
    statuses: ReadonlyArray<string>,
    since: number,
    among: Registered | undefined,
  ) => Call<Listing<Run>>
  /** The runs that an event started, with their results. */
  readonly runsOfEvent: (eventId: string) => Call<ReadonlyArray<Run>>
  readonly events: (name: string, since: number) => Call<Listing<Event>>
  readonly event: (id: string) => Call<Event>
  readonly jobOf: (runId: string) => Call<Job>
  /** The result is false if the run had already ended by itself. */
  readonly cancel: (runId: string) => Call<boolean>
  /** The result is Inngest's own id for the event. */
  readonly send: (event: NewEvent) => Call<string>
  /** Fails if Inngest refuses the event key. It starts nothing. */
  readonly checkEventKey: Call<void>
}

const maxPages = 200
const itemsPerPage = 100
const eventsPerPage = 50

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
  const decodeReply = <A>(
    { status, text }: Response,
    read: Reader<A>,
    subject: string,
    keyVariable = "INNGEST_SIGNING_KEY",
  ): Call<A> => {
    if (status === 401) return keyRefused(subject, keyVariable)
    const reply = status === 200 ? read(text) : Option.none()
    return Effect.mapError(reply, () =>
      failed(`gave no usable answer for ${subject} (HTTP ${status})`),
    )
  }

  const list = <A>(
    path: ReadonlyArray<string>,
    query: Query,
    read: Reader<Page<A>>,
    what: string,
  ) =>
    readAllPages((cursor) =>
      Effect.flatMap(get(path, { ...query, cursor }), (reply) => decodeReply(reply, read, what)),
    )

  const listRuns = (path: ReadonlyArray<string>, query: Query) =>
    list(path, query, Replies.runs, "its runs, which a server before 1.38 cannot list")

  const listIds = (path: ReadonlyArray<string>) =>
    list(path, { limit: itemsPerPage }, Replies.ids, "its functions").pipe(
      Effect.map(({ items }) => items),
    )

  const lacksApps = Effect.map(get(["v2", "apps"]), ({ status }) => [404, 501].includes(status))

  const registered = Effect.gen(function* () {
    const apps = yield* listIds(["v2", "apps"])
    const functions = yield* Effect.forEach(
      apps,
      (id) => listIds(["v2", "apps", id, "functions"]),
      {
        concurrency: 4,
      },
    )
    return { apps, functions: functions.flat() }
  }).pipe(
    Effect.catchAll((error) =>
      Effect.flatMap(lacksApps, (isOld) => (isOld ? Effect.succeed(undefined) : error)),
    ),
  )

  // Without `from`, the server scans its whole history. It takes `functionId` only with `appId`.
  const runs: InngestClient["runs"] = (status, since, among) =>
    listRuns(["v2", "runs"], {
      status,
      from: iso(since),
      limit: itemsPerPage,
      ...(among?.apps.length ? { appId: among.apps, functionId: among.functions } : {}),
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
        const items = yield* decodeReply(response, Replies.events, "its events")
        return { items, cursor: items.length < eventsPerPage ? undefined : items.at(-1)?.id }
      }),
    )

  // An event never changes, and every fix asks again for the triggers of the active runs.
  const eventCache = new Map<string, Event>()
  const event = Effect.fnUntraced(function* (id: string) {
    const cached = eventCache.get(id)
    if (cached !== undefined) return cached
    const response = yield* get(["v1", "events", id])
    const fetched = yield* decodeReply(response, Replies.event, `the event ${id}`)
    eventCache.set(id, fetched)
    return fetched
  })

  const jobOf = Effect.fnUntraced(function* (runId: string) {
    const response = yield* get(["v1", "runs", runId, "jobs"])
    return yield* decodeReply(response, Replies.job, `the jobs of run ${runId}`)
  })

  // This asks v2, because v1 answers 404 for a run that is still active.
  const cancel = Effect.fnUntraced(function* (runId: string) {
    const url = urlOf(["v2", "runs", runId, "cancel"])
    const response = yield* request({ method: "POST", url, headers, json: {} })
    if (response.status === 409) return response.text.includes("run_already_cancelled")
    yield* decodeReply(response, Replies.cancelled, `cancelling run ${runId}`)
    return true
  })

  const send = Effect.fnUntraced(function* (newEvent: NewEvent) {
    const response = yield* postEvent(newEvent)
    return yield* decodeReply(response, Replies.sent, "the event", "INNGEST_EVENT_KEY")
  })

  // Inngest refuses an event that has no name, but only after it has checked the key.
  const checkEventKey = Effect.flatMap(postEvent({ data: {} }), ({ status }) =>
    status === 401 ? keyRefused("events", "INNGEST_EVENT_KEY") : Effect.void,
  )

  return { registered, runs, runsOfEvent, events, event, jobOf, cancel, send, checkEventKey }
})

export class Inngest extends Context.Tag("lanekeeper/Inngest")<Inngest, InngestClient>() {
  static readonly layer: Layer.Layer<Inngest, never, LoopSettings | Http> = Layer.effect(
    Inngest,
    makeClient,
  )
}
