// Which processes belong to a run, judged by the variable that it hands down. Shared with the guardian.
import { key, type ProcStat } from "../core/ProcStat.js"

export const variable = "LANEKEEPER_REQUEST_ID"

export interface Row extends ProcStat {
  readonly uid: number | undefined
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
  /** Sessions that the run opened. Nothing else can join one. */
  readonly sessions: ReadonlySet<number>
}

export interface Found {
  readonly ours: ReadonlyArray<Row>
  /** They may be the run's, and cannot be read or are another user's: never signalled, and never called clean. */
  readonly doubtful: ReadonlyArray<Row>
  /** Process groups that hold nothing but the run's. */
  readonly groups: ReadonlyArray<number>
  readonly next: Search
}

/** `founders`, with whatever descends from them or shares a session that one of them leads. */
const withKin = (rows: ReadonlyArray<Row>, founders: ReadonlyArray<Row>): ReadonlySet<Row> => {
  const kin = new Set(founders)
  // The loop also visits what it adds.
  for (const { pid } of kin)
    for (const row of rows) if (row.parent === pid || row.session === pid) kin.add(row)
  return kin
}

export const find = (search: Search, table: ReadonlyArray<Row>): Found => {
  const marker = `${variable}=${search.requestId}`
  const young = table.filter((row) => row.start >= search.since)
  const isMarked = (row: Row) => row.uid === search.uid && row.environ?.split("\0").includes(marker)
  const kin = withKin(
    young,
    young.filter(
      (row) => search.known.has(key(row)) || search.sessions.has(row.session) || isMarked(row),
    ),
  )
  const ours = [...kin].filter((row) => row.uid === search.uid)

  // The run began in a new session, so nothing in an older one comes from it.
  const older = new Set(table.filter((row) => row.start < search.since).map((row) => row.session))
  const strangers = withKin(
    young,
    young.filter((row) => older.has(row.session)),
  )
  const isDoubtful = (row: Row) =>
    kin.has(row)
      ? row.uid !== search.uid
      : row.uid === search.uid && row.environ === undefined && !strangers.has(row)

  const isOurSession = (row: Row) => row.pid === row.session || search.sessions.has(row.session)
  const sessions = new Set([...kin].filter(isOurSession).map((row) => row.session))
  const members = new Set(ours)
  const shared = new Set(
    table.filter((row) => row.alive && !members.has(row)).map((row) => row.group),
  )
  return {
    ours,
    doubtful: young.filter((row) => row.alive && isDoubtful(row)),
    groups: [...new Set(ours.map((row) => row.group))].filter((group) => !shared.has(group)),
    next: { ...search, sessions, known: new Set([...search.known, ...ours.map(key)]) },
  }
}
