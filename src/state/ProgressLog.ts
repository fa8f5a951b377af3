// Writes one file of JSON lines for each long job, in which a person can see how far it has got.
import { randomUUID } from "node:crypto"
import * as Path from "node:path"
import type { PlatformError } from "@effect/platform/Error"
import type { FileSystem } from "@effect/platform/FileSystem"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { ResourceFailed } from "../core/Errors.js"
import * as Files from "../core/Files.js"
import { StateFolder } from "./StateFolder.js"

export interface Event {
  readonly event: string
  readonly [field: string]: unknown
}

export interface ProgressLog {
  readonly path: string
  /** A failure is only a warning, because the log is no reason to abandon work under way. */
  readonly write: (events: Event | ReadonlyArray<Event>) => Effect.Effect<void>
}

const isoNow: Effect.Effect<string> = Effect.map(Clock.currentTimeMillis, (millis) =>
  new Date(millis).toISOString(),
)

const logsToKeep = 100

/** A name starts with the time, so the oldest logs sort first. */
const logName = /^\d{8}T\d+Z-\w+\.jsonl$/

const newLogName: Effect.Effect<string> = Effect.map(isoNow, (time) => {
  const compactTime = time.replace(/[-:.]/g, "")
  return `${compactTime}-${randomUUID().slice(0, 8)}.jsonl`
})

const removeOldLogs = Effect.fnUntraced(function* (
  fs: FileSystem,
  folder: string,
): Effect.fn.Return<void, PlatformError> {
  const names = yield* fs.readDirectory(folder)
  const oldestFirst = names.filter((name) => logName.test(name)).sort()
  for (const name of oldestFirst.slice(0, -logsToKeep)) {
    yield* fs.remove(Path.join(folder, name), { force: true })
  }
})

/** Starts a log with its first event, and removes all but the job's newest hundred logs. */
export const open = Effect.fnUntraced(function* (
  job: string,
  first: Event,
): Effect.fn.Return<ProgressLog, ResourceFailed, StateFolder> {
  const state = yield* StateFolder
  const name = yield* newLogName
  const file = `session_logs/${job}/${name}`

  const append = Effect.fnUntraced(function* (events: Event | ReadonlyArray<Event>) {
    const t = yield* isoNow
    const rows = [events].flat().map((event) => ({ v: 1, t, ...event }))
    yield* state.use(file, (path) => Files.appendRows(path, rows))
  })

  yield* append(first)
  yield* Effect.ignoreLogged(state.use(file, (path, fs) => removeOldLogs(fs, Path.dirname(path))))
  return {
    path: state.pathOf(file),
    write: (events) =>
      Effect.catchAll(append(events), ({ guidance }) => Effect.logWarning(guidance)),
  }
})
