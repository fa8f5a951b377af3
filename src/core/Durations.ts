import * as Duration from "effect/Duration"
import * as Option from "effect/Option"
import * as ParseResult from "effect/ParseResult"
import * as Schema from "effect/Schema"
import * as DurationText from "./DurationText.js"

/** Reads `500ms`, `30s`, `1h30m`, `7d` or bare seconds. */
export const parse = (text: string): Option.Option<Duration.Duration> =>
  Option.map(Option.fromNullable(DurationText.toMillis(text)), Duration.millis)

/** The spelling that `parse` and Go both read, so without days: `167h54m10s`. */
export const format = (duration: Duration.DurationInput): string => {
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

const expected = "is not a duration: write 500ms, 30s, 5m, 1h30m, 7d or bare seconds"

const schemaOf = (
  complaint: (input: unknown) => string,
): Schema.Schema<Duration.Duration, unknown> =>
  Schema.transformOrFail(Schema.Unknown, Schema.DurationFromSelf, {
    decode: (input, _, ast) =>
      ParseResult.fromOption(
        fromInput(input),
        () => new ParseResult.Type(ast, input, complaint(input)),
      ),
    encode: (duration) => ParseResult.succeed(format(duration)),
  }).annotations({
    jsonSchema: {
      anyOf: [
        { type: "string", pattern: DurationText.pattern },
        { type: "number", minimum: 0 },
      ],
    },
  })

const aboveZero = (
  schema: Schema.Schema<Duration.Duration, unknown>,
): Schema.Schema<Duration.Duration, unknown> =>
  schema.pipe(
    Schema.greaterThanDuration(Duration.zero, { message: () => "must be longer than zero" }),
  )

/** A duration as users give it: our spelling, a number of seconds, or Effect's own `Duration`. */
export const FromInput = schemaOf((input) => `${JSON.stringify(input)} ${expected}`)

export const Positive = aboveZero(FromInput)

/** The same in the configuration, whose errors quote no value. */
export const Setting = schemaOf(() => expected)

export const PositiveSetting = aboveZero(Setting)
