// The typed facts that an error carries, and the JSON `evidence` that is derived from them.
import * as Duration from "effect/Duration"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type { ErrorTag, Reason } from "./Reasons.js"
import * as Subreasons from "./Subreasons.js"

/** A refreshed token that could not be written to the user's file at `path`. */
const UnsavedCredential = Schema.Struct({
  path: Schema.String,
  kept_at: Schema.String,
  cause: Schema.String,
})
export type UnsavedCredential = typeof UnsavedCredential.Type

/** What became of the processes and the folder of a launch. */
export const Cleanup = Schema.Struct({
  status: Schema.Literal("verified", "best_effort", "survivor", "unverified"),
  detail: Schema.optional(Schema.String),
  unsaved_credentials: Schema.optional(Schema.Array(UnsavedCredential)),
})
export type Cleanup = typeof Cleanup.Type

/** The `status` of a result. */
export const Status = Schema.Literal("ok", "need_input", "skipped", "timeout", "failed")
export type Status = typeof Status.Type

/** A lane that could not work, and so was waited for or gave way to the next. */
export interface FailedAttempt {
  readonly lane: string | null
  readonly status: Status
  readonly error: ErrorTag
  readonly reason: Reason
  readonly guidance: string
  readonly command: string | null
}

export const JsonObject = Schema.Record({ key: Schema.String, value: Schema.Unknown })

/** Any JSON object, typed as `A`. It serves values that our own code builds and only reports. */
export const objectOf = <A extends object>(): Schema.Schema<A, typeof JsonObject.Encoded> =>
  Schema.make(JsonObject.ast)

const Seconds = Schema.transform(Schema.Number, Schema.DurationFromSelf, {
  decode: Duration.seconds,
  encode: Duration.toSeconds,
})

/** Each fact, under the name of its field, with its key and its form in the JSON. */
const facts = {
  /** The id of the run's row in the ledger. An error that has one is recorded already. */
  requestId: { key: "request_id", schema: Schema.String },
  /** Whether the lane's program was started. */
  launched: { key: "launched", schema: Schema.Boolean },
  /** The version of the lane's program. */
  version: { key: "version", schema: Schema.String },
  /** This is null if the program did not exit by itself. */
  exitCode: { key: "exit_code", schema: Schema.NullOr(Schema.Number) },
  /** The end of the program's error output, with its secrets removed. */
  stderrTail: { key: "stderr_tail", schema: Schema.String },
  /** What went wrong, more exactly than the reason says. */
  subreason: { key: "subreason", schema: Schema.Literal(...Subreasons.all) },
  cleanup: { key: "cleanup", schema: Cleanup },
  /** The lanes that failed before this one. */
  attempts: { key: "attempts", schema: Schema.Array(Schema.typeSchema(objectOf<FailedAttempt>())) },
  /** How long until the first of the lanes that were tried is due again, if any will be. */
  retryAfter: { key: "retry_after_seconds", schema: Seconds },

  /** This is set if the lane was not launched because an earlier run had spent its quota. */
  cooldownUntil: { key: "cooldown_until", schema: Schema.Date },
  /** The program printed nothing, which is also how some programs wait for a sign-in. */
  possibleAuthHang: { key: "possible_auth_hang", schema: Schema.Boolean },
  /** The pin that the binary does not match. */
  pinned: {
    key: "pinned",
    schema: Schema.Struct({ version: Schema.String, sha256: Schema.String }),
  },
  /** The hash of the binary that was found instead. */
  sha256: { key: "sha256", schema: Schema.String },
  /** The system's code for a program that could not be started, such as `ENOENT`. */
  errno: { key: "errno", schema: Schema.String },
} as const

type Table = typeof facts

export type FactName = keyof Table

/** The facts that any error may have. */
type CommonName =
  | "requestId"
  | "launched"
  | "version"
  | "exitCode"
  | "stderrTail"
  | "subreason"
  | "cleanup"
  | "attempts"
  | "retryAfter"

/** The common facts and `Own`, as fields. Each is absent where the work did not get that far. */
export type Facts<Own extends FactName = never> = {
  readonly [Name in keyof Pick<Table, CommonName | Own>]?: Table[Name]["schema"]["Type"] | undefined
}

/** The facts under their JSON names. */
export type FactsAsJson = {
  readonly [Name in FactName as Table[Name]["key"]]?: Table[Name]["schema"]["Encoded"] | undefined
}

/** An error's `evidence`: its facts, and further details that are only reported. */
export type Evidence = FactsAsJson & { readonly [detail: string]: unknown }

const rows: ReadonlyArray<
  [name: string, { readonly key: string; readonly schema: Schema.Schema.AnyNoContext }]
> = Object.entries(facts)

/** Gives the JSON of the facts among these fields. */
export const fromFacts = (fields: Readonly<Record<string, unknown>>): object => {
  const given = rows.filter(([name]) => fields[name] !== undefined)
  return Object.fromEntries(
    given.map(([name, { key, schema }]) => [key, Schema.encodeSync(schema)(fields[name])]),
  )
}

/**
 * Gives the facts in an error's evidence, as fields. A caller's own value of another form is none.
 */
export const toFacts = (evidence: Evidence): Facts<FactName> => {
  const present = rows.filter(([, { key }]) => evidence[key] !== undefined)
  const decoded = present.flatMap(([name, { key, schema }]) => {
    const value = Schema.decodeUnknownOption(schema)(evidence[key])
    return Option.isSome(value) ? [[name, value.value]] : []
  })
  return Object.fromEntries(decoded)
}
