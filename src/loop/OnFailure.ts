// A failure handler that a worker can give to the Inngest functions of its loops.
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Events from "./Events.js"

/** A failure event has no loop id of its own, but it wraps the event of the run that failed. */
const FailedEvent = Schema.Struct({
  data: Schema.Struct({ loopId: Schema.String, storyId: Schema.optional(Schema.Unknown) }),
})

/** The part of an Inngest failure handler's argument that we use. */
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

/**
 * Pass this as the `onFailure` of a loop's Inngest function. It emits `agent/loop.function.failed`
 * once for each failed run.
 */
export const onLoopFailure = async ({ error, event, step }: FailureContext): Promise<void> => {
  const { function_id, run_id, event: wrapped } = event.data
  const failed = Option.getOrUndefined(Schema.decodeUnknownOption(FailedEvent)(wrapped))
  await step.sendEvent("report-loop-failure", {
    id: `loop-failed-${run_id}`,
    name: Events.functionFailed,
    data: {
      loopId: failed?.data.loopId ?? "unknown",
      storyId: failed?.data.storyId,
      functionName: Events.loopFunctionIn(function_id) ?? function_id,
      error: error.message,
      timestamp: new Date(event.ts ?? Date.now()).toISOString(),
    },
  })
}
