// Ledgers and transcripts hold whatever some program wrote. These functions read such JSON without
// Schema, which the gate cannot load, and make such text safe to show.
import { stripVTControlCharacters } from "node:util"
import * as Redact from "../core/Redact.js"
import { orUndefined } from "../core/Try.js"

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

/** Replaces every character that breaks a line, moves a terminal's cursor or reorders the text. */
export const safeLine = (text: string): string =>
  text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, "\uFFFD")

/** Makes a name safe to show, and cuts it to 64 characters. */
export const safeName = (name: string): string =>
  safeLine(name.length > 64 ? `${name.slice(0, 63)}…` : name)

/** Shortens an error message, and removes its colours, addresses and tokens. */
export const safeExcerpt = (message: string): string => {
  const uncoloured = stripVTControlCharacters(message.slice(0, 2500)).replaceAll("\0", "")
  const line = safeLine(Redact.text(uncoloured, []))
  return line.length > 300 ? `${line.slice(0, 150)} … ${line.slice(-150)}` : line
}
