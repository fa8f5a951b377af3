// Launches a lane's program once on a task, in the caller's folder and on the user's own settings.
// The functions stand in the order in which a turn passes through them.
import * as Path from "node:path"
import type { FileSystem } from "@effect/platform/FileSystem"
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import { type LanekeeperError, VersionDrift, withContext } from "../../core/Errors.js"
import type { Cleanup } from "../../core/Evidence.js"
import { Host } from "../../core/Host.js"
import * as Secrets from "../../core/Secrets.js"
import * as VersionNumber from "../../core/VersionNumber.js"
import * as Fault from "../../lanes/Fault.js"
import * as Homes from "../../lanes/Homes.js"
import type { Access, Answer, Lane } from "../../lanes/Lane.js"
import * as Model from "../../lanes/Model.js"
import * as Notices from "../../lanes/Notices.js"
import * as Programs from "../../lanes/Programs.js"
import type { Allow, Task, WithTools } from "../../lanes/WithTools.js"
import * as Guardian from "../../process/Guardian.js"
import type { StateFolder } from "../../state/StateFolder.js"
import * as Admission from "../Admission.js"
import * as Credentials from "../Credentials.js"
import type * as Deadline from "../Deadline.js"
import * as Guidance from "../Guidance.js"
import * as Isolation from "../Isolation.js"
import * as LaneAccount from "../LaneAccount.js"
import * as Monitor from "../Monitor.js"
import * as Readings from "../quota/Readings.js"
import * as Reserve from "../quota/Reserve.js"
import * as Recording from "../Recording.js"
import * as Redaction from "../Redaction.js"
import * as Refresh from "../Refresh.js"
import type * as Run from "../Run.js"
import * as SignOuts from "../SignOuts.js"
import * as Verdict from "../Verdict.js"
import * as Version from "../Version.js"
import * as ChangedFiles from "./ChangedFiles.js"
import type * as History from "./History.js"
import * as WorkLog from "./WorkLog.js"

export type Services = Run.Services | StateFolder

/** A lane whose kind takes tasks. */
export interface Worker extends Lane {
  readonly withTools: WithTools
}

export interface Request extends History.Opening {
  readonly requestId: string
  readonly allow: Allow
  readonly model: string | undefined
  readonly timeout: Duration.Duration
  readonly idleTimeout: Duration.Duration | undefined
  /** It is told of each launch, however that ends. */
  readonly onTurn: (turn: History.Turn) => Effect.Effect<void>
}

export interface Evidence extends Credentials.Evidence {
  readonly launched: boolean
  readonly version: string
  readonly cleanup: Cleanup
}

export interface Finished {
  readonly answer: Answer
  readonly evidence: Evidence
}

/** A request that has passed every check. */
interface Admitted extends Request {
  readonly binary: Version.ApprovedBinary
  readonly prepared: LaneAccount.Prepared
  readonly access: Access
}

/** Holds one of the lane's slots until the program has ended. */
export const run: (
  lane: Worker,
  request: Request,
) => Effect.Effect<Finished, LanekeeperError, Services> = Effect.fn("Turn.run")(function* (
  lane: Worker,
  request: Request,
) {
  const admitted = yield* admit(lane, request)
  const result = yield* Refresh.coordinate(lane, admitted.access, (needsRefresh) =>
    launch(lane, admitted, needsRefresh),
  )
  return yield* result
}, Effect.scoped)

const admit = Effect.fnUntraced(function* (
  lane: Worker,
  request: Request,
): Effect.fn.Return<Admitted, LanekeeperError, Services | Scope.Scope> {
  const model = yield* Model.choose(lane, request.model)
  const binary = yield* Version.approve(lane)
  const { minimumVersion = "0" } = lane.withTools
  if (lane.kind.version && !VersionNumber.isAtLeast(binary.version, minimumVersion)) {
    const guidance = `${binary.path} is version ${binary.version}, and the oldest that takes a task is ${minimumVersion}. Upgrade it.`
    return yield* new VersionDrift({ reason: "version_drift", guidance, version: binary.version })
  }
  const refusal = lane.kind.refuse(request.prompt, binary.version)
  if (Option.isSome(refusal)) return yield* refusal.value

  yield* Recording.noteModel(model)
  yield* Reserve.admit(lane, model)
  const withModel = Model.applyTo(lane, model)
  const prepared = yield* LaneAccount.prepare(withModel)
  const access = prepared.access ?? (yield* usersOwnAccess(withModel))
  return { ...request, model, binary, prepared, access }
})

/**
 * The program chooses its own sign-in here, even one that a tool-less run is refused. So this only
 * serves to watch over the login, and to say how to sign in.
 */
const usersOwnAccess = (lane: Lane): Effect.Effect<Access, never, Host | FileSystem> =>
  Effect.match(Credentials.find(lane), {
    onSuccess: ({ access }) => access,
    onFailure: (): Access => {
      const command = Programs.forProgram(lane.kind.program)?.signIn
      const advice = "It uses the sign-in of your own CLI. Renew that in your own terminal."
      return { store: "none", links: {}, env: {}, signIn: { advice, command } }
    },
  })

