// Looking into other programs' JSON where Schema cannot be loaded. A field of the wrong type reads as an empty one.
import { orUndefined } from "../core/Try.js"

export type Fields = Readonly<Record<string, unknown>>

const isFields = (value: unknown): value is Fields =>
  typeof value === "object" && value !== null && !Array.isArray(value)

export const fieldsOf = (value: unknown): Fields => (isFields(value) ? value : {})

export const textOf = (value: unknown): string => (typeof value === "string" ? value : "")

export const listOf = (value: unknown): ReadonlyArray<unknown> =>
  Array.isArray(value) ? value : []

/** The object that `text` spells, with or without a byte order mark. */
export const objectIn = (text: string): Fields | undefined => {
  const bare = text.trim()
  // A throw costs many times a parse, and a file of the wrong kind would throw on every line.
  return bare.startsWith("{") && bare.endsWith("}")
    ? orUndefined(() => JSON.parse(bare))
    : undefined
}
