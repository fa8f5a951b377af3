import * as NodeFileSystem from "@effect/platform-node/NodeFileSystem"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Config, type ConfigInput } from "./core/Config.js"
import type * as Errors from "./core/Errors.js"
import { type Environment, Host } from "./core/Host.js"
import type { Outcome } from "./core/Result.js"
import * as Registry from "./lanes/Registry.js"
import * as Options from "./Options.js"
import * as NodeGuardian from "./process/NodeGuardian.js"
import { ProcessTable } from "./process/ProcessTable.js"
import * as Fallback from "./runner/Fallback.js"
import * as Pin from "./runner/Pin.js"
import * as Preflight from "./runner/Preflight.js"
import * as Run from "./runner/Run.js"
import { Cooldowns } from "./state/Cooldowns.js"
import { KnownBinaries } from "./state/KnownBinaries.js"
import { Ledger } from "./state/Ledger.js"
import { Pins } from "./state/Pins.js"
import { Slots } from "./state/Slots.js"
import { StateFolder } from "./state/StateFolder.js"
import type { Summarized } from "./wiki/Summarize.js"
import type { Synced } from "./wiki/Sync.js"

export type Ready = Outcome<Preflight.Ready["data"], Preflight.Evidence & Fallback.Evidence>
export type Answered = Outcome<Run.Answered["data"], Run.Evidence & Fallback.Evidence>

export interface Operations {
  /** Says whether a lane can work now. */
  readonly preflight: (options?: Options.Preflight) => Effect.Effect<Ready, Errors.LanekeeperError>
  /** One answer, with no tools, from a throwaway home. */
  readonly run: (options: Options.Run) => Effect.Effect<Answered, Errors.LanekeeperError>
  /** Records the version and hash of a lane's binary, or clears them. */
  readonly pin: (
    options?: Options.Pin,
  ) => Effect.Effect<
    Pin.Pinned,
    Exclude<Errors.LanekeeperError, Errors.AuthRequired | Errors.Pending | Errors.RunFailed>
  >
  /** Mirrors Markdown pages into a wiki, and keeps its index of summaries. */
  readonly wikiSync: (
    options: Options.WikiSync,
  ) => Effect.Effect<
    Synced,
    Errors.AuthRequired | Errors.Pending | Errors.CleanupUnverified | Errors.ResourceFailed | Errors.InvalidInput
  >
  /** One summary of one page, after a preflight of its own. */
  readonly summarize: (options: Options.Summarize) => Effect.Effect<Summarized, Errors.LanekeeperError>
}

export interface LayerOptions {
  /** A configuration file's path, or the configuration itself. */
  readonly config?: string | ConfigInput | undefined
  /** Stands in for `process.env`. */
  readonly env?: Environment | undefined
}

const services = ({ config, env }: LayerOptions) =>
  Layer.mergeAll(Ledger.layer, Slots.layer, Cooldowns.layer, Pins.layer, KnownBinaries.layer).pipe(
    Layer.provideMerge(Layer.mergeAll(Config.layer(config), StateFolder.layer, NodeGuardian.layer)),
    Layer.provideMerge(Layer.mergeAll(Host.layer(env), ProcessTable.layer, NodeFileSystem.layer)),
  )

const make = Effect.fnUntraced(function* (layerOptions: LayerOptions) {
  const provide = Effect.provide(yield* Layer.build(services(layerOptions)))
  const operations: Operations = {
    preflight: Effect.fn("Lanekeeper.preflight")(function* (options = {}) {
      const request = yield* Options.decode(Options.Preflight, options)
      return yield* Fallback.inOrder(yield* Registry.choose(request.lane), (lane) => Preflight.check(lane, request))
    }, provide),

    run: Effect.fn("Lanekeeper.run")(function* (options) {
      const request = yield* Options.decode(Options.Run, options)
      return yield* Fallback.inOrder(yield* Registry.chooseAgents(request.lane), (lane) => Run.answer(lane, request))
    }, provide),

    pin: Effect.fn("Lanekeeper.pin")(function* (options = {}) {
      const request = yield* Options.decode(Options.Pin, options)
      const [lane] = yield* Registry.chooseAgents(request.lane)
      return yield* request.clear ? Pin.clear(lane) : Pin.set(lane)
    }, provide),

    // The wiki is loaded on demand, so that no other operation pays for a Markdown parser.
    wikiSync: Effect.fn("Lanekeeper.wikiSync")(function* (options) {
      const request = yield* Options.decode(Options.WikiSync, options)
      return yield* (yield* Effect.promise(() => import("./wiki/Sync.js"))).run(request)
    }, provide),

    summarize: Effect.fn("Lanekeeper.summarize")(function* (options) {
      const request = yield* Options.decode(Options.Summarize, options)
      return yield* (yield* Effect.promise(() => import("./wiki/Summarize.js"))).run(request)
    }, provide),
  }
  return operations
})

export class Lanekeeper extends Context.Tag("lanekeeper/Lanekeeper")<Lanekeeper, Operations>() {
  static readonly layerWith = (options: LayerOptions): Layer.Layer<Lanekeeper, Errors.InvalidInput> =>
    Layer.scoped(Lanekeeper, make(options))

  /** Configured as the command line is: by the environment and the usual file. */
  static readonly layer = Lanekeeper.layerWith({})
}
