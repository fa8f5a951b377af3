// Gives a piece of work to each lane in turn, until one does it. With `--wait`, it then waits for
// the first pending lane to come back, and tries that one again.
import * as Arr from "effect/Array"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { type LanekeeperError, type ResourceFailed, withContext } from "../core/Errors.js"
import type { FailedAttempt } from "../core/Evidence.js"
import type * as Reasons from "../core/Reasons.js"
import * as Result from "../core/Result.js"
import type { Account } from "../lanes/Lane.js"
import * as Guidance from "./Guidance.js"
import * as LaneSlots from "./LaneSlots.js"
import * as WaitList from "./WaitList.js"

export interface Evidence {
  readonly attempts: ReadonlyArray<FailedAttempt>
}

export interface Tried<A, E> extends Evidence {
  /** The result of the lane that finished the work, or else of the last one that was tried. */
  readonly result: Either.Either<A, E>
}

/** After an error that is not the lane's doing, another lane would repeat it or add to the harm. */
const allowsAnotherLane: Record<Reasons.ErrorTag, boolean> = {
  AuthRequired: true,
  Pending: true,
  VersionDrift: true,
  TimedOut: true,
  LaneUnavailable: true,
  IsolationViolated: true,
  RunFailed: true,
  CleanupUnverified: false,
  ResourceFailed: false,
  InvalidInput: false,
}

/** Tries the lanes in order, and lists the failed attempts in the outcome or the error. */
export const inOrder = Effect.fnUntraced(function* <
  L extends WaitList.Candidate,
  Data extends object,
  LaneEvidence extends object,
  E extends LanekeeperError,
  R,
>(
  lanes: Arr.NonEmptyReadonlyArray<L>,
  work: (lane: L) => Effect.Effect<Result.Outcome<Data, LaneEvidence>, E, R>,
  wait?: Duration.Duration | undefined,
): Effect.fn.Return<
  Result.Outcome<Data, LaneEvidence & Evidence>,
  E | ResourceFailed,
  R | LaneSlots.Services
> {
  const { result, attempts } = yield* tryEach(lanes, work, wait)
  const outcome = yield* Either.mapLeft(result, withContext({ evidence: { attempts } }))
  return { ...outcome, evidence: { ...outcome.evidence, attempts } }
})

/** The rules for work that several lanes may share. */
export interface Policy<L, A> {
  /** Whether a lane that worked has left nothing for the next one. */
  readonly isDone: (value: A) => boolean
  /** Whether the pending lanes are waited for before this one is tried. */
  readonly isLastResort: (lane: L) => boolean
  /** A lane that is due after this time, in epoch milliseconds, is not waited for. */
  readonly waitsEndAt: number | undefined
  /** Whether the lane that has just failed is the only one that may go on with the work. */
  readonly staysOnLane: Effect.Effect<boolean>
}

const firstThatWorks: Policy<unknown, unknown> = {
  isDone: () => true,
  isLastResort: () => false,
  waitsEndAt: undefined,
  staysOnLane: Effect.succeed(false),
}

/**
 * Tries the lanes in order, and gives the attempts apart. `wait` bounds the sum of all waits. After
 * a wait for a busy lane, the first `Admission.takeSlot` of the work gets the slot that came free.
 */
export const tryEach = Effect.fnUntraced(function* <
  L extends WaitList.Candidate,
  A,
  E extends LanekeeperError,
  R,
>(
  lanes: Arr.NonEmptyReadonlyArray<L>,
  work: (lane: L) => Effect.Effect<A, E, R>,
  wait?: Duration.Duration | undefined,
  rules: Partial<Policy<L, A>> = {},
): Effect.fn.Return<Tried<A, E | ResourceFailed>, never, R | LaneSlots.Services> {
  const policy: Policy<L, A> = { ...firstThatWorks, ...rules }
  const attempts: Array<FailedAttempt> = []
  const untried = Arr.tailNonEmpty(lanes)
  const waitList = WaitList.make<L>(wait ?? Duration.zero, policy.waitsEndAt)
  const { standing } = waitList

  const tryFrom = Effect.fnUntraced(function* (first: L) {
    let lane = first
    while (true) {
      const result = yield* Effect.either(LaneSlots.withStanding(work(lane), standing))
      if (Either.isRight(result) && policy.isDone(result.right)) return result
      const error: LanekeeperError | undefined = Either.isLeft(result) ? result.left : undefined
      if (error && !allowsAnotherLane[error._tag]) return result

      if (yield* policy.staysOnLane) {
        untried.length = 0
        yield* waitList.clear
      }
      if (error?._tag === "Pending") yield* waitList.add(lane, error)
      const [upcoming] = untried
      const waitsFirst = upcoming === undefined || policy.isLastResort(upcoming)
      const returned = waitsFirst ? yield* waitList.awaitFirst : undefined
      const nextLane = returned ?? untried.shift()
      if (nextLane === undefined) {
        const retryAfter = yield* waitList.retryAfter
        return Either.mapLeft(result, withContext({ retryAfter }))
      }

      if (error) attempts.push(toAttempt(error))
      if (error && nextLane !== lane) yield* logPassingOver(error, nextLane)
      lane = nextLane
    }
  })

  const result = yield* tryFrom(Arr.headNonEmpty(lanes)).pipe(
    Effect.catchAll((error) => Effect.succeed(Either.left(error))),
    Effect.ensuring(LaneSlots.cancelReservation(standing)),
  )
  return { result, attempts }
})

/** Warns that one `--model` goes to lanes of different kinds, which seldom know the same names. */
export const warnIfKindsDiffer = (
  lanes: ReadonlyArray<Account>,
  model: string | undefined,
): Effect.Effect<void> => {
  const kinds = Arr.dedupe(lanes.map(({ name, settings }) => settings.kind ?? name))
  if (model === undefined || kinds.length < 2) return Effect.void
  return Effect.logWarning(
    `--model goes to lanes of different kinds (${kinds.join(", ")}), and some may not know it. Set lanes.NAME.model for each lane instead.`,
  )
}

const toAttempt = (error: LanekeeperError): FailedAttempt => ({
  lane: error.lane,
  status: Result.statusOf(error),
  error: error._tag,
  reason: error.reason,
  guidance: error.guidance,
  command: error.command,
})

const logPassingOver = (error: LanekeeperError, next: WaitList.Candidate) =>
  Effect.logWarning(
    `Passing over ${error.lane} for ${next.name} (${error.reason}). ${Guidance.inFull(error)}`,
  )
