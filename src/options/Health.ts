import * as Schema from "effect/Schema"
import { timeOf } from "../core/IsoTime.js"
import { type Input, Text, timeout } from "./Fields.js"

const Time = Schema.String.pipe(
  Schema.filter(
    (text) => timeOf(text) !== undefined || "must be an ISO time, such as 2026-10-01T09:00:00Z",
  ),
)

export const Health = Schema.Struct({
  /** Files to read instead of our own ledger. */
  ledger: Schema.optional(Schema.Union(Text, Schema.Array(Text))),
  /** How far back the window reaches. */
  since: timeout,
  /** Judge as of this time, leaving out later rows. */
  now: Schema.optional(Time),
})
export type Health = Input<typeof Health>
