import * as Either from "effect/Either"
import * as ParseResult from "effect/ParseResult"
import * as Schema from "effect/Schema"

/** One line for a person: each place in the input that is wrong, and why. */
export const explain = (error: ParseResult.ParseError): string => {
  const byPlace = new Map<string, string>()
  for (const { path, message } of ParseResult.ArrayFormatter.formatErrorSync(error)) {
    const place = path.join(".")
    // A union reports one place once for each of its members.
    if (!byPlace.has(place)) byPlace.set(place, place === "" ? message : `${place}: ${message}`)
  }
  return [...byPlace.values()].join("; ").replace(/\s+/g, " ")
}

/** Decodes something of our own, where an unknown key is a mistake. */
export const strictly = <A, I>(schema: Schema.Schema<A, I>) => {
  const decode = Schema.decodeUnknownEither(schema, { onExcessProperty: "error", errors: "all" })
  return (input: unknown): Either.Either<A, string> => Either.mapLeft(decode(input), explain)
}

/** Decodes JSON of another program, which may add keys at any time. */
export const json = <A, I>(schema: Schema.Schema<A, I>) => Schema.decodeUnknownOption(Schema.parseJson(schema))

/** A key that another program may leave out or set to null. */
export const maybe = <A, I>(schema: Schema.Schema<A, I>) => Schema.optionalWith(schema, { nullable: true })

/** The text of UTF-8 bytes, without a byte order mark. */
export const utf8 = (bytes: Uint8Array): Either.Either<string, "is not UTF-8 text"> =>
  Either.try({
    try: () => new TextDecoder("utf-8", { fatal: true }).decode(bytes),
    catch: () => "is not UTF-8 text" as const,
  })
