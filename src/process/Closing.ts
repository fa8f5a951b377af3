// How a guardian's run ends, and what the supervisor does when the guardian cannot end it.
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type { Cleanup } from "../core/Evidence.js"
import { Host } from "../core/Host.js"
import type { Link } from "../core/Launch.js"
import * as ProcStat from "../core/ProcStat.js"
import * as Cleanups from "./Cleanups.js"
import * as Escalation from "./Escalation.js"
import * as Folder from "./Folder.js"
import type { Options } from "./Guardian.js"
import { GuardianLost, type Lifeline } from "./Lifeline.js"
import { ProcessTable } from "./ProcessTable.js"
import type { RunClock } from "./RunClock.js"
import * as Sweep from "./Sweep.js"

/** What a loaded machine may add to the guardian's own deadlines. */
const slack = Duration.seconds(10)

interface Run extends Options {
  readonly lifeline: Lifeline
  readonly clock: RunClock
  readonly folder: string
  readonly stateFolder: string
  readonly links: Effect.Effect<ReadonlyArray<Link>>
}

export const make = Effect.fnUntraced(function* (run: Run) {
  const { lifeline, clock, folder, stateFolder, links, requestId, grace } = run
  const { uid } = yield* Host
  const table = yield* ProcessTable

  const overdue = Effect.zipRight(
    clock.sleep(Duration.sum(grace, Duration.sum(slack, Escalation.killMillis))),
    Effect.failSync(() => new GuardianLost({ how: "gave no verdict in time" })),
  )
  /** Waits for a report, but no longer than a working guardian could need. Finalizers wait here too. */
  const patiently = <A>(report: Effect.Effect<A, GuardianLost>) =>
    Effect.raceFirst(Effect.interruptible(report), Effect.interruptible(overdue))

  const backstop = Effect.fnUntraced(
    function* ({ how }: GuardianLost) {
      yield* lifeline.sever
      const ready = yield* Effect.option(lifeline.await("Ready"))
      // A guardian that never got ready was never told to start anything.
      if (Option.isNone(ready)) return { status: "verified" } as const
      const child = Option.toArray(yield* Effect.option(lifeline.await("Started")))
      const start = {
        known: new Set(child.map(ProcStat.key)),
        sessions: new Set(child.map(({ pid }) => pid)),
      }
      const swept = yield* Sweep.marked(
        { requestId, uid, since: ready.value.since, ...start },
        grace,
      )
      return Cleanups.combine(
        Cleanups.unverified(`its guardian ${how}, so only marked processes were swept`),
        swept,
      )
    },
    Effect.provideService(ProcessTable, table),
  )

  const cleared: Effect.Effect<Cleanup> = yield* patiently(lifeline.await("Cleared")).pipe(
    Effect.map((report) => report.cleanup),
    Effect.catchTag("GuardianLost", backstop),
    once,
  )
  const released: Effect.Effect<Cleanup> = patiently(lifeline.await("Released")).pipe(
    Effect.map((report) => report.cleanup),
    Effect.orElse(() =>
      Effect.zipWith(lifeline.sever, links, (_, staged) =>
        Folder.release(folder, staged, stateFolder),
      ),
    ),
  )

  return {
    patiently,
    stop: Effect.asVoid(Effect.zipRight(lifeline.send({ _tag: "Stop" }), cleared)),
    /** Completes when the run's processes are gone, or the guardian is. */
    over: Effect.ignore(lifeline.await("Cleared")),
    close: yield* lifeline.hangUp.pipe(
      Effect.zipRight(Effect.zipWith(cleared, released, Cleanups.combine)),
      Effect.ensuring(lifeline.sever),
      // An interrupted caller may have no other word of trouble.
      Effect.tap(
        ({ status, detail }) => detail && Effect.logWarning(`Cleanup ${status}: ${detail}.`),
      ),
      Effect.tap(({ status }) => Effect.annotateCurrentSpan({ status })),
      Effect.withSpan("Guardian.cleanup"),
      once,
    ),
  }
})

/** Runs `effect` at most once, in a fiber of its own, which a caller's interruption cannot cut short. */
const once = <A>(effect: Effect.Effect<A>): Effect.Effect<Effect.Effect<A>> =>
  Effect.map(Effect.cached(Effect.uninterruptible(Effect.forkDaemon(effect))), (fiber) =>
    Effect.uninterruptible(Effect.flatten(fiber)),
  )
