import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { usage } from "../core/Errors.js"
import * as Field from "../core/Field.js"
import type { Concern, Outcome } from "../core/Result.js"
import * as Fields from "./Fields.js"
import * as Fix from "./Fix.js"
import * as Look from "./Look.js"
import { type Receipt, Receipts } from "./Receipts.js"
import * as Repair from "./Repair.js"
import { type LoopReport, needsRepair } from "./Report.js"
import * as Services from "./Services.js"

export const Options = Schema.Struct({
  id: Field.optionalArgument("ID", Fields.LoopId, "A loop's id. The default is all"),
  fix: Field.toggle("Repair what is stalled. This can cancel a stuck run and restart the worker"),
  merge: Field.toggle("Let the fix finish an UNMERGED loop, which merges and pushes"),
  timeout: Fields.timeout,
})
export type Options = typeof Options.Type

export type Diagnosed = Outcome<
  { readonly loops: ReadonlyArray<LoopReport> },
  { readonly receipts: ReadonlyArray<Receipt> }
>

const commandFor = ({ loop_id, diagnosis, fix_action, fix }: LoopReport): string | null => {
  if (diagnosis === "UNMERGED" && !fix?.attempt)
    return `lanekeeper loop diagnose ${loop_id} --fix --merge`
  if (fix_action === null) return null
  return fix === null
    ? `lanekeeper loop diagnose ${loop_id} --fix`
    : `lanekeeper loop status ${loop_id}`
}

const concernFor = (loops: ReadonlyArray<LoopReport>): { readonly concern?: Concern } => {
  const [first, ...others] = loops.filter(needsRepair)
  if (first === undefined) return {}
  const words = [
    `${first.loop_id} is ${first.diagnosis}.`,
    first.detail,
    first.fix?.detail,
    others.length > 0 && `Loops that need repair besides: ${others.length}.`,
  ]
  const command = [first, ...others].map(commandFor).find((command) => command !== null) ?? null
  return { concern: { reason: "needs_repair", guidance: words.filter(Boolean).join(" "), command } }
}

export const outcome = Effect.fnUntraced(function* (loops: ReadonlyArray<LoopReport>) {
  const receipts = yield* (yield* Receipts).written
  const diagnosed: Diagnosed = {
    lane: null,
    data: { loops },
    evidence: { receipts },
    ...concernFor(loops),
  }
  return diagnosed
})

export const run = Effect.fnUntraced(function* (request: Options) {
  const {
    id = "all",
    fix = false,
    merge = false,
    timeout: patience = Repair.defaultPatience,
  } = request
  if (merge && !fix)
    return yield* usage("--merge only lets --fix finish an UNMERGED loop. Add --fix.")
  const snapshots = yield* Look.all(id === "all" ? yield* Look.everyId : [id])
  return yield* outcome(yield* Fix.where(snapshots, () => fix, { merge, patience }))
}, Services.provide)
