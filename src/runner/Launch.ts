// Runs a lane's program on one prompt, for a run or for a preflight's canary. The functions stand
// in the order in which a launch passes through them.
import type { FileSystem } from "@effect/platform/FileSystem"
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import {
  type InvalidInput,
  type LaneError,
  type LanekeeperError,
  withContext,
} from "../core/Errors.js"
import type { Cleanup } from "../core/Evidence.js"
import type { Host } from "../core/Host.js"
import type { Exit } from "../core/ProcessSpec.js"
import * as Secrets from "../core/Secrets.js"
import type { Fault } from "../lanes/Fault.js"
import type { Access, Lane, Question, RunState } from "../lanes/Lane.js"
import * as Notices from "../lanes/Notices.js"
import * as Guardian from "../process/Guardian.js"
import type { LocalSlots } from "../state/Slots.js"
import type * as Stores from "../state/Stores.js"
import * as AccountModels from "./AccountModels.js"
import * as Admission from "./Admission.js"
import * as Credentials from "./Credentials.js"
import type * as Deadline from "./Deadline.js"
import * as Guidance from "./Guidance.js"
import * as Instructions from "./Instructions.js"
import * as Isolation from "./Isolation.js"
import * as Monitor from "./Monitor.js"
import * as Readings from "./quota/Readings.js"
import * as Recording from "./Recording.js"
import * as Redaction from "./Redaction.js"
import * as Refresh from "./Refresh.js"
import * as SignOuts from "./SignOuts.js"
import type * as Verdict from "./Verdict.js"
import * as Version from "./Version.js"

/** What the caller decides of a `Question`. The launch fills in the rest. */
type Asked = Omit<Question, "version" | "store" | "site" | "now" | "needsRefresh">

/** A prompt, and all that is needed to put it to a lane. */
export interface LaunchRequest extends Asked {
  readonly requestId: string
  /** The prompt is one of our own small ones, which needs no coding agent's system prompt. */
  readonly brief?: boolean | undefined
  readonly binary: Version.ApprovedBinary
  readonly access: Access
}

/** A request, with when to end the program and how to judge what it did. */
export interface Plan<A> extends LaunchRequest {
  readonly limits: Deadline.Limits
  readonly verdict: Verdict.Rule<A>
}

export interface Evidence extends Credentials.Evidence {
  readonly launched: boolean
  readonly version: string
  /** It is `tool_less` only if the program's records were read to the end and show no tool use. */
  readonly isolation: "tool_less" | "unproven"
  readonly auth_marker: RunState["marker"]
  readonly cleanup: Cleanup
}

export interface Launched<A> {
  readonly value: A
  readonly evidence: Evidence
}

export type LaunchError = Exclude<LanekeeperError, InvalidInput>

export type Services =
  | Host
  | FileSystem
  | Guardian.Guardian
  | LocalSlots
  | Stores.Cooldowns
  | Stores.Quotas
  | Stores.RefusedTokens
  | Stores.ShortPromptRefusals
  | Stores.KnownBinaries
  | Stores.AccountModels

/** Our timeout is this much longer, because a program's own excludes its start-up and sign-in. */
const ownTimeoutMargin = Duration.seconds(30)

export const limitsForAnswer = (lane: Lane, timeout: Duration.Duration): Deadline.Limits => ({
  startup: lane.settings.canary_timeout,
  overall: lane.kind.keepsTime ? Duration.sum(timeout, ownTimeoutMargin) : timeout,
  retry: lane.settings.retry_budget,
  untilSignedIn: false,
})

/** Launches the program, and launches it again if it lost a race to refresh the login. */
export const run = Effect.fn("Launch.run")(
  <A>(lane: Lane, plan: Plan<A>): Effect.Effect<Launched<A>, LaunchError, Services> =>
    Instructions.launchWithFallback(lane, plan, (shaped) =>
      Refresh.coordinate(lane, plan.access, (needsRefresh) =>
        withAccountModels(lane, shaped).pipe(
          Effect.flatMap((fullPlan) => launchOnce(lane, fullPlan, needsRefresh)),
        ),
      ),
    ),
)

