// The `sweep` job. It ends the processes and removes the folders of runs whose owner is dead.
import type { FileSystem } from "@effect/platform/FileSystem"
import * as Arr from "effect/Array"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { type CleanupUnverified, type ResourceFailed, withContext } from "../core/Errors.js"
import type { Cleanup } from "../core/Evidence.js"
import * as Field from "../core/Field.js"
import type { Host } from "../core/Host.js"
import type { Outcome } from "../core/Result.js"
import * as Cleanups from "../process/Cleanups.js"
import * as Guardian from "../process/Guardian.js"
import * as Leftovers from "../process/Leftovers.js"
import type { ProcessTable } from "../process/ProcessTable.js"
import * as RunFolders from "../process/RunFolders.js"

export const Options = Schema.Struct({
  dryRun: Field.toggle("Say what would be ended and removed"),
})
export type Options = typeof Options.Type

interface FoundRun {
  readonly request_id: string
  readonly folder: string
  readonly owner_pid: number
}

interface SweptRun extends FoundRun {
  /** The processes that were still running. */
  readonly processes: ReadonlyArray<number>
  /** It is absent in a dry run. */
  readonly cleanup?: Cleanup
}

interface SkippedRun extends FoundRun {
  /** An owner in another PID namespace, or on another machine, is `unknown`. */
  readonly owner: "alive" | "unknown"
}

export type Swept = Outcome<
  {
    readonly dry_run: boolean
    readonly swept: ReadonlyArray<SweptRun>
    readonly left_alone: ReadonlyArray<SkippedRun>
  },
  { readonly cleanup?: Cleanup }
>

declare module "../core/Errors.js" {
  interface PartialData extends Partial<Swept["data"]> {}
}

type Services = Host | FileSystem | ProcessTable

/** The time between SIGTERM and SIGKILL. */
const grace = Duration.seconds(5)

export const run = Effect.fn("Sweep.run")(function* ({
  dryRun = false,
}: Options): Effect.fn.Return<Swept, CleanupUnverified | ResourceFailed, Services> {
  const runs = yield* RunFolders.listOthers
  const [owned, abandoned] = Arr.partition(runs, Leftovers.isAbandoned)
  const swept = yield* Effect.forEach(abandoned, (found) => sweepRun(found, dryRun), {
    concurrency: 8,
  })
  const cleanup = Cleanups.combineAll(swept.map((sweptRun) => sweptRun.cleanup))
  const data = { dry_run: dryRun, swept, left_alone: owned.map(describeSkipped) }
  if (cleanup === undefined) return { lane: null, data, evidence: {} }

  const outcome: Swept = { lane: null, data, evidence: { cleanup } }
  const error = Guardian.cleanupError(cleanup)
  return error === undefined ? outcome : yield* withContext(error, outcome)
})

const sweepRun = Effect.fnUntraced(function* (
  found: RunFolders.Run,
  dryRun: boolean,
): Effect.fn.Return<SweptRun, CleanupUnverified, Services> {
  const processes = yield* Effect.mapError(Leftovers.processesOf(found), () =>
    Guardian.cleanupUnverified(Cleanups.unreadableTable),
  )
  if (dryRun) return { ...describe(found), processes }
  const cleanup = yield* Leftovers.clear(found, grace)
  return { ...describe(found), processes, cleanup }
})

const describe = ({ requestId, folder, owner }: RunFolders.Run): FoundRun => ({
  request_id: requestId,
  folder,
  owner_pid: owner.pid,
})

const describeSkipped = (found: RunFolders.Run): SkippedRun => ({
  ...describe(found),
  owner: found.state === "alive" ? "alive" : "unknown",
})
