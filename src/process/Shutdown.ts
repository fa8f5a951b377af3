// How the supervisor ends a run. It asks the guardian to end the processes and remove the folder,
// and does both itself if the guardian was killed or does not answer in time.
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type { Cleanup } from "../core/Evidence.js"
import { Host } from "../core/Host.js"
import type { Link } from "../core/ProcessSpec.js"
import * as ProcStat from "../core/ProcStat.js"
import * as Cleanups from "./Cleanups.js"
import * as Escalation from "./Escalation.js"
import * as FolderCleanup from "./FolderCleanup.js"
import { type GuardianConnection, GuardianLost } from "./GuardianConnection.js"
import * as Leftovers from "./Leftovers.js"
import type * as Marker from "./Marker.js"
import { ProcessTable } from "./ProcessTable.js"
import type { RunClock } from "./RunClock.js"

/** What the shutdown needs to know of a run. */
export interface Run {
  readonly requestId: string
  readonly grace: Duration.Duration
  readonly connection: GuardianConnection
  readonly clock: RunClock
  readonly folder: string
  readonly stateFolder: string
  /** The links that have been written in the folder so far. */
  readonly links: Effect.Effect<ReadonlyArray<Link>>
}

export interface Shutdown {
  /** Ends the run's processes, and leaves the folder. */
  readonly stop: Effect.Effect<void>
  /** Completes when the guardian has ended the run's processes, or is itself gone. */
  readonly processesEnded: Effect.Effect<void>
  /** Ends the processes, removes the folder and ends the guardian. It does so only once. */
  readonly close: Effect.Effect<Cleanup>
}

/** What a loaded machine may add to the guardian's own deadlines. */
const loadAllowance = Duration.seconds(10)

/** Waits for a report, but no longer than a working guardian could need. */
export const withReportTimeout = <A>(
  { clock, grace }: Run,
  report: Effect.Effect<A, GuardianLost>,
): Effect.Effect<A, GuardianLost> => {
  const limit = grace.pipe(Duration.sum(loadAllowance), Duration.sum(Escalation.killMillis))
  const giveUp = Effect.failSync(() => new GuardianLost({ how: "gave no verdict in time" }))
  const timeout = Effect.zipRight(clock.sleep(limit), giveUp)
  // Finalizers wait here too, and a race can end only if its loser can be interrupted.
  return Effect.raceFirst(Effect.interruptible(report), Effect.interruptible(timeout))
}

/** Ends what can still be found of the run. Without the guardian, that proves nothing. */
const sweepWithoutGuardian = Effect.fnUntraced(function* (
  { connection, requestId, grace }: Run,
  uid: number | undefined,
  lost: GuardianLost,
): Effect.fn.Return<Cleanup, never, ProcessTable> {
  yield* connection.destroy
  const ready = yield* Effect.option(connection.awaitReport("Ready"))
  // A guardian that never got ready was never told to start anything.
  if (Option.isNone(ready)) return { status: "verified" }

  const started = yield* Effect.option(connection.awaitReport("Started"))
  const children = Option.toArray(started)
  const search: Marker.Search = {
    requestId,
    uid,
    since: ready.value.since,
    known: new Set(children.map(ProcStat.key)),
    sessions: new Set(children.map(({ pid }) => pid)),
  }
  const swept = yield* Leftovers.sweepMarked(search, grace)
  const detail = `its guardian ${lost.how}, so only marked processes were swept`
  return Cleanups.combine(Cleanups.unverified(detail), swept)
})

const releaseWithoutGuardian = Effect.fnUntraced(function* (run: Run): Effect.fn.Return<Cleanup> {
  yield* run.connection.destroy
  const links = yield* run.links
  return FolderCleanup.release(run.folder, links, run.stateFolder)
})

/** The detail is logged because an interrupted caller gets no result that could hold it. */
const logCleanup = Effect.fnUntraced(function* ({ status, detail }: Cleanup) {
  if (detail) yield* Effect.logWarning(`Cleanup ${status}: ${detail}.`)
  yield* Effect.annotateCurrentSpan({ status })
})

/** Runs `effect` at most once, in its own fiber, which a caller's interruption cannot cut short. */
const runOnce = Effect.fnUntraced(function* <A>(
  effect: Effect.Effect<A>,
): Effect.fn.Return<Effect.Effect<A>> {
  const fiber = yield* Effect.cached(Effect.uninterruptible(Effect.forkDaemon(effect)))
  return Effect.uninterruptible(Effect.flatten(fiber))
})

/** Builds the ways to end a run. It does not run any of them. */
export const prepare = Effect.fnUntraced(function* (
  run: Run,
): Effect.fn.Return<Shutdown, never, Host | ProcessTable> {
  const { connection } = run
  const { uid } = yield* Host
  const table = yield* ProcessTable

  const processCleanup = yield* withReportTimeout(run, connection.awaitReport("Cleared")).pipe(
    Effect.map((report) => report.cleanup),
    Effect.catchTag("GuardianLost", (lost) => sweepWithoutGuardian(run, uid, lost)),
    Effect.provideService(ProcessTable, table),
    runOnce,
  )
  const folderCleanup = withReportTimeout(run, connection.awaitReport("Released")).pipe(
    Effect.map((report) => report.cleanup),
    Effect.orElse(() => releaseWithoutGuardian(run)),
  )
  const close = yield* connection.end.pipe(
    Effect.zipRight(Effect.zipWith(processCleanup, folderCleanup, Cleanups.combine)),
    Effect.ensuring(connection.destroy),
    Effect.tap(logCleanup),
    Effect.withSpan("Guardian.cleanup"),
    runOnce,
  )

  return {
    stop: connection.send({ _tag: "Stop" }).pipe(Effect.zipRight(processCleanup), Effect.asVoid),
    processesEnded: Effect.ignore(connection.awaitReport("Cleared")),
    close,
  }
})
