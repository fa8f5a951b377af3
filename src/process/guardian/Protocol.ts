// The JSON lines on the lifeline. The guardian imports only the types, and so never loads Effect.
import * as Schema from "effect/Schema"
import { Cleanup } from "../../core/Evidence.js"
import type { Launch, Link } from "../../core/Launch.js"

/** The ways to find a run's processes, best first. The guardian takes the best that the system has. */
export type Means = "subreaper" | "proc" | "ps"

export interface Start extends Pick<Launch, "file" | "args" | "env" | "cwd"> {
  readonly _tag: "Start"
  readonly graceMillis: number
  readonly links: ReadonlyArray<Link>
  /** Descriptor 4 is the supervisor's own stdin. */
  readonly sharesStdin: boolean
  readonly mergesOutput: boolean
}

export interface Open {
  readonly _tag: "Open"
  readonly folder: string
  readonly requestId: string
  /** Where a token is kept that cannot be handed back. */
  readonly stateFolder: string
}

/**
 * From the supervisor. `Open`, `Start` and `Stop` come in this order, and the other two at any time. The last order is
 * the end of the lifeline: stop, and remove the folder.
 */
export type Order =
  | Open
  | Start
  | { readonly _tag: "Stop" }
  | { readonly _tag: "Suspend" }
  | { readonly _tag: "Resume" }

/** From the guardian, in this order. `Refused` stands in for `Ready` or `Started`. */
export const Report = Schema.Union(
  Schema.TaggedStruct("Ready", { since: Schema.Number }),
  Schema.TaggedStruct("Started", { pid: Schema.Number, start: Schema.Number }),
  Schema.TaggedStruct("Refused", { by: Schema.Literal("folder", "program"), cause: Schema.String }),
  Schema.TaggedStruct("Exited", {
    code: Schema.NullOr(Schema.Number),
    signal: Schema.NullOr(Schema.String),
  }),
  Schema.TaggedStruct("Cleared", { cleanup: Cleanup }),
  Schema.TaggedStruct("Released", { cleanup: Cleanup }),
)
export type Report = typeof Report.Type
