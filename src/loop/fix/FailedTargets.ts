// Plan passes over its "failed targets", and merges and pushes when only those remain. It keeps them
// where we cannot read, so we go by what makes one: a finished loop left a story of that id pending.
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { ResourceFailed } from "../../core/Errors.js"
import * as Events from "../Events.js"
import * as LoopRedis from "../observe/LoopRedis.js"
import * as Prd from "../observe/Prd.js"
import * as Snapshot from "../observe/Snapshot.js"
import { Worktrees } from "../observe/Worktrees.js"

/** A loop that has only lost its worktree makes no failed target. One with no known event may have. */
const mayHaveFinished = (id: string) =>
  Effect.match(Snapshot.takeOne(id), {
    onFailure: () => true,
    onSuccess: (snapshot) => {
      const [last] = Snapshot.historyOf(snapshot).events
      return last === undefined || last.name === Events.completed
    },
  })

/** The ids of the stories that the project's finished loops have left pending. */
export const find = Effect.fnUntraced(function* (
  project: string | undefined,
): Effect.fn.Return<ReadonlySet<string>, ResourceFailed, Snapshot.Sources> {
  const worktrees = yield* Worktrees
  const withWorktree = new Set(yield* worktrees.loopIds)
  const ids = yield* LoopRedis.loopIds
  const loops = yield* LoopRedis.readLoops(ids.filter((id) => !withWorktree.has(id)))
  const candidates = loops.flatMap(({ id, prd }) => {
    const stored = Either.getOrUndefined(prd)
    const pending = stored && stored.project === project ? Prd.pendingStories(stored) : []
    return pending.length > 0 ? [{ id, pending }] : []
  })
  const finished = yield* Effect.filter(candidates, ({ id }) => mayHaveFinished(id))
  return new Set(finished.flatMap(({ pending }) => pending.map(({ id }) => id)))
})
