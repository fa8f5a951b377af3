import type * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { flag, type Input, Text, timeout } from "./Fields.js"

/** A loop's id is also the name of a folder that we may delete, and part of a branch's name. */
export const LoopId = Schema.String.pipe(
  Schema.filter(
    (id) =>
      (/^\w[\w.-]{0,199}$/.test(id) && !id.includes("..")) ||
      `${JSON.stringify(id)} is not a loop's id, which has only letters, digits, dashes, underscores and single dots`,
  ),
)

/** `id` is one loop's, or `all`, which is the default. `timeout` is how long a fix waits to see that it worked. */
export const DiagnoseLoops = Schema.Struct({
  id: Schema.optional(LoopId),
  fix: flag,
  merge: flag,
  timeout,
})
export type DiagnoseLoops = Input<typeof DiagnoseLoops>

export const LoopStatus = Schema.Struct({ id: Schema.optional(LoopId) })
export type LoopStatus = Input<typeof LoopStatus>

type Confirm = (question: string) => Effect.Effect<boolean>

/** Without `yes`, `confirm` is asked. Without either, nothing is deleted. */
export const Consent = Schema.Struct({
  yes: flag,
  confirm: Schema.optional(
    Schema.declare((input): input is Confirm => typeof input === "function", {
      identifier: "a function",
    }),
  ),
})
export type Consent = Input<typeof Consent>

export const RestartLoop = Schema.Struct({
  id: LoopId,
  project: Schema.optional(Text),
  prd: Schema.optional(Text),
  timeout,
  ...Consent.fields,
})
export type RestartLoop = Input<typeof RestartLoop>

/** `id` is one loop's, or `dead`. */
export const NukeLoops = Schema.Struct({ id: LoopId, ...Consent.fields })
export type NukeLoops = Input<typeof NukeLoops>

export const CheckLoops = Schema.Struct({ timeout })
export type CheckLoops = Input<typeof CheckLoops>

export const WatchLoops = Schema.Struct({ interval: timeout, timeout })
export type WatchLoops = Input<typeof WatchLoops>
