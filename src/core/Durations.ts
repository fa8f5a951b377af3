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
  const parts = { h: millis / 3_600_000, m: (millis / 60_000) % 60, s: (millis / 1000) % 60, ms: millis % 1000 }
  const spelled = Object.entries(parts).map(([unit, count]) => (count >= 1 ? `${Math.floor(count)}${unit}` : ""))
  return spelled.join("") || "0s"
}

const fromInput = (input: unknown): Option.Option<Duration.Duration> => {
  if (Duration.isDuration(input)) return Option.liftPredicate(input, Duration.isFinite)
  return typeof input === "string" || typeof input === "number" ? parse(String(input).trim()) : Option.none()
}

/** A duration as users give it: our spelling, a number of seconds, or Effect's own `Duration`. */
export const FromInput = Schema.transformOrFail(Schema.Unknown, Schema.DurationFromSelf, {
  decode: (input, _, ast) =>
    ParseResult.fromOption(
      fromInput(input),
      () =>
        new ParseResult.Type(
          ast,
          input,
          `${JSON.stringify(input)} is not a duration: write 500ms, 30s, 5m, 1h30m, 7d or bare seconds`,
        ),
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

export const Positive = FromInput.pipe(
  Schema.greaterThanDuration(Duration.zero, { message: () => "must be longer than zero" }),
)