/** Adds the account's own models. Time lost on an unreachable server counts as spent on retries. */
const withAccountModels = Effect.fnUntraced(function* <A>(
  lane: Lane,
  plan: Plan<A>,
): Effect.fn.Return<Plan<A>, LaunchError, Services> {
  const { catalog, timeLost } = yield* AccountModels.find(lane, plan.binary, plan.access)
  const retry = Duration.subtract(plan.limits.retry, timeLost)
  return { ...plan, binary: { ...plan.binary, catalog }, limits: { ...plan.limits, retry } }
})

/** Runs the program under a guardian, and turns what it did into a value or a typed error. */
const launchOnce = Effect.fnUntraced(function* <A>(
  lane: Lane,
  plan: Plan<A>,
  needsRefresh: boolean,
): Effect.fn.Return<Launched<A>, LaunchError, Services> {
  const { requestId, binary, access } = plan
  const site = yield* Isolation.siteOf(lane)
  const loginBefore = yield* Credentials.readLogin(lane, access)

  const contained = yield* Guardian.contain({ requestId, grace: lane.settings.grace }, (guarded) =>
    runProgram(Redaction.trackSecrets(guarded, site), lane, plan, needsRefresh),
  )
  const evidence = evidenceOf(lane, plan, contained)
  yield* Effect.logDebug(
    `${lane.name} ${binary.version} ended: marker ${evidence.auth_marker}, cleanup ${evidence.cleanup.status}`,
  )
  const report = yield* Either.mapLeft(contained.outcome, withContext({ evidence }))
  const checkBinary = Effect.mapError(
    Version.checkUnchanged(lane, binary),
    withContext({ evidence }),
  )
  if (Either.isRight(report.verdict)) {
    yield* SignOuts.forget(lane)
    yield* checkBinary
    return { value: report.verdict.right, evidence }
  }

  const failure = Guidance.toError(lane, access, report.verdict.left)
  const loginAfter = yield* Credentials.readLogin(lane, access)
  const error = yield* rememberFailure(lane, plan, failure)
  // A changed binary puts any other result in doubt, but it must not hide that a tool ran.
  if (error._tag !== "IsolationViolated") yield* checkBinary

  // The prompt is listed because some programs take it as an argument.
  const secrets = [
    plan.prompt,
    ...(plan.system ? [plan.system] : []),
    ...tokensIn(loginBefore),
    ...tokensIn(loginAfter),
  ]
  return yield* withContext(error, {
    evidence: {
      ...evidence,
      exit_code: report.exit?.code ?? null,
      stderr_tail: report.redactTail(report.errorOutput, secrets),
    },
  })
})

/** What is known of a program once it has ended. */
interface Report<A> {
  readonly verdict: Either.Either<A, Fault>
  readonly recordsAreClean: boolean
  readonly marker: RunState["marker"]
  /** It is absent if we ended the program. */
  readonly exit: Exit | undefined
  /** It may hold secrets until it has passed through `redactTail`. */
  readonly errorOutput: string
  readonly redactTail: Redaction.RedactTail
}

