// A snapshot is all that is known of one loop at one time. It comes from five sources: Redis, the
// worktree, Inngest, the process table and the worker. Times are milliseconds since the epoch.
import * as Arr from "effect/Array"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { ResourceFailed } from "../../core/Errors.js"
import type { LoopSettings } from "../LoopSettings.js"
import { type Agent, Agents } from "./Agents.js"
import * as History from "./History.js"
import type { Inngest, Run } from "./Inngest.js"
import * as LoopRedis from "./LoopRedis.js"
import type { Observation } from "./Observation.js"
import { Worker, type WorkerState } from "./Worker.js"
import { type Worktree, Worktrees } from "./Worktrees.js"

export interface Snapshot extends LoopRedis.StoredLoop, Worktree {
  /** When the snapshot was begun. */
  readonly at: number
  readonly history: Observation<History.History>
  readonly agents: Observation<ReadonlyArray<Agent>>
  readonly worker: Observation<WorkerState>
}

/** The services that a snapshot is taken with. */
export type Sources = LoopSettings | LoopRedis.LoopRedis | Worktrees | Inngest | Agents | Worker

/** By default a history goes back for as long as a new PRD lives in Redis. */
const defaultHistoryMillis = 7 * 24 * 3_600_000

/** The loops with a PRD, a worktree or a cancel flag. The ids that the worker makes sort by age. */
export const allLoopIds: Effect.Effect<
  ReadonlyArray<string>,
  ResourceFailed,
  LoopRedis.LoopRedis | Worktrees
> = Effect.gen(function* () {
  const worktrees = yield* Worktrees
  const lists = yield* Effect.all([LoopRedis.loopIds, worktrees.loopIds], {
    concurrency: "unbounded",
  })
  return [...new Set(lists.flat())].sort()
})

/**
 * Takes a snapshot of each loop, with its history back to the time `since`. The sources are read
 * concurrently, and once for all the loops. Only Redis can make this fail: any other source that
 * cannot be read says so in the snapshot.
 */
export const takeAll = Effect.fnUntraced(function* (
  ids: ReadonlyArray<string>,
  since?: number,
): Effect.fn.Return<ReadonlyArray<Snapshot>, ResourceFailed, Sources> {
  if (ids.length === 0) return []
  const worktrees = yield* Worktrees
  const agents = yield* Agents
  const worker = yield* Worker
  // The time comes first, so that a slow source cannot make a loop seem silent for longer.
  const at = yield* Clock.currentTimeMillis

  const [storedLoops, loopWorktrees, histories, agentsOf, workerState] = yield* Effect.all(
    [
      LoopRedis.readLoops(ids),
      worktrees.read(ids),
      Effect.either(History.read(ids, since ?? at - defaultHistoryMillis)),
      agents.scan,
      Effect.either(worker.state),
    ],
    { concurrency: "unbounded" },
  )
  return Arr.zipWith(storedLoops, loopWorktrees, (stored, worktree) => ({
    ...stored,
    ...worktree,
    at,
    history: Either.map(histories, (historyOfLoop) => historyOfLoop(stored.id)),
    agents: agentsOf(stored.id, Either.getOrUndefined(worktree.folder)),
    worker: workerState,
  }))
})

export const takeOne = (
  id: string,
  since?: number,
): Effect.Effect<Snapshot, ResourceFailed, Sources> =>
  Effect.map(takeAll([id], since), Arr.unsafeGet(0))

/** The loop's history, which is empty if it could not be read. */
export const historyOf = ({ history }: Snapshot): History.History =>
  Either.getOrElse(history, () => ({ events: [], runs: [] }))

export const runsWithStatus = (snapshot: Snapshot, status: string): ReadonlyArray<Run> =>
  historyOf(snapshot).runs.filter((run) => run.status === status)

/** How long ago the loop last gave a sign of life. This is infinite if none is on record. */
export const silentMillis = (snapshot: Snapshot): number => {
  const { events, runs } = historyOf(snapshot)
  const times = [
    events[0]?.at,
    snapshot.progress.at,
    ...snapshot.claims.map(({ renewedAt }) => renewedAt),
    ...runs.map(({ endedAt }) => endedAt),
  ]
  const known = times.filter((time) => time !== undefined)
  const latest = known.reduce((a, b) => Math.max(a, b), -Infinity)
  return snapshot.at - latest
}
