import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import * as Field from "../core/Field.js"
import type { Outcome } from "../core/Result.js"
import { diagnose } from "./Diagnosis.js"
import * as Fields from "./Fields.js"
import * as Look from "./Look.js"
import type * as Prd from "./Prd.js"
import * as Report from "./Report.js"
import * as Services from "./Services.js"
import { Settings } from "./Settings.js"
import { Store } from "./Store.js"

export const Options = Schema.Struct({
  id: Field.optionalArgument(
    "ID",
    Fields.LoopId,
    "A loop's id; without it, the newest with pending stories",
  ),
})
export type Options = typeof Options.Type

export type LoopStatus = Outcome<{
  /** `null` when there is no loop at all. */
  readonly loop: Report.LoopReport | null
  readonly stories: ReadonlyArray<Prd.Story>
  /** Every loop with a PRD that can be read, oldest first. */
  readonly all_loops: ReadonlyArray<{ readonly loop_id: string } & ReturnType<typeof Report.tally>>
}>

export const run = Effect.fnUntraced(function* (request: Options) {
  const settings = yield* Settings
  const store = yield* Store
  const ids = yield* store.ids
  const all_loops = Arr.zip(ids, yield* store.read(ids)).flatMap(([loop_id, stored]) => {
    const prd = Either.getOrUndefined(stored.prd)
    return prd === undefined ? [] : [{ loop_id, ...Report.tally(prd) }]
  })
  const id = request.id ?? all_loops.findLast(({ pending }) => pending > 0)?.loop_id ?? ids.at(-1)
  const snapshot = id === undefined ? undefined : yield* Look.one(id)
  const status: LoopStatus = {
    lane: null,
    data: {
      loop: snapshot ? Report.of(snapshot, diagnose(snapshot, settings), settings) : null,
      stories: (snapshot && Either.getOrUndefined(snapshot.prd)?.stories) ?? [],
      all_loops,
    },
    evidence: {},
  }
  return status
}, Services.provide)
