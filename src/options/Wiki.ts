import * as Schema from "effect/Schema"
import { Count } from "../core/Config.js"
import { duration, flag, type Input, lane, Text, timeout } from "./Fields.js"

export const WikiSync = Schema.Struct({
  docs: Text,
  out: Text,
  lane,
  timeout,
  concurrency: Schema.optional(Count),
  wait: duration,
  force: flag,
  dryRun: flag,
  strict: flag,
})
export type WikiSync = Input<typeof WikiSync>

export const WikiPublish = Schema.Struct({
  ...WikiSync.fields,
  message: Schema.optional(Text),
  push: flag,
})
export type WikiPublish = Input<typeof WikiPublish>

export const Summarize = Schema.Struct({ text: Schema.String, lane, timeout, preflight: flag })
export type Summarize = Input<typeof Summarize>
