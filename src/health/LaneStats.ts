// Adds up ledger rows for each lane, in whatever order they come. To bound memory, a failure is
// kept only until a later success is seen, unless it is an incident. This code runs on every row,
// so it mutates its counters in place.
import * as Causes from "../ledger/Causes.js"
import { type Entry, failureText, isAboutLane, isSuccess } from "../ledger/Entry.js"
import * as KnownLanes from "../ledger/KnownLanes.js"

/** The period that is judged, in epoch milliseconds. */
export interface Window {
  readonly from: number
  readonly now: number
}

/** A lane's failures that have one cause. */
export interface FailureGroup<Cause extends Causes.Cause = Causes.Cause> {
  readonly cause: Cause
  times: Array<number>
  latest: Entry
}

export interface LaneStats {
  /** One of the spellings of the lane's name in its rows. */
  provider: string
  /** The number of attempts in the window. */
  attempts: number
  /** The number of successes in the window. */
  successes: number
  /** This is `-Infinity` if the lane has never succeeded. */
  lastSuccess: number
  lastPassed: Causes.LastPassed
  /** The failures since the last success. */
  readonly failures: Map<Causes.Cause, FailureGroup>
  /** Every incident, whatever came after it. */
  readonly incidents: Map<Causes.Incident, FailureGroup<Causes.Incident>>
  /** The quota failures whose `retry_at` is still ahead. */
  quotaResets: Array<{ readonly failedAt: number; readonly resetsAt: number }>
}

/** The most lanes and causes that are counted. A file with more is unlikely to be a ledger. */
export const maxTracked = 10_000

const emptyStats = (provider: string): LaneStats => ({
  provider,
  attempts: 0,
  successes: 0,
  lastSuccess: -Infinity,
  lastPassed: Causes.neverPassed,
  failures: new Map(),
  incidents: new Map(),
  quotaResets: [],
})

const maxCachedCauses = 1000
const maxCachedTextLength = 2000

/** Caches `causeOf`. A broken lane repeats its error, so a few texts stand for most rows. */
const cachedCauseOf = (programs: ReadonlyArray<string>): ((entry: Entry) => Causes.RowCause) => {
  const cache = new Map<string, Causes.RowCause>()
  return (entry) => {
    const { ours, retryAt, provider, status, reason, stderrTail } = entry
    // Our own rows name their cause, and the cause of a row with `retry_at` depends on its times.
    const isCacheable = !ours && retryAt === undefined && stderrTail.length <= maxCachedTextLength
    if (!isCacheable) return Causes.causeOf(entry, programs)

    const key = `${provider}\n${status}\n${entry.signedOut}\n${reason}\n${stderrTail}`
    const cached = cache.get(key)
    if (cached !== undefined) return cached
    if (cache.size >= maxCachedCauses) cache.clear()
    const cause = Causes.causeOf(entry, programs)
    cache.set(key, cause)
    return cause
  }
}

/** The text breaks a tie, so that the result does not depend on the order of the rows. */
const isLater = (a: Entry, b: Entry): boolean =>
  a.time > b.time || (a.time === b.time && failureText(a) > failureText(b))

const addToGroup = <Cause extends Causes.Cause>(
  groups: Map<Cause, FailureGroup<Cause>>,
  cause: Cause,
  entry: Entry,
): void => {
  const group = groups.get(cause) ?? { cause, times: [], latest: entry }
  groups.set(cause, group)
  group.times.push(entry.time)
  if (isLater(entry, group.latest)) group.latest = entry
}

/** A success in the same millisecond is not known to be later, so it does not clear a failure. */
const isSinceLastSuccess = (lane: LaneStats, time: number): boolean => time >= lane.lastSuccess

/** Drops the groups that a success has wholly cleared. This is cheap enough for every chunk. */
const dropClearedGroups = (lane: LaneStats): void => {
  for (const { cause, latest } of lane.failures.values()) {
    if (!isSinceLastSuccess(lane, latest.time)) lane.failures.delete(cause)
  }
  if (!lane.failures.has("quota")) lane.quotaResets = []
}

