import * as Arr from "effect/Array"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import { type LanekeeperError, withContext } from "../core/Errors.js"
import type { FailedAttempt } from "../core/Evidence.js"
import * as Result from "../core/Result.js"
import * as Waiting from "./Waiting.js"

export interface Evidence {
  readonly attempts: ReadonlyArray<FailedAttempt>
}

/** These are not the lane's doing, so another lane would only repeat them or add to the mess. */
const endsAll = ({ _tag }: LanekeeperError) =>
  _tag === "CleanupUnverified" || _tag === "InvalidInput" || _tag === "ResourceFailed"

export interface Tried<A, E> extends Evidence {
  /** That of the first lane that worked, or else of the last one tried. */
  readonly result: Either.Either<A, E>
}

/**
 * Gives `work` to each lane in turn, until one does it. When none is left, and `wait` allows, it sleeps until a
 * pending lane is due and gives `work` to that one again. `wait` bounds the sum of those sleeps.
 */
export const tryEach = Effect.fnUntraced(function* <
  L extends { readonly name: string },
  A,
  E extends LanekeeperError,
  R,
>(
  lanes: Arr.NonEmptyReadonlyArray<L>,
  work: (lane: L) => Effect.Effect<A, E, R>,
  wait?: Duration.Duration | undefined,
): Effect.fn.Return<Tried<A, E>, never, R> {
  const room = yield* Waiting.room<L>(wait)
  const attempts: Array<FailedAttempt> = []
  const untried = Arr.tailNonEmpty(lanes)
  let current = lanes[0]
  while (true) {
    const result = yield* Effect.either(work(current))
    if (Either.isRight(result) || endsAll(result.left)) return { result, attempts }
    yield* room.admit(current, result.left)
    const next = yield* Option.match(Option.fromNullable(untried.shift()), {
      onSome: (lane) => Effect.succeedSome({ lane, due: Effect.void }),
      onNone: () => room.next,
    })
    if (Option.isNone(next)) return { result, attempts }

    const { lane, _tag: error, reason, guidance, command } = result.left
    const status = Result.statusOf(result.left)
    attempts.push({ lane, status, error, reason, guidance, command })
    if (next.value.lane !== current) {
      yield* Effect.logWarning(
        `Passing over ${lane} for ${next.value.lane.name} (${reason}). ${guidance}${command ? `\n  ${command}` : ""}`,
      )
    }
    yield* next.value.due
    current = next.value.lane
  }
})

/** Tries the lanes in order, and puts those passed over into the evidence, whatever comes of it. */
export const inOrder = <
  L extends { readonly name: string },
  D extends object,
  V extends object,
  E extends LanekeeperError,
  R,
>(
  lanes: Arr.NonEmptyReadonlyArray<L>,
  work: (lane: L) => Effect.Effect<Result.Outcome<D, V>, E, R>,
  wait?: Duration.Duration | undefined,
): Effect.Effect<Result.Outcome<D, V & Evidence>, E, R> =>
  Effect.flatMap(tryEach(lanes, work, wait), ({ result, attempts }) =>
    Either.mapBoth(result, {
      onLeft: withContext({ evidence: { attempts } }),
      onRight: (outcome) => ({ ...outcome, evidence: { ...outcome.evidence, attempts } }),
    }),
  )
