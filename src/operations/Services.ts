import * as NodeFileSystem from "@effect/platform-node/NodeFileSystem"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Config, type ConfigInput } from "../core/Config.js"
import { type Environment, Host } from "../core/Host.js"
import type { Kind } from "../lanes/Lane.js"
import * as Registry from "../lanes/Registry.js"
import { Guardian } from "../process/Guardian.js"
import * as NodeGuardian from "../process/NodeGuardian.js"
import { ProcessTable } from "../process/ProcessTable.js"
import { AccountModels } from "../state/AccountModels.js"
import { Cooldowns } from "../state/Cooldowns.js"
import { KnownBinaries } from "../state/KnownBinaries.js"
import { Ledger } from "../state/Ledger.js"
import { Pins } from "../state/Pins.js"
import { LocalSlots, Slots } from "../state/Slots.js"
import { StateFolder } from "../state/StateFolder.js"

export interface LayerOptions {
  /** A configuration file's path, or the configuration itself. */
  readonly config?: string | ConfigInput | undefined
  /** Stands in for `process.env`. */
  readonly env?: Environment | undefined
  /** The caller's own kinds of lane. Each is a lane under its name, and a `kind` for the configuration. */
  readonly kinds?: Readonly<Record<string, Kind>> | undefined
}

/** Adds a service, made from those before it. */
const add =
  <I, S, E, R>(tag: Context.Tag<I, S>, make: Effect.Effect<NoInfer<S>, E, R>) =>
  <Before, E0, R0>(before: Effect.Effect<Context.Context<Before>, E0, R0>) =>
    Effect.flatMap(before, (context) =>
      Effect.map(Effect.provide(make, context), (service) => Context.add(context, tag, service)),
    )

/** What belongs to an account rather than a machine moves to Redis, if one is named. */
const shared = Effect.gen(function* () {
  const url = (yield* Host).env.LANEKEEPER_STATE_URL
  if (!url) return Context.empty()
  return yield* (yield* Effect.promise(() => import("../state/Shared.js"))).make(url)
})

// One layer and not a dozen, whose graph would take an eighth of a short command's time to build and release.
export const layer = ({ config, env, kinds = {} }: LayerOptions) =>
  Layer.build(NodeFileSystem.layer).pipe(
    add(Host, Host.make(env)),
    add(Config, Config.make(config)),
    add(Registry.ExtraKinds, Effect.succeed(kinds)),
    add(ProcessTable, Effect.succeed(ProcessTable.real)),
    add(Guardian, NodeGuardian.make()),
    add(StateFolder, StateFolder.make),
    add(Ledger, Ledger.make),
    add(Slots, Slots.make),
    add(LocalSlots, LocalSlots.make),
    add(Cooldowns, Cooldowns.make),
    add(Pins, Pins.make),
    add(KnownBinaries, KnownBinaries.make),
    add(AccountModels, AccountModels.make),
    Effect.flatMap((local) =>
      Effect.map(Effect.provide(shared, local), (moved) => Context.merge(local, moved)),
    ),
    Layer.scopedContext,
  )

/** What every operation may use. One that needs more provides it itself, so that no other pays for it. */
export type Services = Layer.Layer.Success<ReturnType<typeof layer>>

export type Provide = <A, E, R>(
  effect: Effect.Effect<A, E, R>,
) => Effect.Effect<A, E, Exclude<R, Services>>
