import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { within } from "../core/Errors.js"
import type { Outcome } from "../core/Result.js"
import type { Lane, Usage } from "../lanes/Lane.js"
import * as Admission from "./Admission.js"
import * as Attempt from "./Attempt.js"
import * as Recording from "./Recording.js"
import * as Verdict from "./Verdict.js"
import * as VersionGate from "./VersionGate.js"

export interface Request {
  readonly prompt: string
  readonly model?: string | undefined
  readonly timeout?: Duration.Duration | undefined
  /** The caller already holds one of the lane's slots for this run. */
  readonly hasSlot?: boolean
}

export interface Evidence extends Attempt.Evidence {
  readonly request_id: string
  readonly tool_calls_denied: number
  readonly usage: Usage | null
}

export type Answered = Outcome<{ readonly text: string }, Evidence>

/** One tool-less answer from one lane. */
export const answer = Effect.fn("Run.answer")((lane: Lane, request: Request) =>
  Recording.of("run", lane, (requestId) =>
    Effect.gen(function* () {
      const binary = yield* VersionGate.before(lane)
      yield* Effect.gen(function* () {
        const refusal = lane.kind.refuse(request.prompt, binary.version)
        if (Option.isSome(refusal)) return yield* refusal.value
        yield* Admission.checkCooldown(lane)
        if (!request.hasSlot) yield* Admission.takeSlot(lane)
      }).pipe(Effect.mapError(within({ evidence: VersionGate.evidenceOf(binary) })))

      const timeout = request.timeout ?? lane.settings.timeout
      const { value, evidence } = yield* Attempt.make(lane, {
        requestId,
        binary,
        prompt: request.prompt,
        model: request.model ?? lane.settings.model,
        timeout,
        limits: Attempt.answerLimits(lane, timeout),
        verdict: Verdict.ofRun,
      })
      const answered: Answered = {
        lane: lane.name,
        data: { text: value.text },
        evidence: {
          request_id: requestId,
          ...evidence,
          tool_calls_denied: value.toolCallsDenied,
          usage: value.usage ?? null,
        },
      }
      return { value: answered, answered: value }
    }).pipe(Effect.scoped),
  ),
)
