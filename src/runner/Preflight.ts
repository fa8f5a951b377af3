// The `preflight` job, which says whether a lane can work at this moment. A good token file is
// enough, unless it has been refused before. Otherwise the lane's program is launched on a tiny
// prompt, which is called a canary.
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import type { Config } from "../core/Config.js"
import { type LanekeeperError, RunFailed, withContext } from "../core/Errors.js"
import type { Cleanup } from "../core/Evidence.js"
import * as Field from "../core/Field.js"
import { ModelName } from "../core/ModelName.js"
import type { Outcome } from "../core/Result.js"
import type { Lane, RunState } from "../lanes/Lane.js"
import * as Model from "../lanes/Model.js"
import * as Registry from "../lanes/Registry.js"
import * as Causes from "../ledger/Causes.js"
import * as Admission from "./Admission.js"
import * as Credentials from "./Credentials.js"
import * as Fallback from "./Fallback.js"
import * as LaneSlots from "./LaneSlots.js"
import * as Launch from "./Launch.js"
import * as Reserve from "./quota/Reserve.js"
import * as Recording from "./Recording.js"
import type * as Run from "./Run.js"
import * as SignOuts from "./SignOuts.js"
import * as Verdict from "./Verdict.js"
import * as Version from "./Version.js"

export const Options = Schema.Struct({
  lane: Field.lanes,
  model: Field.flag("MODEL", ModelName, "The model to check, whose own cooldown applies"),
  canary: Field.toggle("Launch the lane even if its token file looks good"),
  deep: Field.toggle("Get one real answer, which proves a repair and lifts a cooldown"),
  timeout: Field.positiveDuration(
    "How long to wait for the sign-in (30s), or for a deep answer (5m)",
  ),
})
export type Options = typeof Options.Type

export interface Evidence extends Partial<Credentials.Evidence> {
  readonly preflight_method: "none" | "token_file_fast_path" | "canary"
  readonly auth_marker: RunState["marker"] | "token_file"
  readonly token_check?: Credentials.TokenStatus
  readonly deep?: true
  readonly version?: string
  readonly cleanup?: Cleanup
}

/** The outcome on one lane. */
export type LaneReady = Outcome<Record<never, never>, Evidence>

export type Ready = Outcome<LaneReady["data"], Evidence & Fallback.Evidence>

/** The only prompt that a canary ever sends. */
export const canaryPrompt = "Reply with exactly OK."

const nothingChecked: Evidence = { preflight_method: "none", auth_marker: "none" }

/** Checks each of the chosen lanes in turn, until one is ready. */
export const run = Effect.fnUntraced(function* (
  options: Options,
): Effect.fn.Return<Ready, LanekeeperError, Run.Services | Config | Registry.CustomKinds> {
  const lanes = yield* Registry.choose(options.lane)
  yield* Fallback.warnIfKindsDiffer(lanes.filter(Registry.isAgent), options.model)
  return yield* Fallback.inOrder(lanes, (lane) => check(lane, options))
})

/** Checks one lane. A lane that runs no program is always ready. */
export const check = Effect.fn("Preflight.check")(function* (
  lane: Registry.Choice,
  options: Options,
): Effect.fn.Return<LaneReady, LanekeeperError, Run.Services> {
  if (!Registry.isAgent(lane)) return { lane: lane.name, data: {}, evidence: nothingChecked }
  const evidence = yield* Recording.record({ op: "preflight", lane: lane.name }, (requestId) =>
    checkAgent(lane, options, requestId),
  ).pipe(Effect.mapError(withContext({ evidence: nothingChecked })))
  return { lane: lane.name, data: {}, evidence }
})

