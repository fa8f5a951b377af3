// Reads the settings of the user's own CLI, to learn which sign-in they choose. A tool-less run
// never gets these settings, and work with tools must not be led by them to another account.
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { JsonObject } from "../../core/Evidence.js"
import type { Found, Refusal } from "../Lane.js"
import type { Relocation } from "../Programs.js"

const ownAccountAdvice =
  "Give the lane a key of its own with pass_env, or name a stored login in its token_file, and retry."

/** Refuses a setting that chooses a sign-in which a run cannot be given. */
export const refuse = (setting: string, why: string): Either.Either<never, Refusal> =>
  Either.left({
    reason: "sign_in_unsupported",
    guidance: `Your own CLI signs in by ${setting}, ${why}. ${ownAccountAdvice}`,
  })

/** Refuses work with tools, because a setting would outrank the lane's account. */
export const overrides = (
  setting: string,
  relocation?: Relocation,
): Either.Either<never, Refusal> => {
  const orMove = relocation
    ? `, or give the lane a ${relocation.variable} of its own in its env`
    : ""
  return Either.left({
    reason: "sign_in_unsupported",
    guidance: `${setting} would take it to another account or server. Remove that setting${orMove}.`,
  })
}

const unreadable = (path: string): Refusal => ({
  reason: "sign_in_unsupported",
  guidance: `${path} cannot be read as settings, so the sign-in that your own CLI uses is not known. Mend that file. Otherwise: ${ownAccountAdvice}`,
})

/**
 * The settings in a file. A missing or blank file has none. A file that cannot be read is refused,
 * because it might choose any account.
 */
export const read = <A, I>(
  found: Found,
  path: string,
  parse: (text: string) => unknown,
  schema: Schema.Schema<A, I>,
): Either.Either<A, Refusal> => {
  const text = found.present.has(path) ? found.texts?.get(path) : ""
  if (text === undefined) return Either.left(unreadable(path))
  const parsed = text.trim() === "" ? Option.some({}) : Option.liftThrowable(parse)(text)
  const settings = Option.flatMap(parsed, Schema.decodeUnknownOption(schema))
  return Either.fromOption(settings, () => unreadable(path))
}

/** Does what `read` does, and keeps every key. */
export const readWhole = (
  found: Found,
  path: string,
  parse: (text: string) => unknown,
): Either.Either<typeof JsonObject.Type, Refusal> => read(found, path, parse, JsonObject)
