// The options that several loop commands have in common.
import * as Duration from "effect/Duration"
import type * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type * as Durations from "../core/Durations.js"
import * as Field from "../core/Field.js"

const isSafeName = (id: string) => /^\w[\w.-]{0,199}$/.test(id) && !id.includes("..")

/** A loop's id is also the name of a folder that we may delete, and part of a branch's name. */
export const LoopId: Schema.Schema<string> = Schema.String.pipe(
  Schema.filter(
    (id) =>
      isSafeName(id) ||
      `${JSON.stringify(id)} is not a loop's id, which has only letters, digits, dashes, underscores and single dots`,
  ),
)

export const timeout: Schema.optional<Schema.Schema<Duration.Duration, Durations.Input>> =
  Field.positiveDuration("How long to wait to see that it worked (30s)")

export const defaultTimeout: Duration.Duration = Duration.seconds(30)

type Confirm = (question: string) => Effect.Effect<boolean>

const isConfirm = (input: unknown): input is Confirm => typeof input === "function"

/** Unless `yes` is set, a command asks `confirm`. With neither of them, it deletes nothing. */
export const Consent = Schema.Struct({
  yes: Field.toggle("Do not ask first"),
  confirm: Schema.optional(Schema.declare(isConfirm, { identifier: "a function" })),
})
export type Consent = typeof Consent.Type
