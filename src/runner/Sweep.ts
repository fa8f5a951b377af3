// `sweep`: ends and removes what dead runs left, and says what it did.

import * as Arr from "effect/Array"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { withContext } from "../core/Errors.js"
import type { Cleanup } from "../core/Evidence.js"
import * as Field from "../core/Field.js"
import type { Outcome } from "../core/Result.js"
import * as Cleanups from "../process/Cleanups.js"
import * as Guardian from "../process/Guardian.js"
import * as Leftovers from "../process/Leftovers.js"
import * as RunFolders from "../process/RunFolders.js"

export const Options = Schema.Struct({
  dryRun: Field.toggle("Say what would be ended and removed"),
})
export type Options = typeof Options.Type

interface Run {
  readonly request_id: string
  readonly folder: string
  readonly owner_pid: number
}

interface Dead extends Run {
  /** Those that were still running. */
  readonly processes: ReadonlyArray<number>
  /** Absent in a dry run. */
  readonly cleanup?: Cleanup
}

export type Swept = Outcome<
  {
    readonly dry_run: boolean
    readonly swept: ReadonlyArray<Dead>
    /** An owner in another PID namespace, or on another machine, is `unknown`. */
    readonly left_alone: ReadonlyArray<Run & { readonly owner: "alive" | "unknown" }>
  },
  { readonly cleanup?: Cleanup }
>

declare module "../core/Errors.js" {
  interface PartialData extends Partial<Swept["data"]> {}
}

const grace = Duration.seconds(5)

const describe = ({ requestId, folder, owner }: RunFolders.Run): Run => ({
  request_id: requestId,
  folder,
  owner_pid: owner.pid,
})

export const run = Effect.fn("Sweep.run")(function* ({ dryRun = false }: Options) {
  const sweep = Effect.fnUntraced(function* (run: RunFolders.Run) {
    const processes = yield* Effect.mapError(Leftovers.processesOf(run), () =>
      Guardian.notClean(Cleanups.unreadableTable),
    )
    const dead: Dead = {
      ...describe(run),
      processes,
      ...(!dryRun && { cleanup: yield* Leftovers.clear(run, grace) }),
    }
    return dead
  })
  const [others, abandoned] = Arr.partition(yield* RunFolders.ofOthers, Leftovers.isAbandoned)
  const swept = yield* Effect.forEach(abandoned, sweep, { concurrency: 8 })
  const cleanup = Cleanups.combineAll(swept.map(({ cleanup }) => cleanup))
  const outcome: Swept = {
    lane: null,
    data: {
      dry_run: dryRun,
      swept,
      left_alone: others.map((run) => ({
        ...describe(run),
        owner: run.state === "alive" ? "alive" : "unknown",
      })),
    },
    evidence: { ...(cleanup && { cleanup }) },
  }
  const error = cleanup && Guardian.errorOf(cleanup)
  return error === undefined ? outcome : yield* withContext(error, outcome)
})
