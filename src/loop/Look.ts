// The five observations, gathered at once, and each once for all the loops.
import * as Arr from "effect/Array"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { Agents } from "./Agents.js"
import * as Histories from "./Histories.js"
import type { Snapshot } from "./Snapshot.js"
import { Store } from "./Store.js"
import { Worker } from "./Worker.js"
import { Worktrees } from "./Worktrees.js"

/** As long as a new PRD lives in Redis. */
const historyMillis = 7 * 86_400_000

/** Every loop with a PRD, a worktree or a cancel flag. The ids that the worker makes sort by age. */
export const everyId = Effect.gen(function* () {
  const found = yield* Effect.all([(yield* Store).ids, (yield* Worktrees).ids], {
    concurrency: "unbounded",
  })
  return [...new Set(found.flat())].sort()
})

/** Only Redis fails it: any other source that cannot be read says so in the snapshot. */
export const all = Effect.fnUntraced(function* (ids: ReadonlyArray<string>, since?: number) {
  if (ids.length === 0) return []
  // Taken first, so that a slow look never makes a loop seem to have been silent for longer.
  const at = yield* Clock.currentTimeMillis
  const [stored, worktrees, histories, agents, worker] = yield* Effect.all(
    [
      (yield* Store).read(ids),
      (yield* Worktrees).read(ids),
      Effect.either(Histories.read(ids, since ?? at - historyMillis)),
      (yield* Agents).read,
      (yield* Worker).state,
    ],
    { concurrency: "unbounded" },
  )
  return Arr.zipWith(
    stored,
    worktrees,
    (stored, { id, folder, work }): Snapshot => ({
      ...stored,
      ...{ id, at, folder, work, worker },
      history: Either.map(histories, (of) => of(id)),
      agents: agents(id, Either.getOrUndefined(folder)),
    }),
  )
})

export const one = (id: string, since?: number) =>
  Effect.map(all([id], since), (found) => Arr.unsafeGet(found, 0))
