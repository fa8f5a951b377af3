// A snapshot is all that is known of one joelclaw loop at one time. It comes from five sources:
// Redis, the worktree, Inngest, the process table and the worker. Times are milliseconds since the
// epoch.
import * as Path from "node:path"
import type { FileSystem } from "@effect/platform/FileSystem"
import * as Arr from "effect/Array"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import type { ResourceFailed } from "../../core/Errors.js"
import * as Files from "../../core/Files.js"
import type { Host } from "../../core/Host.js"
import type { Git } from "../../process/Git.js"
import * as Events from "../Events.js"
import type { LoopSettings } from "../LoopSettings.js"
import { type Agent, Agents } from "./Agents.js"
import type { UnmergedBranch } from "./Branches.js"
import * as Changes from "./Changes.js"
import * as History from "./History.js"
import { Inngest } from "./Inngest.js"
import * as LoopRedis from "./LoopRedis.js"
import { groupByKey, type Observation, shows, Unreadable } from "./Observation.js"
import { Worker, type WorkerState, withMissing } from "./Worker.js"
import { type Worktree, Worktrees } from "./Worktrees.js"

/** What the five sources say when they are asked at once. */
interface FirstLook extends LoopRedis.StoredLoop, Worktree {
  /** When the snapshot was begun. */
  readonly at: number
  readonly history: Observation<History.History>
  readonly agents: Observation<ReadonlyArray<Agent>>
  readonly worker: Observation<WorkerState>
}

export interface Snapshot extends FirstLook {
  /** The loop's branch if it is unmerged. Git is asked only once the worktree is gone. */
  readonly unmerged: Observation<ReadonlyArray<UnmergedBranch>>
  /** The worktree's files are read only if a process works in it. */
  readonly changes: Observation<Changes.Changes | undefined>
}

/** The services that a snapshot is taken with. */
export type Sources =
  | LoopSettings
  | LoopRedis.LoopRedis
  | Worktrees
  | Inngest
  | Agents
  | Worker
  | FileSystem
  | Git
  | Host

const dayMillis = 24 * 3_600_000

/** By default a history goes back for as long as a new PRD lives in Redis. */
const defaultHistoryMillis = 7 * dayMillis

/** A second snapshot reads this far back before the first, so that no event falls between them. */
const overlapMillis = 60_000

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

/** The loop's history, which is empty if it could not be read. */
export const historyOf = ({ history }: FirstLook): History.History =>
  Either.getOrElse(history, () => ({ events: [], runs: [] }))

export const activeRuns = (snapshot: Snapshot): ReadonlyArray<History.LoopRun> =>
  historyOf(snapshot).runs.filter(History.isActive)

/** The loop's folder in the project's own checkout, as its PRD or else its events name it. */
export const projectOf = (loop: FirstLook): string | undefined => {
  const worktree = Either.getOrUndefined(loop.folder)?.path
  const isInWorktree = (path: string) => worktree !== undefined && Files.isInside(worktree, path)
  const fromPrd = Either.getOrUndefined(loop.prd)?.project
  const fromEvents = Events.loopParameters(historyOf(loop).events).project
  const candidates = [fromPrd, fromEvents].filter(Predicate.isString)
  return candidates.find((path) => Path.isAbsolute(path) && !isInWorktree(path))
}

const lookAtAll = Effect.fnUntraced(function* (
  ids: ReadonlyArray<string>,
  period?: History.Period,
) {
  const worktrees = yield* Worktrees
  const agents = yield* Agents
  const worker = yield* Worker
  const inngest = yield* Inngest
  const registered = yield* Effect.cached(inngest.registered)
  // The time comes first, so that a slow source cannot make a loop seem silent for longer.
  const at = yield* Clock.currentTimeMillis

  const [storedLoops, loopWorktrees, histories, agentsOf, workerState, known] = yield* Effect.all(
    [
      LoopRedis.readLoops(ids),
      worktrees.read(ids),
      Effect.either(History.read(ids, period ?? { since: at - defaultHistoryMillis }, registered)),
      agents.scan,
      Effect.either(worker.state),
      // The history reports this failure.
      Effect.orElseSucceed(registered, () => undefined),
    ],
    { concurrency: "unbounded" },
  )
  return Arr.zipWith(
    storedLoops,
    loopWorktrees,
    (stored, worktree): FirstLook => ({
      ...stored,
      ...worktree,
      at,
      history: Either.map(histories, (historyOfLoop) => historyOfLoop(stored.id)),
      agents: agentsOf(stored.id, Either.getOrUndefined(worktree.folder)),
      worker: Either.map(workerState, (state) => withMissing(state, known)),
    }),
  )
})

