// What `restart` and `nuke` share: proof that a loop has stopped, consent, and its removal with nothing lost.
import { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { type InvalidInput, ResourceFailed, usage } from "../core/Errors.js"
import * as Files from "../core/Files.js"
import * as Backup from "./Backup.js"
import { diagnose, liveAgent, liveRun, recentActivity } from "./Diagnosis.js"
import type { Consent } from "./Fields.js"
import { Inngest, unreachable } from "./Inngest.js"
import * as Look from "./Look.js"
import { Receipts } from "./Receipts.js"
import * as Repair from "./Repair.js"
import { type Limits, Settings } from "./Settings.js"
import { type Folder, runsThatAre, type Snapshot } from "./Snapshot.js"
import { Store } from "./Store.js"

export interface Stopped extends Snapshot {
  readonly place: Folder
}

export const isDead = (snapshot: Snapshot, limits: Limits): boolean =>
  ["COMPLETE", "CANCELLED"].includes(diagnose(snapshot, limits).code)

/** Refuses a loop that is live, or may be. A cancel flag does not stop an agent that is already at work. */
export const stopped = (
  snapshot: Snapshot,
  limits: Limits,
): Either.Either<Stopped, InvalidInput | ResourceFailed> => {
  const { id, history, folder, agents } = snapshot
  const life =
    liveAgent(snapshot) ??
    liveRun(snapshot, limits) ??
    (isDead(snapshot, limits) ? undefined : recentActivity(snapshot, limits))
  const doubt = (why: string) => `${id} cannot be shown to have stopped. ${why}`
  if (life !== undefined)
    return Either.left(usage(`${id} is live: ${life} Wait for it, or cancel it first.`))
  if (Either.isLeft(history)) return Either.left(unreachable(doubt(history.left)))
  return Either.mapBoth(Either.all([folder, agents]), {
    onLeft: (why) => usage(`${doubt(why)}.`),
    onRight: ([place]) => ({ ...snapshot, place }),
  })
}

export const consent = Effect.fnUntraced(function* ({ yes, confirm }: Consent, deed: string) {
  if (yes) return
  if (confirm === undefined) return yield* usage(`This would ${deed}. Add --yes to do it.`)
  if (!(yield* confirm(`This will ${deed}. Go on?`)))
    return yield* usage("Not confirmed. Nothing was changed.")
})

/** Runs `work` under the loop's lock, on a fresh look: a prompt can have waited for hours. */
export const exclusively = <A, E, R>(
  first: Snapshot,
  work: (loop: Stopped) => Effect.Effect<A, E, R>,
) =>
  Repair.locked(
    first.id,
    Repair.defaultPatience,
    Effect.fnUntraced(function* () {
      const settings = yield* Settings
      return yield* work(
        yield* stopped(
          yield* Look.one(first.id, first.at - settings.graceMillis - 60_000),
          settings,
        ),
      )
    }),
    usage(`Another lanekeeper is at work on ${first.id}. Try again when it has finished.`),
  )

/** Backs the work up, records that, and only then deletes. Gives the backup's branch. */
export const remove = Effect.fnUntraced(function* (
  action: "loop.restart" | "loop.nuke",
  loop: Stopped,
  project: string | undefined,
  newPrd?: string,
) {
  const { id, place, claims } = loop
  const inngest = yield* Inngest
  const { branch, forget } = yield* Backup.keep(id, place, project)
  // A stuck run that woke would write into the worktree of the next loop with this id.
  yield* Effect.mapError(
    Effect.forEach(runsThatAre("RUNNING", loop), (run) => inngest.cancel(run.id)),
    unreachable,
  )
  yield* (yield* Receipts).write({
    action,
    success: true,
    message: `Deleting its worktree, branch and keys. ${branch ? `Its work is kept on ${branch}.` : "It has no unmerged work."}`,
    metadata: {
      loop_id: id,
      backup_branch: branch,
      project,
      prd: Either.getOrUndefined(loop.prd)?.text,
    },
  })
  yield* Effect.mapError(
    (yield* FileSystem).remove(place.path, { recursive: true, force: true }),
    (cause) =>
      new ResourceFailed({
        reason: "write_failed",
        guidance: `Cannot delete ${place.path} (${Files.describe(cause)}).`,
      }),
  )
  yield* forget
  yield* (yield* Store).clear(id, claims, newPrd)
  return branch
})
