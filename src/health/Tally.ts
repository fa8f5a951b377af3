// What the rows add up to, in whatever order they come. A failure is remembered only until a later success is seen,
// unless it is an incident.
import type { Entry } from "../ledger/Entry.js"
import * as Incident from "../ledger/Incident.js"
import * as Meaning from "../ledger/Meaning.js"

export interface Window {
  readonly from: number
  readonly now: number
}

/** A lane's failures of one cause. */
export interface Trail {
  times: Array<number>
  latest: Entry
}

export interface Lane {
  readonly provider: string
  /** In the window, as is `successes`. */
  attempts: number
  successes: number
  lastSuccess: number
  /** The failures since the last success. */
  readonly trails: Map<string, Trail>
  /** Every incident, whatever came after it. */
  readonly incidents: Map<string, Trail>
  passed: Incident.Passed
  /** The rows of spent quota whose `retry_at` is still ahead. */
  resets: Array<{ readonly time: number; readonly at: number }>
}

/** The most lanes and causes that are told apart. Past it, the file is hardly a ledger. */
export const maxTracked = 10_000

/** A broken lane repeats itself, so few texts stand for most rows. */
const remembering = (programs: ReadonlyArray<string>) => {
  const known = new Map<string, string>()
  return (entry: Entry): string => {
    if (entry.ours || entry.retryAt !== undefined || entry.stderrTail.length > 2000) {
      return Meaning.causeOf(entry, programs)
    }
    const key = `${entry.provider}\n${entry.status}\n${entry.reason}\n${entry.stderrTail}`
    const remembered = known.get(key)
    if (remembered !== undefined) return remembered
    if (known.size >= 1000) known.clear()
    const cause = Meaning.causeOf(entry, programs)
    known.set(key, cause)
    return cause
  }
}

/** Of two rows of the same millisecond, the same one must win whichever came first. */
const isLater = (a: Entry, b: Entry) =>
  a.time > b.time || (a.time === b.time && Meaning.wordsOf(a) > Meaning.wordsOf(b))

const extend = (trails: Map<string, Trail>, cause: string, entry: Entry) => {
  const trail = trails.get(cause) ?? { times: [], latest: entry }
  trails.set(cause, trail)
  trail.times.push(entry.time)
  if (isLater(entry, trail.latest)) trail.latest = entry
}

/** A success of the same millisecond is not known to be later. */
const isOpen = (lane: Lane, time: number) => time >= lane.lastSuccess

/** Cheap enough for every chunk: a trail that is cleared only in part waits for `settle`. */
const forget = (lane: Lane) => {
  for (const [cause, { latest }] of lane.trails)
    if (!isOpen(lane, latest.time)) lane.trails.delete(cause)
  if (!lane.trails.has("quota")) lane.resets = []
}

const settle = (lane: Lane): Lane => {
  const open = (time: number) => isOpen(lane, time)
  for (const trail of lane.trails.values())
    if (!trail.times.every(open)) trail.times = trail.times.filter(open)
  return { ...lane, resets: lane.resets.filter(({ time }) => open(time)) }
}

export const make = ({ from, now }: Window, programs: ReadonlyArray<string>) => {
  const lanes = new Map<string, Lane>()
  const causeOf = remembering(programs)
  let later = 0

  const laneOf = (provider: string): Lane => {
    const known = lanes.get(provider)
    if (known !== undefined) return known
    const lane: Lane = {
      provider,
      attempts: 0,
      successes: 0,
      lastSuccess: -Infinity,
      trails: new Map(),
      incidents: new Map(),
      passed: Incident.nonePassed,
      resets: [],
    }
    lanes.set(provider, lane)
    return lane
  }

  const addFailure = (lane: Lane, entry: Entry) => {
    const { time, retryAt } = entry
    if (time >= from) lane.attempts++
    if (!isOpen(lane, time)) return
    const cause = causeOf(entry)
    extend(lane.trails, cause, entry)
    if (cause === "quota" && retryAt !== undefined && retryAt > now)
      lane.resets.push({ time, at: retryAt })
  }

  return {
    /** Successes are taken first, which spares classifying the failures that they clear. */
    add: (entries: ReadonlyArray<Entry>): void => {
      const mended = new Set<Lane>()
      const others: Array<Entry> = []
      for (const entry of entries) {
        const isAboutLane = Meaning.isAboutLane(entry)
        // An `exec` with no lane is listed only for as long as its incident is a finding.
        if (
          Incident.isRecordedIn(entry) &&
          entry.time <= now &&
          (isAboutLane || entry.time >= from)
        ) {
          extend(laneOf(entry.provider).incidents, entry.reason, entry)
        }
        if (!isAboutLane) continue
        if (entry.time > now) later++
        else if (!Meaning.isSuccess(entry)) others.push(entry)
        else {
          const lane = laneOf(entry.provider)
          if (entry.time >= from) {
            lane.attempts++
            lane.successes++
          }
          lane.passed = Incident.withSuccess(lane.passed, entry)
          if (entry.time > lane.lastSuccess) mended.add(lane)
          lane.lastSuccess = Math.max(lane.lastSuccess, entry.time)
        }
      }
      mended.forEach(forget)
      for (const entry of others) {
        const lane = laneOf(entry.provider)
        const matters = entry.time >= from || isOpen(lane, entry.time)
        if (matters && Meaning.isFailure(entry, causeOf)) addFailure(lane, entry)
      }
    },
    isFull: (): boolean =>
      [...lanes.values()].reduce((sum, { trails }) => sum + 1 + trails.size, 0) > maxTracked,
    /** `later` counts the rows dated after `now`, which are left out. */
    result: () => ({ lanes: [...lanes.values()].map(settle), later }),
  }
}

export type Tally = ReturnType<typeof make>
