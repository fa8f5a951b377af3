// The service: every operation that the library, the command line and MCP offer.

import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Schema from "effect/Schema"
import * as Alerts from "./alerts/Alerts.js"
import * as Deliveries from "./alerts/Deliveries.js"
import * as Prompts from "./batch/Prompts.js"
import type * as Errors from "./core/Errors.js"
import * as Field from "./core/Field.js"
import * as Health from "./health/Health.js"
import * as Status from "./health/status/Status.js"
import * as LoopCheck from "./loop/Check.js"
import * as LoopDiagnose from "./loop/Diagnose.js"
import { Consent, LoopId } from "./loop/Fields.js"
import * as LoopNuke from "./loop/Nuke.js"
import * as LoopRestart from "./loop/Restart.js"
import * as LoopStatus from "./loop/Status.js"
import * as LoopWatch from "./loop/Watch.js"
import * as Delegate from "./runner/delegate/Delegate.js"
import * as Exec from "./runner/exec/Exec.js"
import * as Init from "./runner/Init.js"
import * as Pin from "./runner/Pin.js"
import * as Preflight from "./runner/Preflight.js"
import * as Probe from "./runner/probe/Probe.js"
import * as Reset from "./runner/Reset.js"
import * as Run from "./runner/Run.js"
import * as Sweep from "./runner/Sweep.js"
import type * as AnswerSchema from "./runner/typed/AnswerSchema.js"
import * as Services from "./Services.js"
import * as Tracing from "./telemetry/Tracing.js"
import * as Publish from "./wiki/publish/Publish.js"
import * as Summarize from "./wiki/Summarize.js"
import * as Sync from "./wiki/Sync.js"

export type { Delivered } from "./alerts/Deliveries.js"
export type { Batched } from "./batch/Prompts.js"
export type { Checked } from "./health/Health.js"
export type { LaneStatus, Shown } from "./health/status/Status.js"
export type { Diagnosed } from "./loop/Diagnose.js"
export type { Nuked } from "./loop/Nuke.js"
export type { Restarted } from "./loop/Restart.js"
export type { LoopStatus } from "./loop/Status.js"
export type { Delegated } from "./runner/delegate/Delegate.js"
export type { Executed } from "./runner/exec/Exec.js"
export type { Initialised } from "./runner/Init.js"
export type { Pinned } from "./runner/Pin.js"
export type { Ready } from "./runner/Preflight.js"
export type { Probed } from "./runner/probe/Probe.js"
export type { Lifted } from "./runner/Reset.js"
export type { Answered, AnsweredWith } from "./runner/Run.js"
export type { Swept } from "./runner/Sweep.js"
export type { Published } from "./wiki/publish/Publish.js"
export type { Summarized } from "./wiki/Summarize.js"
export type { Synced } from "./wiki/Sync.js"

/** The schema of each operation's options. */
export const Options = {
  Preflight: Preflight.Options,
  Run: Run.Options,
  Batch: Prompts.Options,
  Probe: Probe.Options,
  Pin: Pin.Options,
  Exec: Exec.Options,
  Delegate: Delegate.Options,
  Sweep: Sweep.Options,
  WikiSync: Sync.Options,
  WikiPublish: Publish.Options,
  Summarize: Summarize.Options,
  Health: Health.Options,
  Status: Status.Options,
  Init: Init.Options,
  Reset: Reset.Options,
  DiagnoseLoops: LoopDiagnose.Options,
  LoopStatus: LoopStatus.Options,
  RestartLoop: LoopRestart.Options,
  NukeLoops: LoopNuke.Options,
  CheckLoops: LoopCheck.Options,
  WatchLoops: LoopWatch.Options,
  Consent,
  LoopId,
} as const

/** What a caller gives each operation. */
export declare namespace Options {
  type Preflight = typeof Options.Preflight.Encoded
  type Run = typeof Options.Run.Encoded
  type Batch = typeof Options.Batch.Encoded
  type Probe = typeof Options.Probe.Encoded
  type Pin = typeof Options.Pin.Encoded
  type Exec = typeof Options.Exec.Encoded
  type Delegate = typeof Options.Delegate.Encoded
  type Sweep = typeof Options.Sweep.Encoded
  type WikiSync = typeof Options.WikiSync.Encoded
  type WikiPublish = typeof Options.WikiPublish.Encoded
  type Summarize = typeof Options.Summarize.Encoded
  type Health = typeof Options.Health.Encoded
  type Status = typeof Options.Status.Encoded
  type Init = typeof Options.Init.Encoded
  type Reset = typeof Options.Reset.Encoded
  type DiagnoseLoops = typeof Options.DiagnoseLoops.Encoded
  type LoopStatus = typeof Options.LoopStatus.Encoded
  type RestartLoop = typeof Options.RestartLoop.Encoded
  type NukeLoops = typeof Options.NukeLoops.Encoded
  type CheckLoops = typeof Options.CheckLoops.Encoded
  type WatchLoops = typeof Options.WatchLoops.Encoded
  type Consent = typeof Options.Consent.Encoded
}

