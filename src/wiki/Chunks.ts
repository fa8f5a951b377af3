import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"

const size = 200

const breathe = Effect.async<void>((resume) => void setImmediate(resume, Effect.void))

/** Synchronous work on many files, with a turn for signals, timers and other callers after each chunk. */
export const flatMap = <A, B, E, R>(
  items: ReadonlyArray<A>,
  work: (chunk: ReadonlyArray<A>, before: number) => Effect.Effect<ReadonlyArray<B>, E, R>,
): Effect.Effect<ReadonlyArray<B>, E, R> =>
  Effect.map(
    Effect.forEach(Arr.chunksOf(items, size), (chunk, index) =>
      Effect.zipLeft(work(chunk, index * size), breathe),
    ),
    Arr.flatten,
  )
