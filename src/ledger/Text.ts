// A ledger and a transcript hold whatever some program printed. It is shown only through here.
import { stripVTControlCharacters } from "node:util"
import * as Redact from "../core/Redact.js"

/** On one line, with nothing that moves a terminal's cursor or reorders what is read. */
export const plain = (text: string): string =>
  text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, "\uFFFD")

export const name = (text: string): string =>
  plain(text.length > 64 ? `${text.slice(0, 63)}…` : text)

/** A failure's own words, without colours, addresses or tokens. */
export const excerpt = (text: string): string => {
  const uncoloured = stripVTControlCharacters(text.slice(0, 2500)).replaceAll("\0", "")
  const words = plain(Redact.text(uncoloured, []))
  return words.length > 300 ? `${words.slice(0, 150)} … ${words.slice(-150)}` : words
}
