// The schema that an answer must fit, from a file, a JSON Schema, an Effect Schema or a Standard
// Schema. It is checked before anything is launched.
import type { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as JSONSchema from "effect/JSONSchema"
import * as ParseResult from "effect/ParseResult"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { type InvalidInput, usage } from "../../core/Errors.js"
import * as Field from "../../core/Field.js"
import * as Files from "../../core/Files.js"
import { Host } from "../../core/Host.js"
import * as Input from "../../core/Input.js"
import * as JsonText from "../../core/JsonText.js"
import type { JsonObject } from "../../core/LooseJson.js"
import * as Places from "../../core/Places.js"
import { orUndefined } from "../../core/Try.js"

type Path = ReadonlyArray<PropertyKey | { readonly key: PropertyKey }>

type StandardResult<A> =
  | { readonly value: A; readonly issues?: undefined }
  | {
      readonly issues: ReadonlyArray<{ readonly message: string; readonly path?: Path | undefined }>
    }

/** The part of https://standardschema.dev that is used here. Zod, Valibot and ArkType have it. */
export interface StandardSchema<A = unknown> {
  readonly "~standard": {
    readonly validate: (value: unknown) => StandardResult<A> | Promise<StandardResult<A>>
    readonly jsonSchema?: { readonly input: (options: { readonly target: string }) => JsonObject }
  }
}

/** A string is the path of a file that holds a JSON Schema. */
export type Given = string | Schema.Schema.AnyNoContext | StandardSchema | object

/** The type of `data.json` under a schema. */
export type TypeOf<S> =
  S extends Schema.Schema<infer A, infer _Encoded, never>
    ? A
    : S extends StandardSchema<infer A>
      ? A
      : unknown

const Given: Schema.Schema<Given> = Schema.declare(
  (given): given is Given => Predicate.isString(given) || Predicate.isObject(given),
  { message: () => "must be a JSON Schema or its file, an Effect Schema or a Standard Schema" },
)

export const field: Schema.optional<Schema.Schema<Given>> = Field.flag(
  "FILE",
  Given,
  "A JSON Schema that the answer must fit",
)

export interface AnswerSchema {
  /** What the model is shown. Some libraries cannot write their schemas in this form. */
  readonly jsonSchema: JsonObject | undefined
  /** Gives the decoded value, or fails with a sentence for each thing that is wrong. */
  readonly check: (json: unknown) => Effect.Effect<unknown, ReadonlyArray<string>>
}

const describeIssue = (path: Path = [], message: string): string => {
  const keys = path.map((part) => String(Predicate.isObject(part) ? part.key : part))
  return `/${keys.join("/")}: ${message}`
}

const notUsable = (name: string) => (cause: unknown) =>
  usage(
    `${name} cannot be used: ${Files.describeError(cause).replace(/\s+/g, " ").replace(/\.$/, "")}.`,
  )

const fromEffect = (
  schema: Schema.Schema<unknown, unknown>,
): Effect.Effect<AnswerSchema, InvalidInput> => {
  const decode = Schema.decodeUnknown(schema, { errors: "all" })
  const check: AnswerSchema["check"] = (json) =>
    Effect.catchAll(decode(json), (error) =>
      Effect.flatMap(ParseResult.ArrayFormatter.formatError(error), (issues) =>
        Effect.fail(issues.map(({ path, message }) => describeIssue(path, message))),
      ),
    )
  const write = () => ({ ...JSONSchema.make(schema, { target: "jsonSchema2020-12" }) })
  return Effect.map(Effect.try({ try: write, catch: notUsable("The schema") }), (jsonSchema) => ({
    jsonSchema,
    check,
  }))
}

const fromStandard = Effect.fnUntraced(function* ({
  "~standard": standard,
}: StandardSchema): Effect.fn.Return<AnswerSchema> {
  const check: AnswerSchema["check"] = (json) =>
    Effect.flatMap(
      // A transformation may throw on an answer that it did not expect.
      Effect.tryPromise({
        try: async () => standard.validate(json),
        catch: (cause) => [describeIssue([], Files.describeError(cause))],
      }),
      (result) =>
        result.issues === undefined
          ? Effect.succeed(result.value)
          : Effect.fail(result.issues.map(({ path, message }) => describeIssue(path, message))),
    )
  const jsonSchema = orUndefined(() => standard.jsonSchema?.input({ target: "draft-2020-12" }))
  if (jsonSchema === undefined) {
    yield* Effect.logWarning(
      "The schema has no JSON Schema form, so the model is not shown it. Describe it in the prompt.",
    )
  }
  return { jsonSchema, check }
})

/** A URL, a promise or an object of Zod fields would pass for a schema that allows everything. */
const isPlainData = (value: unknown): boolean => {
  if (!Predicate.isObject(value)) return true
  const isPlain = [Object.prototype, Array.prototype, null].includes(Object.getPrototypeOf(value))
  return isPlain && Object.values(value).every(isPlainData)
}

const fromJsonSchema = Effect.fnUntraced(function* (
  jsonSchema: unknown,
  name: string,
): Effect.fn.Return<AnswerSchema, InvalidInput> {
  if (!Predicate.isRecord(jsonSchema) || !orUndefined(() => isPlainData(jsonSchema)))
    return yield* usage(`${name} must be a JSON object, with nothing but JSON in it.`)
  const { compile } = yield* Effect.promise(() => import("./Validator.js"))
  const { findErrors, warnings } = yield* Effect.try({
    try: () => compile(jsonSchema),
    catch: notUsable(name),
  })
  for (const warning of warnings) yield* Effect.logWarning(`${name}: ${warning}`)
  const check: AnswerSchema["check"] = (json) => {
    const errors = findErrors(json)
    return errors.length === 0 ? Effect.succeed(json) : Effect.fail(errors)
  }
  return { jsonSchema, check }
})

const fromFile = Effect.fnUntraced(function* (given: string) {
  if (given.trimStart().startsWith("{"))
    return yield* usage("--schema takes the path of a file, not JSON.")
  const path = Places.expand(yield* Host, given)
  const text = yield* Input.fromFile(path)
  if (text.trim() === "") return yield* usage(`${path} is empty.`)
  const parsed = yield* Either.mapLeft(JsonText.parse(text), ({ message }) =>
    usage(`${path} is not valid JSON: ${message}`),
  )
  return yield* fromJsonSchema(parsed, path)
})

const isEffectSchema = (given: unknown): given is Schema.Schema<unknown, unknown> =>
  Schema.isSchema(given)

const isStandard = (given: object): given is StandardSchema => "~standard" in given

export const load = (
  given: Given | undefined,
): Effect.Effect<AnswerSchema | undefined, InvalidInput, Host | FileSystem> => {
  if (given === undefined) return Effect.succeed(undefined)
  if (Predicate.isString(given)) return fromFile(given)
  if (isEffectSchema(given)) return fromEffect(given)
  return isStandard(given) ? fromStandard(given) : fromJsonSchema(given, "The schema")
}
