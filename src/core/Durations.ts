// Durations as users write them, and the schemas that decode them.
import * as Duration from "effect/Duration"
import * as Option from "effect/Option"
import * as ParseResult from "effect/ParseResult"
import * as Schema from "effect/Schema"
import * as TimeText from "./TimeText.js"

/** Effect's own spelling, such as `5 minutes`. */
const inWords = /^\d+(?:\.\d+)? +(?:nano|micro|milli|second|minute|hour|day|week)s?$/

/** Reads `500ms`, `1h30m`, `7d`, bare seconds, `5 minutes`, and whatever `format` writes. */
export const parse = (text: string): Option.Option<Duration.Duration> => {
  if (inWords.test(text)) return Option.filter(Duration.decodeUnknown(text), Duration.isFinite)
  const millis = TimeText.durationMillis(text.replace(/(?<=[dhms]) (?=\d)/g, ""))
  return Option.map(Option.fromNullable(millis), Duration.millis)
}

const units = [
  { name: "d", millis: 86_400_000 },
  { name: "h", millis: 3_600_000 },
  { name: "m", millis: 60_000 },
  { name: "s", millis: 1000 },
] as const

/** Writes a duration as a person says it, such as `2h 1m` or `1.5s`. It rounds up. */
export const format = (duration: Duration.DurationInput): string => {
  const millis = Math.ceil(Duration.toMillis(duration))
  if (millis < 1000) return millis === 0 ? "0s" : `${millis}ms`
  if (millis < 10_000) return `${Math.ceil(millis / 100) / 10}s`

  // Two units are enough, so the step is the unit after the largest one.
  const largest = units.findIndex((unit) => millis >= unit.millis)
  const step = units[largest + 1]?.millis ?? 1000
  let rest = Math.ceil(millis / step) * step
  const parts = units.map((unit) => {
    const count = Math.floor(rest / unit.millis)
    rest -= count * unit.millis
    return count > 0 ? `${count}${unit.name}` : ""
  })
  return parts.filter((part) => part !== "").join(" ")
}

/** Writes a duration exactly, as `167h54m10s`. It uses no days, which agy's flags cannot read. */
export const formatExactly = (duration: Duration.DurationInput): string => {
  const millis = Math.ceil(Duration.toMillis(duration))
  const parts = {
    h: millis / 3_600_000,
    m: (millis / 60_000) % 60,
    s: (millis / 1000) % 60,
    ms: millis % 1000,
  }
  const spelled = Object.entries(parts).map(([unit, count]) =>
    count >= 1 ? `${Math.floor(count)}${unit}` : "",
  )
  return spelled.join("") || "0s"
}

const fromInput = (input: unknown): Option.Option<Duration.Duration> => {
  if (Duration.isDuration(input)) return Option.liftPredicate(input, Duration.isFinite)
  return typeof input === "string" || typeof input === "number"
    ? parse(String(input).trim())
    : Option.none()
}

const expected = "is not a duration: write 500ms, 30s, 5m, 1h30m, 7d, 5 minutes or bare seconds"

/**
 * A duration in a method's options. The type has no bare number, which Effect would read as
 * milliseconds and our configuration as seconds.
 */
export type Input = Duration.Duration | string

/** A duration in the configuration, where a number is seconds. */
export type SettingInput = Input | number

/**
 * `I` is only the type that callers see. Any value is decoded, so that every mistake gets our
 * message.
 */
const schemaOf = <I extends SettingInput>(
  complaint: (input: unknown) => string,
): Schema.Schema<Duration.Duration, I> => {
  const { ast } = Schema.transformOrFail(Schema.Unknown, Schema.DurationFromSelf, {
    decode: (input, _, ast) =>
      ParseResult.fromOption(
        fromInput(input),
        () => new ParseResult.Type(ast, input, complaint(input)),
      ),
    encode: (duration) => ParseResult.succeed(formatExactly(duration)),
  })
  const text = {
    type: "string",
    pattern: [TimeText.durationPattern, inWords.source, "^(?:\\d+[dhms] )+\\d+[dhms]$"].join("|"),
  }
  return Schema.make<Duration.Duration, I>(ast).annotations({
    jsonSchema: { anyOf: [text, { type: "number", minimum: 0 }] },
  })
}

const aboveZero = <I>(
  schema: Schema.Schema<Duration.Duration, I>,
): Schema.Schema<Duration.Duration, I> =>
  schema.pipe(
    Schema.greaterThanDuration(Duration.zero, { message: () => "must be longer than zero" }),
  )

export const FromInput: Schema.Schema<Duration.Duration, Input> = schemaOf(
  (input) => `${JSON.stringify(input)} ${expected}`,
)

export const Positive: Schema.Schema<Duration.Duration, Input> = aboveZero(FromInput)

/** An error in the configuration quotes no value, which may be a key. */
export const Setting: Schema.Schema<Duration.Duration, SettingInput> = schemaOf(() => expected)

export const PositiveSetting: Schema.Schema<Duration.Duration, SettingInput> = aboveZero(Setting)
