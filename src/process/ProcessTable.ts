// The service through which a sweep or a probe finds and ends processes. The guardian is a separate
// program, so it does not use this service.
import * as Context from "effect/Context"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Identity } from "../core/ProcStat.js"
import type { Signal } from "./Escalation.js"
import type { Row } from "./Marker.js"
import * as Processes from "./Processes.js"

/** The processes cannot be listed, so nothing can be shown to be gone. */
export class ProcessTableUnreadable extends Data.TaggedError("ProcessTableUnreadable") {}

/**
 * The machine's processes. A process is named by its pid and its start time, because a pid alone is
 * reused. Start times are compared with those that the guardian reads, so they must be in the
 * system's own unit: clock ticks since boot on Linux, and seconds since 1970 elsewhere.
 */
export class ProcessTable extends Context.Tag("lanekeeper/ProcessTable")<
  ProcessTable,
  {
    /**
     * Lists every process, zombies included. A row may leave out `uid` and `environ` if the process
     * started before `since`. It must fail rather than give a partial list, because a process that
     * is not listed counts as gone.
     */
    readonly read: (since: number) => Effect.Effect<ReadonlyArray<Row>, ProcessTableUnreadable>
    /** Says whether this very process still runs. A zombie does not. */
    readonly isAlive: (target: Identity) => Effect.Effect<boolean>
    /** Sends a signal. It does nothing if the process is gone, or its pid has passed to another. */
    readonly signal: (target: Identity, signal: Signal) => Effect.Effect<void>
    /** Sends SIGKILL to every process of a process group. It does nothing if there is none. */
    readonly killGroup: (group: number) => Effect.Effect<void>
  }
>() {
  /** Reads `/proc`, or runs `ps` on a system without it. */
  static readonly layer: Layer.Layer<ProcessTable> = Layer.succeed(ProcessTable, {
    read: (since) =>
      Effect.suspend(() => {
        const rows = Processes.bestReader().list(since)
        return rows === undefined ? Effect.fail(new ProcessTableUnreadable()) : Effect.succeed(rows)
      }),
    isAlive: ({ pid, start }) =>
      Effect.sync(() => {
        const stat = Processes.bestReader().stat(pid)
        return stat?.start === start && stat.alive
      }),
    signal: (target, signal) =>
      Effect.sync(() => Processes.signal(Processes.bestReader(), target, signal)),
    killGroup: (group) => Effect.sync(() => Processes.signalGroup(group, "SIGKILL")),
  })
}
