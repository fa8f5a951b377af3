// Diagnoses loops, and applies to each the fix that its diagnosis calls for.
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import type { ResourceFailed } from "../../core/Errors.js"
import type { LoopServices } from "../LoopServices.js"
import { LoopSettings } from "../LoopSettings.js"
import * as Snapshot from "../observe/Snapshot.js"
import * as Report from "../Report.js"
import type { FixDeclined, FixResult } from "./Policy.js"
import { type FixOptions, fixLoop } from "./Resend.js"
import { restartWorker } from "./WorkerRestart.js"

interface Options extends FixOptions {
  /** Chooses the loops that may be fixed. The others are only diagnosed. */
  readonly shouldFix: (snapshot: Snapshot.Snapshot) => boolean
}

const orDeclined = <R>(fix: Effect.Effect<FixResult, FixDeclined | ResourceFailed, R>) =>
  Effect.catchTag(fix, "FixDeclined", ({ result }) => Effect.succeed(result))

/** Diagnoses each loop, and applies every fix but a restart of the worker. */
const resendAll = Effect.fnUntraced(function* (
  snapshots: ReadonlyArray<Snapshot.Snapshot>,
  options: Options,
) {
  const settings = yield* LoopSettings
  const applyFix = Effect.fnUntraced(function* (snapshot: Snapshot.Snapshot) {
    const report = Report.fromSnapshot(snapshot, settings)
    const needsResend = report.fix_action !== null && report.fix_action !== "restart-worker"
    if (!needsResend || !options.shouldFix(snapshot)) return report
    return Report.withFix(report, yield* orDeclined(fixLoop(snapshot, report.diagnosis, options)))
  })
  return yield* Effect.forEach(snapshots, applyFix, { concurrency: 8 })
})

/** Each report shows the loop as it was before its fix, and how that fix ended. */
export const diagnoseAndFix = Effect.fnUntraced(function* (
  snapshots: ReadonlyArray<Snapshot.Snapshot>,
  options: Options,
): Effect.fn.Return<ReadonlyArray<Report.LoopReport>, ResourceFailed, LoopServices> {
  const reports = yield* resendAll(snapshots, options)
  const waitingIds = Arr.zip(snapshots, reports)
    .filter(([, { fix_action }]) => fix_action === "restart-worker")
    .flatMap(([snapshot]) => (options.shouldFix(snapshot) ? [snapshot.id] : []))
  if (waitingIds.length === 0) return reports

  // The loops share one worker, so they also share one restart and its result. A worker that is
  // well again brings back no event that was lost, so each loop may then need a fix of its own.
  const restart = yield* orDeclined(restartWorker(waitingIds, options.timeout))
  const revived = yield* Snapshot.takeAll(restart.outcome === "fixed" ? waitingIds : [])
  const later = new Map(Arr.map(yield* resendAll(revived, options), (it) => [it.loop_id, it]))

  return reports.map((report) => {
    if (!waitingIds.includes(report.loop_id)) return report
    return Report.withFix(report, restart, later.get(report.loop_id))
  })
})
