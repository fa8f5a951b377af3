// `loop status` shows one loop's stories and stage, and how far the other loops have come.
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import * as Field from "../core/Field.js"
import type { Outcome } from "../core/Result.js"
import * as Fields from "./Fields.js"
import * as LoopServices from "./LoopServices.js"
import { LoopSettings } from "./LoopSettings.js"
import * as LoopRedis from "./observe/LoopRedis.js"
import type * as Prd from "./observe/Prd.js"
import * as Snapshot from "./observe/Snapshot.js"
import * as Report from "./Report.js"

export const Options = Schema.Struct({
  id: Field.optionalArgument(
    "ID",
    Fields.LoopId,
    "A loop's id; without it, the newest with pending stories",
  ),
})
export type Options = typeof Options.Type

interface LoopTally extends Report.Tally {
  readonly loop_id: string
}

export type LoopStatus = Outcome<{
  /** This is null if there is no loop at all. */
  readonly loop: Report.LoopReport | null
  readonly stories: ReadonlyArray<Prd.Story>
  /** Every loop whose PRD can be read, oldest first. */
  readonly all_loops: ReadonlyArray<LoopTally>
}>

const tallyLoops = (storedLoops: ReadonlyArray<LoopRedis.StoredLoop>): ReadonlyArray<LoopTally> =>
  storedLoops.flatMap((stored) => {
    const prd = Either.getOrUndefined(stored.prd)
    return prd === undefined ? [] : [{ loop_id: stored.id, ...Report.tally(prd) }]
  })

const readStatus = Effect.fnUntraced(function* (options: Options) {
  const settings = yield* LoopSettings
  const ids = yield* LoopRedis.loopIds
  const storedLoops = yield* LoopRedis.readLoops(ids)
  const tallies = tallyLoops(storedLoops)

  const newestPending = tallies.findLast(({ pending }) => pending > 0)
  const id = options.id ?? newestPending?.loop_id ?? ids.at(-1)
  if (id === undefined) return { loop: null, stories: [], all_loops: tallies }

  const snapshot = yield* Snapshot.takeOne(id)
  const stories = Either.getOrUndefined(snapshot.prd)?.stories ?? []
  return { loop: Report.fromSnapshot(snapshot, settings), stories, all_loops: tallies }
})

export const run = (
  options: Options,
): Effect.Effect<LoopStatus, LoopServices.LoopError, LoopServices.Dependencies> =>
  readStatus(options).pipe(
    Effect.map((data) => ({ lane: null, data, evidence: {} })),
    LoopServices.provide,
  )
