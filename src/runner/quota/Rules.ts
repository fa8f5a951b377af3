// The pure rules about a lane's quota: when a reading is stale, and when it stops the lane.
import * as Quota from "../../core/Quota.js"
import type { Lane } from "../../lanes/Lane.js"
import type { KnownQuota } from "../../state/Stores.js"

/** A person may be using the same account, so a reading ages even when the lane is idle. */
const maxAgeMillis = 5 * 60_000

/** The vendors limit the query, so one that has failed is not repeated at once. */
const retryMillis = 60_000

const maxRunsPerReading = 10

/** A lane without a `reserve` is low on quota below this share. */
const usualLowShare = 0.1

/** The windows of a reading that limit this model now. */
export const windowsFor = (
  { kind }: Lane,
  reading: Quota.Reading,
  model: string | undefined,
  now: number,
): ReadonlyArray<Quota.Window> =>
  Quota.currentWindows(reading, now).filter((window) => kind.quota?.limits?.(window, model) ?? true)

export const below = (
  share: number,
  windows: ReadonlyArray<Quota.Window>,
): ReadonlyArray<Quota.Window> => windows.filter(({ remaining }) => remaining < share)

export const lowShareOf = ({ settings }: Lane): number => settings.reserve || usualLowShare

/** The lane is usable again when the last of these windows has been reset. */
export const lastReset = (windows: ReadonlyArray<Quota.Window>): number | undefined => {
  const times = windows.flatMap(({ resets_at }) => resets_at?.getTime() ?? [])
  return times.length > 0 ? Math.max(...times) : undefined
}

/** The CLIs round to a whole percent, so the last one may be spent already. */
export const showsQuotaLeft = (windows: ReadonlyArray<Quota.Window>): boolean =>
  windows.length > 0 && windows.every(({ remaining }) => remaining > 0.01)

/** Paid use ends when a spent window is reset. Without one, it is believed while it is fresh. */
export const isOnOverage = ({ reading, read_at }: KnownQuota, now: number): boolean => {
  if (!reading?.overage || read_at === undefined) return false
  const endsAt = lastReset(below(0.01, reading.windows)) ?? read_at.getTime() + maxAgeMillis
  return now < endsAt
}

export const isStale = ({ kind }: Lane, known: KnownQuota | undefined, now: number): boolean => {
  if (known === undefined) return true
  const { reading, read_at, failed_at, runs, runs_allowed } = known
  if (failed_at !== undefined) return Math.abs(now - failed_at.getTime()) >= retryMillis
  if (reading === undefined || read_at === undefined) return true
  const hasBeenReset = reading.windows.some(
    ({ resets_at }) => resets_at && resets_at > read_at && resets_at.getTime() <= now,
  )
  const isBehindRuns = !kind.quota?.comesWithRuns && runs >= runs_allowed
  return hasBeenReset || isBehindRuns || Math.abs(now - read_at.getTime()) >= maxAgeMillis
}

/**
 * How many runs may start before the next reading: those that would use half of what is left above
 * the reserve, at the pace since the last reading. The pace includes the CLIs' rounding.
 */
export const runsAllowed = (
  { settings: { reserve = 0 } }: Lane,
  before: KnownQuota | undefined,
  { windows }: Quota.Reading,
): number => {
  const counts = windows.map(({ name, remaining }) => {
    const earlier = before?.reading?.windows.find((window) => window.name === name)
    if (before === undefined || earlier === undefined || earlier.remaining < remaining) return 1
    const pace = (earlier.remaining - remaining + 0.01) / Math.max(before.runs, 1)
    // Few runs say little about the pace, so the count at most doubles.
    return Math.min(Math.floor((remaining - reserve) / 2 / pace), before.runs * 2)
  })
  return Math.max(1, Math.min(maxRunsPerReading, ...counts))
}
