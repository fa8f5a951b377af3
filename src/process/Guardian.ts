import { FileSystem } from "@effect/platform/FileSystem"
import * as Context from "effect/Context"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import type * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import type * as Stream from "effect/Stream"
import { CleanupUnverified, type LaneUnavailable, ResourceFailed } from "../core/Errors.js"
import type { Cleanup } from "../core/Evidence.js"
import { Host } from "../core/Host.js"
import type { Entry, Exit, Launch } from "../core/Launch.js"
import * as Sh from "../core/Sh.js"
import * as Cleanups from "./Cleanups.js"
import { open } from "./GuardedRun.js"
import type { Means } from "./guardian/Protocol.js"
import { ProcessTable } from "./ProcessTable.js"
import type { RunClock } from "./RunClock.js"

export type Event =
  | { readonly _tag: "Output"; readonly source: string; readonly bytes: Uint8Array }
  | { readonly _tag: "Exited"; readonly exit: Exit }

export interface Child {
  /** Ends once every process of the run is gone and all that they wrote has been read. */
  readonly events: Stream.Stream<Event>
  /** Ends the child and everything that it started. The folder stays. */
  readonly stop: Effect.Effect<void>
  /** Every limit on the child is kept by this clock. */
  readonly clock: RunClock
}

/** A command in the caller's own folder and environment. */
export interface Command extends Pick<Launch, "file" | "args" | "env" | "cwd"> {
  /** Ignored when the cell shares our stdin. */
  readonly stdin: string
  /** Gives it one pipe for stdout and stderr, which keeps their order. */
  readonly mergesOutput: boolean
}

/** A child whose outputs are read apart, each at its reader's pace. */
export interface Running extends Pick<Child, "stop" | "clock"> {
  readonly stdout: Stream.Stream<Uint8Array>
  readonly stderr: Stream.Stream<Uint8Array>
  /** With neither code nor signal when the guardian was lost, or the child outlived SIGKILL. */
  readonly exit: Effect.Effect<Exit>
}

/** A private temporary folder, and the one child that may run in it. */
export interface GuardedRun {
  readonly folder: string
  readonly writeEntries: (entries: ReadonlyArray<Entry>) => Effect.Effect<void, ResourceFailed>
  /** The files and links that are really in the folder. */
  readonly listEntries: Effect.Effect<ReadonlyArray<Entry>, ResourceFailed>
  /** `None` unless the path is an ordinary file, reached through no link, within the output limit. */
  readonly read: (path: string) => Effect.Effect<Option.Option<string>>
  readonly launch: (launch: Launch) => Effect.Effect<Child, LaneUnavailable | ResourceFailed>
  readonly start: (command: Command) => Effect.Effect<Running, LaneUnavailable | ResourceFailed>
  /** What closing the scope does, for a caller that wants the verdict. It happens once. */
  readonly close: Effect.Effect<Cleanup>
}

export interface Options {
  readonly requestId: string
  /** The time between SIGTERM and SIGKILL. */
  readonly grace: Duration.Duration
  /** Hands the child this process's own stdin, of which we then read nothing. */
  readonly sharesStdin?: boolean
}

type Dependencies = Host | FileSystem | ProcessTable

const make = Effect.fnUntraced(function* (means: Means) {
  // The scope must be that of each run, so the rest of the layer's context is left out.
  const services = Context.pick(
    Host,
    FileSystem,
    ProcessTable,
  )(yield* Effect.context<Dependencies>())
  return { open: (options: Options) => Effect.provide(open(options, means), services) }
})

export class Guardian extends Context.Tag("lanekeeper/Guardian")<
  Guardian,
  {
    readonly open: (
      options: Options,
    ) => Effect.Effect<GuardedRun, ResourceFailed | LaneUnavailable, Scope.Scope>
  }
>() {
  /** A guardian that uses nothing better than `means` to find the processes of a run. */
  static readonly layerWith = (means: Means): Layer.Layer<Guardian, never, Dependencies> =>
    Layer.effect(Guardian, make(means))

  static readonly layer: Layer.Layer<Guardian, never, Dependencies> =
    Guardian.layerWith("subreaper")
}

export interface Contained<A, E> {
  readonly outcome: Either.Either<A, E | CleanupUnverified | ResourceFailed>
  readonly cleanup: Cleanup
}

export const notClean = (cleanup: Cleanup) =>
  new CleanupUnverified({
    reason: cleanup.status === "survivor" ? "cleanup_survivor" : "cleanup_unverified",
    guidance: `The run cannot be shown to have left nothing behind: ${cleanup.detail}. Check that before the next run.`,
    evidence: { cleanup },
  })

/** The error that a cleanup amounts to, if any. */
export const errorOf = (cleanup: Cleanup): CleanupUnverified | ResourceFailed | undefined => {
  if (!Cleanups.isClean(cleanup)) return notClean(cleanup)
  const unsaved = cleanup.unsaved_credentials
  if (unsaved === undefined) return undefined
  const restore = unsaved.map(({ path, kept_at }) => {
    const kept = Sh.word(kept_at)
    return `cat ${kept} > ${Sh.word(path)} && rm ${kept}`
  })
  return new ResourceFailed({
    reason: "credential_not_saved",
    guidance:
      `The login needs your help: ${cleanup.detail}. The old token may no longer work, so make the file ` +
      "writable and run this before you use the CLI again.",
    command: restore.join(" && "),
    evidence: { cleanup },
  })
}

/** Uses a cell and closes it. A cleanup that cannot be verified, or a token that was not saved, wins over the outcome. */
export const contain = <A, E, R>(
  options: Options,
  use: (guarded: GuardedRun) => Effect.Effect<A, E, R>,
) =>
  Effect.gen(function* () {
    const guarded = yield* (yield* Guardian).open(options)
    const outcome = yield* Effect.either(use(guarded))
    const cleanup = yield* guarded.close
    const error = errorOf(cleanup)
    const contained: Contained<A, E> = {
      outcome: error === undefined ? outcome : Either.left(error),
      cleanup,
    }
    return contained
  }).pipe(Effect.scoped)