/** Drops the cleared failures from the groups that remain. This is slow, so it is done once. */
const dropClearedFailures = (lane: LaneStats): void => {
  const isOpen = (time: number) => isSinceLastSuccess(lane, time)
  for (const group of lane.failures.values()) {
    if (!group.times.every(isOpen)) group.times = group.times.filter(isOpen)
  }
  lane.quotaResets = lane.quotaResets.filter(({ failedAt }) => isOpen(failedAt))
}

export interface Totals {
  readonly lanes: ReadonlyArray<LaneStats>
  /** The number of rows that are dated after `now`, and were left out. */
  readonly laterRows: number
}

/** Takes rows in chunks, and gives the totals at the end. */
export class Aggregator {
  private readonly window: Window
  private readonly causeOf: (entry: Entry) => Causes.RowCause
  private readonly known: KnownLanes.KnownLanes
  private readonly lanes = new Map<string, LaneStats>()
  private readonly bySpelling = new Map<string, LaneStats>()
  private laterRows = 0

  constructor(window: Window, known: KnownLanes.KnownLanes) {
    this.window = window
    this.known = known
    this.causeOf = cachedCauseOf(KnownLanes.programs(known))
  }

  /** The successes are added first, so that old failures which they clear need no classifying. */
  add(entries: ReadonlyArray<Entry>): void {
    const withNewSuccess = new Set<LaneStats>()
    const unsuccessful: Array<Entry> = []
    for (const entry of entries) {
      this.addIfIncident(entry)
      if (!isAboutLane(entry)) continue
      if (entry.time > this.window.now) this.laterRows++
      else if (isSuccess(entry)) this.addSuccess(entry, withNewSuccess)
      else unsuccessful.push(entry)
    }
    for (const lane of withNewSuccess) dropClearedGroups(lane)
    for (const entry of unsuccessful) this.addIfFailure(entry)
  }

  isOverLimit(): boolean {
    let tracked = this.bySpelling.size
    for (const lane of this.lanes.values()) tracked += lane.failures.size
    return tracked > maxTracked
  }

  totals(): Totals {
    const lanes = [...this.lanes.values()]
    for (const lane of lanes) dropClearedFailures(lane)
    return { lanes, laterRows: this.laterRows }
  }

  private statsOf(provider: string): LaneStats {
    const seen = this.bySpelling.get(provider)
    if (seen !== undefined) return seen
    const key = KnownLanes.keyOf(this.known, provider)
    const lane = this.lanes.get(key) ?? emptyStats(provider)
    this.lanes.set(key, lane)
    this.bySpelling.set(provider, lane)
    // The greatest spelling is kept, so that the result does not depend on the order of the rows.
    if (provider > lane.provider) lane.provider = provider
    return lane
  }

  private addIfIncident(entry: Entry): void {
    const incident = Causes.incidentOf(entry)
    if (incident === undefined || entry.time > this.window.now) return
    // An `exec` without a lane is listed only while its incident is in the window.
    if (!isAboutLane(entry) && entry.time < this.window.from) return
    addToGroup(this.statsOf(entry.provider).incidents, incident, entry)
  }

  private addSuccess(entry: Entry, withNewSuccess: Set<LaneStats>): void {
    const lane = this.statsOf(entry.provider)
    if (entry.time >= this.window.from) {
      lane.attempts++
      lane.successes++
    }
    lane.lastPassed = Causes.updateLastPassed(lane.lastPassed, entry)
    if (entry.time > lane.lastSuccess) {
      lane.lastSuccess = entry.time
      withNewSuccess.add(lane)
    }
  }

  private addIfFailure(entry: Entry): void {
    const { provider, time, retryAt } = entry
    const lane = this.statsOf(provider)
    const isInWindow = time >= this.window.from
    const isOpen = isSinceLastSuccess(lane, time)
    if (!isInWindow && !isOpen) return
    // A cleared failure adds only to the count of attempts, so its cause is seldom needed.
    if (!isOpen && Causes.surelyCounts(entry)) {
      lane.attempts++
      return
    }
    const cause = this.causeOf(entry)
    if (!Causes.countsAgainstLane(entry, cause)) return

    if (isInWindow) lane.attempts++
    if (!isOpen) return
    addToGroup(lane.failures, cause, entry)
    if (cause === "quota" && retryAt !== undefined && retryAt > this.window.now) {
      lane.quotaResets.push({ failedAt: time, resetsAt: retryAt })
    }
  }
}
