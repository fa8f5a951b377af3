// The `reset` job, which lifts a lane's cooldowns without a launch.
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type { Config } from "../core/Config.js"
import type { ResourceFailed } from "../core/Errors.js"
import * as Field from "../core/Field.js"
import type { Outcome } from "../core/Result.js"
import { LaneName } from "../core/Settings.js"
import type * as Registry from "../lanes/Registry.js"
import { Cooldowns, isRunningAt, Quotas } from "../state/Stores.js"
import * as Lanes from "./exec/Lanes.js"

export const Options = Schema.Struct({
  lane: Field.requiredFlag("NAME", LaneName, "Any lane, also one that only exec uses"),
})
export type Options = typeof Options.Type

export type Lifted = Outcome<
  {
    /** Whether the lane, or one of its models, had a cooldown that was still running. */
    readonly lifted: boolean
    /** The models that had one of their own. `null` is the program's default model. */
    readonly models: ReadonlyArray<string | null>
  },
  Record<never, never>
>

export const run = Effect.fn("Reset.run")(function* ({
  lane,
}: Options): Effect.fn.Return<
  Lifted,
  ResourceFailed,
  Cooldowns | Quotas | Config | Registry.CustomKinds
> {
  const cooldowns = yield* Cooldowns
  const quotas = yield* Quotas
  const now = yield* Clock.currentTimeMillis
  const isRunning = isRunningAt(now)

  // A damaged cooldown stops its lane too, so it is lifted like any other.
  const wasCooled = yield* Effect.match(cooldowns.get(lane), {
    onSuccess: Option.exists(isRunning),
    onFailure: () => true,
  })
  yield* cooldowns.remove(lane)
  const ofModels = yield* cooldowns.models?.list(lane) ?? Effect.succeed([])
  for (const { model } of ofModels) yield* cooldowns.models?.remove(lane, model) ?? Effect.void
  // The last reading could go on holding the lane to its reserve.
  yield* quotas.remove(lane)

  const models = ofModels.filter(isRunning).map(({ model }) => model)
  const lifted = wasCooled || models.length > 0
  if (!lifted) yield* Lanes.warnIfMistyped(lane)
  return { lane, data: { lifted, models }, evidence: {} }
})
