// One guarded run as its supervisor sees it: a guardian, a private folder, and the one child that
// may run there. Other folders reach it through the `Guardian` service.
import { FileSystem } from "@effect/platform/FileSystem"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type * as Option from "effect/Option"
import * as Ref from "effect/Ref"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { LaneUnavailable, type ResourceFailed } from "../core/Errors.js"
import type { Cleanup } from "../core/Evidence.js"
import { Host } from "../core/Host.js"
import * as Places from "../core/Places.js"
import type { Exit as ChildExit, Entry, Link, ProcessSpec } from "../core/ProcessSpec.js"
import * as Redact from "../core/Redact.js"
import * as ChildOutput from "./ChildOutput.js"
import { CleanupObserver } from "./CleanupObserver.js"
import * as EventLoop from "./EventLoop.js"
import * as GuardianConnection from "./GuardianConnection.js"
import type { TrackingMethod } from "./guardian/Protocol.js"
import * as HeldSlots from "./HeldSlots.js"
import { JobControl } from "./JobControl.js"
import * as Leftovers from "./Leftovers.js"
import * as Marker from "./Marker.js"
import type { ProcessTable } from "./ProcessTable.js"
import * as RunClock from "./RunClock.js"
import * as RunFolders from "./RunFolders.js"
import * as Shutdown from "./Shutdown.js"

export interface Options {
  /** The run's id. It is in the folder's name, and in the child's `LANEKEEPER_REQUEST_ID`. */
  readonly requestId: string
  /** The time between SIGTERM and SIGKILL. */
  readonly grace: Duration.Duration
  /** Gives the child this process's own stdin, of which we then read nothing. */
  readonly sharesStdin?: boolean
}

/** A private temporary folder, and the one child that may run in it. */
export interface GuardedRun {
  /** The folder's absolute path, with no symbolic link in it. The folder exists already. */
  readonly folder: string
  /** Writes files, folders and links in the folder. Call it before the child starts. */
  readonly writeEntries: (entries: ReadonlyArray<Entry>) => Effect.Effect<void, ResourceFailed>
  /** Lists the files and links that are really in the folder, without following a link. */
  readonly listEntries: Effect.Effect<ReadonlyArray<Entry>, ResourceFailed>
  /** Reads an ordinary file that is behind no link and within the output limit, or gives `None`. */
  readonly read: (path: string) => Effect.Effect<Option.Option<string>>
  /**
   * Starts the child, with all of its output in one stream. Call either this or `startPiped`, once.
   */
  readonly startMerged: (
    spec: ProcessSpec,
  ) => Effect.Effect<Child, LaneUnavailable | ResourceFailed>
  /** Starts the child, with a stream for each of its outputs. */
  readonly startPiped: (
    command: Command,
  ) => Effect.Effect<Running, LaneUnavailable | ResourceFailed>
  /**
   * Ends every process, saves refreshed tokens, removes the folder, and says how well that went.
   * Closing the scope does the same. The work is done once, and later calls give the same verdict.
   */
  readonly close: Effect.Effect<Cleanup>
}

export type Event = ChildOutput.Output | { readonly _tag: "Exited"; readonly exit: ChildExit }

/** A child whose outputs and exit come as one stream. */
export interface Child {
  /** This ends once every process of the run is gone and all that they wrote has been read. */
  readonly events: Stream.Stream<Event>
  /** Ends the child and everything that it started. The folder stays. */
  readonly stop: Effect.Effect<void>
  /** The clock that measures every time limit on the child. */
  readonly clock: RunClock.RunClock
}

/** A program to start, with its whole environment. */
export interface Command
  extends Pick<ProcessSpec, "file" | "args" | "env" | "cwd" | "keepsStdinOpen"> {
  /** The child's whole input. It is ignored when the child shares our stdin. */
  readonly stdin: string
  /** Gives the child one pipe for stdout and stderr, which keeps their order. */
  readonly mergesOutput: boolean
}

/** A child whose outputs are read apart, each at its reader's pace. */
export interface Running extends Pick<Child, "stop" | "clock"> {
  readonly stdout: Stream.Stream<Uint8Array>
  readonly stderr: Stream.Stream<Uint8Array>
  /** It has neither a code nor a signal if the guardian was lost, or the child outlived SIGKILL. */
  readonly exit: Effect.Effect<ChildExit>
}

