import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { type LanekeeperError, within } from "../core/Errors.js"
import * as Result from "../core/Result.js"

/** A lane that could not work, and so gave way to the next. */
export type PassedOver = Pick<Result.Result, "lane" | "status" | "error" | "reason" | "guidance" | "command">

export interface Evidence {
  readonly attempts: ReadonlyArray<PassedOver>
}

/** These are not the lane's doing, so another lane would only repeat them or add to the mess. */
const endsAll = ({ _tag }: LanekeeperError) =>
  _tag === "CleanupUnverified" || _tag === "InvalidInput" || _tag === "ResourceFailed"

export interface Tried<A, E> extends Evidence {
  /** That of the first lane that worked, or else of the last one tried. */
  readonly result: Either.Either<A, E>
}

export const tryEach = <L extends { readonly name: string }, A, E extends LanekeeperError, R>(
  lanes: Arr.NonEmptyReadonlyArray<L>,
  work: (lane: L) => Effect.Effect<A, E, R>,
  attempts: ReadonlyArray<PassedOver> = [],
): Effect.Effect<Tried<A, E>, never, R> =>
  Effect.flatMap(Effect.either(work(lanes[0])), (result) => {
    const rest = Arr.tailNonEmpty(lanes)
    if (Either.isRight(result) || endsAll(result.left) || !Arr.isNonEmptyArray(rest)) {
      return Effect.succeed({ result, attempts })
    }
    const { lane, status, error, reason, guidance, command } = Result.fromError(result.left)
    return Effect.zipRight(
      Effect.logWarning(
        `Passing over ${lane} for ${rest[0].name} (${reason}). ${guidance}${command ? `\n  ${command}` : ""}`,
      ),
      tryEach(rest, work, [...attempts, { lane, status, error, reason, guidance, command }]),
    )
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
): Effect.Effect<Result.Outcome<D, V & Evidence>, E, R> =>
  Effect.flatMap(tryEach(lanes, work), ({ result, attempts }) =>
    Either.mapBoth(result, {
      onLeft: within({ evidence: { attempts } }),
      onRight: (outcome) => ({ ...outcome, evidence: { ...outcome.evidence, attempts } }),
    }),
  )
