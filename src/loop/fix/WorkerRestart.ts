// The fix for an unhealthy worker, which all the loops share: run the user's `restart_command`.
import * as Arr from "effect/Array"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Durations from "../../core/Durations.js"
import type { ResourceFailed } from "../../core/Errors.js"
import { Host } from "../../core/Host.js"
import * as Subprocess from "../../process/Subprocess.js"
import { workerProblem } from "../Diagnosis.js"
import { LoopSettings } from "../LoopSettings.js"
import { Inngest } from "../observe/Inngest.js"
import * as LoopRedis from "../observe/LoopRedis.js"
import * as Snapshot from "../observe/Snapshot.js"
import { Worker, withMissing } from "../observe/Worker.js"
import * as Policy from "./Policy.js"
import type { Receipts } from "./Receipts.js"
import * as RedisWrites from "./RedisWrites.js"
import * as Safeguards from "./Safeguards.js"

/** The worker's lock and attempts are stored like a loop's, under an id that no loop can have. */
const workerId = ":worker"

const retentionMillis = 3_600_000

/** Declines if any loop at all would be harmed. It gives the time at which it checked. */
const requireNoObjection = Effect.fnUntraced(function* (waitingIds: ReadonlyArray<string>) {
  const settings = yield* LoopSettings
  const allIds = yield* Snapshot.allLoopIds
  const snapshots = yield* Snapshot.takeAll([...new Set([...waitingIds, ...allIds])])
  for (const snapshot of snapshots) {
    const objection = Policy.objectionToRestart(snapshot, settings)
    if (objection !== undefined) return yield* Policy.waiting(objection)
  }
  return Arr.unsafeGet(snapshots, 0).at
})

/** Counts an attempt if one is due, and gives its number. */
const countAttempt = Effect.fnUntraced(function* (lock: RedisWrites.Lock, at: number) {
  const settings = yield* LoopSettings
  const subject = settings.workerUrl.host
  const [stored] = yield* LoopRedis.readLoops([workerId])
  const count = yield* Policy.nextAttempt(stored?.fixes.get(subject), at, settings)
  const hasBegun = yield* RedisWrites.beginAttempt(lock, { subject, count, at, retentionMillis })
  if (!hasBegun) return yield* Policy.waiting("The lock expired.")
  return count
})

const runRestartCommand = Effect.fnUntraced(function* (
  [file, ...args]: Arr.NonEmptyReadonlyArray<string>,
  timeout: Duration.Duration,
): Effect.fn.Return<Policy.FixResult, never, Host | LoopSettings | Worker | Inngest> {
  const { env } = yield* Host
  const settings = yield* LoopSettings
  const worker = yield* Worker
  const inngest = yield* Inngest

  // The command may start a daemon that must outlive us, so it gets no guardian and no pipes. It
  // runs in `/`, because a process that works in a worktree would be taken for an agent.
  const exit = yield* Effect.either(
    Subprocess.run({ file, args, cwd: "/", env, timeout: "2 minutes", silent: true }),
  )
  if (Either.isLeft(exit)) return { outcome: "failed", detail: `restart_command ${exit.left.how}.` }
  const { code, signal } = exit.right
  if (code !== 0) {
    const ending = signal ?? `exit code ${code}`
    return { outcome: "failed", detail: `restart_command ended with ${ending}.` }
  }

  // Inngest learns of the worker's functions only when the worker registers them.
  const checkHealth = Effect.gen(function* () {
    const state = yield* worker.state
    if (workerProblem(state, settings) !== undefined) return Option.none()
    const hasRegistered = yield* worker.register
    const problem = workerProblem(withMissing(state, yield* inngest.registered), settings)
    return problem === undefined ? Option.some(hasRegistered) : Option.none()
  })
  const hasRegistered = yield* Safeguards.poll(checkHealth, timeout)
  if (Option.isNone(hasRegistered)) {
    const detail = `Ran restart_command, but the worker is not well after ${Durations.format(timeout)}.`
    return { outcome: "unconfirmed", detail }
  }

  const caveat = hasRegistered.value ? "" : " It did not register with Inngest when asked."
  return { outcome: "fixed", detail: `Ran restart_command, and the worker is well again.${caveat}` }
})

/** Restarts the worker for the loops in `waitingIds`, unless that would harm any loop. */
export const restartWorker = Effect.fnUntraced(function* (
  waitingIds: ReadonlyArray<string>,
  timeout: Duration.Duration,
): Effect.fn.Return<
  Policy.FixResult,
  Policy.FixDeclined | ResourceFailed,
  Snapshot.Sources | Receipts | Host
> {
  const { restartCommand } = yield* LoopSettings
  if (restartCommand === undefined) {
    return yield* Policy.refused("Restart the worker, or set loop.restart_command.")
  }

  const restartUnderLock = Effect.fnUntraced(function* (lock: RedisWrites.Lock) {
    const checkedAt = yield* requireNoObjection(waitingIds)
    const attempt = yield* countAttempt(lock, checkedAt)
    const restart = runRestartCommand(restartCommand, timeout).pipe(
      Effect.map((result) => ({ ...result, attempt })),
    )
    return yield* Safeguards.withReceipt(
      { loop_id: null, diagnosis: "WORKER_UNHEALTHY", loops: waitingIds },
      restart,
    )
  })
  const onBusy = () => Policy.waiting("Another lanekeeper is restarting the worker.")
  return yield* Safeguards.withLock({ id: workerId, timeout, onBusy }, restartUnderLock)
})
