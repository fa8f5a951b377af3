import * as Effect from "effect/Effect"
import type * as Errors from "../core/Errors.js"
import type { Outcome } from "../core/Result.js"
import * as Registry from "../lanes/Registry.js"
import { decode } from "../options/Fields.js"
import * as Options from "../options/Lanes.js"
import * as Fallback from "../runner/Fallback.js"
import * as Pin from "../runner/Pin.js"
import * as Preflight from "../runner/Preflight.js"
import type { Probed } from "../runner/probe/Probe.js"
import * as Run from "../runner/Run.js"
import type { Provide } from "./Services.js"

export type Ready = Outcome<Preflight.Ready["data"], Preflight.Evidence & Fallback.Evidence>
export type Answered = Outcome<Run.Answered["data"], Run.Evidence & Fallback.Evidence>

export interface Operations {
  /** Says whether a lane can work now. */
  readonly preflight: (options?: Options.Preflight) => Effect.Effect<Ready, Errors.LanekeeperError>
  /** One answer, with no tools, from a throwaway home. */
  readonly run: (options: Options.Run) => Effect.Effect<Answered, Errors.LanekeeperError>
  /** Tries to break each lane's isolation and cleanup. A failed check is a `concern`, not an error. */
  readonly probe: (
    options?: Options.Probe,
  ) => Effect.Effect<Probed, Exclude<Errors.LanekeeperError, Errors.RunFailed>>
  /** Records the version and hash of a lane's binary, or clears them. */
  readonly pin: (
    options?: Options.Pin,
  ) => Effect.Effect<
    Pin.Pinned,
    Exclude<Errors.LanekeeperError, Errors.AuthRequired | Errors.Pending | Errors.RunFailed>
  >
}

export const make = (provide: Provide): Operations => ({
  preflight: Effect.fn("Lanekeeper.preflight")(function* (options = {}) {
    const request = yield* decode(Options.Preflight, options)
    return yield* Fallback.inOrder(yield* Registry.choose(request.lane), (lane) =>
      Preflight.check(lane, request),
    )
  }, provide),

  run: Effect.fn("Lanekeeper.run")(function* (options) {
    const request = yield* decode(Options.Run, options)
    const lanes = yield* Registry.chooseAgents(request.lane)
    return yield* Fallback.inOrder(lanes, (lane) => Run.answer(lane, request), request.wait)
  }, provide),

  probe: Effect.fn("Lanekeeper.probe")(function* (options = {}) {
    const lanes = yield* Registry.chooseAgents((yield* decode(Options.Probe, options)).lane)
    return yield* (yield* Effect.promise(() => import("../runner/probe/Probe.js"))).run(lanes)
  }, provide),

  pin: Effect.fn("Lanekeeper.pin")(function* (options = {}) {
    const request = yield* decode(Options.Pin, options)
    const [lane] = yield* Registry.chooseAgents(request.lane)
    return yield* request.clear ? Pin.clear(lane) : Pin.set(lane)
  }, provide),
})
