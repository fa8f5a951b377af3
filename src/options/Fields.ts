// What the operations' options have in common. They are checked at run time too: callers include plain JavaScript.
import type * as Duration from "effect/Duration"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import * as Decode from "../core/Decode.js"
import * as Durations from "../core/Durations.js"
import { usage } from "../core/Errors.js"

export const Text = Schema.String.pipe(
  Schema.filter((text) => text.trim() !== "" || "must not be empty"),
)

export const flag = Schema.optional(Schema.Boolean)

/** One lane, or several in fallback order. */
export const lane = Schema.optional(Schema.Union(Text, Schema.Array(Text)))

/** Longer than zero. */
export const timeout = Schema.optional(Durations.Positive)

/** Zero is allowed. */
export const duration = Schema.optional(Durations.FromInput)

/** A bare number is refused by the types: Effect would read it as milliseconds, and our configuration as seconds. */
export type Input<S extends Schema.Schema.Any> = {
  readonly [K in keyof S["Encoded"]]: NonNullable<S["Type"][K]> extends Duration.Duration
    ? Duration.Duration | string | undefined
    : S["Encoded"][K]
}

export const decode = <A, I>(schema: Schema.Schema<A, I>, options: unknown) =>
  Either.mapLeft(Decode.strictly(schema)(options), (problem) => usage(`${problem}.`))
