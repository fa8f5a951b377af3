// Decides which processes belong to a run where no subreaper can say. Every child gets a marker, a
// variable that holds the run's id, and its descendants inherit it. The guardian shares this file,
// so it is free of Effect.
import { key, type ProcStat } from "../core/ProcStat.js"

export const variable = "LANEKEEPER_REQUEST_ID"

/** One process in the process table. */
export interface Row extends ProcStat {
  readonly uid: number | undefined
  /** Its variables with a NUL between them, or `undefined` if they cannot be read. */
  readonly environ: string | undefined
}

/** What is known of a run's processes before a reading of the table. */
export interface Search {
  readonly requestId: string
  readonly uid: number | undefined
  /** A process that started before this time cannot be the run's, whether readable or not. */
  readonly since: number
  /** The keys of processes already seen to be the run's. They stay so if they erase the marker. */
  readonly known: ReadonlySet<string>
  /** The sessions that the run opened. No other process can join one. */
  readonly sessions: ReadonlySet<number>
}

export interface Found {
  readonly ours: ReadonlyArray<Row>
  /**
   * These may be the run's, but they cannot be read or are another user's. We never signal them,
   * and never call a run clean while there is one.
   */
  readonly uncertain: ReadonlyArray<Row>
  /** The process groups that hold nothing but the run's processes. */
  readonly groups: ReadonlyArray<number>
  /** The search for the next reading, with what this one has shown. */
  readonly next: Search
}

type Rows = ReadonlyArray<Row>

/** Gives `roots`, with whatever descends from them or is in a session that one of them leads. */
const withDescendants = (roots: Rows, candidates: Rows): ReadonlySet<Row> => {
  const related = new Set(roots)
  // The loop also visits what it adds.
  for (const { pid } of related) {
    for (const row of candidates) {
      if (row.parent === pid || row.session === pid) related.add(row)
    }
  }
  return related
}

/** Finds the processes that come from the run, whichever user they run as. */
const relatedToRun = (search: Search, recent: Rows): ReadonlySet<Row> => {
  const marker = `${variable}=${search.requestId}`
  const isMarked = (row: Row) => row.uid === search.uid && row.environ?.split("\0").includes(marker)
  const roots = recent.filter(
    (row) => search.known.has(key(row)) || search.sessions.has(row.session) || isMarked(row),
  )
  return withDescendants(roots, recent)
}

/** The run began in a new session, so nothing in an older session comes from it. */
const fromOlderSessions = (search: Search, table: Rows, recent: Rows): ReadonlySet<Row> => {
  const older = table.filter((row) => row.start < search.since)
  const olderSessions = new Set(older.map((row) => row.session))
  const roots = recent.filter((row) => olderSessions.has(row.session))
  return withDescendants(roots, recent)
}

const exclusiveGroups = (ours: Rows, table: Rows): ReadonlyArray<number> => {
  const members = new Set(ours)
  const others = table.filter((row) => row.alive && !members.has(row))
  const groupsOfOthers = new Set(others.map((row) => row.group))
  const ourGroups = new Set(ours.map((row) => row.group))
  return [...ourGroups].filter((group) => !groupsOfOthers.has(group))
}

/** Finds the run's processes in one reading of the process table. */
export const find = (search: Search, table: Rows): Found => {
  const recent = table.filter((row) => row.start >= search.since)
  const related = relatedToRun(search, recent)
  const ours = [...related].filter((row) => row.uid === search.uid)

  const unrelated = fromOlderSessions(search, table, recent)
  const isUncertain = (row: Row) => {
    if (related.has(row)) return row.uid !== search.uid
    return row.uid === search.uid && row.environ === undefined && !unrelated.has(row)
  }

  const isInOurSession = (row: Row) => row.pid === row.session || search.sessions.has(row.session)
  const sessions = new Set([...related].filter(isInOurSession).map((row) => row.session))
  const known = new Set([...search.known, ...ours.map(key)])
  return {
    ours,
    uncertain: recent.filter((row) => row.alive && isUncertain(row)),
    groups: exclusiveGroups(ours, table),
    next: { ...search, sessions, known },
  }
}
