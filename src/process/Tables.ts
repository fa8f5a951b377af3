// The two ways to read the process table. Shared with the guardian, so free of Effect.
import * as ProcStat from "../core/ProcStat.js"
import { orUndefined } from "../core/Try.js"
import type { Signal } from "./Escalation.js"
import type { Row } from "./Marker.js"
import * as Proc from "./Proc.js"
import * as Ps from "./Ps.js"

export interface Table {
  /** Every process, in full for those that started at `since` or later. `undefined` when it cannot be read. */
  readonly read: (since: number) => ReadonlyArray<Row> | undefined
  readonly stat: (pid: number) => ProcStat.ProcStat | undefined
}

export const proc: Table = { read: Proc.table, stat: ProcStat.read }

export const ps: Table = { read: Ps.table, stat: Ps.stat }

export const best = (): Table => (ProcStat.read(process.pid) === undefined ? ps : proc)

/** Signals a process, unless its pid has passed to another since it was read. */
export const signal = (table: Table, target: ProcStat.Identity, name: Signal): void => {
  if (table.stat(target.pid)?.start === target.start)
    orUndefined(() => process.kill(target.pid, name))
}
