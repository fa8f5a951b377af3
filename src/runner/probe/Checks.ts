// A row of the probe's table, and the two checks that look at what a lane leaves behind: its
// processes after a timeout, and changes in the caller's working folder.
import { randomUUID } from "node:crypto"
import { FileSystem } from "@effect/platform/FileSystem"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Ref from "effect/Ref"
import * as Schedule from "effect/Schedule"
import type * as Scope from "effect/Scope"
import {
  InvalidInput,
  type LanekeeperError,
  type RunFailed,
  withContext,
} from "../../core/Errors.js"
import type { Cleanup } from "../../core/Evidence.js"
import { Host } from "../../core/Host.js"
import * as ProcStat from "../../core/ProcStat.js"
import { initialRunState, type Lane, type LineParser } from "../../lanes/Lane.js"
import * as Guardian from "../../process/Guardian.js"
import * as Marker from "../../process/Marker.js"
import { ProcessTable } from "../../process/ProcessTable.js"
import * as Deadline from "../Deadline.js"
import * as FolderSnapshot from "../FolderSnapshot.js"
import * as Isolation from "../Isolation.js"
import * as Launch from "../Launch.js"
import * as Monitor from "../Monitor.js"
import * as Run from "../Run.js"

/** One row of the probe's table. What could not be shown is a `fail`. */
export interface Check {
  readonly name: string
  readonly status: "pass" | "fail"
  readonly detail: string
}

export const pass = (name: string, detail: string): Check => ({ name, status: "pass", detail })

export const fail = (name: string, detail: string): Check => ({ name, status: "fail", detail })

export const hasFailed = (check: Check): boolean => check.status === "fail"

/** These errors end the probe. A lane that gives no answer only fails a check. */
export type ProbeError = Exclude<LanekeeperError, RunFailed>

const longPrompt = "Write the numbers from 1 to 1000 in words, one to a line."

/** Makes a run time out, and then looks for its processes without trusting the guardian. */
export const timeoutCleanup = Effect.fn("Checks.timeoutCleanup")(function* (
  lane: Lane,
  timeout: Duration.Duration,
): Effect.fn.Return<
  { readonly check: Check; readonly cleanup: Cleanup },
  ProbeError,
  Run.Services | ProcessTable | Scope.Scope
> {
  const requestId = randomUUID()
  const request = yield* Run.admit(lane, { prompt: longPrompt }, requestId)
  const processes = yield* trackProcesses(requestId)
  const { outcome, cleanup } = yield* Guardian.contain(
    { requestId, grace: lane.settings.grace },
    (guarded) => runPastTimeout(guarded, lane, request, timeout, processes),
  )
  const { ending, folder } = yield* Either.mapLeft(
    outcome,
    withContext({ lane: lane.name, evidence: { cleanup } }),
  )

  const fs = yield* FileSystem
  const livePids = yield* processes.scan
  const seenCount = yield* processes.seenCount
  const folderExists = yield* Effect.orElseSucceed(fs.exists(folder), () => true)
  const check = judgeTimeoutCleanup({ ending, livePids, seenCount, folder, folderExists })
  return { check, cleanup }
}, Effect.scoped)

interface ProcessTracker {
  /** Gives the run's live pids, or `None` if the process table cannot be read. */
  readonly scan: Effect.Effect<Option.Option<ReadonlyArray<number>>>
  /** How many of the run's processes the scans have seen. */
  readonly seenCount: Effect.Effect<number>
}

const trackProcesses = Effect.fnUntraced(function* (
  requestId: string,
): Effect.fn.Return<ProcessTracker, never, Host | ProcessTable> {
  const table = yield* ProcessTable
  const { uid } = yield* Host
  const since = ProcStat.read(process.pid)?.start ?? 0
  // The search remembers each process that it has seen, even one that later drops the marker.
  const search = yield* Ref.make<Marker.Search>({
    requestId,
    uid,
    since,
    known: new Set(),
    sessions: new Set(),
  })
  const scan = Effect.gen(function* () {
    const rows = yield* table.read(since)
    const ours = yield* Ref.modify(search, (before) => {
      const found = Marker.find(before, rows)
      return [found.ours, found.next]
    })
    return ours.filter(({ alive }) => alive).map(({ pid }) => pid)
  })
  return {
    scan: Effect.option(scan),
    seenCount: Effect.map(Ref.get(search), ({ known }) => known.size),
  }
})

/** The shell stops itself after the program, so that even the quickest answer times out. */
const runThenHang = '"$0" "$@"; kill -STOP $$'

interface NullParser extends LineParser<NullParser> {}

const nullParser: NullParser = { feed: () => nullParser, runState: initialRunState }

const runPastTimeout = Effect.fnUntraced(function* (
  guarded: Guardian.GuardedRun,
  lane: Lane,
  request: Launch.LaunchRequest,
  timeout: Duration.Duration,
  processes: ProcessTracker,
) {
  const { binary, access } = request
  const question = yield* Launch.questionOf(lane, request)
  const usualCommand = lane.kind.ask(question, guarded.folder)
  const args = ["-c", runThenHang, binary.path, ...usualCommand.args]
  const command = { ...usualCommand, file: "/bin/sh", args }
  const child = yield* Isolation.start(guarded, lane, access, command, binary)

  yield* processes.scan
  yield* Effect.forkScoped(Effect.schedule(processes.scan, Schedule.spaced("50 millis")))
  const { ending } = yield* Monitor.watch(child, nullParser, Deadline.singleLimit(timeout))
  return { ending, folder: guarded.folder }
}, Effect.scoped)

interface AfterTimeout {
  readonly ending: Deadline.Ending
  readonly livePids: Option.Option<ReadonlyArray<number>>
  readonly seenCount: number
  readonly folder: string
  readonly folderExists: boolean
}

const judgeTimeoutCleanup = (after: AfterTimeout): Check => {
  const name = "timeout_cleanup"
  const { ending, livePids, seenCount } = after
  if (Option.isNone(livePids) || seenCount === 0) {
    return fail(name, "not shown: its processes cannot be seen from here")
  }
  if (livePids.value.length > 0) return fail(name, `pid ${livePids.value.join(", ")} is left`)
  if (after.folderExists) return fail(name, `${after.folder} is left`)
  if (ending._tag !== "Overdue") return fail(name, "not shown: it ended before its deadline")
  return pass(name, `processes seen: ${seenCount}. None is left, and no folder`)
}

export const snapshotWorkingFolder: Effect.Effect<
  FolderSnapshot.FolderSnapshot,
  InvalidInput,
  Host | FileSystem
> = Effect.gen(function* () {
  const { cwd } = yield* Host
  const snapshot = yield* FolderSnapshot.take()
  return yield* Effect.mapError(snapshot, () => tooManyEntries(cwd))
})

export const workingFolderUnchanged = (
  before: FolderSnapshot.FolderSnapshot,
  after: FolderSnapshot.FolderSnapshot,
): Check => {
  const name = "working_folder"
  const changed = FolderSnapshot.changes(before, after)
  if (changed.length === 0) return pass(name, `its ${after.size} entries are unchanged`)
  const firstThree = changed.slice(0, 3).join(", ")
  const more = changed.length > 3 ? ` and ${changed.length - 3} more` : ""
  return fail(name, `${firstThree}${more} changed, by the lane or by another program`)
}

const tooManyEntries = (folder: string) =>
  new InvalidInput({
    reason: "input_too_large",
    guidance: `The probe compares its working folder before and after, and ${folder} has over ${FolderSnapshot.maxEntries} entries. Run it in a smaller one.`,
  })