const checkAgent = Effect.fnUntraced(function* (
  lane: Lane,
  options: Options,
  requestId: string,
): Effect.fn.Return<Recording.Completed<Evidence>, LanekeeperError, Run.Services | Scope.Scope> {
  const model = yield* Model.choose(lane, options.model)
  yield* Recording.noteModel(model)
  const binary = yield* Version.approve(lane)
  const versionEvidence = Version.evidenceOf(binary)
  const withVersion = withContext({ evidence: versionEvidence })

  const takeSlot = options.deep
    ? Effect.asVoid(Admission.takeSlotDespiteCooldown(lane))
    : Admission.takeSlot(lane, { model })

  const { access, checkToken } = yield* Effect.gen(function* () {
    if (!options.deep) yield* Reserve.checkCooldown(lane, model)
    // A check that may launch nothing leaves a free slot alone, so that it turns no run away.
    if (!(yield* LaneSlots.isFree(lane))) yield* takeSlot
    if (!options.deep) yield* Reserve.check(lane, model, { launches: false })
    return yield* Credentials.find(Model.applyTo(lane, model))
  }).pipe(Effect.mapError(withVersion))

  const tokenStatus = options.canary || options.deep ? undefined : yield* checkToken
  if (tokenStatus === "ok" && !(yield* SignOuts.isRefused(lane))) {
    const evidence: Evidence = {
      preflight_method: "token_file_fast_path",
      auth_marker: "token_file",
      token_check: tokenStatus,
      ...Credentials.evidenceOf(access),
      ...versionEvidence,
    }
    return { value: evidence }
  }

  // A token file without a credential proves nothing, because the account may be in the keyring.
  // Only the program itself can ask the keyring.
  yield* Effect.mapError(takeSlot, withVersion)
  const method: Omit<Evidence, "auth_marker"> = {
    preflight_method: "canary",
    ...(tokenStatus !== undefined && { token_check: tokenStatus }),
    ...(options.deep && { deep: true }),
  }
  const request = { requestId, binary, access, model, prompt: canaryPrompt, brief: true }
  const launch = options.deep ? launchDeepCanary : launchCanary
  const canary = yield* Effect.mapError(
    launch(lane, request, options),
    withContext({ evidence: method }),
  )
  return { ...canary, value: { ...method, ...canary.value, auth_marker: "success" } }
}, Effect.scoped)

type CanaryRequest = Omit<Launch.LaunchRequest, "timeout">

/** Runs the program only until it has signed in. */
const launchCanary = Effect.fnUntraced(function* (
  lane: Lane,
  request: CanaryRequest,
  options: Options,
): Effect.fn.Return<Recording.Completed<Launch.Evidence>, Launch.LaunchError, Launch.Services> {
  const { timeout, canary_timeout, retry_budget } = lane.settings
  const { showsStartUp } = lane.kind
  const limit = options.timeout ?? (showsStartUp ? canary_timeout : timeout)
  const { evidence } = yield* Launch.run(lane, {
    ...request,
    timeout,
    limits: { startup: limit, overall: limit, retry: retry_budget, untilSignedIn: true },
    verdict: showsStartUp ? Verdict.forCanary : Verdict.forAnsweringCanary,
  })
  return { value: evidence }
})

/** The usual advice after a fault of the input is to change the prompt, which here is ours. */
const aboutCanary = ({ name }: Lane, error: RunFailed): RunFailed => {
  if (!Causes.isInputFault(error.reason)) return error
  const guidance = `${name} reached its model, but got no whole answer even to a short test prompt (${error.reason}), so nothing is proved. Check the model's limits and filters, or try another with --model.`
  return new RunFailed({ ...error, guidance })
}

/** Gets a whole answer, which also shows that the lane's quota is back. */
const launchDeepCanary = Effect.fnUntraced(function* (
  lane: Lane,
  request: CanaryRequest,
  options: Options,
): Effect.fn.Return<Recording.Completed<Launch.Evidence>, Launch.LaunchError, Launch.Services> {
  const timeout = options.timeout ?? lane.settings.timeout
  const { value: reply, evidence } = yield* Launch.run(lane, {
    ...request,
    timeout,
    limits: Launch.limitsForAnswer(lane, timeout),
    verdict: Verdict.forDeepCanary,
  }).pipe(Effect.catchTag("RunFailed", (error) => aboutCanary(lane, error)))
  yield* Admission.liftCooldown(lane, request.model)
  return { value: evidence, answered: { usage: reply.usage } }
})
