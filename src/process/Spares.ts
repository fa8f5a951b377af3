// Guardians that start ahead of their runs, so that a batch does not wait for one at each page.
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { end, type Spawned } from "./guardian/Spawn.js"

/** Those that are waiting. `undefined` outside `during`, where none may be kept. */
export class Spares extends Context.Reference<Spares>()("lanekeeper/Spares", {
  defaultValue: (): Array<Spawned> | undefined => undefined,
}) {}

/** Lets each of the runs in `work` leave a guardian for the next. A spare has made nothing, so it is simply ended. */
export const during = <A, E, R>(work: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.acquireUseRelease(
    Effect.sync((): Array<Spawned> => []),
    (spares) => Effect.provideService(work, Spares, spares),
    (spares) => Effect.promise(() => Promise.all(spares.map(end))),
  )
