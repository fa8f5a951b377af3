import * as Schema from "effect/Schema"
import { ModelName } from "../core/ModelName.js"
import { duration, flag, type Input, lane, Text, timeout } from "./Fields.js"

export const Preflight = Schema.Struct({ lane, timeout, canary: flag, deep: flag })
export type Preflight = Input<typeof Preflight>

export const Run = Schema.Struct({
  prompt: Text,
  lane,
  timeout,
  wait: duration,
  model: Schema.optional(ModelName),
})
export type Run = Input<typeof Run>

export const Probe = Schema.Struct({ lane })
export type Probe = Input<typeof Probe>

export const Pin = Schema.Struct({ lane: Schema.optional(Text), clear: flag })
export type Pin = Input<typeof Pin>
