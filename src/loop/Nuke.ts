import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { type InvalidInput, type ResourceFailed, usage } from "../core/Errors.js"
import * as Field from "../core/Field.js"
import type { Outcome } from "../core/Result.js"
import * as Fields from "./Fields.js"
import * as Look from "./Look.js"
import { projectOf } from "./Remedy.js"
import * as Services from "./Services.js"
import { Settings } from "./Settings.js"
import type { Snapshot } from "./Snapshot.js"
import * as Teardown from "./Teardown.js"
import { isBookkeeping } from "./Work.js"

export const Options = Schema.Struct({
  id: Field.argument(
    "ID",
    Fields.LoopId,
    "A loop's id, or dead for every COMPLETE and CANCELLED one",
  ),
  ...Fields.Consent.fields,
})
export type Options = typeof Options.Type

export type Nuked = Outcome<{
  readonly nuked: ReadonlyArray<{ readonly loop_id: string; readonly backup_branch: string | null }>
  /** The dead loops that could not go. */
  readonly kept: ReadonlyArray<{ readonly loop_id: string; readonly detail: string }>
}>

/** Any other folder under the root is somebody else's. */
const exists = ({ prd, claims, progress, place }: Teardown.Stopped) =>
  Either.isLeft(prd) ||
  prd.right !== undefined ||
  claims.length + progress.entries > 0 ||
  place.isWorktree ||
  place.cancelled ||
  (place.owner !== undefined && place.names.every(isBookkeeping))

const nuke = (first: Snapshot, mayGo: (loop: Snapshot) => boolean) =>
  Teardown.exclusively(
    first,
    Effect.fnUntraced(function* (loop) {
      if (!mayGo(loop)) return yield* usage(`${loop.id} is no longer dead.`)
      return {
        loop_id: loop.id,
        backup_branch: yield* Teardown.remove("loop.nuke", loop, projectOf(first)),
      }
    }),
  )

const one = Effect.fnUntraced(function* (request: Options) {
  const loop = yield* Teardown.stopped(yield* Look.one(request.id), yield* Settings)
  if (!exists(loop))
    return yield* usage(`There is no loop ${loop.id}, in Redis or under the worktree root.`)
  yield* Teardown.consent(request, `delete the worktree, branch and Redis keys of ${loop.id}`)
  return { nuked: [yield* nuke(loop, () => true)], kept: [] }
})

const dead = Effect.fnUntraced(function* (request: Options) {
  const settings = yield* Settings
  const isDead = (loop: Snapshot) => Teardown.isDead(loop, settings)
  const why = (loop: Snapshot) => (error: InvalidInput | ResourceFailed) => ({
    loop_id: loop.id,
    detail: error.guidance,
  })
  const [live, loops] = yield* Effect.partition(
    (yield* Look.all(yield* Look.everyId)).filter(isDead),
    (loop) => Either.mapLeft(Teardown.stopped(loop, settings), why(loop)),
  )
  if (loops.length > 0) {
    yield* Teardown.consent(
      request,
      `delete the worktrees, branches and Redis keys of ${loops.map(({ id }) => id).join(", ")}`,
    )
  }
  // One at a time: loops of one project would contend for git's locks.
  const [failed, nuked] = yield* Effect.partition(loops, (loop) =>
    Effect.mapError(nuke(loop, isDead), why(loop)),
  )
  return { nuked, kept: [...live, ...failed] }
})

export const run = Effect.fnUntraced(function* (request: Options) {
  const data: Nuked["data"] = yield* request.id === "dead" ? dead(request) : one(request)
  const [kept] = data.kept
  const nuked: Nuked = {
    ...{ lane: null, data, evidence: {} },
    ...(kept && { concern: { reason: "needs_repair", guidance: kept.detail, command: null } }),
  }
  return nuked
}, Services.provide)
