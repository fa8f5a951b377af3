// Diagnoses loops, and hands those that may be fixed to their repairs.
import * as Effect from "effect/Effect"
import { diagnose } from "./Diagnosis.js"
import * as Report from "./Report.js"
import * as Resend from "./Resend.js"
import * as Revive from "./Revive.js"
import { Settings } from "./Settings.js"
import type { Snapshot } from "./Snapshot.js"

/** Reports on each loop as it was before any fix. Only those that are `due` are fixed. */
export const where = Effect.fnUntraced(function* (
  snapshots: ReadonlyArray<Snapshot>,
  due: (snapshot: Snapshot) => boolean,
  options: Resend.Options,
) {
  const settings = yield* Settings
  const loops = snapshots.map((snapshot) => {
    const report = Report.of(snapshot, diagnose(snapshot, settings), settings)
    return { snapshot, report, action: due(snapshot) ? report.fix_action : null }
  })
  const waiting = loops
    .filter(({ action }) => action === "restart-worker")
    .map(({ report }) => report.loop_id)
  const reviveOnce = yield* Effect.cached(Revive.run(waiting, options.patience))
  return yield* Effect.forEach(
    loops,
    Effect.fnUntraced(function* ({ snapshot, report, action }) {
      if (action === null) return report
      const fix = yield* action === "restart-worker"
        ? reviveOnce
        : Resend.run(snapshot, report.diagnosis, options)
      const fixed: Report.LoopReport = { ...report, fix, fix_applied: fix.outcome === "fixed" }
      return fixed
    }),
    { concurrency: 8 },
  )
})
