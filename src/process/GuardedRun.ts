// One run's cell: a guardian, its folder and its child.
import { FileSystem } from "@effect/platform/FileSystem"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Ref from "effect/Ref"
import * as Stream from "effect/Stream"
import { LaneUnavailable } from "../core/Errors.js"
import { Host } from "../core/Host.js"
import type { Launch, Link } from "../core/Launch.js"
import * as Places from "../core/Places.js"
import * as Redact from "../core/Redact.js"
import { CleanupObserver } from "./CleanupObserver.js"
import * as Closing from "./Closing.js"
import * as EventLoop from "./EventLoop.js"
import type { Command, Event, GuardedRun, Options, Running } from "./Guardian.js"
import type { Means } from "./guardian/Protocol.js"
import { JobControl } from "./JobControl.js"
import * as Leftovers from "./Leftovers.js"
import * as Lifeline from "./Lifeline.js"
import * as Marker from "./Marker.js"
import * as Output from "./Output.js"
import * as RunClock from "./RunClock.js"
import * as RunFolders from "./RunFolders.js"
import * as Staging from "./Staging.js"

const spawnFailed = (guidance: string, evidence = {}) =>
  new LaneUnavailable({ reason: "spawn_failed", guidance, evidence })

const lostAtStart = ({ how }: Lifeline.GuardianLost) =>
  spawnFailed(`lanekeeper's guardian process ${how}.`)

const hints: Readonly<Record<string, string>> = {
  ENOENT: "It, or the interpreter on its first line, does not exist.",
  EACCES: "It is not executable.",
  E2BIG: "Its arguments and environment are too long.",
}

export const open = Effect.fn("Guardian.open")(function* (options: Options, means: Means) {
  const host = yield* Host
  const fs = yield* FileSystem
  if (host.platform === "win32") {
    return yield* spawnFailed(
      "lanekeeper cannot contain a process on native Windows. Run it inside WSL.",
    )
  }
  // Under Bun the guardian's descriptors carry nothing, so the child's output would be lost.
  if (process.versions.bun !== undefined) {
    return yield* spawnFailed(
      "lanekeeper cannot supervise a process under Bun. Run it with Node 20.19 or later.",
    )
  }
  const tempUnavailable = RunFolders.unavailable(host)
  const folder = yield* RunFolders.pathFor(options.requestId)
  const sharesStdin = options.sharesStdin ?? false
  const witness = yield* CleanupObserver
  const links = yield* Ref.make<ReadonlyArray<Link>>([])
  const jobControl = yield* JobControl
  const { catchUp } = yield* EventLoop.monitor
  const clock = RunClock.make({ suspendedMillis: jobControl.suspendedMillis, catchUp })

  const { lifeline, closing } = yield* Effect.acquireRelease(
    Effect.gen(function* () {
      const lifeline = yield* Effect.mapError(Lifeline.open(means, sharesStdin), lostAtStart)
      const stateFolder = Places.stateFolder(host)
      yield* lifeline.send({ _tag: "Open", folder, requestId: options.requestId, stateFolder })
      const closing = yield* Closing.make({
        ...options,
        lifeline,
        clock,
        folder,
        stateFolder,
        links: Ref.get(links),
      })
      return { lifeline, closing }
    }),
    ({ closing }, exit) =>
      Effect.tap(closing.close, Exit.isInterrupted(exit) ? witness : () => Effect.void),
  )
  yield* jobControl.register({
    suspend: lifeline.send({ _tag: "Suspend" }),
    resume: lifeline.send({ _tag: "Resume" }),
  })
  // While the guardian starts, this costs nothing.
  yield* Leftovers.tidy
  const ready = yield* Effect.mapError(
    closing.patiently(lifeline.await("Ready", "Refused")),
    lostAtStart,
  )
  if (ready._tag === "Refused") return yield* tempUnavailable(ready.cause)

  const start = Effect.fnUntraced(function* ({
    file,
    args,
    cwd,
    env,
    stdin,
    mergesOutput,
  }: Command) {
    yield* lifeline.send({
      _tag: "Start",
      ...{ file, args, cwd, sharesStdin, mergesOutput },
      env: { ...env, [Marker.variable]: options.requestId },
      graceMillis: Duration.toMillis(options.grace),
      links: yield* Ref.get(links),
    })
    const started = yield* Effect.mapError(
      closing.patiently(lifeline.await("Started", "Refused")),
      lostAtStart,
    )
    if (started._tag === "Refused") {
      const { by, cause } = started
      if (by === "folder") return yield* tempUnavailable(cause)
      const { name, advice } = Redact.program(file)
      const sentences = [`Cannot start ${name} (${cause}).`, hints[cause] ?? "", ...advice]
      return yield* spawnFailed(sentences.join(" ").trim(), { errno: cause })
    }
    yield* lifeline.feed(stdin)

    const unknown = { code: null, signal: null }
    const running: Running = {
      stdout: Output.ofPipe(lifeline.stdout, closing.over, clock),
      stderr: Output.ofPipe(lifeline.stderr, closing.over, clock),
      exit: lifeline.await("Exited").pipe(
        Effect.match({
          onFailure: () => unknown,
          onSuccess: ({ code, signal }) => ({ code, signal }),
        }),
        Effect.raceFirst(
          Effect.as(Effect.zipRight(closing.over, clock.sleep(Output.patience)), unknown),
        ),
      ),
      stop: closing.stop,
      clock,
    }
    return running
  })

  const launch = ({ follow, ...command }: Launch) =>
    Effect.map(start({ ...command, mergesOutput: false }), ({ stdout, stderr, exit, stop }) => {
      const sources = [
        Output.from("stdout")(stdout),
        Output.from("stderr")(stderr),
        Output.ofFiles(fs, follow, closing.over),
        Stream.fromEffect(Effect.map(exit, (exit): Event => ({ _tag: "Exited", exit }))),
      ]
      return { events: Stream.mergeAll(sources, { concurrency: "unbounded" }), stop, clock }
    })

  const guarded: GuardedRun = {
    folder,
    writeEntries: (entries) =>
      Ref.update(links, (staged) => [
        ...staged,
        ...entries.filter((entry) => entry._tag === "Link"),
      ]).pipe(Effect.zipRight(Staging.write(fs, entries)), Effect.mapError(tempUnavailable)),
    listEntries: Effect.mapError(Staging.survey(fs, folder), tempUnavailable),
    read: (path) => Staging.read(fs, path),
    launch,
    start,
    close: closing.close,
  }
  return guarded
})
