// What our own ledger says about each lane since the turn began.
import * as Path from "node:path"
import * as Causes from "../ledger/Causes.js"
import * as Entry from "../ledger/Entry.js"
import * as KnownLanes from "../ledger/KnownLanes.js"
import * as FileTail from "./FileTail.js"

/** A row of the turn, with what it means. */
export interface Row {
  readonly entry: Entry.Entry
  /** The lane's name as `KnownLanes.keyOf` gives it. */
  readonly lane: string
  /** It is absent for a success. */
  readonly cause: Causes.RowCause | undefined
  /** Whether it ran in the session's folder. If not, it may belong to another session. */
  readonly isInSession: boolean
}

/** A failed row whose cause is known. */
export interface RecordedFault extends Row {
  readonly cause: Causes.KnownCause
}

export interface LaneActivity {
  /** The fault that matters most, as `mattersMore` ranks them. */
  readonly fault: RecordedFault | undefined
  /** The time of the first row in the session's folder that is not a success, or `Infinity`. */
  readonly firstNonSuccess: number
  /** The time of the last success in any folder, or `-Infinity`. */
  readonly lastSuccess: number
  readonly lastPassed: Causes.LastPassed
}

/** The activity of each lane that has a row in this turn, by `Row.lane`. */
export type TurnLedger = ReadonlyMap<string, LaneActivity>

export interface Session {
  /** The start of the turn, in epoch milliseconds. */
  readonly since: number
  /** The folders that the session works in. */
  readonly folders: ReadonlyArray<string>
  readonly lanes: KnownLanes.KnownLanes
}

const noActivity: LaneActivity = {
  fault: undefined,
  firstNonSuccess: Infinity,
  lastSuccess: -Infinity,
  lastPassed: Causes.neverPassed,
}

/**
 * Rows are appended as runs end, so they are only nearly in order. The search stops once it has met
 * this many older rows in a row.
 */
const maxOlderRows = 200

function* entriesSince(fd: number, since: number): Generator<Entry.Entry> {
  let olderRows = 0
  for (const { bytes } of FileTail.linesFromEnd(fd, Entry.maxLength)) {
    const entry = Entry.parse(bytes.toString())
    if (entry !== undefined && entry.time >= since) {
      olderRows = 0
      yield entry
    } else {
      olderRows++
      if (olderRows >= maxOlderRows) return
    }
  }
}

const isWithin = (folder: string, path: string): boolean => {
  const relative = Path.relative(folder, path)
  const leavesFolder = Path.isAbsolute(relative) || relative.split(Path.sep)[0] === ".."
  return Path.isAbsolute(path) && !leavesFolder
}

export const read = (fd: number, { since, folders, lanes }: Session): ReadonlyArray<Row> => {
  const programs = KnownLanes.programs(lanes)
  // An `exec` without a lane counts only if it had an incident.
  const entries = Array.from(entriesSince(fd, since)).filter(
    (entry) => Entry.isAboutLane(entry) || Causes.incidentOf(entry) !== undefined,
  )
  const rows = entries.map((entry) => ({
    entry,
    lane: KnownLanes.keyOf(lanes, entry.provider),
    cause: Entry.isSuccess(entry) ? undefined : Causes.causeOf(entry, programs),
    isInSession: folders.some((folder) => isWithin(folder, entry.cwd)),
  }))
  return rows.filter(({ cause }) => cause !== Causes.inputFault)
}

/** A fault of this session comes first, then an incident, and then the later fault. */
const mattersMore = (a: RecordedFault, b: RecordedFault | undefined): boolean => {
  if (b === undefined) return true
  if (a.isInSession !== b.isInSession) return a.isInSession
  const isIncident = Causes.isIncident(a.cause)
  if (isIncident !== Causes.isIncident(b.cause)) return isIncident
  return a.entry.time > b.entry.time
}

const addSuccess = (activity: LaneActivity, entry: Entry.Entry): LaneActivity => ({
  ...activity,
  lastSuccess: Math.max(activity.lastSuccess, entry.time),
  lastPassed: Causes.updateLastPassed(activity.lastPassed, entry),
})

const faultOf = (row: Row): RecordedFault | undefined => {
  const { entry, cause } = row
  if (cause === undefined || cause === Causes.unexplained) return undefined
  return Causes.countsAgainstLane(entry, cause) ? { ...row, cause } : undefined
}

const addNonSuccess = (activity: LaneActivity, row: Row): LaneActivity => {
  const firstNonSuccess = row.isInSession
    ? Math.min(activity.firstNonSuccess, row.entry.time)
    : activity.firstNonSuccess
  const newFault = faultOf(row)
  const fault = newFault && mattersMore(newFault, activity.fault) ? newFault : activity.fault
  return { ...activity, firstNonSuccess, fault }
}

export const summarize = (rows: ReadonlyArray<Row>): TurnLedger => {
  const ledger = new Map<string, LaneActivity>()
  for (const row of rows) {
    const before = ledger.get(row.lane) ?? noActivity
    const after =
      row.cause === undefined ? addSuccess(before, row.entry) : addNonSuccess(before, row)
    ledger.set(row.lane, after)
  }
  return ledger
}

/** Whether the lane has since succeeded or, after an incident, passed the check that closes it. */
const isCleared = (
  { lane, entry, cause }: RecordedFault,
  ledger: TurnLedger,
  lanes: KnownLanes.KnownLanes,
): boolean => {
  const { lastSuccess, lastPassed } = ledger.get(lane) ?? noActivity
  if (!Causes.isIncident(cause)) return lastSuccess > entry.time
  const check = Causes.closingCheck(KnownLanes.get(lanes, lane), cause)
  return check !== undefined && lastPassed[check] > entry.time
}

export const dropCleared = (
  rows: ReadonlyArray<Row>,
  lanes: KnownLanes.KnownLanes,
): ReadonlyArray<Row> => {
  const ledger = summarize(rows)
  return rows.filter((row) => {
    const fault = faultOf(row)
    return fault === undefined || !isCleared(fault, ledger, lanes)
  })
}

/** Whether the lane failed, and the ledger lacks a proof of its repair that it could have. */
export const isUnrepaired = (
  ledger: TurnLedger,
  lanes: KnownLanes.KnownLanes,
  name: string,
): boolean => {
  const activity = ledger.get(KnownLanes.keyOf(lanes, name)) ?? noActivity
  const { fault, firstNonSuccess, lastSuccess } = activity
  if (fault === undefined) return Number.isFinite(firstNonSuccess) && lastSuccess <= firstNonSuccess
  const canBeProved = !Causes.isIncident(fault.cause) || KnownLanes.get(lanes, name).runnable
  return canBeProved && !isCleared(fault, ledger, lanes)
}

/** The names of the lanes that succeeded in this turn and had no fault. */
export const workingLanes = (ledger: TurnLedger): ReadonlyArray<string> =>
  [...ledger]
    .filter(([, { fault, lastSuccess }]) => fault === undefined && Number.isFinite(lastSuccess))
    .map(([name]) => name)
