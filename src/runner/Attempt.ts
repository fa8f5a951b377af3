// One launch of a lane with one prompt: contained, watched, judged and gated.
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import { withContext } from "../core/Errors.js"
import type { Cleanup } from "../core/Evidence.js"
import * as Secrets from "../core/Secrets.js"
import type { Fault } from "../lanes/Fault.js"
import type { Access, Lane, Question, RunState } from "../lanes/Lane.js"
import * as Guardian from "../process/Guardian.js"
import * as AccountModels from "./AccountModels.js"
import * as Admission from "./Admission.js"
import type * as Fate from "./Fate.js"
import * as Guidance from "./Guidance.js"
import * as Isolation from "./Isolation.js"
import * as Recording from "./Recording.js"
import * as Redaction from "./Redaction.js"
import * as Refresh from "./Refresh.js"
import * as SignIn from "./SignIn.js"
import { siteOf } from "./Site.js"
import type * as Verdict from "./Verdict.js"
import * as VersionGate from "./VersionGate.js"
import * as Watch from "./Watch.js"

/** A prompt, and what it takes to put it to a lane. */
export interface Errand extends Pick<Question, "prompt" | "model" | "timeout"> {
  readonly requestId: string
  readonly binary: VersionGate.Approved
  readonly access: Access
}

export interface Plan<A> extends Errand {
  readonly limits: Fate.Limits
  readonly verdict: Verdict.Rule<A>
}

export interface Evidence extends SignIn.Evidence {
  readonly launched: boolean
  readonly version: string
  /** `tool_less` only when the program's records of its tools were read to their end, and show that none ran. */
  readonly isolation: "tool_less" | "unproven"
  readonly auth_marker: RunState["marker"]
  readonly cleanup: Cleanup
}

/** The program's own timeout does not bound its start-up or a sign-in, so ours stands this far behind it. */
const margin = Duration.seconds(30)

export const answerLimits = (lane: Lane, timeout: Duration.Duration): Fate.Limits => ({
  startup: lane.settings.canary_timeout,
  overall: lane.kind.keepsTime ? Duration.sum(timeout, margin) : timeout,
  retry: lane.settings.retry_budget,
  untilSignedIn: false,
})

export const questionOf = Effect.fnUntraced(function* (
  lane: Lane,
  { prompt, model, timeout, binary, access }: Errand,
) {
  const [site, now] = [yield* siteOf(lane), yield* Clock.currentTimeMillis]
  const question: Question = {
    prompt,
    model,
    timeout,
    version: binary.version,
    store: access.store,
    site,
    now,
  }
  return question
})

/** Puts the first of these faults that breaks isolation on the record, whatever else comes of the run. */
const noteAnyBreach = (
  lane: Lane,
  access: Access,
  faults: ReadonlyArray<Fault | undefined>,
): Effect.Effect<void> => {
  const breach = faults
    .map((fault) => fault && Guidance.toError(lane, access, fault))
    .find((error) => error?._tag === "IsolationViolated")
  return breach === undefined
    ? Effect.void
    : Recording.noteBreach(withContext(breach, { evidence: { launched: true } }))
}

const observe = Effect.fnUntraced(function* <A>(
  guarded: Redaction.QuotingCell,
  lane: Lane,
  plan: Plan<A>,
  needsRefresh: boolean,
) {
  const question: Question = { ...(yield* questionOf(lane, plan)), needsRefresh }
  const command = { ...lane.kind.ask(question, guarded.folder), file: plan.binary.path }
  const child = yield* Isolation.launch(guarded, lane, plan.access, command, plan.binary)
  const watched = yield* Watch.untilKnown(
    child,
    lane.kind.parser(question, guarded.folder),
    plan.limits,
    (runState) =>
      noteAnyBreach(lane, plan.access, [runState.fault, runState.provisionalFault?.fault]),
  )

  const { parser } = watched.heard
  const files = new Map<string, string>()
  for (const path of parser.filesToRead()) {
    const text = yield* guarded.read(path)
    if (Option.isSome(text)) files.set(path, text.value)
  }
  const exit = watched.ending._tag === "Exited" ? watched.ending.exit : undefined
  const judged = parser.judge(exit, files)
  const verdict = plan.verdict(watched, judged)
  if (Either.isLeft(verdict)) yield* noteAnyBreach(lane, plan.access, [verdict.left])
  return {
    verdict,
    // A judge stops at the first fault, and a canary is ended at its marker, so only a whole answer proves anything.
    recordsAreClean:
      Either.isRight(judged) && Either.isRight(verdict) && !plan.limits.untilSignedIn,
    marker: watched.runState.marker,
    errorOutput: parser.errorOutput,
    quote: guarded.quote,
    exit,
  }
})