/** Any operation may meet bad options, or a state folder that cannot be used. */
type BasicError = Errors.InvalidInput | Errors.ResourceFailed

type AnyErrorBut<Excluded> = Exclude<Errors.LanekeeperError, Excluded>

export interface Operations {
  /** Says whether a lane can work now. */
  readonly preflight: (
    options?: Options.Preflight,
  ) => Effect.Effect<Preflight.Ready, Errors.LanekeeperError>

  /** Gets one answer, with no tools, from a throwaway home. With a `schema`, `data.json` fits that. */
  readonly run: {
    <S extends AnswerSchema.Given>(
      options: Options.Run & { readonly schema: S },
    ): Effect.Effect<Run.AnsweredWith<AnswerSchema.TypeOf<S>>, Errors.LanekeeperError>
    (options: Options.Run): Effect.Effect<Run.Answered, Errors.LanekeeperError>
  }

  /** Answers each row of a file. A row that fails is a `concern`, not an error. */
  readonly batch: (options: Options.Batch) => Effect.Effect<Prompts.Batched, Errors.LanekeeperError>

  /**
   * Tries to break each lane's isolation and cleanup. A failed check is a `concern`, not an error.
   */
  readonly probe: (
    options?: Options.Probe,
  ) => Effect.Effect<Probe.Probed, AnyErrorBut<Errors.RunFailed>>

  /** Records the version and hash of a lane's binary, or clears them. */
  readonly pin: (
    options?: Options.Pin,
  ) => Effect.Effect<
    Pin.Pinned,
    AnyErrorBut<Errors.AuthRequired | Errors.Pending | Errors.RunFailed>
  >

  /**
   * Supervises any command, and leaves nothing of it behind. It fails unless the command exits 0.
   */
  readonly exec: (
    options: Options.Exec,
  ) => Effect.Effect<Exec.Executed, AnyErrorBut<Errors.VersionDrift | Errors.IsolationViolated>>

  /** Gives one task, with tools, to the first lane that can do it. */
  readonly delegate: (
    options: Options.Delegate,
  ) => Effect.Effect<Delegate.Delegated, Errors.LanekeeperError>

  /** Ends the processes and removes the folders of runs whose owner is dead. */
  readonly sweep: (
    options?: Options.Sweep,
  ) => Effect.Effect<Sweep.Swept, BasicError | Errors.CleanupUnverified>

  /** Mirrors Markdown pages into a wiki, and keeps its index of summaries. */
  readonly wikiSync: (
    options: Options.WikiSync,
  ) => Effect.Effect<
    Sync.Synced,
    BasicError | Errors.AuthRequired | Errors.Pending | Errors.CleanupUnverified
  >

  /** Clones `repo` or updates the checkout in `out`, syncs, commits our own files and pushes. */
  readonly wikiPublish: (
    options: Options.WikiPublish,
  ) => Effect.Effect<Publish.Published, BasicError | Errors.Pending | Errors.CleanupUnverified>

  /** Summarises one page, after a preflight of its own. */
  readonly summarize: (
    options: Options.Summarize,
  ) => Effect.Effect<Summarize.Summarized, Errors.LanekeeperError>

  /** Finds the lanes that need repair. A finding is a `concern`, not an error. */
  readonly health: (options?: Options.Health) => Effect.Effect<Health.Checked, BasicError>

  /** Shows every lane: its sign-in, state, quota and work. It spends no prompt. */
  readonly status: (
    options?: Options.Status,
  ) => Effect.Effect<Status.Shown, BasicError | Errors.CleanupUnverified>

  /** Writes a configuration for the agent CLIs on PATH. This service keeps the one that it has. */
  readonly init: (
    options?: Options.Init,
  ) => Effect.Effect<Init.Initialised, BasicError | Errors.LaneUnavailable>

  /** Lifts the cooldowns of a lane of any name. */
  readonly reset: (options: Options.Reset) => Effect.Effect<Reset.Lifted, BasicError>

  /** Sends a test alert to each sink. One that is not delivered is a `concern`, not an error. */
  readonly alertTest: (
    options?: Record<never, never>,
  ) => Effect.Effect<Deliveries.Delivered, Errors.InvalidInput>

  /** Sends the alerts that are kept, and waits for a sink that is too slow for other methods. */
  readonly alertSend: (
    options?: Record<never, never>,
  ) => Effect.Effect<Deliveries.Delivered, BasicError>

  /** Says why the loops in `dir` have stalled, or else joelclaw's, which `fix` repairs. */
  readonly diagnoseLoops: (
    options?: Options.DiagnoseLoops,
  ) => Effect.Effect<LoopDiagnose.Diagnosed, BasicError>

