// The `run` job, which gets one answer from a model that has no tools. The functions stand in the
// order in which a run passes through them. `Launch` then runs the lane's program, and `Recording`
// writes the ledger row.
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import type { Config } from "../core/Config.js"
import { type LanekeeperError, type RunFailed, withContext } from "../core/Errors.js"
import * as Field from "../core/Field.js"
import { ModelName } from "../core/ModelName.js"
import type { Outcome } from "../core/Result.js"
import type { Lane, Usage } from "../lanes/Lane.js"
import * as Model from "../lanes/Model.js"
import * as Registry from "../lanes/Registry.js"
import type { Ledger } from "../state/Ledger.js"
import type { Slots } from "../state/Slots.js"
import type { Pins } from "../state/Stores.js"
import * as Credentials from "./Credentials.js"
import * as Fallback from "./Fallback.js"
import * as LaneSlots from "./LaneSlots.js"
import * as Launch from "./Launch.js"
import * as Reserve from "./quota/Reserve.js"
import * as Recording from "./Recording.js"
import * as Verdict from "./Verdict.js"
import * as Version from "./Version.js"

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
  label: Field.label,
})
export type Options = typeof Options.Type

/** The options that remain once the lane is chosen. */
export type Request = Omit<Options, "lane" | "wait">

export interface Evidence extends Launch.Evidence {
  readonly request_id: string
  readonly tool_calls_denied: number
  readonly usage: Usage | null
}

/** The outcome on one lane. */
export type LaneAnswer = Outcome<{ readonly text: string }, Evidence>

export type Answered = Outcome<LaneAnswer["data"], Evidence & Fallback.Evidence>

/** What a run or a preflight on one lane needs. */
export type Services = Launch.Services | Ledger | Slots | Pins

/** Asks each of the chosen lanes in turn, until one answers. */
export const run = Effect.fnUntraced(function* (
  options: Options,
): Effect.fn.Return<Answered, LanekeeperError, Services | Config | Registry.CustomKinds> {
  const lanes = yield* Registry.chooseAgents(options.lane)
  yield* Fallback.warnIfKindsDiffer(lanes, options.model)
  const answered = Fallback.inOrder(lanes, (lane) => answer(lane, options), options.wait)
  return yield* LaneSlots.withLabel(answered, options.label)
})

/** Asks one lane, and appends a row to the ledger however that ends. */
export const answer = Effect.fn("Run.answer")(
  (lane: Lane, request: Request): Effect.Effect<LaneAnswer, LanekeeperError, Services> =>
    Recording.record({ op: "run", lane: lane.name, label: request.label }, (requestId) =>
      admitAndLaunch(lane, request, requestId),
    ),
)

/** Does the work of `answer`, and leaves the ledger row to the caller. */
export const admitAndLaunch = Effect.fnUntraced(function* (
  lane: Lane,
  request: Request,
  requestId: string,
): Effect.fn.Return<Recording.Completed<LaneAnswer>, LanekeeperError, Services | Scope.Scope> {
  const launchRequest = yield* admit(lane, request, requestId)
  const { value: reply, evidence } = yield* Launch.run(lane, {
    ...launchRequest,
    limits: Launch.limitsForAnswer(lane, launchRequest.timeout),
    verdict: Verdict.forRun,
  })
  const outcome: LaneAnswer = {
    lane: lane.name,
    data: { text: reply.text },
    evidence: {
      request_id: requestId,
      ...evidence,
      tool_calls_denied: reply.toolCallsDenied,
      usage: reply.usage ?? null,
    },
  }
  return { value: outcome, answered: { usage: reply.usage } }
}, Effect.scoped)

/** Makes every check that precedes a launch, and holds one of the lane's slots for the scope. */
export const admit = Effect.fnUntraced(function* (
  lane: Lane,
  request: Request,
  requestId: string,
): Effect.fn.Return<
  Launch.LaunchRequest,
  Exclude<LanekeeperError, RunFailed>,
  Services | Scope.Scope
> {
  const model = yield* Model.choose(lane, request.model)
  yield* Recording.noteModel(model)
  const binary = yield* Version.approve(lane)

  const { access } = yield* Effect.gen(function* () {
    const refusal = lane.kind.refuse(request.prompt, binary.version)
    if (Option.isSome(refusal)) return yield* refusal.value
    yield* Reserve.admit(lane, model)
    return yield* Credentials.find(lane)
  }).pipe(Effect.mapError(withContext({ evidence: Version.evidenceOf(binary) })))

  const timeout = request.timeout ?? lane.settings.timeout
  // The whole request is passed on, so an option that `Question` also declares reaches the lane.
  return { ...request, requestId, binary, access, model, timeout }
})
