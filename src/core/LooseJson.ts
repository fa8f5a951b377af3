// Reads JSON that some other program wrote, and that may have any shape. It stands in for Schema in
// the code that the gate bundles, which cannot load Effect.
import { orUndefined } from "./Try.js"

export type JsonObject = Readonly<Record<string, unknown>>

/** Parses the text of one JSON object, which may start with a byte order mark. */
export const parseObject = (text: string): JsonObject | undefined => {
  const trimmed = text.trim()
  // A throw costs many times a parse, and a file of the wrong kind would throw on every line.
  if (!trimmed.startsWith("{") || !trimmed.endsWith("}")) return undefined
  return orUndefined(() => JSON.parse(trimmed))
}

const isObject = (value: unknown): value is JsonObject =>
  typeof value === "object" && value !== null && !Array.isArray(value)

/** A value of another type reads as an empty object. */
export const asObject = (value: unknown): JsonObject => (isObject(value) ? value : {})

/** A value of another type reads as an empty string. */
export const asString = (value: unknown): string => (typeof value === "string" ? value : "")

/** A value of another type reads as an empty array. */
export const asArray = (value: unknown): ReadonlyArray<unknown> =>
  Array.isArray(value) ? value : []
