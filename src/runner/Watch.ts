import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Ref from "effect/Ref"
import * as Stream from "effect/Stream"
import type { Line } from "../core/Launch.js"
import type { LineParser, RunState } from "../lanes/Lane.js"
import type { Child, Event } from "../process/Guardian.js"
import * as Backlog from "./Backlog.js"
import * as Fate from "./Fate.js"

export interface Watched<L> {
  readonly ending: Fate.Ending
  /** Everything, to the last line that the dying program wrote, unless it is `flooded`. */
  readonly heard: Fate.Heard<L>
  /** The signs that count. After a deadline, what our own SIGTERM provoked does not. */
  readonly runState: RunState
}

/** The least time that the listener gets for the lines that it has not read when the child is gone. */
const timeToFinishReading = Duration.seconds(2)

/**
 * Listens to a child until its fate is known, then ends it and hears it out. `onEnd` is given the last signs, also
 * when the watch is interrupted.
 */
export const untilKnown: <L extends LineParser<L>>(
  child: Child,
  parser: L,
  limits: Fate.Limits,
  onEnd?: (runState: RunState) => Effect.Effect<void>,
) => Effect.Effect<Watched<L>> = Effect.fn("Watch.untilKnown")(function* <L extends LineParser<L>>(
  child: Child,
  parser: L,
  limits: Fate.Limits,
  onEnd: (runState: RunState) => Effect.Effect<void> = () => Effect.void,
) {
  const { clock } = child
  const launchedAt = yield* clock.now
  const state = yield* Ref.make(Fate.begin(parser))
  yield* Effect.addFinalizer(() => Effect.flatMap(state, (heard) => onEnd(heard.parser.runState)))
  const news = yield* Effect.makeLatch()
  const backlog = yield* Backlog.make

  const update = (change: (heard: Fate.Heard<L>) => Fate.Heard<L>) =>
    Effect.zipRight(Ref.update(state, change), news.open)
  const receive = (event: Event) => {
    if (event._tag === "Exited") return update((heard) => ({ ...heard, exit: event.exit }))
    return Effect.flatMap(backlog.add(event.source, event.bytes), (kept) =>
      update((heard) => ({
        ...heard,
        flooded: heard.flooded || !kept,
        printing: heard.printing || event.source === "stdout",
      })),
    )
  }
  const feed = (lines: ReadonlyArray<Line>) =>
    Effect.flatMap(clock.now, (now) => update((heard) => Fate.feed(heard, lines, now - launchedAt)))

  const deadlineMovesFrom = Effect.fnUntraced(function* (at: number) {
    while (true) {
      yield* news.close
      if (Fate.next(yield* state, limits).at !== at) return
      yield* news.await
    }
  })
  const fate = Effect.gen(function* () {
    let waitedFor = 0
    while (true) {
      const heard = yield* state
      const { at, ending } = Fate.next(heard, limits)
      // A deadline counts only if it still stands after the sleep, which also reads what was waiting in the pipes.
      if (at === 0 || at === waitedFor) return { ending, runState: heard.parser.runState }
      const passed = yield* Effect.raceFirst(
        Effect.as(clock.sleepUntil(launchedAt + at), true),
        Effect.as(deadlineMovesFrom(at), false),
      )
      waitedFor = passed ? at : 0
    }
  })

  const receiver = yield* Effect.forkScoped(Stream.runForEach(child.events, receive))
  const reader = yield* Effect.forkScoped(backlog.read(feed))
  // A listener may be a library caller's code. If it throws, the run ends at once with that defect.
  const defect = Effect.zipRight(Fiber.join(reader), Effect.never)
  const { ending, runState } = yield* Effect.raceFirst(fate, defect)
  yield* child.stop
  yield* Fiber.join(receiver)
  yield* backlog.end

  // Millions of short lines can take minutes to read. Only a run that may have an answer gets the rest of its time.
  const mayHaveAnswered = ending._tag === "Exited" || ending._tag === "Satisfied"
  const timeout = clock.sleepUntil(launchedAt + Duration.toMillis(limits.overall))
  const giveUp = Effect.gen(function* () {
    if (mayHaveAnswered && !(yield* state).flooded) yield* timeout
    yield* clock.sleep(timeToFinishReading)
    yield* update((heard) => ({ ...heard, flooded: true }))
  })
  yield* Effect.raceFirst(Fiber.join(reader), giveUp)

  const heard = yield* state
  return { ending, heard, runState: ending._tag === "Overdue" ? runState : heard.parser.runState }
}, Effect.scoped)
