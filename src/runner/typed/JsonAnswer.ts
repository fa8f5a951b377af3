// Asks for an answer in JSON, finds it in the model's reply, and asks once more if it does not fit.
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import * as Decode from "../../core/Decode.js"
import * as Document from "../../core/Document.js"
import { RunFailed } from "../../core/Errors.js"
import type { AnswerSchema } from "./AnswerSchema.js"

const parse = Decode.json(Schema.Unknown)

const fencedBlock = /^[ \t]*(`{3,})[\w-]*[ \t]*\r?\n(.*?)\s*\1[ \t]*\r?$/gms

/** The whole reply, or else the one block in it that is fenced and holds JSON. */
export const find = (reply: string): Either.Either<unknown, string> =>
  Either.orElse(
    Either.fromOption(parse(reply), () => "The answer is not JSON."),
    (notJson) => {
      const blocks = Arr.filterMap(reply.matchAll(fencedBlock), (match) => parse(match[2]))
      if (blocks.length > 1)
        return Either.left("The answer has several blocks of JSON, and must have one.")
      return Either.fromOption(Arr.head(blocks), () => notJson)
    },
  )

export const withRequest = (prompt: string, { jsonSchema }: AnswerSchema): string => {
  const request = "Reply with one JSON value and nothing else."
  if (jsonSchema === undefined) return `${prompt}\n\n${request}`
  return `${prompt}\n\n${request} It must fit this JSON Schema:\n${JSON.stringify(jsonSchema)}`
}

export type Errors = ReadonlyArray<string>

const maxErrors = 10

/** Gives the decoded value, or the first few things that are wrong with the reply. */
export const check = (
  schema: AnswerSchema,
  reply: string,
): Effect.Effect<Either.Either<unknown, Errors>> =>
  Either.mapLeft(find(reply), Arr.of).pipe(
    Effect.flatMap(schema.check),
    Effect.mapError((errors) =>
      Arr.dedupe(errors.slice(0, maxErrors).map((error) => error.slice(0, 300))),
    ),
    Effect.either,
  )

/** The errors may quote the reply, so both are marked as data. */
export const withCorrection = (prompt: string, reply: string, errors: Errors): string => {
  const request = `${prompt}\n\nAn earlier answer was rejected. Give the whole answer again, without its errors.`
  return Document.append(
    request,
    `Errors:\n${errors.join("\n")}\n\nThe earlier answer:\n${Decode.firstBytes(reply, 4000)}`,
  )
}

export const mismatch = (lane: string, errors: Errors): RunFailed =>
  new RunFailed({
    reason: "schema_mismatch",
    guidance: `${lane} gave no answer that fits the schema. Reword the prompt, or ask another model. The last errors: ${errors.slice(0, 3).join("; ")}`,
    evidence: { schema_errors: errors },
  })
