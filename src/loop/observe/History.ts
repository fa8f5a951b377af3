// Each loop's events and runs. Inngest cannot filter by an event's data, so we list everything once
// and group it by loop.
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Events from "../Events.js"
import { type Limits, LoopSettings } from "../LoopSettings.js"
import { type Event, Inngest, type InngestFailed, type Run } from "./Inngest.js"
import { groupByKey, Unreadable } from "./Observation.js"

/** Both lists come newest first. */
export interface History {
  readonly events: ReadonlyArray<Event>
  readonly runs: ReadonlyArray<Run>
}

export type HistoryOfLoop = (loopId: string) => History

/** Whether the run is too young to be called stuck. */
export const isYoung = (run: Run, now: number, { stuckMillis }: Limits): boolean =>
  now - run.startedAt < stuckMillis

const concurrency = 8
const failedRunsMillis = 24 * 3_600_000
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

const listRunsAndEvents = Effect.fnUntraced(function* (since: number, now: number) {
  const inngest = yield* Inngest
  // The active runs come first. One that ends while we page through them may be missed, but by then
  // it has sent its event, which we list next.
  const active = yield* inngest.activeRuns
  if (!active.isComplete) {
    const message = `Inngest has over ${active.items.length} queued and running runs`
    return yield* new Unreadable({ message })
  }
  const [failed, completed, ...eventListings] = yield* Effect.all(
    [
      inngest.endedRuns("FAILED", Math.max(since, now - failedRunsMillis)),
      inngest.endedRuns("COMPLETED", Math.max(since, now - completedRunsMillis)),
      ...Events.names.map((name) => inngest.events(name, since)),
    ],
    { concurrency },
  )
  return {
    activeRuns: active.items,
    endedRuns: [...failed.items, ...completed.items],
    events: eventListings.flatMap(({ items }) => items).sort(newestFirst),
  }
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

/** Fetches the events that started active runs and are missing from `events`, as old ones are. */
const fetchMissingTriggers = Effect.fnUntraced(function* (
  activeRuns: ReadonlyArray<Run>,
  events: ReadonlyArray<Event>,
) {
  const listedIds = new Set(events.map(({ id }) => id))
  const hasListedTrigger = (run: Run) => run.triggers.some((id) => listedIds.has(id))
  const unexplained = activeRuns.filter((run) => isLoopRun(run) && !hasListedTrigger(run))
  const triggers = yield* Effect.forEach(unexplained, fetchTriggers, { concurrency })
  return triggers.flat()
})

/**
 * Fetches the runs that `lastEvents` started and that are missing from `runs`. Whether a loop's
 * last event started a run shows where the loop stopped, however long ago that was.
 */
const fetchMissingRuns = Effect.fnUntraced(function* (
  lastEvents: ReadonlyArray<Event>,
  runs: ReadonlyArray<Run>,
) {
  const inngest = yield* Inngest
  const handledIds = new Set(runs.filter(isLoopRun).flatMap(({ triggers }) => triggers))
  const unhandled = lastEvents.filter(({ id }) => !handledIds.has(id))
  const found = yield* Effect.forEach(unhandled, ({ id }) => inngest.runsOfEvent(id), {
    concurrency,
  })
  return found.flat()
})

/** A run belongs to the loops of its triggers. Of two copies of a run, the later one is kept. */
const groupRunsByLoop = (runs: ReadonlyArray<Run>, events: ReadonlyArray<Event>) => {
  const loopIdByEvent = new Map(events.map((event) => [event.id, loopIdOf(event)]))
  const distinct = new Map(runs.map((run) => [run.id, run]))
  const sorted = [...distinct.values()].sort((a, b) => b.startedAt - a.startedAt)
  const entries = sorted.flatMap((run) => {
    const loopIds = new Set(run.triggers.map((id) => loopIdByEvent.get(id)))
    return Array.from(loopIds, (loopId) => [loopId, run] as const)
  })
  return groupByKey(entries)
}

const readHistories = Effect.fnUntraced(function* (
  loopIds: ReadonlyArray<string>,
  since: number,
): Effect.fn.Return<HistoryOfLoop, Unreadable | InngestFailed, Inngest | LoopSettings> {
  const settings = yield* LoopSettings
  const now = yield* Clock.currentTimeMillis

  const { activeRuns, endedRuns, events } = yield* listRunsAndEvents(since, now)
  const eventsByLoop = groupByKey(events.map((event) => [loopIdOf(event), event]))
  const missingTriggers = yield* fetchMissingTriggers(activeRuns, events)

  const listedRuns = [...endedRuns, ...activeRuns]
  const lastEvents = loopIds.flatMap((id) => eventsByLoop.get(id)?.[0] ?? [])
  const missingRuns = yield* fetchMissingRuns(lastEvents, listedRuns)

  // Another function that listens to a loop's events is a sign of life, but we must never call it
  // stuck, so it counts only while it is young.
  const isRelevant = (run: Run) =>
    isLoopRun(run) || (run.status === "RUNNING" && isYoung(run, now, settings))
  const runs = [...missingRuns, ...listedRuns].filter(isRelevant)
  const runsByLoop = groupRunsByLoop(runs, [...events, ...missingTriggers])

  return (id) => ({ events: eventsByLoop.get(id) ?? [], runs: runsByLoop.get(id) ?? [] })
})

/** Reads the loops' histories back to the time `since`. Active runs are included at any age. */
export const read = (
  loopIds: ReadonlyArray<string>,
  since: number,
): Effect.Effect<HistoryOfLoop, Unreadable, Inngest | LoopSettings> =>
  readHistories(loopIds, since).pipe(
    Effect.catchTag("InngestFailed", ({ message }) => new Unreadable({ message })),
    Effect.timeoutFail({
      duration: "1 minute",
      onTimeout: () =>
        new Unreadable({ message: "Inngest did not list its runs and events in 1m" }),
    }),
  )
