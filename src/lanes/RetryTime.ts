// Reads from an error text when the server says to come back. A server may give a delay, an instant
// or a time of day. The gate bundles this file, so it must not import Effect.
import * as TimeText from "../core/TimeText.js"
import { orUndefined } from "../core/Try.js"

/** When and where a text was printed. */
export interface Moment {
  /** The time in epoch milliseconds. Without it, only a delay can be read. */
  readonly now?: number | undefined
  /** The printing program's `TZ`, which applies to a time of day that names no zone. */
  readonly zone?: string | undefined
}

const second = 1000
const minute = 60 * second
const day = 1440 * minute

const retryWords = "(?:resets?|try again|retry)"
const count = String.raw`\d{1,12}(?:\.\d{1,12})?`
const unit =
  "(?:milliseconds?|ms|d(?:ays?)?|h(?:(?:ou)?rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)(?![a-z])"

const delayWithUnits = new RegExp(
  String.raw`(?:${retryWords} (?:in|after):? (?:about |~)?|(?:quotaResetDelay|retryDelay)\W{1,6})((?:${count} ?${unit}(?:,? (?:and )?)?){1,5})`,
  "i",
)

const delayInSeconds = new RegExp(
  String.raw`(?:retry[-_]after(?:_seconds)?|resets_in_seconds)\W{1,6}(${count})(?![\d-])`,
  "i",
)

const abbreviateUnit = (word: string): string => (/^m(s|il)/.test(word) ? "ms" : word.charAt(0))

/** The milliseconds of a delay such as "try again in 2 hours and 5 minutes". */
const parseDelay = (text: string): number | undefined => {
  if (/try again in (?:less than )?a minute/i.test(text)) return minute
  const match = delayWithUnits.exec(text) ?? delayInSeconds.exec(text)
  const delay = match?.[1]?.toLowerCase()
  if (delay === undefined) return undefined
  const withoutSeparators = delay.replace(/and|[ ,]/g, "")
  return TimeText.durationMillis(withoutSeparators.replace(/[a-z]+/g, abbreviateUnit))
}

const epochSeconds = /(?:limit reached\||resets_?at\W{1,6})(\d{10})\b/i

const timestamp = new RegExp(
  String.raw`(?:${retryWords}(?: at| after| on)?|regain access on|ResetTimeStamp)\W{1,6}(\d{4}-\d\d-\d\d)(?:T| at | )([\d:.]{5,18}) ?(Z|UTC|[+-]\d\d:\d\d)`,
  "i",
)

const httpDate = /retry-after\W{1,6}(\w{3}, \d\d \w{3} \d{4} [\d:]{8} GMT)/i

/** The epoch milliseconds of a complete date and time in the text, or NaN if it has none. */
const parseInstant = (text: string): number => {
  const [, date, time, offset] = timestamp.exec(text) ?? []
  if (offset !== undefined) return Date.parse(`${date}T${time}${offset.replace(/UTC/i, "Z")}`)
  const seconds = Number(epochSeconds.exec(text)?.[1])
  if (seconds > 0) return seconds * second
  return Date.parse(httpDate.exec(text)?.[1] ?? "")
}

const months = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]

const timeOfDay = new RegExp(
  String.raw`${retryWords} (?:at |on )?(?:(?<month>${months.join("|")})[a-z]* (?<day>\d\d?)(?:st|nd|rd|th)?,? (?:(?<year>\d{4}),? )?(?:at )?)?` +
    String.raw`(?<hour>\d\d?)(?=:\d\d|\s?[ap]m)(?::(?<minute>\d\d))?\s?(?<meridiem>[ap]m)?(?: \((?<zone>[\w/+-]{1,40})\)| ?(?<utc>UTC|GMT)(?<utcOffset>[+-]\d\d?(?::\d\d)?)?)?`,
  "i",
)

/** The named groups of `timeOfDay`. */
type TimeParts = Readonly<Record<string, string | undefined>>

/** How far a zone's clocks are ahead of UTC. The system's zone stands in for an unknown one. */
const zoneOffset = (timeZone: string | undefined, at: number): number => {
  const offset = orUndefined(() => {
    // The Swedish locale prints dates almost as ISO 8601 does.
    const wallClock = new Date(at).toLocaleString("sv", { timeZone })
    return Date.parse(`${wallClock.replace(" ", "T")}Z`) - at
  })
  return offset ?? new Date(at).getTimezoneOffset() * -minute
}

/** The milliseconds of an offset such as `+9` or `-03:30`. */
const parseUtcOffset = (text: string): number => {
  const [hours = 0, minutes = 0] = text.split(":").map((part) => Math.abs(Number(part)))
  const sign = text.startsWith("-") ? -1 : 1
  return sign * (hours * 60 + minutes) * minute
}

const hourOfDay = ({ hour, meridiem }: TimeParts): number => {
  if (meridiem === undefined) return Number(hour)
  const afternoon = /p/i.test(meridiem) ? 12 : 0
  return (Number(hour) % 12) + afternoon
}

/** The epoch milliseconds of a time such as "resets 3pm (Asia/Tokyo)", or NaN if there is none. */
const parseTimeOfDay = (text: string, now: number, zone: string | undefined): number => {
  const parts: TimeParts | undefined = timeOfDay.exec(text)?.groups
  if (parts === undefined) return Number.NaN

  const offsetAt = (at: number): number =>
    parts.utc
      ? parseUtcOffset(parts.utcOffset ?? "")
      : zoneOffset(parts.zone ?? zone, at - (at % second))

  const onDate = (year: number, month: number, date: number): number => {
    // The text leaves out the seconds, so only the end of the minute is sure to be late enough.
    const wallClock = Date.UTC(year, month, date, hourOfDay(parts), Number(parts.minute ?? 0) + 1)
    // The offset is looked up twice, because daylight saving may change it around that time.
    const estimate = wallClock - offsetAt(wallClock)
    return wallClock - offsetAt(estimate)
  }

  const today = new Date(now + offsetAt(now))
  const year = Number(parts.year ?? today.getUTCFullYear())
  if (parts.month === undefined) {
    const sameDay = onDate(year, today.getUTCMonth(), today.getUTCDate())
    if (sameDay > now - 5 * minute) return sameDay
    return onDate(year, today.getUTCMonth(), today.getUTCDate() + 1)
  }

  const month = months.indexOf(parts.month.toLowerCase())
  const sameYear = onDate(year, month, Number(parts.day))
  if (parts.year !== undefined || sameYear > now - 180 * day) return sameYear
  return onDate(year + 1, month, Number(parts.day))
}

/** The milliseconds until the instant or time of day in the text, or NaN if there is none. */
const millisUntilReset = (text: string, { now, zone }: Moment): number => {
  if (now === undefined) return Number.NaN
  const resetAt = parseInstant(text) || parseTimeOfDay(text, now, zone)
  return resetAt - now
}

/** The wait that `text` asks for, which is at least a second and at most 52 weeks. */
export const secondsIn = (text: string, moment: Moment): number | undefined => {
  const millis = parseDelay(text) ?? millisUntilReset(text, moment)
  if (Number.isNaN(millis)) return undefined
  const clamped = Math.min(Math.max(millis, second), 364 * day)
  return Math.ceil(clamped / second)
}