/** Starts the program in its tool-less home, watches it to its end, and judges its records. */
const runProgram = Effect.fnUntraced(function* <A>(
  guarded: Redaction.RedactingRun,
  lane: Lane,
  plan: Plan<A>,
  needsRefresh: boolean,
): Effect.fn.Return<Report<A>, Isolation.StartError, Host | Stores.Quotas> {
  const { limits, verdict: rule, ...request } = plan
  const { binary, access } = request
  const basicQuestion = yield* questionOf(lane, request)
  const question: Question = { ...basicQuestion, needsRefresh }
  const command = { ...lane.kind.ask(question, guarded.folder), file: binary.path }
  const { system, effort, schema } = question
  const child = yield* Isolation.start(guarded, lane, access, command, binary, {
    system,
    effort,
    schema,
  })

  const newParser = lane.kind.parser(question, guarded.folder)
  const watched = yield* Monitor.watch(child, newParser, limits, ({ fault, provisionalFault }) =>
    noteFirstBreach(lane, access, [fault, provisionalFault?.fault]),
  )

  const { parser, ending } = watched
  yield* Recording.noteModel(watched.runState.model)
  yield* Readings.record(lane, watched.runState.quota)
  const files = yield* readFiles(guarded, parser.filesToRead())
  const exit = ending._tag === "Exited" ? ending.exit : undefined
  const parsed = parser.judge(exit, files)
  const notice = Either.isRight(parsed) ? Notices.find(parsed.right.text) : undefined
  const judged = notice === undefined ? parsed : Either.left(notice.fault)
  const verdict = rule(watched, judged)
  if (Either.isLeft(verdict)) yield* noteFirstBreach(lane, access, [verdict.left])

  return {
    verdict,
    // A judge stops at the first fault, and a canary is ended as soon as it has signed in. So only
    // the records of a whole answer prove that no tool ran.
    recordsAreClean: Either.isRight(judged) && Either.isRight(verdict) && !limits.untilSignedIn,
    marker: watched.runState.marker,
    exit,
    errorOutput: notice?.text ?? parser.errorOutput,
    redactTail: guarded.redactTail,
  }
})

/** The request as the lane's own functions take it. */
export const questionOf = Effect.fnUntraced(function* (
  lane: Lane,
  { requestId: _id, brief: _brief, binary, access, ...asked }: LaunchRequest,
): Effect.fn.Return<Question, never, Host> {
  const site = yield* Isolation.siteOf(lane)
  const now = yield* Clock.currentTimeMillis
  return { ...asked, version: binary.version, store: access.store, site, now }
})

/** Reads the files of a run, by path. One that cannot be read is left out. */
const readFiles = Effect.fnUntraced(function* (
  guarded: Guardian.GuardedRun,
  paths: ReadonlyArray<string>,
) {
  const files = new Map<string, string>()
  for (const path of paths) {
    const text = yield* guarded.read(path)
    if (Option.isSome(text)) files.set(path, text.value)
  }
  return files
})

/** Makes sure that a fault which breaks isolation reaches the ledger, however the run ends. */
const noteFirstBreach = (
  lane: Lane,
  access: Access,
  faults: ReadonlyArray<Fault | undefined>,
): Effect.Effect<void> => {
  const breach = faults
    .filter((fault) => fault !== undefined)
    .map((fault) => Guidance.toError(lane, access, fault))
    .find((error) => error._tag === "IsolationViolated")
  if (breach === undefined) return Effect.void
  return Recording.noteBreach(withContext(breach, { evidence: { launched: true } }))
}

const evidenceOf = (
  lane: Lane,
  { binary, access }: LaunchRequest,
  { outcome, cleanup }: Guardian.Contained<Report<unknown>, unknown>,
): Evidence => {
  const report = Either.getOrUndefined(outcome)
  return {
    launched: report !== undefined || Guardian.cleanupError(cleanup) !== undefined,
    version: binary.version,
    ...Credentials.evidenceOf(access),
    isolation: lane.kind.provesToolLess && report?.recordsAreClean ? "tool_less" : "unproven",
    auth_marker: report?.marker ?? "none",
    cleanup,
  }
}

/** Stores what later runs should learn from a failure, and gives the error to report. */
const rememberFailure = Effect.fnUntraced(function* (
  lane: Lane,
  { binary, model }: LaunchRequest,
  error: LaneError,
) {
  if (error._tag === "Pending") return yield* Admission.startCooldown(lane, model, error)
  yield* SignOuts.note(lane, error)
  if (error.reason === "exit_code") yield* Version.forgetFeatures(lane, binary)
  return error
})

const tokensIn = (login: string | undefined): ReadonlyArray<string> =>
  login === undefined ? [] : Secrets.ofLoginFile(login)
