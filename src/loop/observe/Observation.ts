// What all the observers share. Each reads its source once for all the loops, groups what it found
// by loop, and says so if the source could not be read.
import * as Data from "effect/Data"
import * as Either from "effect/Either"

/** A source could not be read. The message goes into the report, and has no final full stop. */
export class Unreadable extends Data.TaggedError("Unreadable")<{
  readonly message: string
  readonly cause?: unknown
}> {}

/**
 * What a source said, or why it could not be read. A failure never becomes an empty answer, because
 * "no agents" or "no runs" would allow a fix on a loop that is still working.
 */
export type Observation<A> = Either.Either<A, Unreadable>

/** Whether the source could be read, and says this. */
export const shows = <A>(observation: Observation<A>, fits: (value: A) => boolean): boolean =>
  Either.isRight(observation) && fits(observation.right)

/**
 * Groups values in their order, and drops those with no key. The result is a `Map` because other
 * programs choose the keys, and one may be `constructor` or `__proto__`.
 */
export const groupByKey = <A>(
  entries: Iterable<readonly [key: string | undefined, value: A]>,
): ReadonlyMap<string, ReadonlyArray<A>> => {
  const groups = new Map<string, Array<A>>()
  for (const [key, value] of entries) {
    if (key === undefined) continue
    const group = groups.get(key) ?? []
    group.push(value)
    groups.set(key, group)
  }
  return groups
}
