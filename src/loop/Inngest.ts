// Inngest's REST API: v2 for runs, which needs a server of 1.38 or later, and v1 for events.

import * as Request from "@effect/platform/HttpClientRequest"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type * as Schema from "effect/Schema"
import * as Decode from "../core/Decode.js"
import { ResourceFailed } from "../core/Errors.js"
import { iso } from "../core/IsoTime.js"
import { type Answer, Http } from "./Http.js"
import * as Replies from "./Replies.js"
import { Settings } from "./Settings.js"
import type { Event, Run } from "./Snapshot.js"

export const unreachable = (why: string) =>
  new ResourceFailed({ reason: "inngest_unreachable", guidance: `${why}.` })

/** Newest first. It is not `whole` when there were more than `maxPages`. */
export interface Listing<A> {
  readonly items: ReadonlyArray<A>
  readonly whole: boolean
}

const maxPages = 200
const eventsPerPage = 50

interface Page<A> {
  readonly items: ReadonlyArray<A>
  readonly cursor: string | undefined
}

const pages = Effect.fnUntraced(function* <A>(
  page: (cursor: string | undefined) => Effect.Effect<Page<A>, string>,
): Effect.fn.Return<Listing<A>, string> {
  const items: Array<A> = []
  let cursor: string | undefined
  for (let count = 0; count < maxPages; count++) {
    const next = yield* page(cursor)
    items.push(...next.items)
    cursor = next.cursor
    if (cursor === undefined) break
  }
  return { items, whole: cursor === undefined }
})

const make = Effect.gen(function* () {
  const { inngestUrl, eventKey, signingKey } = yield* Settings
  const http = yield* Http
  const inngest = `Inngest at ${inngestUrl.host}`
  const base = inngestUrl.origin + inngestUrl.pathname.replace(/\/$/, "")
  const path = (...parts: ReadonlyArray<string>) =>
    [base, ...parts.map(encodeURIComponent)].join("/")
  const headers = signingKey === undefined ? {} : { authorization: `Bearer ${signingKey}` }

  const send = (request: Request.HttpClientRequest) =>
    Effect.mapError(http.send(request), ({ why }) => `${inngest} cannot be reached (${why})`)
  const refusal = (what: string, { status }: Answer, key: string) =>
    status === 401
      ? `${inngest} refuses the key for ${what} (HTTP 401): check ${key}`
      : `${inngest} gave no usable answer for ${what} (HTTP ${status})`
  const expect =
    <A, I>(schema: Schema.Schema<A, I>, what: string, key = "INNGEST_SIGNING_KEY") =>
    (answer: Answer): Effect.Effect<A, string> =>
      Effect.mapError(
        answer.status === 200 ? Decode.json(schema)(answer.text) : Option.none(),
        () => refusal(what, answer, key),
      )
  const get = (url: string, urlParams: Request.Options["urlParams"] = {}) =>
    send(Request.get(url, { headers, urlParams }))

  const runsAt = (url: string, query: Readonly<Record<string, string | ReadonlyArray<string>>>) =>
    pages<Run>((cursor) =>
      get(url, { ...query, cursor }).pipe(
        Effect.flatMap(expect(Replies.RunPage, "its runs, which a server before 1.38 cannot list")),
        Effect.map(({ data = [], page }) => ({
          items: data.map(Replies.runOf),
          cursor: page.hasMore ? page.cursor : undefined,
        })),
      ),
    )
  // An event never changes, and each fix looks again at the triggers of every live run.
  const fetched = new Map<string, Event>()
  // A development server takes any key.
  const post = (body: object) =>
    send(Request.bodyUnsafeJson(Request.post(path("e", eventKey ?? "none")), body))

  return {
    activeRuns: runsAt(path("v2", "runs"), { status: ["QUEUED", "RUNNING"], limit: "100" }),

    endedRuns: (status: "COMPLETED" | "FAILED", since: number) =>
      runsAt(path("v2", "runs"), { status, from: iso(since), limit: "100", includeOutput: "true" }),

    /** Through v2, since v1 caches even an empty answer for 15 seconds. */
    runsOf: (eventId: string) =>
      Effect.map(
        runsAt(path("v2", "events", eventId, "runs"), { includeOutput: "true" }),
        ({ items }) => items,
      ),

    events: (name: string, since: number) =>
      pages<Event>((cursor) =>
        get(path("v1", "events"), {
          name,
          received_after: iso(since),
          limit: eventsPerPage,
          cursor,
        }).pipe(
          Effect.flatMap(expect(Replies.EventPage, "its events")),
          Effect.map(({ data = [] }) => ({
            items: data.map(Replies.eventOf),
            cursor: data.length < eventsPerPage ? undefined : data.at(-1)?.internal_id,
          })),
        ),
      ),

    event: (id: string) =>
      Effect.orElse(Option.fromNullable(fetched.get(id)), () =>
        get(path("v1", "events", id)).pipe(
          Effect.flatMap(expect(Replies.OneEvent, `the event ${id}`)),
          Effect.map(({ data }) => Replies.eventOf(data)),
          Effect.tap((event) => fetched.set(id, event)),
        ),
      ),

    /** Whether a step of the run is in Inngest's queue. A run that a crash left behind has none. */
    hasJob: (runId: string) =>
      get(path("v1", "runs", runId, "jobs")).pipe(
        Effect.flatMap(expect(Replies.Jobs, `the jobs of run ${runId}`)),
        Effect.map(({ data = [] }) => data.length > 0),
      ),

    /** Says false if the run had ended by itself. Through v2, since v1 answers 404 for a live run. */
    cancel: (runId: string) =>
      Effect.flatMap(
        send(
          Request.bodyUnsafeJson(
            Request.post(path("v2", "runs", runId, "cancel"), { headers }),
            {},
          ),
        ),
        (answer) =>
          answer.status === 409
            ? Effect.succeed(answer.text.includes("run_already_cancelled"))
            : Effect.as(expect(Replies.Cancelled, `cancelling run ${runId}`)(answer), true),
      ),

    /** Gives Inngest's own id for the event. */
    send: (event: { readonly id: string; readonly name: string; readonly data: object }) =>
      post(event).pipe(
        Effect.flatMap(expect(Replies.Sent, "the event", "INNGEST_EVENT_KEY")),
        Effect.map(({ ids: [id] }) => id),
      ),

    /** Tries the event key and sends nothing: an event with no name is refused only after its key is accepted. */
    checkEventKey: Effect.flatMap(post({ data: {} }), (answer) =>
      answer.status === 401
        ? Effect.fail(refusal("events", answer, "INNGEST_EVENT_KEY"))
        : Effect.void,
    ),
  }
})

/** Each call fails with a sentence that names the cause. */
export class Inngest extends Effect.Service<Inngest>()("lanekeeper/loop/Inngest", {
  effect: make,
}) {}
