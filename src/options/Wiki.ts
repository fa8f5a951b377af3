import * as Schema from "effect/Schema"
import { Count } from "../core/Config.js"
import { flag, type Input, lane, Text, timeout } from "./Fields.js"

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
