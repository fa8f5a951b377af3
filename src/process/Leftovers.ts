// Cleans up after a run whose guardian was killed. The run's supervisor sweeps its processes by
// their marker. If the supervisor was killed too, the next run or `sweep` finds the run's folder,
// and does the same from the notes in it.
import { FileSystem } from "@effect/platform/FileSystem"
import * as Arr from "effect/Array"
import * as Clock from "effect/Clock"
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
import * as Escalation from "./Escalation.js"
import * as FolderCleanup from "./FolderCleanup.js"
import * as Marker from "./Marker.js"
import { ProcessTable, type ProcessTableUnreadable } from "./ProcessTable.js"
import * as RunFolders from "./RunFolders.js"

type Dependencies = Host | FileSystem | ProcessTable

/**
 * Ends every process that carries a run's marker. A process can erase the marker, so a sweep that
 * finds no more is `best_effort`, and never `verified`.
 */
export const sweepMarked: (
  search: Marker.Search,
  grace: Duration.Duration,
) => Effect.Effect<Cleanup, never, ProcessTable> = Effect.fn("Leftovers.sweepMarked")(
  function* (initial: Marker.Search, grace: Duration.Duration) {
    const table = yield* ProcessTable
    const startedAt = yield* Clock.currentTimeMillis
    let search = initial
    let progress = Escalation.begin(startedAt, Duration.toMillis(grace))
    while (true) {
      const rows = yield* table.read(search.since)
      const found = Marker.find(search, rows)
      const now = yield* Clock.currentTimeMillis
      const step = Escalation.step(progress, now, found.ours)
      if (step._tag !== "Act") return Cleanups.fromVerdict(step, "best_effort", found.uncertain)

      for (const [target, signal] of step.signals) yield* table.signal(target, signal)
      if (step.pastGrace) {
        for (const group of found.groups) yield* table.killGroup(group)
      }
      yield* Effect.sleep(step.waitMillis)
      search = found.next
      progress = step.next
    }
  },
  Effect.orElseSucceed(() => Cleanups.unreadableTable),
)

// The schema is suspended, because every run loads this file and almost none finds a note to read.
const Note = Schema.suspend(() => {
  const Identity = Schema.Struct({ pid: Schema.Number, start: Schema.Number })
  const Link = Schema.TaggedStruct("Link", {
    path: Schema.String,
    target: Schema.String,
    credentialFields: Schema.optional(Schema.Array(Schema.String)),
  })
  return Schema.Struct({
    v: Schema.Literal(1),
    guardian: Schema.optional(Identity),
    child: Schema.optional(Identity),
    links: Schema.optional(Schema.Array(Link)),
  })
})

/** Merges all the notes of a run. A line that cannot be read is skipped. */
const readNotes = Effect.fnUntraced(function* (
  run: RunFolders.Run,
): Effect.fn.Return<FolderCleanup.Note, never, FileSystem> {
  const fs = yield* FileSystem
  const text = yield* RunFolders.readFile(fs, FolderCleanup.notesPath(run.folder))
  const lines = Option.getOrElse(text, () => "").split("\n")
  const decodeNote = Decode.json(Note)
  const notes = Arr.filterMap(lines, (line) => decodeNote(line))
  return notes.reduce<FolderCleanup.Note>((merged, note) => Object.assign(merged, note), {})
})

const searchFor = (
  run: RunFolders.Run,
  { guardian, child }: FolderCleanup.Note,
  uid: number | undefined,
): Marker.Search => {
  // A guardian that is stopped or hung is swept too, and it leads us to all that it has adopted.
  const known = [guardian, child].filter((identity) => identity !== undefined)
  return {
    requestId: run.requestId,
    uid,
    since: guardian?.start ?? run.owner.start,
    known: new Set(known.map(ProcStat.key)),
    sessions: new Set(),
  }
}

/** Whether the run's supervisor is known to be gone. */
export const isAbandoned = ({ state }: RunFolders.Run): boolean =>
  state === "dead" || state === "earlier_boot"

/** Lists the pids that `clear` would end. */
export const processesOf = Effect.fnUntraced(function* (
  run: RunFolders.Run,
): Effect.fn.Return<Array<number>, ProcessTableUnreadable, Dependencies> {
  if (run.state !== "dead") return []
  const host = yield* Host
  const table = yield* ProcessTable
  const notes = yield* readNotes(run)
  const search = searchFor(run, notes, host.uid)
  const rows = yield* table.read(search.since)
  const { ours } = Marker.find(search, rows)
  return ours.filter(({ alive }) => alive).map(({ pid }) => pid)
})

/** Ends an abandoned run's processes, saves its refreshed tokens and removes its folder. */
export const clear = Effect.fn("Leftovers.clear")(function* (
  run: RunFolders.Run,
  grace: Duration.Duration,
): Effect.fn.Return<Cleanup, never, Dependencies> {
  const host = yield* Host
  const notes = yield* readNotes(run)
  const search = searchFor(run, notes, host.uid)
  const swept: Cleanup =
    run.state === "dead" ? yield* sweepMarked(search, grace) : { status: "verified" }
  // The folder stays while a process may be left, because the next sweep finds the run by it.
  if (swept.status === "survivor" || swept === Cleanups.unreadableTable) return swept

  const links = (notes.links ?? []).filter(({ path }) => Files.isInside(run.folder, path))
  const released = FolderCleanup.release(run.folder, links, Places.stateFolder(host))
  return Cleanups.combine(swept, released)
})

/** The grace period is short, because a new run waits for it. */
const briefGrace = Duration.millis(500)

const clearUnlessGuarded = Effect.fnUntraced(function* (
  run: RunFolders.Run,
): Effect.fn.Return<void, never, Dependencies> {
  const table = yield* ProcessTable
  const { guardian } = yield* readNotes(run)
  if (run.state === "dead" && guardian !== undefined) {
    const isGuarded = yield* table.isAlive(guardian)
    if (isGuarded) return
  }

  const { status, detail } = yield* clear(run, briefGrace)
  if (detail === undefined) {
    yield* Effect.logDebug(`Swept the dead run ${run.requestId}.`)
  } else {
    yield* Effect.logWarning(`The sweep of the dead run ${run.requestId} is ${status}: ${detail}.`)
  }
})

/**
 * Clears each abandoned run that no guardian is still clearing. Every run does this first, and it
 * usually costs one listing of TMPDIR.
 */
export const clearUnguarded: Effect.Effect<void, never, Dependencies> = Effect.gen(function* () {
  const runs = yield* Effect.orElseSucceed(RunFolders.listOthers, () => [])
  const abandoned = runs.filter(isAbandoned)
  yield* Effect.forEach(abandoned, clearUnlessGuarded, { concurrency: 8, discard: true })
})
