// The settings of the user's own CLI. A run never gets them: they are read only to learn which sign-in they choose.
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type { Found, Refusal } from "../Lane.js"

const ownAccountAdvice =
  "Give the lane a key of its own with pass_env, or name a stored login in its token_file, and retry."

/** The refusal for a setting that chooses a sign-in which a run cannot be given. */
export const unsupported = (setting: string, why: string): Refusal => ({
  reason: "sign_in_unsupported",
  guidance: `Your own CLI signs in by ${setting}, ${why}. ${ownAccountAdvice}`,
})

/** The settings in a file. One that is missing or blank has none. One that cannot be read might choose any account. */
export const read = <A, I>(
  found: Found,
  path: string,
  parse: (text: string) => unknown,
  schema: Schema.Schema<A, I>,
): Either.Either<A, Refusal> => {
  const text = found.present.has(path) ? found.texts?.get(path) : ""
  const parsed = Option.flatMap(
    Option.fromNullable(text),
    Option.liftThrowable((text) => (text.trim() === "" ? {} : parse(text))),
  )
  return Either.fromOption(Option.flatMap(parsed, Schema.decodeUnknownOption(schema)), () => ({
    reason: "sign_in_unsupported",
    guidance: `${path} cannot be read as settings, so the sign-in that your own CLI uses is not known. Mend that file. Otherwise: ${ownAccountAdvice}`,
  }))
}
