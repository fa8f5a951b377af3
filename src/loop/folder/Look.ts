// Diagnoses the loops in some folders, once or as a pass of the watchdog. The watchdog remembers
// each in the state folder, so that passes from cron add up as those of one process do.
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type { Config } from "../../core/Config.js"
import type { ResourceFailed } from "../../core/Errors.js"
import * as Files from "../../core/Files.js"
import type { StateFolder } from "../../state/StateFolder.js"
import * as Stores from "../../state/Stores.js"
import type { Receipts } from "../fix/Receipts.js"
import * as LoopSettings from "../LoopSettings.js"
import type { LoopReport } from "../Report.js"
import * as Transitions from "../Transitions.js"
import { describeHold, diagnose } from "./Diagnosis.js"
import * as Log from "./Log.js"
import * as Report from "./Report.js"
import * as Snapshot from "./Snapshot.js"
import * as Spin from "./Spin.js"
import type { Target } from "./Targets.js"

type Reports = ReadonlyArray<LoopReport>

const concurrency = 4

export const once = Effect.fnUntraced(function* (
  targets: ReadonlyArray<Target>,
): Effect.fn.Return<Reports, never, Snapshot.Sources | Config> {
  const limits = yield* LoopSettings.limits
  const snapshots = yield* Effect.forEach(targets, Snapshot.take, { concurrency })
  return snapshots.map((snapshot) => Report.fromSnapshot(snapshot, diagnose(snapshot, limits)))
})

const Memory = Schema.Struct({
  folder: Schema.String,
  state: Schema.String,
  spin: Schema.optional(Spin.Spin),
  failure: Schema.optional(Log.Cause),
})

const watchOne = Effect.fnUntraced(function* (target: Target) {
  const limits = yield* LoopSettings.limits
  const memories = yield* Stores.inFiles("loop/folders", Memory)
  const key = Files.sha256(target.folder)
  const memory = Option.getOrUndefined(yield* memories.get(key))

  const seen = yield* Snapshot.take(target)
  const log = Either.map(seen.log, (read) => read && Log.recalling(read, memory?.failure))
  const snapshot = { ...seen, log }
  const spin = Spin.next(memory?.spin, snapshot)
  const diagnosis = diagnose(snapshot, limits, spin)
  const report = Report.fromSnapshot(snapshot, diagnosis)
  // The change is announced before it is stored, so that a failure repeats it and does not lose it.
  yield* Transitions.announce(report, memory?.state ?? Transitions.noState)

  // Rounds that a lane's failure explains must not count against the loop once the lane is back.
  const isDown = diagnosis.code === "LANE_DOWN"
  const isExcused = isDown || describeHold(snapshot, limits) !== undefined
  yield* memories.set(key, {
    folder: target.folder,
    state: Transitions.stateOf(report),
    spin: isExcused ? undefined : spin,
    failure: isDown ? Either.getOrUndefined(log)?.failure : undefined,
  })
  return report
})

export const asWatchdog = (
  targets: ReadonlyArray<Target>,
): Effect.Effect<Reports, ResourceFailed, Snapshot.Sources | Config | StateFolder | Receipts> =>
  Effect.forEach(targets, watchOne, { concurrency })
