// The `Guardian` service on real processes.
import * as Path from "node:path"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Ref from "effect/Ref"
import * as Stream from "effect/Stream"
import { LaneUnavailable, ResourceFailed } from "../core/Errors.js"
import * as Files from "../core/Files.js"
import { Host } from "../core/Host.js"
import type { Launch, Link } from "../core/Launch.js"
import * as Owner from "../core/Owner.js"
import * as Closing from "./Closing.js"
import { type Cell, type Child, type Event, Guardian, type Options } from "./Guardian.js"
import * as Lifeline from "./Lifeline.js"
import * as Marker from "./Marker.js"
import * as Output from "./Output.js"
import { ProcessTable } from "./ProcessTable.js"
import * as Staging from "./Staging.js"

const spawnFailed = (guidance: string) => new LaneUnavailable({ reason: "spawn_failed", guidance })

const lostAtStart = ({ how }: Lifeline.GuardianLost) => spawnFailed(`lanekeeper's guardian process ${how}.`)

const hints: Readonly<Record<string, string>> = {
  ENOENT: "It, or the interpreter on its first line, does not exist.",
  EACCES: "It is not executable.",
  E2BIG: "Its arguments and environment are too long.",
}

const open = Effect.fn("Guardian.open")(function* (options: Options) {
  const host = yield* Host
  const fs = yield* FileSystem
  if (host.platform === "win32") {
    return yield* spawnFailed("lanekeeper cannot contain a process on native Windows. Run it inside WSL.")
  }
  const tempUnavailable = (cause: unknown) =>
    new ResourceFailed({
      reason: "temp_unavailable",
      guidance: `Cannot write in ${host.tmp} (${Files.describe(cause)}). Set TMPDIR to a writable folder with free space.`,
    })

  const tmp = yield* Effect.mapError(fs.realPath(host.tmp), tempUnavailable)
  const folder = Path.join(tmp, `lanekeeper-${yield* Owner.self}-${options.requestId}`)
  const links = yield* Ref.make<ReadonlyArray<Link>>([])

  const { lifeline, closing } = yield* Effect.acquireRelease(
    Effect.gen(function* () {
      const lifeline = yield* Effect.mapError(Lifeline.open(folder, options.requestId), lostAtStart)
      return { lifeline, closing: yield* Closing.make({ ...options, lifeline, folder, links: Ref.get(links) }) }
    }),
    ({ closing }) => closing.close,
  )
  const ready = yield* Effect.mapError(closing.patiently(lifeline.await("Ready", "Refused")), lostAtStart)
  if (ready._tag === "Refused") return yield* tempUnavailable(ready.cause)

  const launch = Effect.fnUntraced(function* ({ file, args, cwd, env, stdin, follow }: Launch) {
    yield* lifeline.send({
      _tag: "Start",
      file,
      args,
      cwd,
      env: { ...env, [Marker.variable]: options.requestId },
      graceMillis: Duration.toMillis(options.grace),
      links: yield* Ref.get(links),
    })
    const started = yield* Effect.mapError(closing.patiently(lifeline.await("Started", "Refused")), lostAtStart)
    if (started._tag === "Refused") {
      return yield* spawnFailed(`Cannot start ${file} (${started.cause}). ${hints[started.cause] ?? ""}`.trim())
    }
    yield* lifeline.feed(stdin)

    const exited = Effect.map(Effect.option(lifeline.await("Exited")), (report): Event => {
      const { code, signal } = Option.getOrElse(report, () => ({ code: null, signal: null }))
      return { _tag: "Exited", exit: { code, signal } }
    })
    const sources = [
      Output.ofPipe("stdout", lifeline.stdout, closing.over),
      Output.ofPipe("stderr", lifeline.stderr, closing.over),
      ...Object.entries(follow).map(([source, path]) => Output.ofFile(fs, source, path, closing.over)),
      // A child that survives SIGKILL never reports an exit.
      Stream.fromEffect(exited).pipe(Output.untilDrained(closing.over)),
    ]
    const child: Child = { events: Stream.mergeAll(sources, { concurrency: "unbounded" }), stop: closing.stop }
    return child
  })

  const cell: Cell = {
    folder,
    stage: (entries) =>
      Ref.update(links, (staged) => [...staged, ...entries.filter((entry) => entry._tag === "Link")]).pipe(
        Effect.zipRight(Staging.write(fs, entries)),
        Effect.mapError(tempUnavailable),
      ),
    survey: Effect.mapError(Staging.survey(fs, folder), tempUnavailable),
    read: (path) => Staging.read(fs, path),
    launch,
    close: closing.close,
  }
  return cell
})

export const layer = Layer.effect(
  Guardian,
  Effect.map(Effect.context<Host | FileSystem | ProcessTable>(), (context) => {
    // Only these: the scope must be the caller's, not that of whoever built the layer.
    const services = Context.pick(Host, FileSystem, ProcessTable)(context)
    return { open: (options: Options) => Effect.provide(open(options), services) }
  }),
)
