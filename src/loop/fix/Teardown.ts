// What `loop restart` and `loop nuke` share: proof that a loop has stopped, the user's consent, and
// a removal that loses none of the loop's work.
import { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { type InvalidInput, ResourceFailed, usage } from "../../core/Errors.js"
import * as Files from "../../core/Files.js"
import { diagnose, liveAgent, liveRun, recentActivity } from "../Diagnosis.js"
import { type Consent, defaultTimeout } from "../Fields.js"
import type { LoopError, LoopServices } from "../LoopServices.js"
import { type Limits, LoopSettings } from "../LoopSettings.js"
import { Inngest, inngestUnreachable } from "../observe/Inngest.js"
import * as Snapshot from "../observe/Snapshot.js"
import { type Folder, isWorkerFile } from "../observe/Worktrees.js"
import { isOver } from "../States.js"
import * as Backup from "./Backup.js"
import { Receipts } from "./Receipts.js"
import * as RedisWrites from "./RedisWrites.js"
import * as Safeguards from "./Safeguards.js"

/** A loop that is shown to have stopped, and whose folder could be read. */
export interface StoppedLoop {
  readonly snapshot: Snapshot.Snapshot
  readonly folder: Folder
}

/** A cancel flag does not stop an agent or a run that is already at work, so those always count. */
const signOfLife = (snapshot: Snapshot.Snapshot, limits: Limits): string | undefined => {
  const atWork = liveAgent(snapshot) ?? liveRun(snapshot)
  if (atWork !== undefined) return atWork
  const { code } = diagnose(snapshot, limits)
  return isOver(code) ? undefined : recentActivity(snapshot, limits)
}

/** Refuses a loop that is live, or that may be live because a source could not be read. */
export const requireStopped = Effect.fnUntraced(function* (
  snapshot: Snapshot.Snapshot,
): Effect.fn.Return<StoppedLoop, LoopError, LoopSettings> {
  const settings = yield* LoopSettings
  const { id, history, folder, agents } = snapshot
  const life = signOfLife(snapshot, settings)
  if (life !== undefined) {
    return yield* usage(`${id} is live: ${life} Wait for it, or cancel it first.`)
  }
  const unproven = `${id} cannot be shown to have stopped.`
  if (Either.isLeft(history))
    return yield* inngestUnreachable(`${unproven} ${history.left.message}`)
  if (Either.isLeft(folder)) return yield* usage(`${unproven} ${folder.left.message}.`)
  if (Either.isLeft(agents)) return yield* usage(`${unproven} ${agents.left.message}.`)
  return { snapshot, folder: folder.right }
})

/** Refuses a folder that has lost its `.git`, because only git can make the backup. */
export const requireKeepable = ({ folder }: StoppedLoop): Effect.Effect<void, InvalidInput> =>
  folder.isWorktree || folder.names.every(isWorkerFile)
    ? Effect.void
    : usage(
        `${folder.path} is no git worktree, so no branch can keep its files. Move them away first.`,
      )

/** `action` completes the sentence "This will ...". */
export const requireConsent = Effect.fnUntraced(function* (
  { yes, confirm }: Consent,
  action: string,
): Effect.fn.Return<void, InvalidInput> {
  if (yes) return
  if (confirm === undefined) return yield* usage(`This would ${action}. Add --yes to do it.`)
  const isConfirmed = yield* confirm(`This will ${action}. Go on?`)
  if (!isConfirmed) return yield* usage("Not confirmed. Nothing was changed.")
})

/**
 * Runs `work` under the loop's lock, if a new snapshot shows that the loop is still stopped. The
 * first snapshot may be hours old, because the question of consent has waited for a person.
 */
export const ifStillStopped = <A>(
  first: Snapshot.Snapshot,
  work: (loop: StoppedLoop) => Effect.Effect<A, LoopError, LoopServices>,
): Effect.Effect<A, LoopError, LoopServices> => {
  const { id } = first
  const checkAndWork = Effect.gen(function* () {
    const snapshot = yield* Snapshot.takeAgain(first)
    const loop = yield* requireStopped(snapshot)
    yield* requireKeepable(loop)
    return yield* work(loop)
  })
  const onBusy = () =>
    usage(`Another lanekeeper is at work on ${id}. Try again when it has finished.`)
  return Safeguards.withLock({ id, timeout: defaultTimeout, onBusy }, () => checkAndWork)
}

/** A stuck run that woke up would write into the worktree of the next loop with the same id. */
const cancelRuns = Effect.fnUntraced(function* (snapshot: Snapshot.Snapshot) {
  const inngest = yield* Inngest
  yield* Effect.forEach(Snapshot.activeRuns(snapshot), ({ id }) => inngest.cancel(id)).pipe(
    Effect.mapError(({ message }) => inngestUnreachable(message)),
  )
})

const deleteFolder = Effect.fnUntraced(function* (path: string) {
  const fs = yield* FileSystem
  yield* Effect.mapError(fs.remove(path, { recursive: true, force: true }), (cause) => {
    const guidance = `Cannot delete ${path} (${Files.describeError(cause)}).`
    return new ResourceFailed({ reason: "write_failed", guidance, cause })
  })
})

interface RemoveOptions {
  readonly action: "loop.restart" | "loop.nuke"
  /** The project's folder, which leads to the loop's branch if its worktree is gone. */
  readonly project: string | undefined
}

/** Backs up the work, writes the receipt, and only then deletes. It gives the backup's branch. */
export const removeLoop = Effect.fnUntraced(function* (
  { snapshot, folder }: StoppedLoop,
  { action, project }: RemoveOptions,
): Effect.fn.Return<string | null, ResourceFailed, LoopServices> {
  const receipts = yield* Receipts
  const { branch, removeFromGit } = yield* Backup.create(snapshot.id, folder, project)
  yield* cancelRuns(snapshot)

  const aboutWork = branch ? `Its work is kept on ${branch}.` : "It has no unmerged work."
  const prd = Either.getOrUndefined(snapshot.prd)?.text
  yield* receipts.write({
    action,
    success: true,
    message: `Deleting its worktree, branch and keys. ${aboutWork}`,
    metadata: { loop_id: snapshot.id, backup_branch: branch, project, prd },
  })

  yield* deleteFolder(folder.path)
  yield* removeFromGit
  yield* RedisWrites.deleteLoop(snapshot)
  return branch
})
