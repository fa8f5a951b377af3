// How a kind's program tells what is left of its quota, without a prompt.
import type { ProcessSpec } from "../core/ProcessSpec.js"
import type * as Quota from "../core/Quota.js"
import type { Access } from "./Lane.js"

export interface QuotaQuery extends Pick<ProcessSpec, "args" | "stdin" | "keepsStdinOpen"> {
  /** An older program must not be asked, because it would send the query to the model. */
  readonly minimumVersion?: string
  /** The variables to set or remove, on top of those of a run. */
  readonly env?: Access["env"]
  /**
   * Reads one line of stdout. It gives `undefined` unless the line is the reply, and `"unknown"`
   * for a reply without figures.
   */
  readonly read: (line: string) => Quota.Reading | "unknown" | undefined
  /** Whether a window limits this model. Without this, every window limits every model. */
  readonly limits?: (window: Quota.Window, model: string | undefined) => boolean
  /** Each run reports the quota too, so a reading is never behind the lane's own runs. */
  readonly comesWithRuns?: boolean
}
