// The repair of the worker, which all the loops share.
import * as Arr from "effect/Array"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Durations from "../core/Durations.js"
import { Host } from "../core/Host.js"
import * as Subprocess from "../process/Subprocess.js"
import { workerFault } from "./Diagnosis.js"
import * as Look from "./Look.js"
import * as Remedy from "./Remedy.js"
import * as Repair from "./Repair.js"
import { Settings } from "./Settings.js"
import { Store } from "./Store.js"
import { Worker } from "./Worker.js"

/** No loop can have this id. */
const lockId = ":worker"

const restart = Effect.fnUntraced(function* (
  [file, ...args]: Arr.NonEmptyReadonlyArray<string>,
  patience: Duration.Duration,
): Effect.fn.Return<Remedy.Fix, never, Host | Settings | Worker> {
  const host = yield* Host
  const settings = yield* Settings
  const worker = yield* Worker
  // A daemon that it starts must stay: so no guardian, no pipes, and no folder that could be a worktree.
  const request = { file, args, cwd: "/", env: host.env }
  const ran = yield* Effect.either(
    Subprocess.run({ ...request, timeout: "2 minutes", silent: true }),
  )
  if (Either.isLeft(ran)) return { outcome: "failed", detail: `restart_command ${ran.left.how}.` }
  const { code, signal } = ran.right
  if (code !== 0)
    return {
      outcome: "failed",
      detail: `restart_command ended with ${signal ?? `exit code ${code}`}.`,
    }

  const isWell = Effect.map(
    Effect.flatten(worker.state),
    (state) => !workerFault(state, settings) || undefined,
  )
  if (!(yield* Repair.awaited(isWell, patience))) {
    return {
      outcome: "unconfirmed",
      detail: `Ran restart_command, but the worker is not well after ${Durations.format(patience)}.`,
    }
  }
  const caveat = (yield* worker.register) ? "" : " It did not register with Inngest when asked."
  return { outcome: "fixed", detail: `Ran restart_command, and the worker is well again.${caveat}` }
})

/** `ids` are the loops that are waiting for it. Every other loop has a say too. */
export const run = Effect.fnUntraced(function* (
  ids: ReadonlyArray<string>,
  patience: Duration.Duration,
) {
  const settings = yield* Settings
  const store = yield* Store
  const { restartCommand, workerUrl } = settings
  if (restartCommand === undefined)
    return Remedy.refused("Restart the worker, or set loop.restart_command.")
  return yield* Repair.locked(
    lockId,
    patience,
    Effect.fnUntraced(function* (lock) {
      const loops = yield* Look.all([...new Set([...ids, ...(yield* Look.everyId)])])
      const [objection] = loops.flatMap((loop) => Remedy.againstRestart(loop, settings) ?? [])
      if (objection !== undefined) return Remedy.waiting(objection)

      const { at } = Arr.unsafeGet(loops, 0)
      const attempt = Remedy.nextAttempt(
        (yield* store.read([lockId]))[0]?.fixes.get(workerUrl.host),
        at,
        settings,
      )
      if (Either.isLeft(attempt)) return attempt.left
      const record = { subject: workerUrl.host, count: attempt.right, at, keptMillis: 3_600_000 }
      if (!(yield* store.begin(lock, record))) return Remedy.waiting("The lock expired.")
      return yield* Repair.recorded(
        { loop_id: null, diagnosis: "WORKER_UNHEALTHY", loops: ids },
        Effect.map(restart(restartCommand, patience), (fix) => ({
          ...fix,
          attempt: attempt.right,
        })),
      )
    }),
    Effect.succeed(Remedy.waiting("Another lanekeeper is restarting the worker.")),
  )
})
