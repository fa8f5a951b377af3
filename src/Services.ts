// The services that the operations use, and the layer that gives the usual one of each.
import { FileSystem } from "@effect/platform/FileSystem"
import * as NodeFileSystem from "@effect/platform-node/NodeFileSystem"
import type * as Context from "effect/Context"
import * as Layer from "effect/Layer"
import { Config, type ConfigInput } from "./core/Config.js"
import type { InvalidInput } from "./core/Errors.js"
import { type Environment, Host } from "./core/Host.js"
import type { Kind } from "./lanes/PublicKind.js"
import { CustomKinds } from "./lanes/Registry.js"
import { Guardian } from "./process/Guardian.js"
import { ProcessTable } from "./process/ProcessTable.js"
import { AlertState } from "./state/AlertState.js"
import { Ledger } from "./state/Ledger.js"
import * as RedisState from "./state/RedisState.js"
import { LocalSlots, Slots } from "./state/Slots.js"
import { StateFolder } from "./state/StateFolder.js"
import {
  AccountModels,
  Cooldowns,
  KnownBinaries,
  Pins,
  Quotas,
  RefusedTokens,
  ShortPromptRefusals,
} from "./state/Stores.js"

export const tags = [
  FileSystem,
  Host,
  Config,
  CustomKinds,
  ProcessTable,
  Guardian,
  StateFolder,
  Ledger,
  Slots,
  LocalSlots,
  Cooldowns,
  Pins,
  KnownBinaries,
  AccountModels,
  Quotas,
  RefusedTokens,
  ShortPromptRefusals,
  AlertState,
] as const

export type Services = Context.Tag.Identifier<(typeof tags)[number]>

export interface LayerOptions {
  /** A configuration file's path, or the configuration itself. */
  readonly config?: string | ConfigInput | undefined
  /** The environment to use instead of `process.env`. */
  readonly env?: Environment | undefined
  /**
   * The caller's own kinds of lane. Each is a lane under its name, and a `kind` for the
   * configuration.
   */
  readonly kinds?: Readonly<Record<string, Kind>> | undefined
}

export const layerWith = (options: LayerOptions): Layer.Layer<Services, InvalidInput> =>
  Layer.suspend(() => {
    const { config, env = process.env, kinds = {} } = options
    const given = Layer.mergeAll(
      NodeFileSystem.layer,
      Host.layerWith(env),
      ProcessTable.layer,
      CustomKinds.layerWith(kinds),
    )
    const machine = Layer.mergeAll(Config.layerWith(config), StateFolder.layer, Guardian.layer)
    const state = Layer.mergeAll(
      Ledger.layer,
      Slots.layer,
      LocalSlots.layer,
      Cooldowns.layer,
      Pins.layer,
      KnownBinaries.layer,
      AccountModels.layer,
      Quotas.layer,
      RefusedTokens.layer,
      ShortPromptRefusals.layer,
      AlertState.layer,
    )
    const local = state.pipe(Layer.provideMerge(machine), Layer.provideMerge(given))

    // With a Redis, the state that machines share is kept there, and not in files.
    const url = env.LANEKEEPER_STATE_URL
    const all = url ? Layer.provideMerge(RedisState.layerWith(url), local) : local
    // Layers are shared by identity, but other options must get a state folder of their own.
    return Layer.fresh(all)
  })
