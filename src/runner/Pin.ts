// The `pin` job. It records the version and hash of a lane's binary, after which `Version` lets no
// other binary run on that lane.
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Config } from "../core/Config.js"
import { type InvalidInput, withContext } from "../core/Errors.js"
import type { Cleanup } from "../core/Evidence.js"
import * as Field from "../core/Field.js"
import * as Files from "../core/Files.js"
import type { Outcome } from "../core/Result.js"
import type { Lane } from "../lanes/Lane.js"
import * as Registry from "../lanes/Registry.js"
import { Pins } from "../state/Stores.js"
import * as Binary from "./Binary.js"
import * as Version from "./Version.js"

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
  {
    readonly cleanup?: Cleanup
    /** The file whose content was hashed, which is `path` with its symbolic links resolved. */
    readonly hashed_file?: string
    /** That file is a script, so the program behind it is not covered. */
    readonly is_script?: boolean
  }
>

export const run = Effect.fnUntraced(function* (
  options: Options,
): Effect.fn.Return<
  Pinned,
  Version.ApprovalError | InvalidInput,
  Version.Services | Config | Registry.CustomKinds
> {
  const [lane] = yield* Registry.chooseAgents(options.lane)
  return yield* options.clear ? clearPin(lane) : setPin(lane)
})

const setPin = Effect.fn("Pin.set")(
  function* (lane: Lane): Effect.fn.Return<Pinned, Version.ApprovalError, Version.Services> {
    const { path, version, sha256, cleanup } = yield* Version.approveForPinning(lane)
    const hashed_file = yield* Files.realPathOf(path)
    const is_script = yield* Binary.isScript(path)
    const pins = yield* Pins
    yield* pins.set(lane.name, { version, sha256 })
    return {
      lane: lane.name,
      data: { pinned: true, path, version, sha256 },
      evidence: { ...(cleanup && { cleanup }), hashed_file, is_script },
    }
  },
  (effect, lane) => Effect.mapError(effect, withContext({ lane: lane.name })),
)

const clearPin = Effect.fn("Pin.clear")(function* (
  lane: Lane,
): Effect.fn.Return<Pinned, Version.ApprovalError, Pins> {
  const pins = yield* Pins
  yield* pins.remove(lane.name)
  return { lane: lane.name, data: { pinned: false }, evidence: {} }
})
