// When a server says to come back, in each of its spellings. Shared with the gate, so free of Effect.
import * as DurationText from "../core/DurationText.js"
import { orUndefined } from "../core/Try.js"

export interface Moment {
  /** When the text was printed, in epoch milliseconds. Without it, only a delay can be read, and no time of day. */
  readonly now?: number | undefined
  /** The printing program's `TZ`, for a time of day that names no zone. */
  readonly zone?: string | undefined
}

const cue = "(?:resets?|try again|retry)"
const count = String.raw`\d{1,12}(?:\.\d{1,12})?`
const unit =
  "(?:milliseconds?|ms|d(?:ays?)?|h(?:(?:ou)?rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)(?![a-z])"

const delay = new RegExp(
  String.raw`(?:${cue} (?:in|after):? (?:about |~)?|(?:quotaResetDelay|retryDelay)\W{1,6})((?:${count} ?${unit}(?:,? (?:and )?)?){1,5})`,
  "i",
)
const bareSeconds = new RegExp(
  String.raw`(?:retry[-_]after(?:_seconds)?|resets_in_seconds)\W{1,6}(${count})(?![\d-])`,
  "i",
)

const delayIn = (text: string): number | undefined => {
  if (/try again in (?:less than )?a minute/i.test(text)) return 60_000
  const spelled = (delay.exec(text) ?? bareSeconds.exec(text))?.[1]?.toLowerCase()
  const terse = spelled
    ?.replace(/and|[ ,]/g, "")
    .replace(/[a-z]+/g, (word) => (/^m(s|il)/.test(word) ? "ms" : word.charAt(0)))
  return terse === undefined ? undefined : DurationText.toMillis(terse)
}

const epoch = /(?:limit reached\||resets_?at\W{1,6})(\d{10})\b/i
const stamp = new RegExp(
  String.raw`(?:${cue}(?: at| after| on)?|regain access on|ResetTimeStamp)\W{1,6}(\d{4}-\d\d-\d\d)(?:T| at | )([\d:.]{5,18}) ?(Z|UTC|[+-]\d\d:\d\d)`,
  "i",
)
const httpDate = /retry-after\W{1,6}(\w{3}, \d\d \w{3} \d{4} [\d:]{8} GMT)/i

const instantIn = (text: string): number => {
  const [, date, time, offset] = stamp.exec(text) ?? []
  if (offset !== undefined) return Date.parse(`${date}T${time}${offset.replace(/UTC/i, "Z")}`)
  return Number(epoch.exec(text)?.[1]) * 1000 || Date.parse(httpDate.exec(text)?.[1] ?? "")
}

const months = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
const clock = new RegExp(
  String.raw`${cue} (?:at |on )?(?:(?<month>${months.join("|")})[a-z]* (?<day>\d\d?)(?:st|nd|rd|th)?,? (?:(?<year>\d{4}),? )?(?:at )?)?` +
    String.raw`(?<hour>\d\d?)(?=:\d\d|\s?[ap]m)(?::(?<minute>\d\d))?\s?(?<half>[ap]m)?(?: \((?<named>[\w/+-]{1,40})\)| ?(?<utc>UTC|GMT)(?<shift>[+-]\d\d?(?::\d\d)?)?)?`,
  "i",
)

/** How far a zone's clocks are ahead of UTC. One that the system does not know is taken for the system's own. */
const offsetOf = (timeZone: string | undefined, at: number): number =>
  orUndefined(
    () => Date.parse(`${new Date(at).toLocaleString("sv", { timeZone }).replace(" ", "T")}Z`) - at,
  ) ?? new Date(at).getTimezoneOffset() * -60_000

const minute = 60_000
const day = 1440 * minute

const timeOfDayIn = (text: string, now: number, zone: string | undefined): number => {
  const said = clock.exec(text)?.groups
  if (said === undefined) return Number.NaN
  const [hours = 0, minutes = 0] = (said.shift ?? "")
    .split(":")
    .map((part) => Math.abs(Number(part)))
  const shift = (hours * 60 + minutes) * minute * (said.shift?.startsWith("-") ? -1 : 1)
  const offset = (at: number) => (said.utc ? shift : offsetOf(said.named ?? zone, at - (at % 1000)))

  const today = new Date(now + offset(now))
  const hour = said.half
    ? (Number(said.hour) % 12) + (/p/i.test(said.half) ? 12 : 0)
    : Number(said.hour)
  const on = (year: number, month: number, date: number) => {
    // The seconds were cut off, so only the minute's end is sure to be late enough.
    const wall = Date.UTC(year, month, date, hour, Number(said.minute ?? 0) + 1)
    return wall - offset(wall - offset(wall))
  }
  const year = Number(said.year ?? today.getUTCFullYear())
  if (said.month === undefined) {
    const at = (days: number) => on(year, today.getUTCMonth(), today.getUTCDate() + days)
    return at(0) > now - 5 * minute ? at(0) : at(1)
  }
  const at = (years: number) =>
    on(year + years, months.indexOf(String(said.month).toLowerCase()), Number(said.day))
  return said.year !== undefined || at(0) > now - 180 * day ? at(0) : at(1)
}

/** The wait that `text` asks for: at least a second, at most 52 weeks. */
export const secondsIn = (text: string, { now, zone }: Moment): number | undefined => {
  const millis =
    delayIn(text) ??
    (now === undefined ? Number.NaN : (instantIn(text) || timeOfDayIn(text, now, zone)) - now)
  return Number.isNaN(millis)
    ? undefined
    : Math.ceil(Math.min(Math.max(millis, 1000), 364 * day) / 1000)
}
