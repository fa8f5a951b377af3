// Makes sure that a prompt is treated only as text, and that it arrives whole or not at all.
import * as Option from "effect/Option"
import { InvalidInput } from "../core/Errors.js"
import type { Line } from "../core/ProcessSpec.js"

/** Keeps a program from taking a prompt that starts with `/` for one of its own commands. */
export const escapeSlashCommand = (prompt: string): string =>
  prompt.trimStart().startsWith("/") ? `The message follows.\n\n${prompt}` : prompt

/** The error for a prompt of more than `maxBytes`. */
export const refuseIfTooLarge = (
  prompt: string,
  maxBytes: number,
  program: string,
): Option.Option<InvalidInput> => {
  const bytes = Buffer.byteLength(prompt)
  if (bytes <= maxBytes) return Option.none()
  const guidance = `The prompt is ${bytes} bytes, and ${program} can be given at most ${maxBytes} whole. Shorten it.`
  return Option.some(new InvalidInput({ reason: "input_too_large", guidance }))
}

/**
 * A test for the lines of the prompt that a program repeats on one of the `sources`. A prompt can
 * quote an error, and that must not be taken for an error of the program.
 */
export const echoDetector = (
  prompt: string,
  sources: ReadonlyArray<string>,
): ((line: Line) => boolean) => {
  const promptLines = new Set(prompt.split(/\r?\n/))
  return ({ source, text }) => sources.includes(source) && promptLines.has(text)
}
