// Diagnoses loops, and applies to each the fix that its diagnosis calls for.
import * as Effect from "effect/Effect"
import type { ResourceFailed } from "../../core/Errors.js"
import type { LoopServices } from "../LoopServices.js"
import { LoopSettings } from "../LoopSettings.js"
import type { Snapshot } from "../observe/Snapshot.js"
import * as Report from "../Report.js"
import type { FixAction } from "./Policy.js"
import { type FixOptions, fixLoop } from "./Resend.js"
import { restartWorker } from "./WorkerRestart.js"

interface Options extends FixOptions {
  /** Chooses the loops that may be fixed. The others are only diagnosed. */
  readonly shouldFix: (snapshot: Snapshot) => boolean
}

interface DiagnosedLoop {
  readonly snapshot: Snapshot
  readonly report: Report.LoopReport
  /** The fix to apply, if the loop needs one and may have it. */
  readonly action: FixAction | null
}

/** Each report shows the loop as it was before its fix, and how that fix ended. */
export const diagnoseAndFix = Effect.fnUntraced(function* (
  snapshots: ReadonlyArray<Snapshot>,
  options: Options,
): Effect.fn.Return<ReadonlyArray<Report.LoopReport>, ResourceFailed, LoopServices> {
  const settings = yield* LoopSettings
  const loops = snapshots.map((snapshot): DiagnosedLoop => {
    const report = Report.fromSnapshot(snapshot, settings)
    return { snapshot, report, action: options.shouldFix(snapshot) ? report.fix_action : null }
  })

  // The loops share one worker, so they also share one restart and its result.
  const needingWorker = loops.filter(({ action }) => action === "restart-worker")
  const waitingIds = needingWorker.map(({ snapshot }) => snapshot.id)
  const restartWorkerOnce = yield* Effect.cached(restartWorker(waitingIds, options.timeout))

  const applyFix = Effect.fnUntraced(function* ({ snapshot, report, action }: DiagnosedLoop) {
    if (action === null) return report
    const attempt =
      action === "restart-worker" ? restartWorkerOnce : fixLoop(snapshot, report.diagnosis, options)
    const fix = yield* Effect.catchTag(attempt, "FixDeclined", ({ result }) =>
      Effect.succeed(result),
    )
    return { ...report, fix, fix_applied: fix.outcome === "fixed" }
  })
  return yield* Effect.forEach(loops, applyFix, { concurrency: 8 })
})
