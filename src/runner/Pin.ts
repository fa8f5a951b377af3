import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { withContext } from "../core/Errors.js"
import type { Cleanup } from "../core/Evidence.js"
import * as Field from "../core/Field.js"
import type { Outcome } from "../core/Result.js"
import type { Lane } from "../lanes/Lane.js"
import * as Registry from "../lanes/Registry.js"
import { KnownBinaries, Pins } from "../state/Stores.js"
import * as Binary from "./Binary.js"
import * as VersionGate from "./VersionGate.js"

export const Options = Schema.Struct({
  lane: Field.flag("NAME", Field.Text, "The lane"),
  clear: Field.toggle("Remove the pin"),
})
export type Options = typeof Options.Type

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

const set = Effect.fn("Pin.set")(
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
  (effect, lane) => Effect.mapError(effect, withContext({ lane: lane.name })),
)

const clear = Effect.fn("Pin.clear")(function* (lane: Lane) {
  yield* (yield* Pins).remove(lane.name)
  const cleared: Pinned = { lane: lane.name, data: { pinned: false }, evidence: {} }
  return cleared
})

export const run = Effect.fnUntraced(function* (options: Options) {
  const [lane] = yield* Registry.chooseAgents(options.lane)
  return yield* options.clear ? clear(lane) : set(lane)
})
