// What a run leaves when its supervisor and its guardian are both killed.
import { FileSystem } from "@effect/platform/FileSystem"
import * as Arr from "effect/Array"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Decode from "../core/Decode.js"
import type { Cleanup } from "../core/Evidence.js"
import * as Files from "../core/Files.js"
import { Host } from "../core/Host.js"
import * as Places from "../core/Places.js"
import * as ProcStat from "../core/ProcStat.js"
import * as Cleanups from "./Cleanups.js"
import * as Folder from "./Folder.js"
import * as Marker from "./Marker.js"
import { ProcessTable } from "./ProcessTable.js"
import * as RunFolders from "./RunFolders.js"
import * as Staging from "./Staging.js"
import * as Sweep from "./Sweep.js"

// Suspended, since every run loads this file and almost none finds a note to read.
const Note = Schema.suspend(() => {
  const identity = Schema.optional(Schema.Struct({ pid: Schema.Number, start: Schema.Number }))
  const credentialFields = Schema.optional(Schema.Array(Schema.String))
  const links = Schema.Array(
    Schema.TaggedStruct("Link", { path: Schema.String, target: Schema.String, credentialFields }),
  )
  return Schema.Struct({
    v: Schema.Literal(1),
    guardian: identity,
    child: identity,
    links: Schema.optional(links),
  })
})

const notesOf = Effect.fnUntraced(function* ({ folder }: RunFolders.Run) {
  const text = yield* Staging.read(yield* FileSystem, Folder.notesIn(folder))
  const notes = Arr.filterMap(Option.getOrElse(text, () => "").split("\n"), (line) =>
    Decode.json(Note)(line),
  )
  return notes.reduce<Folder.Note>((all, note) => Object.assign(all, note), {})
})

const searchFor = ({ requestId, owner }: RunFolders.Run, { guardian, child }: Folder.Note) =>
  Effect.map(Host, ({ uid }): Marker.Search => {
    // A guardian that is stopped or hung is swept too, and leads to all that it has adopted.
    const known = new Set(
      [guardian, child].flatMap((identity) => (identity ? [ProcStat.key(identity)] : [])),
    )
    return { requestId, uid, since: guardian?.start ?? owner.start, known, sessions: new Set() }
  })

export const isAbandoned = ({ state }: RunFolders.Run): boolean =>
  state === "dead" || state === "earlier_boot"

/** The pids that `clear` would end. */
export const processesOf = Effect.fnUntraced(function* (run: RunFolders.Run) {
  if (run.state !== "dead") return []
  const search = yield* searchFor(run, yield* notesOf(run))
  const { ours } = Marker.find(search, yield* (yield* ProcessTable).read(search.since))
  return ours.filter(({ alive }) => alive).map(({ pid }) => pid)
})

/** Ends an abandoned run's processes, hands back its credentials and removes its folder. */
export const clear = Effect.fn("Leftovers.clear")(function* (
  run: RunFolders.Run,
  grace: Duration.Duration,
) {
  const notes = yield* notesOf(run)
  const swept: Cleanup =
    run.state === "dead"
      ? yield* Sweep.marked(yield* searchFor(run, notes), grace)
      : { status: "verified" }
  // The folder is how the next sweep finds the run again.
  if (swept.status === "survivor" || swept === Cleanups.unreadableTable) return swept
  const links = (notes.links ?? []).filter(({ path }) => Files.isInside(run.folder, path))
  const stateFolder = Places.stateFolder(yield* Host)
  return Cleanups.combine(swept, Folder.release(run.folder, links, stateFolder))
})

const briefGrace = Duration.millis(500)

/** What every run does first: one listing of TMPDIR, and more only for a dead run that no guardian is clearing. */
export const tidy = Effect.gen(function* () {
  const table = yield* ProcessTable
  const clearUnguarded = Effect.fnUntraced(function* (run: RunFolders.Run) {
    const { guardian } = yield* notesOf(run)
    if (run.state === "dead" && guardian !== undefined && (yield* table.isAlive(guardian))) return
    const { status, detail } = yield* clear(run, briefGrace)
    yield* detail === undefined
      ? Effect.logDebug(`Swept the dead run ${run.requestId}.`)
      : Effect.logWarning(`The sweep of the dead run ${run.requestId} is ${status}: ${detail}.`)
  })
  const runs = yield* Effect.orElseSucceed(RunFolders.ofOthers, () => [])
  yield* Effect.forEach(runs.filter(isAbandoned), clearUnguarded, { concurrency: 8, discard: true })
})
