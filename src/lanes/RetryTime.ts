// Reads from an error text when the server says to come back. A server may give a delay, an instant
// or a time of day, and a gateway may do so in any language.
// The gate bundles this file, so it must not import Effect.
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

const retryWords = "(?:resets?|try again|retry|refresh(?:es|ed)?|renews?|available again)"
const count = String.raw`\d{1,12}(?:\.\d{1,12})?`
const unit =
  "(?:milliseconds?|ms|d(?:ays?)?|h(?:(?:ou)?rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)(?![a-z])"

const delayWithUnits = new RegExp(
  String.raw`(?:${retryWords} (?:in|after):? (?:about |~)?|please wait (?:for )?|(?:quotaResetDelay|retryDelay)\W{1,6})((?:${count} ?${unit}(?:,? (?:and )?)?){1,5})`,
  "i",
)

const delayInSeconds = new RegExp(
  String.raw`(?:retry[-_]after(?:_seconds)?|resets_in_seconds)\W{1,6}(${count})(?![\d-])`,
  "i",
)

const abbreviateUnit = (word: string): string => (/^m(s|il)/.test(word) ? "ms" : word.charAt(0))

/** The units in Chinese, Japanese, Korean, Russian, and the larger languages of western Europe. */
const foreignUnits: ReadonlyArray<readonly [words: string, millis: number]> = [
  ["天|日|일|дн(?:я|ей)|день|Tag(?:en?)?|jours?|d[ií]as?|giorn[oi]", day],
  ["个?小[时時]|時間|시간|ч(?:ас(?:а|ов)?)?|Stunden?|heures?|horas?|or[ae]|h\\b", 60 * minute],
  ["分[钟鐘]?|분|мин(?:ут[уы]?)?|min(?:ut(?:en?|es|os?|i)|\\b)", minute],
  ["秒钟?|초|секунд[уы]?|Sekunden?|second(?:es?|[oi])|segundos?", second],
]

const foreignTerm = `${count} ?(?:${foreignUnits.map(([words]) => words).join("|")})`
const foreignTerms = `(?:${foreignTerm}[, ]{0,2}(?:(?:und|et|y|e|и) )?){1,4}`

/** A word for "in" or "after" tells a delay from the length of a limit, as in "5 小时的使用上限". */
const foreignDelay = new RegExp(
  `(?:^| )(?:in|dans|en|em|dentro de|tra|через) ${foreignTerms}|${foreignTerms}[之以]?(?:后|後|후)`,
  "i",
)

const parseForeignDelay = (text: string): number | undefined => {
  const delay = foreignDelay.exec(text)?.[0]
  if (delay === undefined) return undefined
  const millisIn = ([words, millis]: (typeof foreignUnits)[number]) =>
    Number(new RegExp(`(${count}) ?(?:${words})`, "i").exec(delay)?.[1] ?? 0) * millis
  return foreignUnits.reduce((sum, each) => sum + millisIn(each), 0)
}

/** The milliseconds of a delay such as "try again in 2 hours and 5 minutes". */
const parseDelay = (text: string): number | undefined => {
  if (/try again in (?:less than )?a minute/i.test(text)) return minute
  const exact = /\bretryDelayMs: (\d{1,12})/.exec(text)?.[1]
  if (exact !== undefined) return Number(exact)
  const match = delayWithUnits.exec(text) ?? delayInSeconds.exec(text)
  const delay = match?.[1]?.toLowerCase()
  if (delay === undefined) return parseForeignDelay(text)
  const withoutSeparators = delay.replace(/and|[ ,]/g, "")
  return TimeText.durationMillis(withoutSeparators.replace(/[a-z]+/g, abbreviateUnit))
}

/** The time may be in seconds or in milliseconds. */
const epochSeconds = /(?:limit reached\||resets?_?(?:at|time)?\W{1,8})(\d{10})(?:\d{3})?\b/i

const httpDate = /retry-after\W{1,6}(\w{3}, \d\d \w{3} \d{4} [\d:]{8} GMT)/i

/** The epoch milliseconds of a time in one of these two forms, or NaN if the text has none. */
const parseInstant = (text: string): number => {
  const seconds = Number(epochSeconds.exec(text)?.[1])
  return seconds > 0 ? seconds * second : Date.parse(httpDate.exec(text)?.[1] ?? "")
}

const months = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]

const weekdays = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"]

const zoneName = String.raw`(?: \((?<zone>[A-Za-z]+/[\w/+-]{1,40})\)|(?: ?\(?(?<utc>UTC|GMT|Z\b)| (?=[+-]\d{4}|[+-]\d\d:))?(?<utcOffset>[+-]\d\d?(?::?\d\d)?)?)`

const timeOfDay = new RegExp(
  `${retryWords} (?:at |on )?(?:(?<dayName>tomorrow|${weekdays.join("|")})[a-z]*,? (?:at )?)?` +
    String.raw`(?:(?<month>${months.join("|")})[a-z]* (?<day>\d\d?)(?:st|nd|rd|th)?,? (?:(?<year>\d{4}),? )?(?:at )?)?` +
    String.raw`(?<hour>\d\d?)(?=:\d\d|\s?[ap]m)(?::(?<minute>\d\d))?(?::\d\d)?(?:\s?(?<meridiem>[ap]m))?${zoneName}`,
  "i",
)

const clock = String.raw`(?<hour>\d\d?)[:時时h](?<minute>\d\d)(?::(?<second>\d\d)(?:\.\d{1,9})?)?`

