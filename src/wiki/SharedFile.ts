// Rewrites a file in the wiki that people and their scripts may be writing at the same moment. They take no lock, so
// we compare the file just before we replace it, and look at the replaced file once more afterwards. A file that
// someone renames into place between our comparison and our rename is still lost: Node cannot exchange two files.
import { appendFileSync, closeSync, fstatSync, openSync, readSync, renameSync } from "node:fs"
import * as Path from "node:path"
import type { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { ResourceFailed } from "../core/Errors.js"
import { orUndefined } from "../core/Try.js"
import * as WikiFolder from "./WikiFolder.js"

/** The file's new content, given its present one. A missing file is given as empty. */
export type Edit<E> = (content: Buffer) => Either.Either<Buffer, E>

const maxAttempts = 20

// Several sleeps, because after a stall of the machine a single one would end before the other writer had its turn.
const letWritersFinish = Effect.repeatN(Effect.sleep("10 millis"), 2)

const contentOf = (descriptor: number | undefined): Buffer => {
  if (descriptor === undefined) return Buffer.alloc(0)
  const content = Buffer.alloc(fstatSync(descriptor).size)
  return content.subarray(0, readSync(descriptor, content, 0, content.length, 0))
}

/** False if someone changed the file in a way that calls for another attempt. */
const attempt = Effect.fnUntraced(
  function* <E>(wiki: string, path: string, edit: Edit<E>) {
    const file = Path.join(wiki, path)
    const current = yield* WikiFolder.readOwn(wiki, path)
    const next = yield* edit(current)
    if (next.equals(current)) return true
    const draft = yield* WikiFolder.draft(wiki, path, next, { durable: true })

    // Appended text is carried over without another attempt, or a busy writer could keep us trying for ever.
    const appendedTo = (before: Buffer, after: Buffer): Buffer | undefined => {
      if (!after.subarray(0, before.length).equals(before)) return undefined
      const tail = after.subarray(before.length)
      return tail.length === 0 || Either.isRight(edit(Buffer.concat([next, tail])))
        ? tail
        : undefined
    }

    let old: number | undefined
    yield* Effect.addFinalizer(() => Effect.sync(() => old !== undefined && closeSync(old)))
    const replaced = yield* WikiFolder.inOneStep(file, () => {
      old = orUndefined(() => openSync(file, "r"))
      const latest = contentOf(old)
      const tail = appendedTo(current, latest)
      if (tail === undefined) return undefined
      if (tail.length > 0) appendFileSync(draft, tail)
      renameSync(draft, file)
      return latest
    })
    if (replaced === undefined) return false

    // A program that opened the file before the rename still writes to the old one.
    if (old !== undefined) yield* letWritersFinish
    const late = yield* WikiFolder.inOneStep(file, () => contentOf(old))
    const tail = appendedTo(replaced, late)
    if (tail === undefined) yield* WikiFolder.write(wiki, path, late, { durable: true })
    else if (tail.length > 0) yield* WikiFolder.inOneStep(file, () => appendFileSync(file, tail))
    return tail !== undefined
  },
  Effect.scoped,
  Effect.uninterruptible,
)

/** Replaces the file atomically, unless it would stay the same. */
export const rewrite = Effect.fnUntraced(function* <E>(
  wiki: string,
  path: string,
  edit: Edit<E>,
): Effect.fn.Return<void, E | ResourceFailed, FileSystem> {
  for (let count = 0; count < maxAttempts; count++) {
    if (yield* attempt(wiki, path, edit)) return
  }
  return yield* WikiFolder.writeFailed(Path.join(wiki, path))("another program keeps rewriting it")
})
