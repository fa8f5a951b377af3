// What each operation takes. Checked at run time too: callers include plain JavaScript and the command line.
import type * as Duration from "effect/Duration"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { Count } from "./core/Config.js"
import * as Decode from "./core/Decode.js"
import * as Durations from "./core/Durations.js"
import { usage } from "./core/Errors.js"

const Text = Schema.String.pipe(Schema.filter((text) => text.trim() !== "" || "must not be empty"))
const flag = Schema.optional(Schema.Boolean)

/** One lane, or several in fallback order. */
const lane = Schema.optional(Schema.Union(Text, Schema.Array(Text)))
const timeout = Schema.optional(Durations.Positive)

/** A bare number is refused by the types: Effect would read it as milliseconds, and our configuration as seconds. */
type Input<S extends Schema.Schema.Any> = {
  readonly [K in keyof S["Encoded"]]: K extends "timeout" ? Duration.Duration | string | undefined : S["Encoded"][K]
}

export const Preflight = Schema.Struct({ lane, timeout, canary: flag, deep: flag })
export type Preflight = Input<typeof Preflight>

export const Run = Schema.Struct({ prompt: Text, lane, timeout, model: Schema.optional(Text) })
export type Run = Input<typeof Run>

export const Pin = Schema.Struct({ lane: Schema.optional(Text), clear: flag })
export type Pin = Input<typeof Pin>

export const WikiSync = Schema.Struct({
  docs: Text,
  out: Text,
  lane,
  timeout,
  concurrency: Schema.optional(Count),
  force: flag,
})
export type WikiSync = Input<typeof WikiSync>

export const Summarize = Schema.Struct({ text: Schema.String, lane, timeout, preflight: flag })
export type Summarize = Input<typeof Summarize>

export const decode = <A, I>(schema: Schema.Schema<A, I>, options: unknown) =>
  Either.mapLeft(Decode.strictly(schema)(options), (problem) => usage(`${problem}.`))
