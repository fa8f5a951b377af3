import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { withContext } from "../core/Errors.js"
import * as Field from "../core/Field.js"
import { ModelName } from "../core/ModelName.js"
import type { Outcome } from "../core/Result.js"
import * as Model from "../lanes/command/Model.js"
import type { Lane, Usage } from "../lanes/Lane.js"
import * as Registry from "../lanes/Registry.js"
import * as Admission from "./Admission.js"
import * as Attempt from "./Attempt.js"
import * as Fallback from "./Fallback.js"
import * as Recording from "./Recording.js"
import * as SignIn from "./SignIn.js"
import * as Verdict from "./Verdict.js"
import * as VersionGate from "./VersionGate.js"

export const Options = Schema.Struct({
  prompt: Field.argument(
    "PROMPT",
    Field.Text,
    "The whole prompt: the model sees no file and has no tool",
  ),
  lane: Field.lanes,
  model: Field.flag("MODEL", ModelName, "The model to ask for"),
  timeout: Field.positiveDuration("How long the answer may take (5m)"),
  wait: Field.duration("How long to wait, in all, for a spent quota or a busy lane"),
})
export type Options = typeof Options.Type

export interface Request extends Omit<Options, "lane" | "wait"> {
  /** The caller already holds one of the lane's slots for this run. */
  readonly hasSlot?: boolean
}

export interface Evidence extends Attempt.Evidence {
  readonly request_id: string
  readonly tool_calls_denied: number
  readonly usage: Usage | null
}

export type LaneAnswer = Outcome<{ readonly text: string }, Evidence>

export type Answered = Outcome<LaneAnswer["data"], Evidence & Fallback.Evidence>

/** Gates the lane, and holds one of its slots for the scope. */
export const admit = Effect.fnUntraced(function* (lane: Lane, request: Request, requestId: string) {
  const model = yield* Model.choose(lane, request.model)
  const binary = yield* VersionGate.before(lane)
  yield* Effect.gen(function* () {
    const refusal = lane.kind.refuse(request.prompt, binary.version)
    if (Option.isSome(refusal)) return yield* refusal.value
    yield* Admission.checkCooldown(lane)
    if (!request.hasSlot) yield* Admission.takeSlot(lane)
  }).pipe(Effect.mapError(withContext({ evidence: VersionGate.evidenceOf(binary) })))

  const { access } = yield* Effect.mapError(
    SignIn.find(lane),
    withContext({ evidence: VersionGate.evidenceOf(binary) }),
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
  const answered: LaneAnswer = {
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

export const run = Effect.fnUntraced(function* (options: Options) {
  const lanes = yield* Registry.chooseAgents(options.lane)
  const answered: Answered = yield* Fallback.inOrder(
    lanes,
    (lane) => answer(lane, options),
    options.wait,
  )
  return answered
})
