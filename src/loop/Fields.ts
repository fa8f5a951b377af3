// The options that several loop commands have in common.
import type * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Field from "../core/Field.js"

/** A loop's id is also the name of a folder that we may delete, and part of a branch's name. */
export const LoopId: Schema.Schema<string> = Schema.String.pipe(
  Schema.filter(
    (id) =>
      (/^\w[\w.-]{0,199}$/.test(id) && !id.includes("..")) ||
      `${JSON.stringify(id)} is not a loop's id, which has only letters, digits, dashes, underscores and single dots`,
  ),
)

export const timeout = Field.positiveDuration("How long to wait to see that it worked (30s)")

type Confirm = (question: string) => Effect.Effect<boolean>

const isConfirm = (input: unknown): input is Confirm => typeof input === "function"

/** Without `yes`, `confirm` is asked. Without either, nothing is deleted. */
export const Consent = Schema.Struct({
  yes: Field.toggle("Do not ask first"),
  confirm: Schema.optional(Schema.declare(isConfirm, { identifier: "a function" })),
})
export type Consent = typeof Consent.Type
