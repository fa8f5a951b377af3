// Each joelclaw loop's events and runs. Inngest cannot filter by an event's data, so we list the
// loops' events once and group them. The server may be large and busy with other work, so each
// listing of runs is bounded by time and by function, and has no outputs.
import * as Arr from "effect/Array"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Events from "../Events.js"
import { type Limits, LoopSettings } from "../LoopSettings.js"
import { Inngest, type InngestFailed, type Registered } from "./Inngest.js"
import type { Event, Job, Run } from "./InngestReplies.js"
import { groupByKey, Unreadable } from "./Observation.js"

export interface LoopRun extends Run {
  /** Only an active run of a loop's own function is asked, and only once the grace has passed. */
  readonly job?: Job | "unreadable" | undefined
}

/** Both lists come newest first. */
export interface History {
  readonly events: ReadonlyArray<Event>
  readonly runs: ReadonlyArray<LoopRun>
}

export type HistoryOfLoop = (loopId: string) => History

export interface Period {
  /** The time from which events are listed. */
  readonly since: number
  /** The earlier events, if they have been read before. */
  readonly known?: ReadonlyArray<Event>
}

export const isActive = ({ status }: Run): boolean => status === "QUEUED" || status === "RUNNING"

export const maxFailedRuns = 20
export const maxPlanRuns = 5

const concurrency = 8
const dayMillis = 24 * 3_600_000
const completedRunsMillis = 30 * 60_000

/** The event that starts a failure handler wraps the event of the run that failed. */
const WrappedEvent = Schema.Struct({ data: Schema.Struct({ loopId: Schema.String }) })

const loopIdOf = ({ data }: Event): string | undefined => {
  if (typeof data.loopId === "string") return data.loopId
  const wrapped = Schema.decodeUnknownOption(WrappedEvent)(data.event)
  return Option.getOrUndefined(wrapped)?.data.loopId
}

const isLoopRun = (run: Run) => Events.loopFunctionIn(run.function) !== undefined

// Inngest's ids sort by time, to the millisecond.
const newestFirst = (a: Event, b: Event) => b.at - a.at || (a.id < b.id ? 1 : -1)

/** Of two copies with one id, the later one is kept. */
const distinct = <A extends { readonly id: string }>(items: ReadonlyArray<A>): Array<A> => [
  ...new Map(items.map((item) => [item.id, item])).values(),
]

const fetchJobs = Effect.fnUntraced(function* (runs: ReadonlyArray<Run>, now: number) {
  const inngest = yield* Inngest
  const { graceMillis } = yield* LoopSettings
  const isDue = (run: Run) => isActive(run) && isLoopRun(run) && now - run.startedAt >= graceMillis
  const fetchJob = ({ id }: Run) =>
    inngest.jobOf(id).pipe(
      Effect.orElseSucceed(() => "unreadable" as const),
      Effect.map((job) => [id, job] as const),
    )
  return yield* Effect.forEach(runs.filter(isDue), fetchJob, { concurrency })
})

const listRunsAndEvents = Effect.fnUntraced(function* (
  { since, known = [] }: Period,
  registered: Registered | undefined,
  now: number,
) {
  const inngest = yield* Inngest
  const among = registered && {
    apps: registered.apps,
    functions: Arr.union(Events.stageFunctions, registered.functions.filter(Events.loopFunctionIn)),
  }
  // The active runs and their jobs come first. A run that ends meanwhile may be missed, or be seen
  // without a job, but by then it has sent its event, which we list next.
  const active = yield* inngest.runs(["QUEUED", "RUNNING"], now - dayMillis, among)
  if (!active.isComplete) {
    const message = `Inngest has over ${active.items.length} queued and running runs`
    return yield* new Unreadable({ message })
  }
  const jobs = yield* fetchJobs(active.items, now)
  const [failed, completed, ...eventListings] = yield* Effect.all(
    [
      inngest.runs(["FAILED"], Math.max(since, now - dayMillis), among),
      inngest.runs(["COMPLETED"], Math.max(since, now - completedRunsMillis), among),
      ...Events.names.map((name) => inngest.events(name, since)),
    ],
    { concurrency },
  )
  const events = distinct([...known, ...eventListings.flatMap(({ items }) => items)])
  const runs = [...active.items, ...failed.items, ...completed.items]
  return { runs, jobs, events: events.sort(newestFirst) }
})

/** An active stage whose trigger is unknown may be any loop's, so then no loop is provably idle. */
const fetchTriggers = Effect.fnUntraced(function* (run: Run) {
  const inngest = yield* Inngest
  const triggers = yield* Effect.forEach(run.triggers, (id) => inngest.event(id)).pipe(
    Effect.orElseSucceed(() => []),
  )
  if (triggers.length === 0 && Events.isStage(run.function)) {
    const message = `Inngest does not give the event that began run ${run.id}, which may be any loop's`
    return yield* new Unreadable({ message })
  }
  return triggers
})

