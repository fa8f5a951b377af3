import * as NodeFileSystem from "@effect/platform-node/NodeFileSystem"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { Config, type ConfigInput } from "../core/Config.js"
import { type Environment, Host } from "../core/Host.js"
import type { Kind } from "../lanes/Lane.js"
import * as Registry from "../lanes/Registry.js"
import * as NodeGuardian from "../process/NodeGuardian.js"
import { ProcessTable } from "../process/ProcessTable.js"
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

/** What belongs to an account rather than a machine. */
const accountState = Layer.unwrapEffect(
  Effect.gen(function* () {
    const url = (yield* Host).env.LANEKEEPER_STATE_URL
    if (!url) return Layer.mergeAll(Ledger.layer, Slots.layer, Cooldowns.layer)
    return (yield* Effect.promise(() => import("../state/Shared.js"))).layer(url)
  }),
)

export const layer = ({ config, env, kinds = {} }: LayerOptions) =>
  Layer.mergeAll(accountState, LocalSlots.layer, Pins.layer, KnownBinaries.layer).pipe(
    Layer.provideMerge(Layer.mergeAll(Config.layer(config), StateFolder.layer, NodeGuardian.layer)),
    Layer.provideMerge(
      Layer.mergeAll(
        Host.layer(env),
        Layer.succeed(Registry.ExtraKinds, kinds),
        ProcessTable.layer,
        NodeFileSystem.layer,
      ),
    ),
  )

/** What every operation may use. One that needs more provides it itself, so that no other pays for it. */
export type Services = Layer.Layer.Success<ReturnType<typeof layer>>

export type Provide = <A, E, R>(effect: Effect.Effect<A, E, R>) => Effect.Effect<A, E, Exclude<R, Services>>
