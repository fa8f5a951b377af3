import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { Cleanup } from "../core/Evidence.js"
import * as Cleanups from "./Cleanups.js"
import * as Escalation from "./Escalation.js"
import * as Marker from "./Marker.js"
import { ProcessTable } from "./ProcessTable.js"

/**
 * Ends every process that carries a run's marker: the backstop for a guardian that was killed.
 * A process can shed the marker, so a clear sweep is `best_effort`, never `verified`.
 */
export const marked: (
  search: Marker.Search,
  grace: Duration.Duration,
) => Effect.Effect<Cleanup, never, ProcessTable> = Effect.fn("Sweep.marked")(
  function* (initial: Marker.Search, grace: Duration.Duration) {
    const table = yield* ProcessTable
    let search = initial
    let progress = Escalation.begin(yield* Clock.currentTimeMillis, Duration.toMillis(grace))
    while (true) {
      const found = Marker.find(search, yield* table.read(search.since))
      const step = Escalation.step(progress, yield* Clock.currentTimeMillis, found.ours)
      if (step._tag !== "Act") return Cleanups.fromVerdict(step, "best_effort", found.doubtful)
      yield* Effect.forEach(step.signals, ([target, signal]) => table.signal(target, signal), {
        discard: true,
      })
      if (step.pastGrace) yield* Effect.forEach(found.groups, table.killGroup, { discard: true })
      yield* Effect.sleep(step.waitMillis)
      search = found.next
      progress = step.next
    }
  },
  Effect.orElseSucceed(() => Cleanups.unreadableTable),
)