/** The plan with the account's own models. Time that was lost on an unreachable server counts as spent on retries. */
const withAccountModels = Effect.fnUntraced(function* <A>(lane: Lane, plan: Plan<A>) {
  const { catalog, timeLost } = yield* AccountModels.find(lane, plan.binary, plan.access)
  const retry = Duration.subtract(plan.limits.retry, timeLost)
  const amended: Plan<A> = {
    ...plan,
    binary: { ...plan.binary, catalog },
    limits: { ...plan.limits, retry },
  }
  return amended
})

const launchOnce = Effect.fnUntraced(function* <A>(
  lane: Lane,
  plan: Plan<A>,
  needsRefresh: boolean,
) {
  const { access } = plan
  const site = yield* siteOf(lane)
  const loginBefore = yield* SignIn.readLogin(lane, access)
  const { outcome, cleanup } = yield* Guardian.contain(
    { requestId: plan.requestId, grace: lane.settings.grace },
    (guarded) => observe(Redaction.around(guarded, site), lane, plan, needsRefresh),
  )
  const seen = Either.getOrUndefined(outcome)
  const evidence: Evidence = {
    launched: seen !== undefined || Guardian.errorOf(cleanup) !== undefined,
    version: plan.binary.version,
    ...SignIn.evidenceOf(access),
    isolation: lane.kind.provesToolLess && seen?.recordsAreClean ? "tool_less" : "unproven",
    auth_marker: seen?.marker ?? "none",
    cleanup,
  }
  yield* Effect.logDebug(
    `${lane.name} ${plan.binary.version} ended: marker ${evidence.auth_marker}, cleanup ${cleanup.status}`,
  )

  const { verdict, errorOutput, quote, exit } = yield* Either.mapLeft(
    outcome,
    withContext({ evidence }),
  )
  const result = Either.mapLeft(verdict, (fault) => Guidance.toError(lane, access, fault))
  const loginAfter = Either.isLeft(result) ? yield* SignIn.readLogin(lane, access) : undefined
  const explained = Effect.mapError(result, (error) => {
    const tokens = [loginBefore, loginAfter].flatMap((text) =>
      text === undefined ? [] : Secrets.ofLoginFile(text),
    )
    // The prompt is named because some programs take it as an argument.
    const tail = quote(errorOutput, [plan.prompt, ...tokens])
    return withContext(error, {
      evidence: { ...evidence, exit_code: exit?.code ?? null, stderr_tail: tail },
    })
  })

  const error = Option.getOrUndefined(Either.getLeft(result))
  if (error?._tag === "Pending" && error.reason === "quota") {
    yield* Admission.startCooldown(lane, error.evidence.retry_after_seconds).pipe(
      Effect.catchAll(({ guidance }) =>
        Effect.logWarning(`The cooldown was not saved. ${guidance}`),
      ),
    )
  }
  if (error?.reason === "exit_code") yield* VersionGate.forgetFeatures(lane, plan.binary)
  // Drift makes any other result doubtful, but must not hide that a tool ran.
  if (error?._tag !== "IsolationViolated") {
    yield* Effect.mapError(VersionGate.after(lane, plan.binary), withContext({ evidence }))
  }
  return { value: yield* explained, evidence }
})

export const make = Effect.fn("Attempt.make")(<A>(lane: Lane, plan: Plan<A>) =>
  Refresh.around(lane, plan.access, (needsRefresh) =>
    Effect.flatMap(withAccountModels(lane, plan), (amended) =>
      launchOnce(lane, amended, needsRefresh),
    ),
  ),
)
