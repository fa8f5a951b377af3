import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { withContext } from "../core/Errors.js"
import type { Cleanup } from "../core/Evidence.js"
import * as Field from "../core/Field.js"
import type { Outcome } from "../core/Result.js"
import * as Model from "../lanes/command/Model.js"
import type { Lane, RunState } from "../lanes/Lane.js"
import * as Registry from "../lanes/Registry.js"
import * as Admission from "./Admission.js"
import * as Attempt from "./Attempt.js"
import * as Fallback from "./Fallback.js"
import * as Recording from "./Recording.js"
import * as SignIn from "./SignIn.js"
import type * as TokenCheck from "./TokenCheck.js"
import * as Verdict from "./Verdict.js"
import * as VersionGate from "./VersionGate.js"

export const Options = Schema.Struct({
  lane: Field.lanes,
  canary: Field.toggle("Launch the lane even if its token file looks good"),
  deep: Field.toggle("Get one real answer, which proves a repair and lifts a cooldown"),
  timeout: Field.positiveDuration(
    "How long to wait for the sign-in (30s), or for a deep answer (5m)",
  ),
})
export type Options = typeof Options.Type

export interface Evidence extends Partial<SignIn.Evidence> {
  readonly preflight_method: "none" | "token_file_fast_path" | "canary"
  readonly auth_marker: RunState["marker"] | "token_file"
  readonly token_check?: TokenCheck.Status
  readonly deep?: true
  readonly version?: string
  readonly cleanup?: Cleanup
}

/** The outcome on one lane. */
export type LaneReady = Outcome<Record<never, never>, Evidence>

export type Ready = Outcome<LaneReady["data"], Evidence & Fallback.Evidence>

/** All that a canary ever sends. */
export const prompt = "Reply with exactly OK."

const untried: Evidence = { preflight_method: "none", auth_marker: "none" }

const launchCanary = Effect.fnUntraced(function* (
  lane: Lane,
  request: Options,
  launch: Pick<Attempt.Errand, "requestId" | "binary" | "access" | "model">,
) {
  const { timeout, canary_timeout, retry_budget } = lane.settings
  const plan = { ...launch, prompt }
  if (!request.deep) {
    const { showsStartUp } = lane.kind
    const limit = request.timeout ?? (showsStartUp ? canary_timeout : timeout)
    const verdict = showsStartUp ? Verdict.ofCanary : Verdict.ofAnsweringCanary
    const limits = { startup: limit, overall: limit, retry: retry_budget, untilSignedIn: true }
    const { evidence } = yield* Attempt.make(lane, { ...plan, timeout, limits, verdict })
    return { evidence }
  }
  const limit = request.timeout ?? timeout
  const limits = Attempt.answerLimits(lane, limit)
  const { value, evidence } = yield* Attempt.make(lane, {
    ...plan,
    timeout: limit,
    limits,
    verdict: Verdict.ofDeepCanary,
  })
  yield* Admission.liftCooldown(lane)
  return { evidence, answered: value }
})

const ofAgent = Effect.fnUntraced(function* (lane: Lane, request: Options, requestId: string) {
  const model = yield* Model.choose(lane, undefined)
  const binary = yield* VersionGate.before(lane)
  const gated = VersionGate.evidenceOf(binary)
  const afterGate = withContext({ evidence: gated })
  if (!request.deep) yield* Effect.mapError(Admission.checkCooldown(lane), afterGate)
  yield* Effect.mapError(Admission.checkSlot(lane), afterGate)

  const { access, checkToken } = yield* Effect.mapError(SignIn.find(lane), afterGate)
  const status = request.canary || request.deep ? undefined : yield* checkToken
  const token = status && { token_check: status }
  if (status === "ok") {
    const found = { ...token, ...SignIn.evidenceOf(access), ...gated }
    const value: Evidence = {
      preflight_method: "token_file_fast_path",
      auth_marker: "token_file",
      ...found,
    }
    return { value }
  }

  // Never a refusal here: the account may live in the keyring, which only the program itself can ask.
  yield* Effect.mapError(Admission.takeSlot(lane), afterGate)
  const method = {
    preflight_method: "canary",
    ...token,
    ...(request.deep && { deep: true as const }),
  } as const
  const { evidence, ...answer } = yield* Effect.mapError(
    launchCanary(lane, request, { requestId, binary, access, model }),
    withContext({ evidence: method }),
  )
  const value: Evidence = { ...method, ...evidence, auth_marker: "success" }
  return { value, ...answer }
}, Effect.scoped)

/** Whether a lane can work now. */
export const check = Effect.fn("Preflight.check")(function* (
  lane: Registry.Choice,
  request: Options,
) {
  const evidence = Registry.isAgent(lane)
    ? yield* Recording.of("preflight", lane, (requestId) => ofAgent(lane, request, requestId)).pipe(
        Effect.mapError(withContext({ evidence: untried })),
      )
    : untried
  const ready: LaneReady = { lane: lane.name, data: {}, evidence }
  return ready
})

export const run = Effect.fnUntraced(function* (options: Options) {
  const lanes = yield* Registry.choose(options.lane)
  const ready: Ready = yield* Fallback.inOrder(lanes, (lane) => check(lane, options))
  return ready
})
