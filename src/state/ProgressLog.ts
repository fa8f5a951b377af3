import { randomUUID } from "node:crypto"
import * as Path from "node:path"
import type { FileSystem } from "@effect/platform/FileSystem"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Files from "../core/Files.js"
import { StateFolder } from "./StateFolder.js"

export interface Event {
  readonly event: string
  readonly [field: string]: unknown
}

/** One file of JSON lines for one long job, in which to see how far it has got. */
export interface ProgressLog {
  readonly path: string
  readonly write: (events: Event | ReadonlyArray<Event>) => Effect.Effect<void>
}

const now = Effect.map(Clock.currentTimeMillis, (millis) => new Date(millis).toISOString())

const kept = 100

/** Names start with the time, so the oldest sort first. */
const prune = Effect.fnUntraced(function* (fs: FileSystem, folder: string) {
  const logs = (yield* fs.readDirectory(folder)).filter((name) =>
    /^\d{8}T\d+Z-\w+\.jsonl$/.test(name),
  )
  for (const name of logs.sort().slice(0, -kept))
    yield* fs.remove(Path.join(folder, name), { force: true })
})

/** Starts a log, and removes all but the job's newest hundred. */
export const open = Effect.fnUntraced(function* (job: string, first: Event) {
  const state = yield* StateFolder
  const name = `session_logs/${job}/${(yield* now).replace(/[-:.]/g, "")}-${randomUUID().slice(0, 8)}.jsonl`
  const append = Effect.fnUntraced(function* (events: Event | ReadonlyArray<Event>) {
    const t = yield* now
    const rows = [events].flat().map((event) => ({ v: 1, t, ...event }))
    return yield* state.use(name, (path) => Effect.as(Files.appendRows(path, rows), path))
  })
  const log: ProgressLog = {
    path: yield* append(first),
    // The log is no reason to abandon work that is under way.
    write: (events) =>
      Effect.catchAll(Effect.asVoid(append(events)), ({ guidance }) => Effect.logWarning(guidance)),
  }
  yield* Effect.ignoreLogged(state.use(name, (path, fs) => prune(fs, Path.dirname(path))))
  return log
})
