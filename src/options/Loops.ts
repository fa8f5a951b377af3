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

/** `id` is one loop's, or `all`, which is the default. */
export const DiagnoseLoops = Schema.Struct({ id: Schema.optional(LoopId), fix: flag, merge: flag })
export type DiagnoseLoops = Input<typeof DiagnoseLoops>

export const LoopStatus = Schema.Struct({ id: Schema.optional(LoopId) })
export type LoopStatus = Input<typeof LoopStatus>

export const RestartLoop = Schema.Struct({
  id: LoopId,
  project: Schema.optional(Text),
  prd: Schema.optional(Text),
  yes: flag,
})
export type RestartLoop = Input<typeof RestartLoop>

/** `id` is one loop's, or `dead`. */
export const NukeLoops = Schema.Struct({ id: LoopId, yes: flag })
export type NukeLoops = Input<typeof NukeLoops>

export const WatchLoops = Schema.Struct({ interval: timeout })
export type WatchLoops = Input<typeof WatchLoops>
