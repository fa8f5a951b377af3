import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Identity } from "../core/ProcStat.js"
import type { Signal } from "./Escalation.js"
import type { Row } from "./Marker.js"
import * as Proc from "./Proc.js"

export class ProcessTable extends Context.Tag("lanekeeper/ProcessTable")<
  ProcessTable,
  {
    /** At least every process that started at tick `since` or later. Fails where the table cannot be read. */
    readonly read: (since: number) => Effect.Effect<ReadonlyArray<Row>, "unreadable">
    /** Does nothing when the pid now belongs to another process. */
    readonly signal: (target: Identity, signal: Signal) => Effect.Effect<void>
  }
>() {
  static readonly layer = Layer.succeed(ProcessTable, {
    read: (since) =>
      Effect.suspend(() => Effect.mapError(Effect.fromNullable(Proc.table(since)), () => "unreadable" as const)),
    signal: (target, signal) => Effect.sync(() => Proc.signal(target, signal)),
  })
}
