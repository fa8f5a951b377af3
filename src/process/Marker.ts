// Which processes belong to a run, judged by the variable that it hands down. Shared with the guardian.
import { key, type ProcStat } from "../core/ProcStat.js"

export const variable = "LANEKEEPER_REQUEST_ID"

export interface Row extends ProcStat {
  readonly uid: number
  /** NUL-separated, as the kernel gives it. `undefined` when it cannot be read. */
  readonly environ: string | undefined
}

export interface Search {
  readonly requestId: string
  readonly uid: number | undefined
  /** The baseline: a process that started before this tick cannot be the run's, readable or not. */
  readonly since: number
  /** Identities already seen to be the run's. They stay so when they erase the marker. */
  readonly known: ReadonlySet<string>
}

export interface Found {
  readonly ours: ReadonlyArray<Row>
  /** They appeared during the run and cannot be read: never signalled, and never called clean. */
  readonly doubtful: ReadonlyArray<Row>
  readonly next: Search
}

export const find = (search: Search, table: ReadonlyArray<Row>): Found => {
  const marker = `${variable}=${search.requestId}`
  const isOurs = (row: Row) => search.known.has(key(row)) || row.environ?.split("\0").includes(marker) === true
  const candidates = table.filter((row) => row.uid === search.uid && row.start >= search.since)
  const ours = candidates.filter(isOurs)
  return {
    ours,
    doubtful: candidates.filter((row) => row.alive && row.environ === undefined && !isOurs(row)),
    next: { ...search, known: new Set([...search.known, ...ours.map(key)]) },
  }
}