const foreignTimeOfDay = new RegExp(
  String.raw`(?:(?:^| )(?:um|à|a las|às|alle|в) |[在于] ?|(?=[\d:]{4,8} ?(?:にリセット|에)))${clock}${zoneName}`,
)

/** A date in digits needs no words, so these read the same in every language. */
const datesInDigits = [
  String.raw`(?<year>\d{4})[-/年](?<month>\d\d?)[-/月](?<day>\d\d?)日?`,
  String.raw`(?<![\d年])(?<month>\d\d?)月(?<day>\d\d?)日`,
  String.raw`(?<day>\d\d?)\.(?<month>\d\d?)\.(?<year>\d{4})`,
].map((date) => new RegExp(String.raw`${date}(?:T|,? (?:\S{1,3} )?)?${clock}${zoneName}`, "g"))

/** The named groups of these patterns. */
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

/** The milliseconds of an offset such as `+9`, `+0800` or `-03:30`. */
const parseUtcOffset = (text: string): number => {
  const [, hours = 0, minutes = 0] = /(\d\d??):?(\d\d)?$/.exec(text) ?? []
  const sign = text.startsWith("-") ? -1 : 1
  return sign * (Number(hours) * 60 + Number(minutes)) * minute
}

const hourOfDay = ({ hour, meridiem }: TimeParts): number => {
  if (meridiem === undefined) return Number(hour)
  const afternoon = /p/i.test(meridiem) ? 12 : 0
  return (Number(hour) % 12) + afternoon
}

/** How far the clocks of a time's zone are ahead of UTC. `zone` stands in if it names none. */
const offsetOf = (parts: TimeParts, zone: string | undefined, at: number): number =>
  (parts.utc ?? parts.utcOffset) === undefined
    ? zoneOffset(parts.zone ?? zone, at - (at % second))
    : parseUtcOffset(parts.utcOffset ?? "")

/** `wallClock` is the time that the zone's clocks show, counted as if they showed UTC. */
const toInstant = (wallClock: number, parts: TimeParts, zone: string | undefined): number => {
  // The offset is looked up twice, because daylight saving may change it around that time.
  const estimate = wallClock - offsetOf(parts, zone, wallClock)
  return wallClock - offsetOf(parts, zone, estimate)
}

/** The first date and time that lies ahead, or NaN. One that has passed is a log's timestamp. */
const parseDateInDigits = (text: string, now: number, zone: string | undefined): number => {
  const found = datesInDigits.flatMap((pattern) => Array.from(text.matchAll(pattern)))
  const instants = found.map(({ groups: parts = {} }) => {
    const year = parts.year ?? new Date(now).getUTCFullYear()
    const { month, day: date, hour, minute: minutes, second: seconds = 0 } = parts
    const midnight = Date.UTC(Number(year), Number(month) - 1, Number(date))
    const time = (Number(hour) * 60 + Number(minutes)) * minute + Number(seconds) * second
    return toInstant(midnight + time, parts, zone)
  })
  // The clock is read when a run starts, so a timestamp of that run may be a little ahead of it.
  const isTimestamp = (index: number) => /^\W?$/.test(text.slice(0, found[index]?.index))
  return instants.find((instant, index) => instant > now && !isTimestamp(index)) ?? Number.NaN
}

/** The epoch milliseconds of a time such as "resets 3pm (Asia/Tokyo)", or NaN if there is none. */
const parseTimeOfDay = (text: string, now: number, zone: string | undefined): number => {
  const parts: TimeParts | undefined = (timeOfDay.exec(text) ?? foreignTimeOfDay.exec(text))?.groups
  if (parts === undefined) return Number.NaN

  const onDate = (year: number, month: number, date: number): number => {
    // The text leaves out the seconds, so only the end of the minute is sure to be late enough.
    const wallClock = Date.UTC(year, month, date, hourOfDay(parts), Number(parts.minute ?? 0) + 1)
    return toInstant(wallClock, parts, zone)
  }

  const today = new Date(now + offsetOf(parts, zone, now))
  const year = Number(parts.year ?? today.getUTCFullYear())
  if (parts.month === undefined) {
    const inDays = (days: number) => onDate(year, today.getUTCMonth(), today.getUTCDate() + days)
    const dayName = parts.dayName?.toLowerCase()
    if (dayName === "tomorrow") return inDays(1)
    const first = dayName ? (weekdays.indexOf(dayName) - today.getUTCDay() + 7) % 7 : 0
    return inDays(first) > now - 5 * minute ? inDays(first) : inDays(first + (dayName ? 7 : 1))
  }

  const month = months.indexOf(parts.month.toLowerCase())
  const sameYear = onDate(year, month, Number(parts.day))
  if (parts.year !== undefined || sameYear > now - 180 * day) return sameYear
  return onDate(year + 1, month, Number(parts.day))
}

/** The milliseconds until the instant or time of day in the text, or NaN if there is none. */
const millisUntilReset = (text: string, { now, zone }: Moment): number => {
  if (now === undefined) return Number.NaN
  const resetAt =
    parseInstant(text) || parseDateInDigits(text, now, zone) || parseTimeOfDay(text, now, zone)
  return resetAt - now
}

/** The wait that `text` asks for, which is at least a second and at most 52 weeks. */
export const secondsIn = (text: string, moment: Moment): number | undefined => {
  const millis = parseDelay(text) ?? millisUntilReset(text, moment)
  if (Number.isNaN(millis)) return undefined
  const clamped = Math.min(Math.max(millis, second), 364 * day)
  return Math.ceil(clamped / second)
}
