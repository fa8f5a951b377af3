// `loop watch --once` makes one pass of the watchdog. It fixes the joelclaw loops that have been
// silent for too long, and writes a receipt only for a fix or for a change in a loop's state.
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import * as Alerts from "../alerts/Alerts.js"
import * as Diagnose from "./Diagnose.js"
import * as Fields from "./Fields.js"
import { diagnoseAndFix } from "./fix/Apply.js"
import { swapWatchdogState } from "./fix/RedisWrites.js"
import * as Look from "./folder/Look.js"
import * as Targets from "./folder/Targets.js"
import * as LoopAlerts from "./LoopAlerts.js"
import * as LoopServices from "./LoopServices.js"
import { LoopSettings } from "./LoopSettings.js"
import * as LoopRedis from "./observe/LoopRedis.js"
import * as Prd from "./observe/Prd.js"
import * as Snapshot from "./observe/Snapshot.js"
import type { LoopReport } from "./Report.js"
import { isDead } from "./States.js"
import * as Transitions from "./Transitions.js"

export const Options = Schema.Struct({
  ...Targets.Options.fields,
  timeout: Fields.timeout,
})
export type Options = typeof Options.Type

/** A PRD that cannot be read may have pending stories too. */
const mayHavePendingStories = ({ prd }: LoopRedis.StoredLoop) =>
  Either.isLeft(prd) || Prd.nextStory(prd.right) !== undefined

/** A loop that is no longer open has its last change recorded, and is then forgotten. */
const recordChange = Effect.fnUntraced(function* (report: LoopReport, isOpen: boolean) {
  const state = isOpen ? Transitions.stateOf(report) : Transitions.noState
  const previous = yield* swapWatchdogState(report.loop_id, state)
  // If that fails, the old state is put back, so that the next pass sees the change again.
  yield* Effect.tapError(Transitions.announce(report, previous), () =>
    swapWatchdogState(report.loop_id, previous),
  )
})

const checkJoelclaw = Effect.fnUntraced(function* ({ timeout = Fields.defaultTimeout }: Options) {
  const { stallMillis } = yield* LoopSettings
  const storedIds = new Set(yield* LoopRedis.loopIds)
  // A loop that was unhealthy at the last pass is checked again, even if it has been deleted since.
  const watchedIds = new Set(yield* LoopRedis.watchedLoopIds)
  const snapshots = yield* Snapshot.takeAll([...new Set([...storedIds, ...watchedIds])])

  const pendingIds = new Set(snapshots.filter(mayHavePendingStories).map(({ id }) => id))
  const shouldFix = (snapshot: Snapshot.Snapshot) =>
    pendingIds.has(snapshot.id) && Snapshot.silentMillis(snapshot) >= stallMillis
  const all = yield* diagnoseAndFix(snapshots, { shouldFix, merge: false, timeout })

  // A loop with no pending story stays open until git shows that it was merged.
  const isOpen = ({ loop_id, diagnosis }: LoopReport) =>
    pendingIds.has(loop_id) || (storedIds.has(loop_id) && !isDead(diagnosis))
  const reports = all.filter((report) => isOpen(report) || watchedIds.has(report.loop_id))
  yield* Effect.forEach(reports, (report) => recordChange(report, isOpen(report)), {
    concurrency: 8,
  })
  return yield* Diagnose.toOutcome(reports)
})

type Pass = Effect.Effect<Diagnose.Diagnosed, LoopServices.LoopError, LoopServices.Dependencies>

/** Looks at the loops in the `targets`, or with none at joelclaw's, and tells the alerts. */
export const pass = (targets: ReadonlyArray<Targets.Target>, options: Options): Pass =>
  Effect.flatMap(Clock.currentTimeMillis, (now) => {
    if (targets.length > 0) {
      return Look.asWatchdog(targets).pipe(
        Effect.tap((reports) => Alerts.observe(...LoopAlerts.ofFolders(reports, now))),
        Effect.flatMap(Diagnose.toOutcome),
        LoopServices.provideLocal,
      )
    }
    return LoopServices.provide(checkJoelclaw(options)).pipe(
      Effect.tap(({ data }) => Alerts.observe(...LoopAlerts.ofJoelclaw(data.loops, now))),
      Effect.tapErrorTag("ResourceFailed", (error) =>
        Alerts.observe(LoopAlerts.ofOutage(error, now)),
      ),
    )
  })

export const run = (options: Options): Pass =>
  Effect.flatMap(Targets.resolve(options), (targets) => pass(targets, options))