export type Dependencies = Host | FileSystem | ProcessTable

/** A run whose guardian has been started. */
interface OpenRun extends Shutdown.Run {
  readonly host: Host["Type"]
  readonly sharesStdin: boolean
  readonly shutdown: Shutdown.Shutdown
}

const spawnFailed = (guidance: string) => new LaneUnavailable({ reason: "spawn_failed", guidance })

const guardianFailed = ({ how }: GuardianConnection.GuardianLost) =>
  spawnFailed(`lanekeeper's guardian process ${how}.`)

const hintByErrno: Readonly<Record<string, string>> = {
  ENOENT: "It, or the interpreter on its first line, does not exist.",
  EACCES: "It is not executable.",
  E2BIG: "Its arguments and environment are too long.",
}

const programFailed = (file: string, errno: string): LaneUnavailable => {
  const { name, advice } = Redact.program(file)
  const sentences = [`Cannot start ${name} (${errno}).`, hintByErrno[errno] ?? "", ...advice]
  const guidance = sentences.join(" ").trim()
  return new LaneUnavailable({ reason: "spawn_failed", guidance, errno })
}

const requireSupportedRuntime = (host: Host["Type"]): Effect.Effect<void, LaneUnavailable> => {
  if (host.platform === "win32") {
    return spawnFailed("lanekeeper cannot contain a process on native Windows. Run it inside WSL.")
  }
  // Under Bun the guardian's descriptors carry nothing, so the child's output would be lost.
  if (process.versions.bun !== undefined) {
    return spawnFailed(
      "lanekeeper cannot supervise a process under Bun. Run it with Node 20.19 or later.",
    )
  }
  return Effect.void
}

/** Starts the guardian. Closing the scope ends it, if the run's shutdown has not. */
const startGuardian = (
  method: TrackingMethod,
  sharesStdin: boolean,
): Effect.Effect<GuardianConnection.GuardianConnection, LaneUnavailable, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.mapError(GuardianConnection.open(method, sharesStdin), guardianFailed),
    (connection) => connection.destroy,
  )

/** Asks the guardian for the folder. Closing the scope shuts the run down. */
const requestFolder = Effect.fnUntraced(function* (
  plan: Omit<OpenRun, "shutdown">,
): Effect.fn.Return<OpenRun, never, Host | ProcessTable | Scope.Scope> {
  const { connection, folder, requestId, stateFolder } = plan
  const observeCleanup = yield* CleanupObserver

  const acquire = Effect.gen(function* () {
    yield* connection.send({ _tag: "Open", folder, requestId, stateFolder })
    const shutdown = yield* Shutdown.prepare(plan)
    return { ...plan, shutdown }
  })

  return yield* Effect.acquireRelease(acquire, ({ shutdown }, exit) =>
    Exit.isInterrupted(exit) ? Effect.tap(shutdown.close, observeCleanup) : shutdown.close,
  )
})

const awaitFolder = Effect.fnUntraced(function* (
  run: OpenRun,
): Effect.fn.Return<void, LaneUnavailable | ResourceFailed> {
  const reply = Shutdown.withReportTimeout(run, run.connection.awaitReport("Ready", "Refused"))
  const report = yield* Effect.mapError(reply, guardianFailed)
  if (report._tag === "Refused") return yield* RunFolders.tempUnavailable(run.host, report.errno)
})

const unknownExit: ChildExit = { code: null, signal: null }

const awaitExit = ({ connection, shutdown, clock }: OpenRun): Effect.Effect<ChildExit> => {
  const reported = Effect.match(connection.awaitReport("Exited"), {
    onFailure: () => unknownExit,
    onSuccess: ({ code, signal }) => ({ code, signal }),
  })
  // A child that outlives SIGKILL never reports an exit.
  const neverReported = shutdown.processesEnded.pipe(
    Effect.zipRight(clock.sleep(ChildOutput.drainTimeout)),
    Effect.as(unknownExit),
  )
  return Effect.raceFirst(reported, neverReported)
}

