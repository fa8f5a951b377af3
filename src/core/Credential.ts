// Tells whether a login's file holds a credential, and whether it can take a new one. The guardian
// bundles this file, so it uses no Effect.
import * as Fs from "node:fs"
import * as Path from "node:path"
import { failureOf, orUndefined } from "./Try.js"

/**
 * The places in a JSON file that can hold a lasting credential, such as `tokens.refresh_token`. One
 * is enough.
 */
export type Fields = ReadonlyArray<string>

type Field = readonly [place: string, text: string]

const fieldsOf = (value: unknown, keys: ReadonlyArray<string>): ReadonlyArray<Field> => {
  if (typeof value === "string") return [[keys.join("."), value]]
  if (typeof value !== "object" || value === null) return []
  return Object.entries(value).flatMap(([key, inner]) => fieldsOf(inner, [...keys, key]))
}

/**
 * In a file of unknown format, the first of these patterns that matches any field picks the
 * credential.
 */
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
  return found
    .filter(([place, value]) => wanted.includes(place) && value.trim() !== "")
    .map(([, value]) => value)
}

/**
 * A login takes a few kilobytes, and a disk with less than this may be full by the time it is
 * saved.
 */
const leastFreeBytes = 1024 * 1024

const hasRoom = (folder: string): boolean => {
  const disk = orUndefined(() => Fs.statfsSync(folder))
  // Some network file systems report no size at all.
  return disk === undefined || disk.blocks === 0 || disk.bavail * disk.bsize >= leastFreeBytes
}

/**
 * Whether a program could save a new token by writing a file beside this one. A link does not count
 * as the file.
 */
export const canReplace = (path: string): boolean => {
  const folder = Path.dirname(path)
  const isWritable = (place: string) =>
    failureOf(() => Fs.accessSync(place, Fs.constants.W_OK)) === undefined
  const isFile = orUndefined(() => Fs.lstatSync(path).isFile()) === true
  return isFile && isWritable(path) && isWritable(folder) && hasRoom(folder)
}
