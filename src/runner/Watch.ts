import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Ref from "effect/Ref"
import * as Stream from "effect/Stream"
import type { Hearing, Signs } from "../lanes/Lane.js"
import type { Child, Event } from "../process/Guardian.js"
import * as Fate from "./Fate.js"
import * as Lines from "./Lines.js"

export interface Watched<L> {
  readonly ending: Fate.Ending
  /** Everything, to the last line that the dying program wrote. */
  readonly heard: Fate.Heard<L>
  /** The signs that count. After a deadline, what our own SIGTERM provoked does not. */
  readonly signs: Signs
}

/** Listens to a child until its fate is known, then ends it and hears it out. */
export const untilKnown = Effect.fn("Watch.untilKnown")(function* <L extends Hearing<L>>(
  child: Child,
  listener: L,
  limits: Fate.Limits,
) {
  const launchedAt = yield* Clock.currentTimeMillis
  const elapsed = Effect.map(Clock.currentTimeMillis, (now) => now - launchedAt)
  const state = yield* Ref.make(Fate.begin(listener))
  const news = yield* Effect.makeLatch()
  const splitter = Lines.make()

  const take = (heard: Fate.Heard<L>, event: Event, now: number): Fate.Heard<L> => {
    if (event._tag === "Exited") return { ...heard, exit: event.exit }
    const lines = splitter.push(event.source, event.bytes)
    if (lines === undefined) return { ...heard, flooded: true }
    return Fate.hear({ ...heard, printing: heard.printing || event.source === "stdout" }, lines, now)
  }
  const note = Effect.fnUntraced(function* (event: Event) {
    const now = yield* elapsed
    yield* Ref.update(state, (heard) => take(heard, event, now))
    yield* news.open
  })
  const fate: Effect.Effect<readonly [Fate.Ending, Fate.Heard<L>]> = Effect.gen(function* () {
    while (true) {
      yield* news.close
      const heard = yield* Ref.get(state)
      const { at, ending } = Fate.next(heard, limits)
      const wait = at - (yield* elapsed)
      if (at === 0 || wait <= 0) return [ending, heard] as const
      yield* Effect.timeoutOption(news.await, wait)
    }
  })

  const reader = yield* Effect.forkScoped(Stream.runForEach(child.events, note))
  const [ending, atTheEnd] = yield* fate
  yield* child.stop
  yield* Fiber.join(reader)
  const heard = Fate.hear(yield* Ref.get(state), splitter.flush(), yield* elapsed)
  const watched: Watched<L> = { ending, heard, signs: (ending._tag === "Overdue" ? atTheEnd : heard).listener.signs }
  return watched
}, Effect.scoped)
