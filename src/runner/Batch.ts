// Runs many prompts on one lane, and stops as soon as further launches would be wasted.
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Ref from "effect/Ref"
import type { LanekeeperError } from "../core/Errors.js"
import * as Reasons from "../core/Reasons.js"
import type { Lane } from "../lanes/Lane.js"
import * as Admission from "./Admission.js"
import * as LaneSlots from "./LaneSlots.js"

export interface Request<Item, A, R> {
  /** The items, in the order in which they are started. */
  readonly items: ReadonlyArray<Item>
  /** A limit that applies if it is below the lane's own. */
  readonly concurrency: number | undefined
  /** Whether the lane has just given a whole answer, such as to its preflight. */
  readonly hasAnswered: boolean
  /** Says just before an item's launch whether that is still needed. */
  readonly isDue: (item: Item) => Effect.Effect<boolean>
  /** Launches the lane for one item. Its slot is held already, unless the wait for one ran out. */
  readonly launch: (item: Item) => Effect.Effect<A, LanekeeperError, R>
  /** Receives each result at once. It is never interrupted, and its failure stops the batch. */
  readonly onResult: (
    item: Item,
    result: Either.Either<A, LanekeeperError>,
  ) => Effect.Effect<void, LanekeeperError>
  /** What the batch's span says besides the lane's name. */
  readonly spanAttributes: Readonly<Record<string, string | number>>
}

const maxUnclearFailuresInARow = 3

const stopsAtOnce: Readonly<Record<Reasons.Blame, boolean>> = {
  lane: true,
  machine: true,
  input: false,
  unclear: false,
}

const blameOf = (error: LanekeeperError): Reasons.Blame => Reasons.meaningOf(error.reason).blame

/** Whether every further item would fail in the same way. */
export const isFatal = (error: LanekeeperError): boolean => stopsAtOnce[blameOf(error)]

const severityOf = (error: LanekeeperError): number => {
  if (error._tag === "CleanupUnverified") return 2
  // An unsaved token ranks high because only its guidance says where the user's login is kept.
  return error.reason === "credential_not_saved" ? 1 : 0
}

/** Picks the failure to report when there are two. Between equals it picks the first. */
export const mostSevere = <A extends LanekeeperError, B extends LanekeeperError>(
  first: A,
  second: B,
): A | B => (severityOf(second) > severityOf(first) ? second : first)

/** Whether the model replied. A reply that was of no use also shows that the lane works. */
export const isAnswer = (result: Either.Either<unknown, LanekeeperError>): boolean =>
  Either.isRight(result) || (result.left._tag === "RunFailed" && blameOf(result.left) === "input")

/** Decides from the results so far whether the batch goes on. */
interface CircuitBreaker {
  /** The failure that has stopped the batch, if there is one. */
  readonly failure: Effect.Effect<LanekeeperError | undefined>
  readonly awaitStop: Effect.Effect<void>
  readonly stop: (error: LanekeeperError) => Effect.Effect<void>
  /** Counts a result, and stops the batch if the result calls for that. */
  readonly record: (result: Either.Either<unknown, LanekeeperError>) => Effect.Effect<void>
}

const makeCircuitBreaker: Effect.Effect<CircuitBreaker> = Effect.gen(function* () {
  const failure = yield* Ref.make<LanekeeperError | undefined>(undefined)
  const unclearInARow = yield* Ref.make(0)
  const stopped = yield* Effect.makeLatch()

  const stop = Effect.fnUntraced(function* (error: LanekeeperError) {
    yield* Ref.update(failure, (first) => (first ? mostSevere(first, error) : error))
    yield* stopped.open
  })

  const record = Effect.fnUntraced(function* (result: Either.Either<unknown, LanekeeperError>) {
    const isUnclear = Either.isLeft(result) && blameOf(result.left) === "unclear"
    const count = yield* Ref.updateAndGet(unclearInARow, (before) => (isUnclear ? before + 1 : 0))
    if (Either.isRight(result)) return
    if (isFatal(result.left) || count >= maxUnclearFailuresInARow) yield* stop(result.left)
  })

  return { failure: Ref.get(failure), awaitStop: stopped.await, stop, record }
})

/**
 * Runs one item unless the batch has stopped, and says whether the lane answered. The slot is held
 * until the breaker has seen the result, so that no waiting item can launch on a dead lane.
 */
const runItem = <Item, A, R>(
  lane: Lane,
  request: Request<Item, A, R>,
  breaker: CircuitBreaker,
  item: Item,
): Effect.Effect<boolean, never, R | LaneSlots.Services> =>
  Effect.gen(function* () {
    if (yield* breaker.failure) return false
    yield* Effect.raceFirst(LaneSlots.take(Admission.forBatch(lane)), breaker.awaitStop)
    if (yield* breaker.failure) return false
    if (!(yield* request.isDue(item))) return false

    const result = yield* Effect.either(request.launch(item))
    yield* breaker.record(result)
    yield* Effect.uninterruptible(request.onResult(item, result))
    return isAnswer(result)
  }).pipe(
    Effect.scoped,
    Effect.catchAll((error) => Effect.as(breaker.stop(error), false)),
  )

/**
 * Runs every item. If a failure stops the batch, it fails with that once the items in flight have
 * ended, because those are paid for already.
 */
export const run = Effect.fn("Batch.run")(function* <Item, A, R>(
  lane: Lane,
  request: Request<Item, A, R>,
): Effect.fn.Return<void, LanekeeperError, R | LaneSlots.Services> {
  yield* Effect.annotateCurrentSpan({ lane: lane.name, ...request.spanAttributes })
  const breaker = yield* makeCircuitBreaker
  const attempt = (item: Item) => runItem(lane, request, breaker, item)

  // Items run one at a time until the lane has answered. A dead token then costs one launch, and
  // only one run refreshes a live token.
  let hasAnswered = request.hasAnswered
  let attempted = 0
  for (const item of request.items) {
    if (hasAnswered) break
    hasAnswered = yield* attempt(item)
    attempted += 1
  }

  const limit = request.concurrency ?? Number.POSITIVE_INFINITY
  const concurrency = Math.min(lane.settings.concurrency, limit)
  yield* Effect.forEach(request.items.slice(attempted), attempt, { concurrency, discard: true })

  const failure = yield* breaker.failure
  if (failure !== undefined) return yield* failure
})
