// `loop watch --once` makes one pass of the watchdog. It fixes the loops that have been silent for
// too long, and writes a receipt only for a fix or for a change in a loop's state.
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import * as Alerts from "../alerts/Alerts.js"
import * as Diagnose from "./Diagnose.js"
import { isHealthy } from "./Diagnosis.js"
import * as Fields from "./Fields.js"
import { diagnoseAndFix } from "./fix/Apply.js"
import { wasAttempted } from "./fix/Policy.js"
import { Receipts } from "./fix/Receipts.js"
import { swapWatchdogState } from "./fix/RedisWrites.js"
import * as LoopAlerts from "./LoopAlerts.js"
import * as LoopServices from "./LoopServices.js"
import { LoopSettings } from "./LoopSettings.js"
import * as LoopRedis from "./observe/LoopRedis.js"
import * as Prd from "./observe/Prd.js"
import * as Snapshot from "./observe/Snapshot.js"
import type { LoopReport } from "./Report.js"

export const Options = Schema.Struct({
  timeout: Fields.timeout,
})
export type Options = typeof Options.Type

/** A PRD that cannot be read may have pending stories too. */
const mayHavePendingStories = ({ prd }: LoopRedis.StoredLoop) =>
  Either.isLeft(prd) || Prd.nextStory(prd.right) !== undefined

const pendingLoopIds = Effect.gen(function* () {
  const ids = yield* LoopRedis.loopIds
  const storedLoops = yield* LoopRedis.readLoops(ids)
  return new Set(storedLoops.filter(mayHavePendingStories).map(({ id }) => id))
})

/** No state is stored for a running loop, so that seeing one for the first time is no change. */
const noState = ""

const stateOf = ({ diagnosis, fix, fix_applied }: LoopReport): string => {
  if (diagnosis === "RUNNING" || fix_applied) return noState
  return fix?.outcome === "refused" ? `${diagnosis} (needs a person)` : diagnosis
}

const nameOfState = (state: string) => (state === noState ? "RUNNING" : state)

/** A loop with no pending stories has its last change recorded, and is then forgotten. */
const recordChange = Effect.fnUntraced(function* (report: LoopReport, isPending: boolean) {
  const receipts = yield* Receipts
  const { loop_id, diagnosis, detail, fix } = report
  const state = stateOf(report)
  const previous = yield* swapWatchdogState(loop_id, isPending ? state : noState)
  const hasOwnReceipt = fix !== null && wasAttempted(fix)
  if (previous === state || hasOwnReceipt) return

  const from = nameOfState(previous)
  const to = nameOfState(state)
  const writeReceipt = receipts.write({
    action: "loop.state_changed",
    success: isHealthy(diagnosis),
    message: [`${from} → ${to}.`, detail, fix?.detail].filter(Boolean).join(" "),
    metadata: { loop_id, diagnosis, from, to },
  })
  // If the receipt fails, the old state is put back, so that the next pass sees the change again.
  yield* Effect.tapError(writeReceipt, () => swapWatchdogState(loop_id, previous))
})

const checkLoops = Effect.fnUntraced(function* ({ timeout = Fields.defaultTimeout }: Options) {
  const { stallMillis } = yield* LoopSettings
  const pendingIds = yield* pendingLoopIds
  // A loop that was unhealthy at the last pass is checked again, even if it has finished since.
  const watchedIds = yield* LoopRedis.watchedLoopIds
  const snapshots = yield* Snapshot.takeAll([...new Set([...pendingIds, ...watchedIds])])

  const shouldFix = (snapshot: Snapshot.Snapshot) =>
    pendingIds.has(snapshot.id) && Snapshot.silentMillis(snapshot) >= stallMillis
  const reports = yield* diagnoseAndFix(snapshots, { shouldFix, merge: false, timeout })

  yield* Effect.forEach(reports, (report) => recordChange(report, pendingIds.has(report.loop_id)), {
    concurrency: 8,
  })
  return yield* Diagnose.toOutcome(reports)
})

export const run = (
  options: Options,
): Effect.Effect<Diagnose.Diagnosed, LoopServices.LoopError, LoopServices.Dependencies> =>
  Effect.flatMap(Clock.currentTimeMillis, (now) =>
    LoopServices.provide(checkLoops(options)).pipe(
      Effect.tap(({ data }) => Alerts.observe(...LoopAlerts.ofPass(data.loops, now))),
      Effect.tapErrorTag("ResourceFailed", (error) =>
        Alerts.observe(LoopAlerts.ofOutage(error, now)),
      ),
    ),
  )