/** After a tool has run, the error is a `Left`, so that the turn is never launched again. */
const launch = Effect.fnUntraced(function* (
  lane: Worker,
  request: Admitted,
  needsRefresh: boolean,
): Effect.fn.Return<Either.Either<Finished, LanekeeperError>, LanekeeperError, Services> {
  const { requestId, binary, access } = request
  const listChanges = yield* ChangedFiles.track
  let readWork: Effect.Effect<WorkLog.WorkLog> = Effect.succeed(WorkLog.empty)
  let report: Report | undefined

  // The work is noted however the launch ends, because the files are changed all the same.
  const noteTurn = Effect.gen(function* () {
    const work = yield* readWork
    const changedFiles = WorkLog.countRun(work) > 0 ? yield* listChanges : []
    const text = report && Either.isRight(report.verdict) ? report.verdict.right.text : ""
    yield* request.onTurn({ lane: lane.name, work, changedFiles, text })
  })
  const { outcome, cleanup } = yield* Guardian.contain(
    { requestId, grace: lane.settings.grace },
    Effect.fnUntraced(function* (guarded) {
      report = yield* runProgram(guarded, lane, request, needsRefresh, (current) => {
        readWork = current
      })
      return report
    }),
  ).pipe(
    // The time limit on git needs an interruptible fiber, which a finalizer's own is not.
    Effect.ensuring(Effect.flatMap(Effect.forkDaemon(Effect.interruptible(noteTurn)), Fiber.join)),
  )
  const usedTools = WorkLog.countRun(yield* readWork) > 0

  const evidence: Evidence = {
    launched: report !== undefined,
    version: binary.version,
    ...Credentials.evidenceOf(access),
    cleanup,
  }
  const finished = Effect.flatMap(outcome, (made) => toAnswer(lane, request, made)).pipe(
    Effect.mapBoth({
      onSuccess: (answer): Finished => ({ answer, evidence }),
      onFailure: withContext({ evidence }),
    }),
  )
  return yield* usedTools ? Effect.either(finished) : Effect.map(finished, Either.right)
})

/** What is known of a program once it has ended. */
interface Report {
  readonly verdict: Either.Either<Answer, Fault.Fault>
  /** It is null if we ended the program. */
  readonly exitCode: number | null
  /** It may hold secrets until it has passed through `redactTail`. */
  readonly errorOutput: string
  readonly redactTail: Redaction.RedactTail
}

/** A program with the user's hooks and MCP servers takes longer to shut down than a bare one. */
const timeToExit = Duration.seconds(10)

const limitsOf = ({ settings }: Lane, { timeout, idleTimeout }: Request): Deadline.Limits => ({
  startup: settings.canary_timeout,
  overall: timeout,
  retry: settings.retry_budget,
  untilSignedIn: false,
  idle: idleTimeout,
  exit: timeToExit,
  boundsOnlyUnread: true,
})

const runProgram = Effect.fnUntraced(function* (
  unredacted: Guardian.GuardedRun,
  lane: Worker,
  request: Admitted,
  needsRefresh: boolean,
  onStart: (work: WorkLog.Followed["current"]) => void,
) {
  const { binary, access, prompt, model, timeout, allow, session } = request
  const site = yield* Isolation.siteOf(lane)
  const guarded = Redaction.trackSecrets(unredacted, site)
  const now = yield* Clock.currentTimeMillis
  const question = { prompt, model, timeout, site, now, needsRefresh, store: access.store }
  const task: Task = { ...question, version: binary.version, allow, session }
  const { env: overrides, files = {}, ...command } = lane.withTools.ask(task, guarded.folder)

  yield* guarded.writeEntries(
    Object.entries(files).map(([path, text]) => Homes.file(Path.join(guarded.folder, path), text)),
  )
  const env = yield* LaneAccount.environment(guarded, lane, request.prepared, overrides)
  const { cwd } = yield* Host
  const started = yield* guarded.startMerged({ ...command, file: binary.path, env, cwd })
  yield* Effect.addFinalizer(() => started.stop)

  const followed = yield* WorkLog.follow(lane.name, started, lane.withTools.readWork, env)
  onStart(followed.current)
  const newParser = lane.withTools.parser(task)
  const watched = yield* Monitor.watch(followed.child, newParser, limitsOf(lane, request))
  const work = yield* followed.current

  const { parser, ending } = watched
  yield* Recording.noteModel(watched.runState.model)
  yield* Readings.record(lane, watched.runState.quota)
  const exit = ending._tag === "Exited" ? ending.exit : undefined
  const parsed = parser.judge(exit, new Map())
  const notice = Either.isRight(parsed) ? Notices.find(parsed.right.text) : undefined
  // A turn that worked, or was denied, may end without a word. One that did neither is a failure.
  const didNothing = ({ text }: Answer) =>
    text === "" && WorkLog.countRun(work) + work.denials.length === 0
  const judged = Either.flatMap(parsed, (answer) => {
    const fault = notice?.fault ?? (didNothing(answer) ? Fault.emptyResponse : undefined)
    return fault === undefined ? Either.right(answer) : Either.left(fault)
  })
  return {
    verdict: Verdict.forRun(watched, judged),
    exitCode: exit?.code ?? null,
    errorOutput: notice?.text ?? parser.errorOutput,
    redactTail: guarded.redactTail,
  } satisfies Report
}, Effect.scoped)

/** Turns a fault into a typed error, and starts a cooldown after a spent quota. */
const toAnswer = Effect.fnUntraced(function* (
  lane: Worker,
  { access, model, prompt }: Admitted,
  { verdict, exitCode, errorOutput, redactTail }: Report,
): Effect.fn.Return<Answer, LanekeeperError, Services> {
  if (Either.isRight(verdict)) return yield* Effect.as(SignOuts.forget(lane), verdict.right)
  const failure = Guidance.toError(lane, access, verdict.left)
  const error =
    failure._tag === "Pending" ? yield* Admission.startCooldown(lane, model, failure) : failure
  yield* SignOuts.note(lane, error)
  const login = yield* Credentials.readLogin(lane, access)
  const stderr_tail = redactTail(errorOutput, [prompt, ...Secrets.ofLoginFile(login ?? "")])
  return yield* withContext(error, { evidence: { exit_code: exitCode, stderr_tail } })
})
