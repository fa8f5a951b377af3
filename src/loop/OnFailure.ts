import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Chain from "./Chain.js"

/** The event that failed is inside the failure's own, whose `data` has no loop id. */
const decodeOriginal = Schema.decodeUnknownOption(
  Schema.Struct({
    data: Schema.Struct({ loopId: Schema.String, storyId: Schema.optional(Schema.Unknown) }),
  }),
)

/** As much of an Inngest failure handler's argument as we use. */
export interface FailureContext {
  readonly error: { readonly message: string }
  readonly event: {
    readonly ts?: number | undefined
    readonly data: {
      readonly function_id: string
      readonly run_id: string
      readonly event: unknown
    }
  }
  readonly step: {
    sendEvent(
      id: string,
      event: { id: string; name: string; data: Record<string, unknown> },
    ): Promise<unknown>
  }
}

/** The `onFailure` of a loop's Inngest function. It emits `agent/loop.function.failed`, once for each failed run. */
export const onLoopFailure = async ({ error, event, step }: FailureContext): Promise<void> => {
  const { function_id, run_id, event: failed } = event.data
  const original = Option.getOrUndefined(decodeOriginal(failed))?.data
  await step.sendEvent("report-loop-failure", {
    id: `loop-failed-${run_id}`,
    name: Chain.functionFailed,
    data: {
      loopId: original?.loopId ?? "unknown",
      storyId: original?.storyId,
      functionName: Chain.stageIn(function_id) ?? function_id,
      error: error.message,
      timestamp: new Date(event.ts ?? Date.now()).toISOString(),
    },
  })
}
