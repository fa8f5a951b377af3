// The `run` job, which gets one answer from a model that has no tools. The functions stand in the
// order in which a run passes through them. `Launch` then runs the lane's program, and `Recording`
// writes the ledger row.
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import type { Config } from "../core/Config.js"
import * as Document from "../core/Document.js"
import { type LanekeeperError, type RunFailed, withContext } from "../core/Errors.js"
import * as Field from "../core/Field.js"
import { ModelName } from "../core/ModelName.js"
import type { Outcome } from "../core/Result.js"
import { type Answer, addUsage, type Lane, type Usage } from "../lanes/Lane.js"
import * as Model from "../lanes/Model.js"
import * as Registry from "../lanes/Registry.js"
import type { Ledger } from "../state/Ledger.js"
import type { Slots } from "../state/Slots.js"
import type { Pins } from "../state/Stores.js"
import * as Credentials from "./Credentials.js"
import * as Fallback from "./Fallback.js"
import * as Instructions from "./Instructions.js"
import * as LaneSlots from "./LaneSlots.js"
import * as Launch from "./Launch.js"
import * as Reserve from "./quota/Reserve.js"
import * as Recording from "./Recording.js"
import * as AnswerSchema from "./typed/AnswerSchema.js"
import * as JsonAnswer from "./typed/JsonAnswer.js"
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
  system: Field.flag("TEXT", Field.Text, "A system prompt, in place of the CLI's own"),
  schema: AnswerSchema.field,
  ...Document.Options.fields,
  timeout: Field.positiveDuration("How long the answer may take (5m)"),
  wait: Field.duration("How long to wait, in all, for a spent quota or a busy lane"),
  label: Field.label,
})
export type Options = typeof Options.Type

/** What is asked of one lane. */
export interface Request
  extends Pick<Options, "prompt" | "model" | "system" | "timeout" | "label">,
    Pick<Launch.LaunchRequest, "brief"> {
  readonly schema?: AnswerSchema.AnswerSchema | undefined
}

export interface Evidence extends Launch.Evidence {
  readonly request_id: string
  readonly tool_calls_denied: number
  readonly usage: Usage | null
}

interface Data {
  readonly text: string
  /** It is present if a schema was given. */
  readonly json?: unknown
}

/** The outcome on one lane. */
export type LaneAnswer = Outcome<Data, Evidence>

export type Answered = Outcome<Data, Evidence & Fallback.Evidence>

/** The outcome of a run with a schema whose values are of the type `A`. */
export type AnsweredWith<A> = Outcome<
  { readonly text: string; readonly json: A },
  Answered["evidence"]
>

/** What a run or a preflight on one lane needs. */
export type Services = Launch.Services | Ledger | Slots | Pins

/** Asks each of the chosen lanes in turn, until one answers. */
export const run = Effect.fnUntraced(function* (
  options: Options,
): Effect.fn.Return<Answered, LanekeeperError, Services | Config | Registry.CustomKinds> {
  const lanes = yield* Registry.chooseAgents(options.lane)
  yield* Fallback.warnIfKindsDiffer(lanes, options.model)
  const { model, system, timeout, label } = options
  const schema = yield* AnswerSchema.load(options.schema)
  const prompt = yield* Document.addTo(options.prompt, options)
  const request: Request = { prompt, model, system, schema, timeout, label }
  const answered = Fallback.inOrder(lanes, (lane) => answer(lane, request), options.wait)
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
  const admitted = yield* admit(lane, request, requestId)
  const { schema } = request
  const { reply, evidence, ...parsed } =
    schema === undefined
      ? yield* launch(lane, admitted)
      : yield* launchForJson(lane, admitted, schema)
  const outcome: LaneAnswer = {
    lane: lane.name,
    data: { text: reply.text, ...parsed },
    evidence: {
      request_id: requestId,
      ...evidence,
      tool_calls_denied: reply.toolCallsDenied,
      usage: reply.usage ?? null,
    },
  }
  return { value: outcome, answered: { usage: reply.usage } }
}, Effect.scoped)

interface Replied {
  readonly reply: Answer
  readonly evidence: Launch.Evidence
}

const launch = (
  lane: Lane,
  request: Launch.LaunchRequest,
): Effect.Effect<Replied, Launch.LaunchError, Launch.Services> => {
  const limits = Launch.limitsForAnswer(lane, request.timeout)
  const launched = Launch.run(lane, { ...request, limits, verdict: Verdict.forRun })
  return Effect.map(launched, ({ value, evidence }) => ({ reply: value, evidence }))
}

/** Asks once more, with the errors, if the first answer does not fit. The usage is that of both. */
const launchForJson = Effect.fnUntraced(function* (
  lane: Lane,
  request: Launch.LaunchRequest,
  schema: AnswerSchema.AnswerSchema,
): Effect.fn.Return<Replied & Pick<Data, "json">, Launch.LaunchError, Launch.Services> {
  const mismatch = ({ reply, evidence }: Replied, errors: JsonAnswer.Errors) =>
    withContext(JsonAnswer.mismatch(lane.name, errors), {
      evidence: { ...evidence, usage: reply.usage },
    })

  const first = yield* launch(lane, request)
  const checked = yield* JsonAnswer.check(schema, first.reply.text)
  if (Either.isRight(checked)) return { ...first, json: checked.right }

  const prompt = JsonAnswer.withCorrection(request.prompt, first.reply.text, checked.left)
  const isTooLarge = Option.isSome(lane.kind.refuse(prompt, request.binary.version))
  if (isTooLarge) return yield* mismatch(first, checked.left)
  const { reply, evidence } = yield* launch(lane, { ...request, prompt }).pipe(
    Effect.mapError(withContext({ evidence: { usage: first.reply.usage } })),
  )
  const second = { evidence, reply: { ...reply, usage: addUsage(first.reply.usage, reply.usage) } }
  const rechecked = yield* JsonAnswer.check(schema, reply.text)
  return Either.isRight(rechecked)
    ? { ...second, json: rechecked.right }
    : yield* mismatch(second, rechecked.left)
})

/** Puts into the prompt what the lane's program cannot be given in another way. */
const shape = (lane: Lane, { prompt, system, schema }: Request) => {
  const { jsonSchema } = schema ?? {}
  return Instructions.fit(lane, {
    prompt: schema === undefined ? prompt : JsonAnswer.withRequest(prompt, schema),
    system,
    schema: jsonSchema && lane.kind.accepts?.schema?.(jsonSchema) ? jsonSchema : undefined,
  })
}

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

  const shaped = shape(lane, request)
  const { access } = yield* Effect.gen(function* () {
    const refusal = lane.kind.refuse(shaped.prompt, binary.version)
    if (Option.isSome(refusal)) return yield* refusal.value
    yield* Reserve.admit(lane, model)
    return yield* Credentials.find(Model.applyTo(lane, model))
  }).pipe(Effect.mapError(withContext({ evidence: Version.evidenceOf(binary) })))

  const timeout = request.timeout ?? lane.settings.timeout
  return { ...shaped, brief: request.brief, requestId, binary, access, model, timeout }
})
