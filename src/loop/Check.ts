// One pass of the watchdog. It speaks only when a loop's state has changed, or it has acted.

import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import * as Diagnose from "./Diagnose.js"
import { isWell } from "./Diagnosis.js"
import * as Fields from "./Fields.js"
import * as Fix from "./Fix.js"
import * as Look from "./Look.js"
import * as Prd from "./Prd.js"
import { Receipts } from "./Receipts.js"
import * as Remedy from "./Remedy.js"
import * as Repair from "./Repair.js"
import type { LoopReport } from "./Report.js"
import * as Services from "./Services.js"
import { Settings } from "./Settings.js"
import { type Stored, silence } from "./Snapshot.js"
import { Store } from "./Store.js"

export const Options = Schema.Struct({
  timeout: Fields.timeout,
})
export type Options = typeof Options.Type

/** A PRD that cannot be read may have pending stories. */
const mayBePending = ({ prd }: Stored) => Either.isLeft(prd) || Prd.next(prd.right) !== undefined

/** A running loop has no state to remember, so the first sight of one is no news. */
const stateOf = ({ diagnosis, fix, fix_applied }: LoopReport) =>
  diagnosis === "RUNNING" || fix_applied
    ? ""
    : fix?.outcome === "refused"
      ? `${diagnosis} (needs a person)`
      : diagnosis

const noteChange = Effect.fnUntraced(function* (report: LoopReport, isWatched: boolean) {
  const { loop_id, diagnosis, detail, fix } = report
  const store = yield* Store
  const state = stateOf(report)
  const before = (yield* store.swapState(loop_id, isWatched ? state : "")) ?? ""
  // A fix has written a receipt of its own.
  if (before === state || (fix !== null && Remedy.acted(fix))) return
  const [from, to] = [before || "RUNNING", state || "RUNNING"]
  yield* (yield* Receipts)
    .write({
      action: "loop.state_changed",
      success: isWell(diagnosis),
      message: [`${from} → ${to}.`, detail, fix?.detail].filter(Boolean).join(" "),
      metadata: { loop_id, diagnosis, from, to },
    })
    .pipe(Effect.tapError(() => store.swapState(loop_id, before)))
})

/** One pass over the loops with pending stories, and those that had them at the last pass and were not well. */
export const run = Effect.fnUntraced(function* (request: Options) {
  const { stallMillis } = yield* Settings
  const store = yield* Store
  const ids = yield* store.ids
  const pending = new Set(
    Arr.zip(ids, yield* store.read(ids)).flatMap(([id, stored]) =>
      mayBePending(stored) ? [id] : [],
    ),
  )
  const reports = yield* Fix.where(
    yield* Look.all([...new Set([...pending, ...(yield* store.watched)])]),
    (snapshot) => pending.has(snapshot.id) && silence(snapshot) >= stallMillis,
    { merge: false, patience: request.timeout ?? Repair.defaultPatience },
  )
  yield* Effect.forEach(reports, (report) => noteChange(report, pending.has(report.loop_id)), {
    concurrency: 8,
  })
  return yield* Diagnose.outcome(reports)
}, Services.provide)
