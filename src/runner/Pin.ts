import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { type Cleanup, within } from "../core/Errors.js"
import type { Outcome } from "../core/Result.js"
import type { Lane } from "../lanes/Lane.js"
import { KnownBinaries } from "../state/KnownBinaries.js"
import { Pins } from "../state/Pins.js"
import * as Binary from "./Binary.js"
import * as VersionGate from "./VersionGate.js"

export type Pinned = Outcome<
  | {
      readonly pinned: true
      readonly path: string
      readonly version: string
      readonly sha256: string
    }
  | { readonly pinned: false },
  { readonly cleanup?: Cleanup }
>

export const set = Effect.fn("Pin.set")(
  function* (lane: Lane) {
    // A launcher can report a new version without changing itself, so a pin never rests on the cache.
    yield* (yield* KnownBinaries).remove(VersionGate.cacheKey(lane, yield* Binary.locate(lane)))
    const { path, version, sha256, cleanup } = yield* VersionGate.examine(lane, Option.none())
    yield* (yield* Pins).set(lane.name, { version, sha256 })
    const pinned: Pinned = {
      lane: lane.name,
      data: { pinned: true, path, version, sha256 },
      evidence: { ...(cleanup && { cleanup }) },
    }
    return pinned
  },
  (effect, lane) => Effect.mapError(effect, within({ lane: lane.name })),
)

export const clear = Effect.fn("Pin.clear")(function* (lane: Lane) {
  yield* (yield* Pins).remove(lane.name)
  const cleared: Pinned = { lane: lane.name, data: { pinned: false }, evidence: {} }
  return cleared
})
