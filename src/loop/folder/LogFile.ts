// Reads the end of a loop's log, which may be far too large to read whole.
import { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Files from "../../core/Files.js"
import { Host } from "../../core/Host.js"
import * as Secrets from "../../core/Secrets.js"
import { Unreadable } from "../observe/Observation.js"
import * as Log from "./Log.js"

const maxBytes = 64 * 1024

const readEnd = Effect.fnUntraced(function* (path: string) {
  const fs = yield* FileSystem
  const file = yield* fs.open(path)
  const { size, mtime } = yield* file.stat
  const readFrom = (offset: number) =>
    Effect.zipRight(file.seek(offset, "start"), file.readAlloc(maxBytes)).pipe(
      Effect.map((bytes) => new TextDecoder().decode(Option.getOrUndefined(bytes))),
    )
  const at = Option.getOrUndefined(mtime)?.getTime() ?? 0
  const offset = Math.max(0, Number(size) - maxBytes)
  const tail = yield* readFrom(offset)
  if (offset === 0) return { at, text: tail }
  // A log that was emptied under its writer has the agent's output first, and then a hole.
  if (tail.startsWith("\0")) return { at, text: (yield* readFrom(0)) + tail }
  // The first line may be cut, and the rest of a quotation could then pass for an error.
  return { at, text: tail.replace(/^.*/, "") }
}, Effect.scoped)

export const read = Effect.fnUntraced(function* (
  path: string,
): Effect.fn.Return<Log.Log, Unreadable, FileSystem | Host> {
  const { env } = yield* Host
  const { at, text } = yield* Effect.mapError(readEnd(path), (cause) => {
    const message = `Cannot read ${path} (${Files.describeError(cause)})`
    return new Unreadable({ message, cause })
  })
  const [moment, secrets] = [{ now: at, zone: env.TZ }, Secrets.ofEnvironment(env)]
  return { path, at, ...Log.interpret(text.replaceAll("\0", ""), moment, secrets) }
})
