import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { within } from "../core/Errors.js"
import type { Outcome } from "../core/Result.js"
import * as Model from "../lanes/command/Model.js"
import type { Lane, Usage } from "../lanes/Lane.js"
import * as Admission from "./Admission.js"
import * as Attempt from "./Attempt.js"
import * as Recording from "./Recording.js"
import * as SignIn from "./SignIn.js"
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

/** Gates the lane, and holds one of its slots for the scope. */
export const admit = Effect.fnUntraced(function* (lane: Lane, request: Request, requestId: string) {
  const model = yield* Model.choose(lane, request.model)
  const binary = yield* VersionGate.before(lane)
  yield* Effect.gen(function* () {
    const refusal = lane.kind.refuse(request.prompt, binary.version)
    if (Option.isSome(refusal)) return yield* refusal.value
    yield* Admission.checkCooldown(lane)
    if (!request.hasSlot) yield* Admission.takeSlot(lane)
  }).pipe(Effect.mapError(within({ evidence: VersionGate.evidenceOf(binary) })))

  const { access } = yield* Effect.mapError(
    SignIn.find(lane),
    within({ evidence: VersionGate.evidenceOf(binary) }),
  )
  const errand: Attempt.Errand = {
    requestId,
    binary,
    access,
    prompt: request.prompt,
    model,
    timeout: request.timeout ?? lane.settings.timeout,
  }
  return errand
})

/** What `answer` does, for a caller that writes the ledger row. */
export const unrecorded = Effect.fnUntraced(function* (
  lane: Lane,
  request: Request,
  requestId: string,
) {
  const errand = yield* admit(lane, request, requestId)
  const limits = Attempt.answerLimits(lane, errand.timeout)
  const { value, evidence } = yield* Attempt.make(lane, {
    ...errand,
    limits,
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
}, Effect.scoped)

/** One tool-less answer from one lane. */
export const answer = Effect.fn("Run.answer")((lane: Lane, request: Request) =>
  Recording.of("run", lane, (requestId) => unrecorded(lane, request, requestId)),
)
