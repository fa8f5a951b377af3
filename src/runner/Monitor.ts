// Watches a running program. It feeds the output to the lane's parser, and ends the program at the
// moment that `Deadline` names.
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Ref from "effect/Ref"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import type { Line } from "../core/ProcessSpec.js"
import type { LineParser, RunState } from "../lanes/Lane.js"
import type { Child, Event } from "../process/Guardian.js"
import * as Backlog from "./Backlog.js"
import * as Deadline from "./Deadline.js"

export interface Watched<Parser> {
  readonly ending: Deadline.Ending
  /** It has been fed every line, even those that the program wrote while it was being ended. */
  readonly parser: Parser
  /** Some of the output did not reach the parser, because there was too much. */
  readonly outputTooLarge: boolean
  /** The state to judge by. After a timeout, it leaves out what our own SIGTERM provoked. */
  readonly runState: RunState
}

/** The least time that the parser gets for the lines that are unread when the child is gone. */
const timeToFinishReading = Duration.seconds(2)

/**
 * Watches a child until its deadline, ends it, and reads the rest of its output. `onEnd` is given
 * the last state, even if the watch is interrupted.
 */
export const watch: <Parser extends LineParser<Parser>>(
  child: Child,
  parser: Parser,
  limits: Deadline.Limits,
  onEnd?: (runState: RunState) => Effect.Effect<void>,
) => Effect.Effect<Watched<Parser>> = Effect.fn("Monitor.watch")(function* <
  Parser extends LineParser<Parser>,
>(
  child: Child,
  parser: Parser,
  limits: Deadline.Limits,
  onEnd: (runState: RunState) => Effect.Effect<void> = () => Effect.void,
): Effect.fn.Return<Watched<Parser>, never, Scope.Scope> {
  const tracker = yield* makeTracker(child, parser)
  yield* Effect.addFinalizer(() =>
    Effect.flatMap(tracker.current, (observed) => onEnd(observed.parser.runState)),
  )

  const backlog = yield* Backlog.make(limits)
  const receiver = yield* Effect.forkScoped(
    Stream.runForEach(child.events, (event) => receive(tracker, backlog, event)),
  )
  const reader = yield* Effect.forkScoped(backlog.read((lines) => feed(tracker, lines)))

  // A parser may be a library caller's code. If it throws, the run ends at once with that defect.
  const parserDefect = Effect.zipRight(Fiber.join(reader), Effect.never)
  const atDeadline = yield* Effect.raceFirst(awaitDeadline(tracker, limits), parserDefect)
  const { ending } = atDeadline

  yield* child.stop
  yield* Fiber.join(receiver)
  yield* backlog.end
  yield* Effect.raceFirst(Fiber.join(reader), giveUpReading(tracker, limits, ending))

  const last = yield* tracker.current
  return {
    ending,
    parser: last.parser,
    outputTooLarge: last.outputTooLarge,
    runState: ending._tag === "Overdue" ? atDeadline.runState : last.parser.runState,
  }
}, Effect.scoped)

/** The state that the fibers of one watch share. */
interface Tracker<Parser> {
  readonly clock: Child["clock"]
  readonly launchedAt: number
  readonly current: Effect.Effect<Deadline.Observed<Parser>>
  readonly update: (
    change: (observed: Deadline.Observed<Parser>) => Deadline.Observed<Parser>,
  ) => Effect.Effect<void>
  /** Every update opens this latch. */
  readonly changed: Effect.Latch
}

const makeTracker = Effect.fnUntraced(function* <Parser>(
  { clock }: Child,
  parser: Parser,
): Effect.fn.Return<Tracker<Parser>> {
  const launchedAt = yield* clock.now
  const state = yield* Ref.make(Deadline.initial(parser))
  const changed = yield* Effect.makeLatch()
  return {
    clock,
    launchedAt,
    current: Ref.get(state),
    update: (change) => Effect.zipRight(Ref.update(state, change), changed.open),
    changed,
  }
})

/** Notes an event as it arrives. Output waits in the backlog until the parser is ready for it. */
const receive = <Parser>(tracker: Tracker<Parser>, backlog: Backlog.Backlog, event: Event) => {
  if (event._tag === "Exited") {
    return tracker.update((observed) => ({ ...observed, exit: event.exit }))
  }
  return Effect.flatMap(backlog.add(event.source, event.bytes), (wasKept) =>
    tracker.update((observed) => ({
      ...observed,
      outputTooLarge: observed.outputTooLarge || !wasKept,
      hasPrinted: observed.hasPrinted || event.source === "stdout",
    })),
  )
}

const feed = <Parser extends LineParser<Parser>>(
  tracker: Tracker<Parser>,
  lines: ReadonlyArray<Line>,
) =>
  Effect.flatMap(tracker.clock.now, (now) =>
    tracker.update((observed) => Deadline.feed(observed, lines, now - tracker.launchedAt)),
  )

/** Sleeps until the deadline, and starts again whenever new output moves it. */
const awaitDeadline = Effect.fnUntraced(function* <Parser extends LineParser<Parser>>(
  tracker: Tracker<Parser>,
  limits: Deadline.Limits,
) {
  let sleptUntil: number | undefined
  while (true) {
    const observed = yield* tracker.current
    const { at, ending } = Deadline.next(observed, limits)
    // The sleep also reads what was waiting in the pipes, so a deadline counts only if it still
    // stands afterwards.
    if (at === Deadline.immediately || at === sleptUntil) {
      return { ending, runState: observed.parser.runState }
    }
    sleptUntil = yield* Effect.raceFirst(
      Effect.as(tracker.clock.sleepUntil(tracker.launchedAt + at), at),
      Effect.as(awaitOtherDeadline(tracker, limits, at), undefined),
    )
  }
})

/** Completes as soon as the deadline is no longer `at`. */
const awaitOtherDeadline = Effect.fnUntraced(function* <Parser extends LineParser<Parser>>(
  tracker: Tracker<Parser>,
  limits: Deadline.Limits,
  at: number,
) {
  while (true) {
    yield* tracker.changed.close
    const observed = yield* tracker.current
    if (Deadline.next(observed, limits).at !== at) return
    yield* tracker.changed.await
  }
})

/**
 * Completes when the parser has had long enough. Millions of short lines can take minutes to read,
 * so only a program that may have answered gets the rest of its overall limit.
 */
const giveUpReading = Effect.fnUntraced(function* <Parser>(
  tracker: Tracker<Parser>,
  limits: Deadline.Limits,
  ending: Deadline.Ending,
) {
  const { outputTooLarge } = yield* tracker.current
  const mayHaveAnswered = ending._tag === "Exited" || ending._tag === "Finished"
  if (mayHaveAnswered && !outputTooLarge) {
    yield* tracker.clock.sleepUntil(tracker.launchedAt + Duration.toMillis(limits.overall))
  }
  yield* tracker.clock.sleep(timeToFinishReading)
  yield* tracker.update((observed) => ({ ...observed, outputTooLarge: true }))
})
