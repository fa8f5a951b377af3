// The services that limit how many processes do something at once.
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as FileSlots from "./FileSlots.js"
import type { Pools } from "./Pools.js"
import { StateFolder } from "./StateFolder.js"

/** The slots that keep a lane's `concurrency`. Machines that share an account may share these. */
export class Slots extends Context.Tag("lanekeeper/Slots")<Slots, Pools>() {
  /** Keeps the slots in the state folder. */
  static readonly layer: Layer.Layer<Slots, never, StateFolder> = Layer.effect(
    Slots,
    Effect.map(StateFolder, FileSlots.make),
  )
}

/** The slots that lock something on this machine, such as a wiki's folder or a token's file. */
export class LocalSlots extends Context.Tag("lanekeeper/LocalSlots")<LocalSlots, Pools>() {
  /** Keeps the slots in the state folder, even when the other state is in Redis. */
  static readonly layer: Layer.Layer<LocalSlots, never, StateFolder> = Layer.effect(
    LocalSlots,
    Effect.map(StateFolder, FileSlots.make),
  )
}
