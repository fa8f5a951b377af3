// What our own ledger says about each lane since the turn began.
import * as Path from "node:path"
import * as Causes from "../ledger/Causes.js"
import * as Entry from "../ledger/Entry.js"
import type { KnownLane } from "../ledger/KnownLanes.js"
import * as FileTail from "./FileTail.js"

/** A failed row whose cause is known. */
export interface RecordedFault {
  readonly entry: Entry.Entry
  readonly cause: Causes.KnownCause
  /** Whether it ran in the session's folder. If not, it may belong to another session. */
  readonly isInSession: boolean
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

/** The activity of each lane that has a row in this turn, by the lane's name. */
export type TurnLedger = ReadonlyMap<string, LaneActivity>

export interface Session {
  /** The start of the turn, in epoch milliseconds. */
  readonly since: number
  /** The folders that the session works in. */
  readonly folders: ReadonlyArray<string>
  /** The programs whose absence is a lane's fault. */
  readonly programs: ReadonlyArray<string>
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

const addNonSuccess = (
  activity: LaneActivity,
  entry: Entry.Entry,
  session: Session,
): LaneActivity => {
  const isInSession = session.folders.some((folder) => isWithin(folder, entry.cwd))
  const firstNonSuccess = isInSession
    ? Math.min(activity.firstNonSuccess, entry.time)
    : activity.firstNonSuccess

  const cause = Causes.causeOf(entry, session.programs)
  if (cause === Causes.unexplained || !Causes.isFailedAttempt(entry, () => cause)) {
    return { ...activity, firstNonSuccess }
  }
  const newFault = { entry, cause, isInSession }
  const fault = mattersMore(newFault, activity.fault) ? newFault : activity.fault
  return { ...activity, firstNonSuccess, fault }
}

export const read = (fd: number, session: Session): TurnLedger => {
  const ledger = new Map<string, LaneActivity>()
  for (const entry of entriesSince(fd, session.since)) {
    // An `exec` without a lane counts only if it had an incident.
    if (!Entry.isAboutLane(entry) && Causes.incidentOf(entry) === undefined) continue
    const before = ledger.get(entry.provider) ?? noActivity
    const after = Entry.isSuccess(entry)
      ? addSuccess(before, entry)
      : addNonSuccess(before, entry, session)
    ledger.set(entry.provider, after)
  }
  return ledger
}

/** Whether the lane failed and has not succeeded since. An incident needs its check to pass. */
export const isUnrepaired = (ledger: TurnLedger, lane: KnownLane): boolean => {
  const { fault, firstNonSuccess, lastSuccess, lastPassed } = ledger.get(lane.name) ?? noActivity
  if (fault !== undefined && Causes.isIncident(fault.cause)) {
    const check = Causes.closingCheck(lane, fault.cause)
    return check !== undefined && lastPassed[check] <= fault.entry.time
  }
  const failedAt = fault?.entry.time ?? firstNonSuccess
  return Number.isFinite(failedAt) && lastSuccess <= failedAt
}

/** The names of the lanes that succeeded in this turn and had no fault. */
export const workingLanes = (ledger: TurnLedger): ReadonlyArray<string> =>
  [...ledger]
    .filter(([, { fault, lastSuccess }]) => fault === undefined && Number.isFinite(lastSuccess))
    .map(([name]) => name)
