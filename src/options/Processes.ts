import { Writable } from "node:stream"
import * as Schema from "effect/Schema"
import { LaneName } from "../core/Settings.js"
import { duration, flag, type Input, Text, timeout } from "./Fields.js"

const outlet = Schema.optional(Schema.instanceOf(Writable))

export const Exec = Schema.Struct({
  /** The program, then its arguments. No shell reads them. */
  command: Schema.Tuple([Text], Schema.String),
  /** Any name. Its slots and its cooldown apply. */
  lane: Schema.optional(LaneName),
  timeout,
  idleTimeout: timeout,
  grace: duration,
  cwd: Schema.optional(Text),
  /** Added to the environment. `undefined` takes a variable away. */
  env: Schema.optional(
    Schema.Record({ key: Schema.String, value: Schema.UndefinedOr(Schema.String) }),
  ),
  /** The command's whole input. Without it, and without `stdout` and `stderr`, it has those of this process. */
  stdin: Schema.optional(Schema.String),
  stdout: outlet,
  stderr: outlet,
})
export type Exec = Input<typeof Exec>

export const Sweep = Schema.Struct({ dryRun: flag })
export type Sweep = Input<typeof Sweep>