const hasNoWorktree = ({ folder }: FirstLook) => shows(folder, (it) => !it.isWorktree)

/** Asks each project's git once, for all of its loops. */
const readBranches = Effect.fnUntraced(function* (loops: ReadonlyArray<FirstLook>) {
  const worktrees = yield* Worktrees
  const ids = groupByKey(loops.filter(hasNoWorktree).map((loop) => [projectOf(loop), loop.id]))
  const answers = yield* Effect.forEach(ids, (entry) => worktrees.findUnmerged(...entry), {
    concurrency: 8,
  })
  const byProject = new Map(Arr.zip(ids.keys(), answers))
  const message = "Neither its PRD nor its events name its project, so git cannot show it merged"

  return (loop: FirstLook): Snapshot["unmerged"] => {
    if (!hasNoWorktree(loop)) return Either.right([])
    const answer = byProject.get(projectOf(loop) ?? "") ?? Either.left(new Unreadable({ message }))
    return Either.map(answer, (all) => all.filter(({ name }) => name === Events.branchOf(loop.id)))
  }
})

const readChanges = ({ folder, agents }: FirstLook) => {
  const busyFolders = Either.getOrElse(agents, () => []).map(({ cwd }) => cwd)
  if (Either.isLeft(folder) || busyFolders.length === 0) return Effect.succeed(undefined)
  return Changes.read(folder.right.path, { notes: [], busyFolders })
}

/**
 * Takes a snapshot of each loop. The sources are read concurrently, and once for all the loops.
 * Only Redis can make this fail: any other source that cannot be read says so in the snapshot.
 */
export const takeAll = Effect.fnUntraced(function* (
  ids: ReadonlyArray<string>,
  period?: History.Period,
): Effect.fn.Return<ReadonlyArray<Snapshot>, ResourceFailed, Sources> {
  if (ids.length === 0) return []
  const loops = yield* lookAtAll(ids, period)
  const unmergedOf = yield* readBranches(loops)
  const complete = (loop: FirstLook) =>
    Effect.either(readChanges(loop)).pipe(
      Effect.map((changes) => ({ ...loop, changes, unmerged: unmergedOf(loop) })),
    )
  return yield* Effect.forEach(loops, complete, { concurrency: 4 })
})

export const takeOne = (
  id: string,
  period?: History.Period,
): Effect.Effect<Snapshot, ResourceFailed, Sources> =>
  Effect.map(takeAll([id], period), Arr.unsafeGet(0))

/** Takes a new snapshot of the same loop, for which it lists only the events that are new. */
export const takeAgain = (first: Snapshot): Effect.Effect<Snapshot, ResourceFailed, Sources> =>
  takeOne(first.id, { since: first.at - overlapMillis, known: historyOf(first).events })

/** Looks a year back for the loop's start, which holds its options, if the snapshot lacks it. */
export const withStart = Effect.fnUntraced(function* (
  first: Snapshot,
): Effect.fn.Return<Snapshot, ResourceFailed, Sources> {
  const hasStart = historyOf(first).events.some(({ name }) => name === Events.started)
  if (hasStart || Either.isLeft(first.history)) return first
  const deeper = yield* takeOne(first.id, { since: first.at - 365 * dayMillis })
  return Either.isRight(deeper.history) ? deeper : first
})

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
