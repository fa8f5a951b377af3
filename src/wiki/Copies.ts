// Whether a file in the wiki is a copy of ours.
import * as Files from "../core/Files.js"
import type { Entry } from "./Records.js"

const withEndings = (bytes: Buffer, ending: string) =>
  Buffer.from(bytes.toString("latin1").replace(/\r?\n/g, ending), "latin1")

/**
 * The hash under which the record knows these bytes, or `undefined` for someone else's. A file that equals its
 * source is ours whoever wrote it; so is our copy with the other line endings, which a git checkout may give it.
 */
export const recognise = (bytes: Buffer, { hash, written }: Entry): string | undefined => {
  const found = Files.sha256(bytes)
  if (found === hash || found === written) return found
  return ["\n", "\r\n"].some((ending) => Files.sha256(withEndings(bytes, ending)) === written)
    ? written
    : undefined
}
