import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Identity } from "../core/ProcStat.js"
import type { Signal } from "./Escalation.js"
import type { Row } from "./Marker.js"
import * as Proc from "./Proc.js"
import * as Tables from "./Tables.js"

export class ProcessTable extends Context.Tag("lanekeeper/ProcessTable")<
  ProcessTable,
  {
    /** Every process, in full for those that started at tick `since` or later. */
    readonly read: (since: number) => Effect.Effect<ReadonlyArray<Row>, "unreadable">
    readonly isAlive: (target: Identity) => Effect.Effect<boolean>
    /** Does nothing when the pid now belongs to another process. */
    readonly signal: (target: Identity, signal: Signal) => Effect.Effect<void>
    readonly killGroup: (group: number) => Effect.Effect<void>
  }
>() {
  static readonly layer: Layer.Layer<ProcessTable> = Layer.succeed(ProcessTable, {
    read: (since) =>
      Effect.suspend(() =>
        Effect.mapError(
          Effect.fromNullable(Tables.best().read(since)),
          () => "unreadable" as const,
        ),
      ),
    isAlive: ({ pid, start }) =>
      Effect.sync(() => {
        const stat = Tables.best().stat(pid)
        return stat?.start === start && stat.alive
      }),
    signal: (target, signal) => Effect.sync(() => Tables.signal(Tables.best(), target, signal)),
    killGroup: (group) => Effect.sync(() => Proc.signalGroup(group, "SIGKILL")),
  })
}