/** Fetches the events that started active runs and are missing from `events`. */
const fetchMissingTriggers = Effect.fnUntraced(function* (
  runs: ReadonlyArray<Run>,
  events: ReadonlyArray<Event>,
) {
  const listedIds = new Set(events.map(({ id }) => id))
  const hasListedTrigger = (run: Run) => run.triggers.some((id) => listedIds.has(id))
  const unexplained = runs.filter(
    (run) => isActive(run) && isLoopRun(run) && !hasListedTrigger(run),
  )
  const triggers = yield* Effect.forEach(unexplained, fetchTriggers, { concurrency })
  return triggers.flat()
})

/** A run belongs to the loops of its triggers. */
const groupRunsByLoop = <R extends Run>(runs: ReadonlyArray<R>, events: ReadonlyArray<Event>) => {
  const loopIdByEvent = new Map(events.map((event) => [event.id, loopIdOf(event)]))
  const sorted = distinct(runs).sort((a, b) => b.startedAt - a.startedAt)
  const entries = sorted.flatMap((run) => {
    const loopIds = new Set(run.triggers.map((id) => loopIdByEvent.get(id)))
    return Array.from(loopIds, (loopId) => [loopId, run] as const)
  })
  return groupByKey(entries)
}

/** The ended runs that a report shows with their results. */
export const failedRuns = <R extends Run>(runs: ReadonlyArray<R>): ReadonlyArray<R> =>
  runs.filter(({ status }) => status === "FAILED").slice(0, maxFailedRuns)

export const recentPlans = <R extends Run>(runs: ReadonlyArray<R>): ReadonlyArray<R> =>
  runs
    .filter((run) => run.status === "COMPLETED" && Events.isPlan(run.function))
    .slice(0, maxPlanRuns)

/**
 * The events whose runs are fetched in full. Those of the last event show where the loop stopped,
 * however long ago that was.
 */
const eventsOfInterest = ({ events, runs }: History): ReadonlyArray<string> => [
  ...events.slice(0, 1).map(({ id }) => id),
  ...[...failedRuns(runs), ...recentPlans(runs)].flatMap(({ triggers }) => triggers),
]

/**
 * Another function that listens to a loop's events is a sign of life, but only while it is young.
 */
const isRelevant = (run: Run, now: number, { stuckMillis }: Limits) =>
  isLoopRun(run) || (run.status === "RUNNING" && now - run.startedAt < stuckMillis)

const readHistories = Effect.fnUntraced(function* (
  loopIds: ReadonlyArray<string>,
  period: Period,
  registered: Registered | undefined,
): Effect.fn.Return<HistoryOfLoop, Unreadable | InngestFailed, Inngest | LoopSettings> {
  const inngest = yield* Inngest
  const settings = yield* LoopSettings
  const now = yield* Clock.currentTimeMillis

  const listed = yield* listRunsAndEvents(period, registered, now)
  const eventsByLoop = groupByKey(listed.events.map((event) => [loopIdOf(event), event]))
  const triggers = [...listed.events, ...(yield* fetchMissingTriggers(listed.runs, listed.events))]
  const historiesWith = (runs: ReadonlyArray<LoopRun>): HistoryOfLoop => {
    const relevant = runs.filter((run) => isRelevant(run, now, settings))
    const runsByLoop = groupRunsByLoop(relevant, triggers)
    return (id) => ({ events: eventsByLoop.get(id) ?? [], runs: runsByLoop.get(id) ?? [] })
  }

  const wanted = new Set(loopIds.map(historiesWith(listed.runs)).flatMap(eventsOfInterest))
  const fetched = Arr.flatten(yield* Effect.forEach(wanted, inngest.runsOfEvent, { concurrency }))
  const listedJobs = new Map(listed.jobs)
  const unlisted = fetched.filter(({ id }) => !listedJobs.has(id))
  const jobs = new Map([...listedJobs, ...(yield* fetchJobs(unlisted, now))])

  return historiesWith(
    [...listed.runs, ...fetched].map((run) => ({ ...run, job: jobs.get(run.id) })),
  )
})

/** `registered` narrows the listings of runs to the loops' own functions, where it is known. */
export const read = (
  loopIds: ReadonlyArray<string>,
  period: Period,
  registered: Effect.Effect<Registered | undefined, InngestFailed>,
): Effect.Effect<HistoryOfLoop, Unreadable, Inngest | LoopSettings> =>
  registered.pipe(
    Effect.flatMap((known) => readHistories(loopIds, period, known)),
    Effect.catchTag("InngestFailed", ({ message }) => new Unreadable({ message })),
    Effect.timeoutFail({
      duration: "1 minute",
      onTimeout: () =>
        new Unreadable({ message: "Inngest did not list its runs and events in 1m" }),
    }),
  )
