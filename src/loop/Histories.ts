// Each loop's events and runs. Inngest cannot filter by payload, so they are listed once and dealt out to the loops.
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Chain from "./Chain.js"
import { isYoung } from "./Diagnosis.js"
import * as Group from "./Group.js"
import { Inngest } from "./Inngest.js"
import { Settings } from "./Settings.js"
import type { Event, History, Run } from "./Snapshot.js"

const concurrency = 8

/** A failure handler's trigger wraps the event of the run that failed. */
const decodeWrapped = Schema.decodeUnknownOption(
  Schema.Struct({ data: Schema.Struct({ loopId: Schema.String }) }),
)

const loopOf = ({ data }: Event): string | undefined =>
  typeof data.loopId === "string"
    ? data.loopId
    : Option.getOrUndefined(decodeWrapped(data.event))?.data.loopId

const isStage = (run: Run) => Chain.stageIn(run.function) !== undefined

// Inngest's ids sort by time, to the millisecond.
const newestFirst = (a: Event, b: Event) => b.at - a.at || (a.id < b.id ? 1 : -1)

/** Gives a function from a loop's id to its history since `since`. Queued and running runs have no age limit. */
export const read = Effect.fnUntraced(
  function* (ids: ReadonlyArray<string>, since: number) {
    const inngest = yield* Inngest
    const settings = yield* Settings
    const now = yield* Clock.currentTimeMillis

    // Runs come first: one that ends unseen while we page has by then sent the event that we list next.
    const active = yield* inngest.activeRuns
    if (!active.whole)
      return yield* Effect.fail(`Inngest has over ${active.items.length} queued and running runs`)
    const [failed, completed, ...listings] = yield* Effect.all(
      [
        inngest.endedRuns("FAILED", Math.max(since, now - 86_400_000)),
        inngest.endedRuns("COMPLETED", Math.max(since, now - 1_800_000)),
        ...Chain.names.map((name) => inngest.events(name, since)),
      ],
      { concurrency },
    )
    const listed = listings.flatMap(({ items }) => items).sort(newestFirst)
    const events = Group.byKey(listed.map((event) => [loopOf(event), event]))
    const owners = new Map(listed.map((event) => [event.id, loopOf(event)]))

    // A live run whose loop cannot be told might be any loop's, so none can be called idle.
    const strays = active.items.filter(
      (run) => isStage(run) && !run.triggers.some((id) => owners.has(id)),
    )
    const tie = Effect.fnUntraced(function* (run: Run) {
      const found = yield* Effect.orElseSucceed(
        Effect.forEach(run.triggers, inngest.event),
        () => [],
      )
      for (const event of found) owners.set(event.id, loopOf(event))
      if (found.length === 0 && Chain.isLink(run.function)) {
        yield* Effect.fail(
          `Inngest does not give the event that began run ${run.id}, which may be any loop's`,
        )
      }
    })
    yield* Effect.forEach(strays, tie, { concurrency, discard: true })

    // Whether its last event started a run tells which link broke, however long ago.
    const known = [...failed.items, ...completed.items, ...active.items]
    const answered = new Set(known.filter(isStage).flatMap(({ triggers }) => triggers))
    const unanswered = ids
      .flatMap((id) => events.get(id)?.[0]?.id ?? [])
      .filter((id) => !answered.has(id))
    const late = yield* Effect.forEach(unanswered, inngest.runsOf, { concurrency })

    // Another function that listens to the loop's events is a sign of life, but is never ours to call stuck.
    const counts = (run: Run) =>
      isStage(run) || (run.status === "RUNNING" && isYoung(run, now, settings))
    const distinct = new Map([...late.flat(), ...known].filter(counts).map((run) => [run.id, run]))
    const runs = Group.byKey(
      [...distinct.values()]
        .sort((a, b) => b.startedAt - a.startedAt)
        .flatMap((run) =>
          [...new Set(run.triggers.map((id) => owners.get(id)))].map(
            (loop) => [loop, run] as const,
          ),
        ),
    )
    return (id: string): History => ({ events: events.get(id) ?? [], runs: runs.get(id) ?? [] })
  },
  Effect.timeoutFail({
    duration: "1 minute",
    onTimeout: () => "Inngest did not list its runs and events in 1m",
  }),
)
