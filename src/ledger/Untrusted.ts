// Ledgers and transcripts hold whatever some program wrote. These functions make such text safe to
// show.
import { stripVTControlCharacters } from "node:util"
import * as Redact from "../core/Redact.js"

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