  /** Gives one loop's stories and stage. The default is the newest loop with pending stories. */
  readonly loopStatus: (
    options?: Options.LoopStatus,
  ) => Effect.Effect<LoopStatus.LoopStatus, BasicError>

  /** Keeps a stopped loop's work on a backup branch, and starts it afresh. */
  readonly restartLoop: (
    options: Options.RestartLoop,
  ) => Effect.Effect<LoopRestart.Restarted, BasicError>

  /** Deletes a stopped loop, or all the dead ones. Unmerged work is kept on a backup branch. */
  readonly nukeLoops: (options: Options.NukeLoops) => Effect.Effect<LoopNuke.Nuked, BasicError>

  /** Makes one pass of the watchdog, for a cron function. */
  readonly checkLoops: (
    options?: Options.CheckLoops,
  ) => Effect.Effect<LoopDiagnose.Diagnosed, BasicError>

  /** Runs the watchdog until it is interrupted. No outage ends it. */
  readonly watchLoops: (options?: Options.WatchLoops) => Effect.Effect<never, Errors.InvalidInput>
}

/** A module that does one operation. */
interface Job<Decoded, Given, A, E> {
  readonly Options: Schema.Schema<Decoded, Given>
  readonly run: (options: Decoded) => Effect.Effect<A, E, Services.Services>
}

/** `Run` validates `data.json` with the caller's schema, which its own types cannot show. */
const withTypedJson = (
  run: (options: Options.Run) => Effect.Effect<Run.Answered, Errors.LanekeeperError>,
) => run as Operations["run"]

const make = Effect.gen(function* () {
  // The rest of the context, such as a `Progress` or a parent span, must come from each caller.
  const services = Context.pick(...Services.tags)(yield* Effect.context<Services.Services>())
  const withTracer = yield* Tracing.start

  /** Makes a method that checks its options and runs the job, in a span if `span` names one. */
  const method =
    <Decoded, Given, A, E>(job: Job<Decoded, Given, A, E>, span?: string) =>
    (given: Given | Record<never, never> = {}) =>
      Effect.suspend(() => Field.decode(job.Options, given)).pipe(
        Effect.flatMap((options) => Alerts.during(job.run(options))),
        (work) => (span === undefined ? work : Effect.withSpan(work, `Lanekeeper.${span}`)),
        Effect.provide(services),
        withTracer,
      )

  return Lanekeeper.of({
    preflight: method(Preflight, "preflight"),
    run: withTypedJson(method(Run, "run")),
    batch: method(Prompts, "batch"),
    probe: method(Probe, "probe"),
    pin: method(Pin, "pin"),
    exec: method(Exec, "exec"),
    delegate: method(Delegate, "delegate"),
    sweep: method(Sweep, "sweep"),
    wikiSync: method(Sync, "wikiSync"),
    wikiPublish: method(Publish, "wikiPublish"),
    summarize: method(Summarize, "summarize"),
    health: method(Health, "health"),
    status: method(Status, "status"),
    init: method(Init, "init"),
    reset: method(Reset, "reset"),
    alertTest: method({ ...Deliveries, run: Deliveries.test }, "alertTest"),
    alertSend: method({ ...Deliveries, run: Deliveries.send }, "alertSend"),
    diagnoseLoops: method(LoopDiagnose, "diagnoseLoops"),
    loopStatus: method(LoopStatus, "loopStatus"),
    restartLoop: method(LoopRestart, "restartLoop"),
    nukeLoops: method(LoopNuke, "nukeLoops"),
    checkLoops: method(LoopCheck, "checkLoops"),
    // A span around the watchdog would never end. Each thing that it does has a span instead.
    watchLoops: method(LoopWatch),
  })
})

export class Lanekeeper extends Context.Tag("lanekeeper/Lanekeeper")<Lanekeeper, Operations>() {
  /**
   * The operations alone, for a caller that supplies some of the services. It is `fresh`, so that
   * two uses with different services in one program do not share the first one's.
   */
  static readonly layerWithoutDependencies: Layer.Layer<Lanekeeper, never, Services.Services> =
    Layer.fresh(Layer.scoped(Lanekeeper, make))

  /** The usual services. Provide your own to `layerWithoutDependencies` first, and then these. */
  static readonly dependencies = (
    options: Services.LayerOptions = {},
  ): Layer.Layer<Services.Services, Errors.InvalidInput> => Services.layerWith(options)

  static readonly layerWith = (
    options: Services.LayerOptions,
  ): Layer.Layer<Lanekeeper, Errors.InvalidInput> =>
    Layer.provide(Lanekeeper.layerWithoutDependencies, Lanekeeper.dependencies(options))

  /** This is configured as the command line is, by the environment and the usual file. */
  static readonly layer: Layer.Layer<Lanekeeper, Errors.InvalidInput> = Lanekeeper.layerWith({})
}
