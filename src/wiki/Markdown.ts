// Plain text into Markdown.
import { stripVTControlCharacters } from "node:util"

export const oneLine = (text: string): string =>
  stripVTControlCharacters(text)
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim()

/** Cut to `max` characters as a reader counts them, at a space if there is one nearby. */
export const shorten = (text: string, max: number): string => {
  const characters = Array.from(text.slice(0, 2 * max + 2))
  // A copy even so: a slice would keep its whole page in memory.
  if (characters.length <= max) return characters.join("")
  return `${characters
    .slice(0, max - 1)
    .join("")
    .replace(/\s+\S{0,20}$/, "")}…`
}

// Also the `:` and `.` that make a bare address a link. An underscore inside a word is harmless.
const active =
  /[\\`*[\]|~$]|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])|&(?=#?\w+;)|:(?=\/\/)|(?<=www)\.|(?<=\S)@/giu

/** Text that stays text in a table's cell. */
export const literal = (text: string): string =>
  oneLine(text).replace(active, "\\$&").replaceAll("<", "&lt;").replaceAll(">", "&gt;")

/** A relative link's destination for a path with `/` between its parts. */
export const destination = (path: string): string =>
  path.replace(/[^\p{L}\p{N}\p{M}/._-]/gu, (character) =>
    Buffer.from(character).toString("hex").toUpperCase().replace(/../g, "%$&"),
  )