const startPiped = Effect.fnUntraced(function* (
  run: OpenRun,
  command: Command,
): Effect.fn.Return<Running, LaneUnavailable | ResourceFailed> {
  const { connection, shutdown, clock } = run
  const links = yield* run.links
  const loans = yield* HeldSlots.forChild(run.host.env)
  yield* connection.send({
    _tag: "Start",
    file: command.file,
    args: command.args,
    cwd: command.cwd,
    env: { ...command.env, ...loans, [Marker.variable]: run.requestId },
    sharesStdin: run.sharesStdin,
    mergesOutput: command.mergesOutput,
    graceMillis: Duration.toMillis(run.grace),
    links,
  })

  const reply = Shutdown.withReportTimeout(run, connection.awaitReport("Started", "Refused"))
  const report = yield* Effect.mapError(reply, guardianFailed)
  if (report._tag === "Refused") {
    if (report.by === "folder") return yield* RunFolders.tempUnavailable(run.host, report.errno)
    return yield* programFailed(command.file, report.errno)
  }

  yield* connection.writeStdin(command.stdin, command.keepsStdinOpen)
  return {
    stdout: ChildOutput.fromPipe(connection.stdout, shutdown.processesEnded, clock),
    stderr: ChildOutput.fromPipe(connection.stderr, shutdown.processesEnded, clock),
    exit: awaitExit(run),
    stop: shutdown.stop,
    clock,
  }
})

const startMerged = Effect.fnUntraced(function* (
  run: OpenRun,
  fs: FileSystem,
  { follow, ...command }: ProcessSpec,
): Effect.fn.Return<Child, LaneUnavailable | ResourceFailed> {
  const running = yield* startPiped(run, { ...command, mergesOutput: false })
  const exited = Effect.map(running.exit, (exit): Event => ({ _tag: "Exited", exit }))
  const sources: ReadonlyArray<Stream.Stream<Event>> = [
    ChildOutput.withSource("stdout", running.stdout),
    ChildOutput.withSource("stderr", running.stderr),
    ChildOutput.fromFiles(fs, follow, run.shutdown.processesEnded),
    Stream.fromEffect(exited),
  ]
  const events = Stream.mergeAll(sources, { concurrency: "unbounded" })
  return { events, stop: running.stop, clock: running.clock }
})

/** Starts a guardian, and waits until it has made the run's folder. */
export const open = Effect.fn("Guardian.open")(function* (
  { requestId, grace, sharesStdin = false }: Options,
  method: TrackingMethod,
): Effect.fn.Return<GuardedRun, LaneUnavailable | ResourceFailed, Dependencies | Scope.Scope> {
  const host = yield* Host
  const fs = yield* FileSystem
  const jobControl = yield* JobControl
  yield* requireSupportedRuntime(host)

  // The guardian takes longest to start, so the rest is prepared meanwhile.
  const connection = yield* startGuardian(method, sharesStdin)
  const folder = yield* RunFolders.pathFor(requestId)
  const links = yield* Ref.make<ReadonlyArray<Link>>([])
  const { catchUp } = yield* EventLoop.monitorStalls
  const run = yield* requestFolder({
    connection,
    host,
    requestId,
    grace,
    sharesStdin,
    folder,
    stateFolder: Places.stateFolder(host),
    links: Ref.get(links),
    clock: RunClock.make({ suspendedMillis: jobControl.suspendedMillis, catchUp }),
  })
  yield* jobControl.register({
    suspend: run.connection.send({ _tag: "Suspend" }),
    resume: run.connection.send({ _tag: "Resume" }),
  })
  if (connection.pid !== undefined) yield* HeldSlots.keepFor(connection.pid)
  yield* Leftovers.clearUnguarded
  yield* awaitFolder(run)

  const inFolder = Effect.mapError((cause: unknown) => RunFolders.tempUnavailable(host, cause))
  const writeEntries = Effect.fnUntraced(function* (entries: ReadonlyArray<Entry>) {
    const newLinks = entries.filter((entry) => entry._tag === "Link")
    yield* Ref.update(links, (written) => [...written, ...newLinks])
    yield* inFolder(RunFolders.writeEntries(fs, entries))
  })
  return {
    folder,
    writeEntries,
    listEntries: inFolder(RunFolders.listEntries(fs, folder)),
    read: (path) => RunFolders.readFile(fs, path),
    startMerged: (spec) => startMerged(run, fs, spec),
    startPiped: (command) => startPiped(run, command),
    close: run.shutdown.close,
  }
})
