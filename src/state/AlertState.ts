// What the alerts remember between commands: each open problem, and the alerts not yet delivered.
import * as Context from "effect/Context"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import type { StateFolder } from "./StateFolder.js"
import { inFiles, type Store } from "./Stores.js"

const TextOrNull = Schema.NullOr(Schema.String)

const described = {
  lane: TextOrNull,
  /** The loop's id or folder, in an alert about a loop. */
  loop: Schema.optional(Schema.String),
  reason: TextOrNull,
  /** What is wrong, in a few words. */
  title: Schema.String,
  /** What happened, and the steps that repair it. */
  guidance: Schema.String,
  command: TextOrNull,
  /** The CLI's own words, redacted. */
  message: TextOrNull,
}

const problemEvents = ["broken", "quota_low", "loop_stalled"] as const

const Problem = Schema.Struct({
  event: Schema.Literal(...problemEvents),
  ...described,
  /** Any command mentions it again each day. Otherwise only one that sees it again does. */
  recurs: Schema.Boolean,
})
export type Problem = typeof Problem.Type

const Alert = Schema.Struct({
  v: Schema.Literal(1),
  /** It stays the same when a delivery is tried again. */
  id: Schema.String,
  event: Schema.Literal(...problemEvents, "recovered", "test"),
  ...described,
  host: Schema.String,
  t: Schema.String,
})
export type Alert = typeof Alert.Type

/** All times are in epoch milliseconds. */
const Topic = Schema.Struct({
  /** The open problem, or the last one if all is well again. */
  problem: Schema.optional(Problem),
  is_open: Schema.Boolean,
  changed_at: Schema.Number,
  /** When the receivers were last told of the problem. It is absent once they know that it is over. */
  told_at: Schema.optional(Schema.Number),
  /** The failures in a row that do not yet count. */
  streak: Schema.Number,
  /** When the problem opened, within the last day. */
  opened: Schema.Array(Schema.Number),
})
export type Topic = typeof Topic.Type

const Undelivered = Schema.Struct({
  alert: Alert,
  /** A hash of each sink that has it. */
  delivered_to: Schema.Array(Schema.String),
  /** How often, and when last, a command ended before a sink had answered. The keys are such hashes. */
  cut_off: Schema.optional(
    Schema.Record({
      key: Schema.String,
      value: Schema.Struct({ count: Schema.Number, at: Schema.Number }),
    }),
  ),
})
export type Undelivered = typeof Undelivered.Type

export const State = Schema.Struct({
  topics: Schema.Record({ key: Schema.String, value: Topic }),
  /** The oldest comes first. */
  outbox: Schema.Array(Undelivered),
})
export type State = typeof State.Type

/** It holds one value, under this key. */
export const key = "state"

export class AlertState extends Context.Tag("lanekeeper/AlertState")<AlertState, Store<State>>() {
  static readonly layer: Layer.Layer<AlertState, never, StateFolder> = Layer.effect(
    AlertState,
    inFiles("alerts", State),
  )
}
