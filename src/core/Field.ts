// The fields of a job's `Options`. A field is declared once, with its type and its description. Its
// flag, its line of help, its MCP text and the library's type all come from that declaration.
import type * as Duration from "effect/Duration"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as SchemaAST from "effect/SchemaAST"
import * as Decode from "./Decode.js"
import * as Durations from "./Durations.js"
import { InvalidInput } from "./Errors.js"
import { Count } from "./Settings.js"

/** How a field is written on the command line. A field without one is for the library alone. */
export type Syntax = { readonly help: string } & (
  | { readonly kind: "switch"; readonly short?: string | undefined }
  /** The field is true by default, and `--no-NAME` makes it false. */
  | { readonly kind: "offSwitch" }
  | {
      readonly kind: "flag" | "repeatedFlag"
      /** What the help calls the value, such as `FILE`. `a|b` lists the choices. */
      readonly placeholder: string
      /** Converts the typed text for a field that is not a string. */
      readonly fromText?: (text: string) => unknown
    }
  /** `rest` takes all the words after `--`. */
  | { readonly kind: "argument" | "rest"; readonly placeholder: string }
)

const SyntaxId: unique symbol = Symbol.for("lanekeeper/Field/Syntax")

const annotations = (syntax: Syntax, description = syntax.help) => ({
  description,
  [SyntaxId]: syntax,
})

export const syntaxOf = (field: SchemaAST.PropertySignature): Syntax | undefined =>
  Option.getOrUndefined(SchemaAST.getAnnotation<Syntax>(field, SyntaxId))

type Optional<A, I = A> = Schema.optional<Schema.Schema<A, I>>
type Required<A, I = A> = Schema.propertySignature<Schema.Schema<A, I>>

/** A string that is not blank. */
export const Text: Schema.Schema<string> = Schema.String.pipe(
  Schema.filter((text) => text.trim() !== "" || "must not be empty"),
)

/** `--dry-run` for the field `dryRun`. `short` is a letter that also names it. */
export const toggle = (help: string, short?: string): Optional<boolean> =>
  Schema.optional(Schema.asSchema(Schema.Boolean)).annotations(
    annotations({ kind: "switch", help, short }),
  )

/** `--no-push` for the field `push`. `effect` says what turning it off does, as a verb phrase. */
export const offToggle = (effect: string): Optional<boolean> => {
  const help = effect.charAt(0).toUpperCase() + effect.slice(1)
  return Schema.optional(Schema.asSchema(Schema.Boolean)).annotations(
    annotations({ kind: "offSwitch", help }, `Set it to false to ${effect}`),
  )
}

/** `--model MODEL`, which may be left out. */
export const flag = <A, I>(
  placeholder: string,
  schema: Schema.Schema<A, I>,
  help: string,
): Optional<A, I> =>
  Schema.optional(schema).annotations(annotations({ kind: "flag", placeholder, help }))

/** `--out WIKI`, which must be given. */
export const requiredFlag = <A, I>(
  placeholder: string,
  schema: Schema.Schema<A, I>,
  help: string,
): Required<A, I> =>
  Schema.propertySignature(schema).annotations(annotations({ kind: "flag", placeholder, help }))

/** A flag that may be repeated. The library takes one string or a list. */
export const repeatedFlag = (
  placeholder: string,
  help: string,
  each: Schema.Schema<string> = Text,
): Optional<string | ReadonlyArray<string>> =>
  Schema.optional(Schema.asSchema(Schema.Union(each, Schema.Array(each)))).annotations(
    annotations({ kind: "repeatedFlag", placeholder, help }),
  )

/** A positional argument that must be given. */
export const argument = <A, I>(
  placeholder: string,
  schema: Schema.Schema<A, I>,
  help: string,
): Required<A, I> =>
  Schema.propertySignature(schema).annotations(annotations({ kind: "argument", placeholder, help }))

export const optionalArgument = <A, I>(
  placeholder: string,
  schema: Schema.Schema<A, I>,
  help: string,
): Optional<A, I> =>
  Schema.optional(schema).annotations(annotations({ kind: "argument", placeholder, help }))

/** All the words after `--`, as a list. */
export const rest = <A, I>(
  placeholder: string,
  schema: Schema.Schema<A, I>,
  help: string,
): Required<A, I> =>
  Schema.propertySignature(schema).annotations(annotations({ kind: "rest", placeholder, help }))

/** A whole number above zero. */
export const count = (help: string): Optional<number> =>
  Schema.optional(Schema.asSchema(Count)).annotations(
    annotations({ kind: "flag", placeholder: "N", fromText: Number, help }),
  )

/** A duration that may be zero. */
export const duration = (help: string): Optional<Duration.Duration, Durations.Input> =>
  flag("DURATION", Durations.FromInput, help)

/** A duration that is longer than zero. */
export const positiveDuration = (help: string): Optional<Duration.Duration, Durations.Input> =>
  flag("DURATION", Durations.Positive, help)

/** `--lane`. An empty list is more likely a filter that matched nothing than a wish for the default. */
export const laneNames = (
  help: string,
  each: Schema.Schema<string> = Text,
): Optional<string | ReadonlyArray<string>> => {
  const names = Schema.Union(each, Schema.Array(each)).pipe(
    Schema.filter((given) => given.length > 0 || "must name a lane. Leave it out for the default"),
  )
  return Schema.optional(Schema.asSchema(names)).annotations(
    annotations({ kind: "repeatedFlag", placeholder: "NAME", help }),
  )
}

export const lanes: Optional<string | ReadonlyArray<string>> = laneNames(
  "The lane, or several in fallback order (the configured ones)",
)

const Label = Text.pipe(
  Schema.filter(
    (text) => /^\P{Cc}{1,200}$/u.test(text) || "must be one line of at most 200 characters",
  ),
)

export const label: Optional<string> = flag("TEXT", Label, "A name for this work, in the ledger")

/**
 * Checks a caller's options at run time, because callers include plain JavaScript and MCP clients.
 */
export const decode = <A, I>(
  options: Schema.Schema<A, I>,
  given: unknown,
): Either.Either<A, InvalidInput> =>
  Either.mapLeft(
    Decode.strictly(options)(given),
    (error) => new InvalidInput({ reason: "usage", guidance: `${Decode.explain(error)}.` }),
  )
