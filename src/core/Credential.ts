// Whether the text of a login's file holds a credential. Shared with the guardian, so free of Effect.
import { orUndefined } from "./Try.js"

/** The places in a JSON file that can hold a lasting credential, such as `tokens.refresh_token`. One is enough. */
export type Fields = ReadonlyArray<string>

type Field = readonly [place: string, text: string]

const fieldsOf = (value: unknown, keys: ReadonlyArray<string>): ReadonlyArray<Field> => {
  if (typeof value === "string") return [[keys.join("."), value]]
  if (typeof value !== "object" || value === null) return []
  return Object.entries(value).flatMap(([key, inner]) => fieldsOf(inner, [...keys, key]))
}

/** Where the file's format is not known, the first of these that names any field picks the credential's. */
const usualNames = [/refresh_?token$/i, /(?:token|key|secret)$/i, /./]

const guessFields = (found: ReadonlyArray<Field>): Fields => {
  const places = found.map(([place]) => place)
  const name = usualNames.find((pattern) => places.some((place) => pattern.test(place)))
  return places.filter((place) => name?.test(place))
}

/** The credentials in a JSON text, or `undefined` if the text is not JSON. */
export const inJson = (text: string, fields?: Fields): ReadonlyArray<string> | undefined => {
  const found = orUndefined(() => fieldsOf(JSON.parse(text), []))
  if (found === undefined) return undefined
  const wanted = fields ?? guessFields(found)
  return found.filter(([place, value]) => wanted.includes(place) && value.trim() !== "").map(([, value]) => value)
}
