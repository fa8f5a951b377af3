// What our own ledger says of this turn.
import * as Path from "node:path"
import * as Entry from "../ledger/Entry.js"
import * as Incident from "../ledger/Incident.js"
import * as Meaning from "../ledger/Meaning.js"
import type { Member } from "../ledger/Roster.js"
import * as Backwards from "./Backwards.js"

export interface Fault {
  readonly entry: Entry.Entry
  readonly cause: string
  /** It was called from the session's folder. Otherwise it may be another session's. */
  readonly here: boolean
}

export interface LaneRecord {
  /** The last one here, else the last one anywhere. An incident comes before any other fault. */
  readonly fault: Fault | undefined
  /** The first row here that is no success, whatever its cause. */
  readonly firstMiss: number
  readonly lastSuccess: number
  readonly passed: Incident.Passed
}

const blank: LaneRecord = {
  fault: undefined,
  firstMiss: Infinity,
  lastSuccess: -Infinity,
  passed: Incident.nonePassed,
}

/** The ledger shows that the lane failed, and no success after that, or after an incident no proof. */
export const isUnrepaired = (
  lane: Member,
  { fault, firstMiss, lastSuccess, passed }: LaneRecord = blank,
): boolean => {
  if (fault !== undefined && Incident.isIncident(fault.cause)) {
    const proof = Incident.proofNeeded(lane, fault.cause)
    return proof !== undefined && passed[proof] <= fault.entry.time
  }
  const failed = fault?.entry.time ?? firstMiss
  return Number.isFinite(failed) && lastSuccess <= failed
}

/** The ledger shows the lane at work, and no fault of it. */
export const isSound = ({ fault, lastSuccess }: LaneRecord): boolean =>
  fault === undefined && Number.isFinite(lastSuccess)

export type Record = ReadonlyMap<string, LaneRecord>

/** Rows are appended as runs end, so they are nearly in order. After this many old ones, the turn's are all found. */
const patience = 200

/** The rows since `began`, from the ledger's end. */
export function* rowsSince(fd: number, began: number): Generator<Entry.Entry> {
  let older = 0
  for (const { bytes } of Backwards.lines(fd, Entry.maxLength)) {
    const entry = Entry.parse(bytes.toString())
    if (entry !== undefined && entry.time >= began) {
      older = 0
      yield entry
    } else if (++older >= patience) return
  }
}

const isWithin = (folder: string, path: string) => {
  const way = Path.relative(folder, path)
  return Path.isAbsolute(path) && !Path.isAbsolute(way) && way.split(Path.sep)[0] !== ".."
}

const outranks = (a: Fault, b: Fault) => {
  if (a.here !== b.here) return a.here
  const isIncident = Incident.isIncident(a.cause)
  return isIncident === Incident.isIncident(b.cause) ? a.entry.time > b.entry.time : isIncident
}

export const of = (
  entries: Iterable<Entry.Entry>,
  folders: ReadonlyArray<string>,
  programs: ReadonlyArray<string>,
): Record => {
  const add = (known: LaneRecord, entry: Entry.Entry): LaneRecord => {
    if (Meaning.isSuccess(entry)) {
      const passed = Incident.withSuccess(known.passed, entry)
      return { ...known, passed, lastSuccess: Math.max(known.lastSuccess, entry.time) }
    }
    const here = folders.some((folder) => isWithin(folder, entry.cwd))
    const cause = Meaning.causeOf(entry, programs)
    const fault = { entry, cause, here }
    const isFault = cause !== Meaning.ordinary && Meaning.isFailure(entry, () => cause)
    return {
      ...known,
      ...(here && { firstMiss: Math.min(known.firstMiss, entry.time) }),
      ...(isFault && (known.fault === undefined || outranks(fault, known.fault)) && { fault }),
    }
  }
  const record = new Map<string, LaneRecord>()
  for (const entry of entries) {
    if (!Meaning.isAboutLane(entry) && !Incident.isRecordedIn(entry)) continue
    record.set(entry.provider, add(record.get(entry.provider) ?? blank, entry))
  }
  return record
}
