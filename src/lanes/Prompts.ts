// A prompt is only text, and arrives whole or not at all.
import * as Option from "effect/Option"
import { InvalidInput } from "../core/Errors.js"
import type { Line } from "../core/Launch.js"

/** For a program that would take a leading `/` for one of its commands. */
export const asNoCommand = (prompt: string): string =>
  prompt.trimStart().startsWith("/") ? `The message follows.\n\n${prompt}` : prompt

export const refuseOver = (
  limit: number,
  prompt: string,
  program: string,
): Option.Option<InvalidInput> => {
  const bytes = Buffer.byteLength(prompt)
  if (bytes <= limit) return Option.none()
  const guidance = `The prompt is ${bytes} bytes, and ${program} can be given at most ${limit} whole. Shorten it.`
  return Option.some(new InvalidInput({ reason: "input_too_large", guidance }))
}

/** Should a program log or print its input, a page that quotes an error must not be taken for that error. */
export const echoOf = (prompt: string, sources: ReadonlyArray<string>) => {
  const lines = new Set(prompt.split(/\r?\n/))
  return ({ source, text }: Line): boolean => sources.includes(source) && lines.has(text)
}
