// `loop nuke` deletes a stopped loop, or all the dead ones. Unmerged work is kept on a branch.
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { usage } from "../core/Errors.js"
import * as Field from "../core/Field.js"
import type { Outcome } from "../core/Result.js"
import { diagnose } from "./Diagnosis.js"
import * as Fields from "./Fields.js"
import * as Teardown from "./fix/Teardown.js"
import * as LoopServices from "./LoopServices.js"
import { LoopSettings } from "./LoopSettings.js"
import * as Snapshot from "./observe/Snapshot.js"
import { isWorkerFile } from "./observe/Worktrees.js"
import { isDead } from "./States.js"

export const Options = Schema.Struct({
  id: Field.argument(
    "ID",
    Fields.LoopId,
    "A loop's id, or dead for every COMPLETE and CANCELLED one",
  ),
  ...Fields.Consent.fields,
})
export type Options = typeof Options.Type

interface NukedLoop {
  readonly loop_id: string
  readonly backup_branch: string | null
}

interface KeptLoop {
  readonly loop_id: string
  readonly detail: string
}

export type Nuked = Outcome<{
  readonly nuked: ReadonlyArray<NukedLoop>
  /** The dead loops that could not be deleted. */
  readonly kept: ReadonlyArray<KeptLoop>
}>

/** Whether there is any trace of such a loop. Any other folder under the root is not ours. */
const exists = ({ snapshot, folder }: Teardown.StoppedLoop): boolean => {
  const { prd, claims, progress } = snapshot
  const hasPrd = Either.isLeft(prd) || prd.right !== undefined
  const isInRedis = hasPrd || claims.length > 0 || progress.entries > 0
  const hasOnlyWorkerFiles = folder.owner !== undefined && folder.names.every(isWorkerFile)
  return isInRedis || folder.isWorktree || folder.cancelled || hasOnlyWorkerFiles
}

const remove = Effect.fnUntraced(function* (loop: Teardown.StoppedLoop) {
  const project = Snapshot.projectOf(loop.snapshot)
  const backup_branch = yield* Teardown.removeLoop(loop, { action: "loop.nuke", project })
  return { loop_id: loop.snapshot.id, backup_branch }
})

const nukeOne = Effect.fnUntraced(function* (options: Options) {
  const { id } = options
  const first = yield* Effect.flatMap(Snapshot.takeOne(id), Snapshot.withStart)
  const stopped = yield* Teardown.requireStopped(first)
  if (!exists(stopped)) {
    return yield* usage(`There is no loop ${id}, in Redis or under the worktree root.`)
  }
  yield* Teardown.requireKeepable(stopped)
  yield* Teardown.requireConsent(options, `delete the worktree, branch and Redis keys of ${id}`)
  const nuked = yield* Teardown.ifStillStopped(first, remove)
  return { nuked: [nuked], kept: [] }
})

const nukeDead = Effect.fnUntraced(function* (options: Options) {
  const settings = yield* LoopSettings
  const isDeadLoop = (snapshot: Snapshot.Snapshot) => isDead(diagnose(snapshot, settings).code)
  const allIds = yield* Snapshot.allLoopIds
  const snapshots = yield* Snapshot.takeAll(allIds)

  const kept: Array<KeptLoop> = []
  const stopped: Array<Snapshot.Snapshot> = []
  for (const snapshot of snapshots.filter(isDeadLoop)) {
    const checked = yield* Teardown.requireStopped(snapshot).pipe(
      Effect.flatMap(Teardown.requireKeepable),
      Effect.either,
    )
    if (Either.isRight(checked)) stopped.push(snapshot)
    else kept.push({ loop_id: snapshot.id, detail: checked.left.guidance })
  }
  if (stopped.length === 0) return { nuked: [], kept }

  const ids = stopped.map(({ id }) => id).join(", ")
  yield* Teardown.requireConsent(options, `delete the worktrees, branches and Redis keys of ${ids}`)

  // The loops go one at a time, because those of one project would contend for git's locks.
  const nuked: Array<NukedLoop> = []
  for (const first of stopped) {
    const removeIfDead = (loop: Teardown.StoppedLoop) =>
      isDeadLoop(loop.snapshot) ? remove(loop) : usage(`${first.id} is no longer dead.`)
    const removed = yield* Effect.either(Teardown.ifStillStopped(first, removeIfDead))
    if (Either.isRight(removed)) nuked.push(removed.right)
    else kept.push({ loop_id: first.id, detail: removed.left.guidance })
  }
  return { nuked, kept }
})

const toOutcome = (data: Nuked["data"]): Nuked => {
  const outcome = { lane: null, data, evidence: {} }
  const [kept] = data.kept
  if (kept === undefined) return outcome
  return { ...outcome, concern: { reason: "needs_repair", guidance: kept.detail, command: null } }
}

export const run = (
  options: Options,
): Effect.Effect<Nuked, LoopServices.LoopError, LoopServices.Dependencies> => {
  const nuke = options.id === "dead" ? nukeDead(options) : nukeOne(options)
  return LoopServices.provide(Effect.map(nuke, toOutcome))
}
