// The `exec` job. It supervises any command, with all of its tools, and leaves nothing of it
// behind. `Lanes` finds its account, `Supervise` runs it, and `CommandErrors` explains a failure.
import { constants } from "node:os"
import { Writable } from "node:stream"
import type { FileSystem } from "@effect/platform/FileSystem"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import type { Config } from "../../core/Config.js"
import {
  type IsolationViolated,
  type LanekeeperError,
  type VersionDrift,
  withContext,
} from "../../core/Errors.js"
import type { Cleanup } from "../../core/Evidence.js"
import * as Field from "../../core/Field.js"
import { Host } from "../../core/Host.js"
import type { Exit } from "../../core/ProcessSpec.js"
import type { Outcome } from "../../core/Result.js"
import { LaneName } from "../../core/Settings.js"
import type { Account } from "../../lanes/Lane.js"
import * as Model from "../../lanes/Model.js"
import * as Registry from "../../lanes/Registry.js"
import * as Guardian from "../../process/Guardian.js"
import type { ProcessTable } from "../../process/ProcessTable.js"
import type { Ledger } from "../../state/Ledger.js"
import type { StateFolder } from "../../state/StateFolder.js"
import * as Admission from "../Admission.js"
import * as Fallback from "../Fallback.js"
import * as LaneAccount from "../LaneAccount.js"
import * as LaneSlots from "../LaneSlots.js"
import type * as Reserve from "../quota/Reserve.js"
import * as Recording from "../Recording.js"
import type * as SignOuts from "../SignOuts.js"
import * as WorkingFolder from "../WorkingFolder.js"
import * as AgentCommand from "./AgentCommand.js"
import * as CommandErrors from "./CommandErrors.js"
import * as Lanes from "./Lanes.js"
import * as Supervise from "./Supervise.js"

const OutputStream = Schema.optional(Schema.instanceOf(Writable))

export const Options = Schema.Struct({
  command: Field.rest(
    "COMMAND",
    Schema.Tuple([Field.Text], Schema.String),
    "The program and its arguments. No shell reads them",
  ),
  lane: Field.laneNames(
    "Any name: its account, slots and cooldown apply. Of several, the first that can start",
    LaneName,
  ),
  wait: Field.duration("How long to wait, in all, for a slot or a cooldown"),
  label: Field.label,
  timeout: Field.positiveDuration("End the command after this long (never)"),
  idleTimeout: Field.positiveDuration("End it after this long without output (never)"),
  grace: Field.duration("The time between SIGTERM and SIGKILL (5s)"),
  cwd: Schema.optional(Field.Text),
  /** These are added to the environment. `undefined` takes a variable away. */
  env: Schema.optional(
    Schema.Record({ key: Schema.String, value: Schema.UndefinedOr(Schema.String) }),
  ),
  /** The command's whole input. Without it, the command reads this process's stdin. */
  stdin: Schema.optional(Schema.String),
  /** Where the command's output goes. The default is this process's stdout. */
  stdout: OutputStream,
  /** Where the command's error output goes. The default is this process's stderr. */
  stderr: OutputStream,
})
export type Options = typeof Options.Type

interface Evidence extends Partial<Fallback.Evidence> {
  readonly request_id: string
  readonly launched: boolean
  readonly cleanup: Cleanup
}

export type Executed = Outcome<
  { readonly exit_code: number; readonly signal: string | null },
  Evidence
>

declare module "../../core/Errors.js" {
  interface PartialData extends Partial<Executed["data"]> {}
}

type ExecError = Exclude<LanekeeperError, VersionDrift | IsolationViolated>

type Services =
  | Host
  | FileSystem
  | Config
  | Registry.CustomKinds
  | Guardian.Guardian
  | ProcessTable
  | StateFolder
  | Ledger
  | Reserve.Services
  | SignOuts.Services

/** A command that has started gives its error as a `Left`, so that no other lane runs it again. */
type Started = Either.Either<Executed, ExecError>

export const run = Effect.fn("Exec.run")(function* (
  options: Options,
): Effect.fn.Return<Executed, ExecError, Services> {
  const host = yield* WorkingFolder.hostIn(options.cwd)
  const names = Arr.ensure(options.lane ?? [])
  const executed = Arr.isNonEmptyArray(names) ? onFirstLane(names, options) : onNoLane(options)
  return yield* Effect.provideService(LaneSlots.withLabel(executed, options.label), Host, host)
})

const onNoLane = Effect.fnUntraced(function* (options: Options) {
  const account = yield* Registry.accountOf(Recording.noLane)
  const started = yield* attempt(account, null, options)
  return yield* started
})

const onFirstLane = Effect.fnUntraced(function* (
  names: Arr.NonEmptyReadonlyArray<string>,
  options: Options,
) {
  // A killed holder's slot stays taken for as long as its lane's `grace`.
  const lanes = Arr.map(yield* Lanes.choose(names, options.command), ({ name, settings }) => ({
    name,
    settings: { ...settings, grace: options.grace ?? settings.grace },
  }))
  // With several lanes, a script may need to know which one it got.
  const envOn = ({ name }: Account) => ({
    LANEKEEPER_LANE: names.length > 1 ? name : undefined,
    ...options.env,
  })
  const { result, attempts } = yield* Fallback.tryEach(
    lanes,
    (lane) => attempt(lane, lane.name, { ...options, env: envOn(lane) }),
    options.wait,
  )
  return yield* Either.mapBoth(
    Either.flatMap(result, (started) => started),
    {
      onLeft: withContext({ evidence: { attempts } }),
      onRight: (executed) => ({ ...executed, evidence: { ...executed.evidence, attempts } }),
    },
  )
})

/** Fails only if the command was not started. */
const attempt = (
  account: Account,
  lane: string | null,
  options: Options,
): Effect.Effect<Started, ExecError, Services> =>
  Recording.record({ op: "exec", lane, label: options.label }, (requestId) =>
    execute(account, lane, options, requestId),
  ).pipe(
    Effect.catchAll((error) =>
      error.launched ? Effect.succeed(Either.left(error)) : Effect.fail(error),
    ),
  )

/** Checks that the lane may be used, holds one of its slots for the scope, and finds its account. */
const admit = Effect.fnUntraced(function* (
  lane: Account,
  { model, at }: AgentCommand.AgentCommand,
  { command }: Options,
) {
  yield* Recording.noteModel(model)
  yield* Lanes.admit(lane, model)
  yield* Lanes.warnIfNotPinned(lane, at === undefined ? undefined : command[at])
  return yield* Lanes.prepareAccount(Model.applyTo(lane, model))
})

/**
 * Runs the command to its end. One that exits without success gives a `Left` and not a failure,
 * because its ledger row has the exit code as its status.
 */
const execute = Effect.fnUntraced(function* (
  account: Account,
  lane: string | null,
  options: Options,
  requestId: string,
): Effect.fn.Return<Recording.Completed<Started>, ExecError, Services | Scope.Scope> {
  const { command } = options
  const agent = AgentCommand.describe(command, account)
  const prepared = lane === null ? LaneAccount.none : yield* admit(account, agent, options)

  const grace = options.grace ?? account.settings.grace
  const sharesStdin = options.stdin === undefined
  const { outcome, cleanup } = yield* Guardian.contain(
    { requestId, grace, sharesStdin },
    (guarded) => Supervise.run(guarded, { ...options, requestId, agent, account, prepared }),
  )
  const launched =
    Either.isRight(outcome) ||
    outcome.left._tag === "CleanupUnverified" ||
    outcome.left.reason === "credential_not_saved"
  const evidence = { request_id: requestId, launched, cleanup }
  const withEvidence = withContext({ evidence })
  const { ending, lastRetry, zone, redactTail } = yield* Either.mapLeft(outcome, withEvidence)

  const ran: CommandErrors.Ran = {
    account,
    command,
    agent,
    lane,
    signIn: prepared.access?.signIn,
    zone,
    redactTail,
  }
  const remember = (
    error: CommandErrors.ExitError,
  ): Effect.Effect<CommandErrors.ExitError, never, Services> =>
    lane !== null && error._tag === "Pending"
      ? Admission.startCooldown(account, agent.model, error)
      : Effect.as(Lanes.noteSignOut(account, error), error)

  if (ending._tag === "Unread") return yield* withEvidence(CommandErrors.outputUnread(ending))
  if (ending._tag === "Overdue") {
    return yield* withEvidence(CommandErrors.timedOut(ran, ending, lastRetry))
  }
  if (ending._tag === "GivenUp") {
    const error = yield* Effect.flatMap(CommandErrors.explain(ran, ending.why), remember)
    return yield* withEvidence(error)
  }

  const code = shellExitCode(ending.exit)
  const data = { exit_code: code, signal: ending.exit.signal }
  const executed: Executed = { lane, data, evidence }
  const { error: failure, answered } = yield* CommandErrors.judgeExit(ran, code, ending.tails)
  if (failure === undefined) {
    return { value: Either.right(executed), exited: { code, error: failure, answered } }
  }
  const error = yield* remember(failure)
  return { value: Either.left(withContext(error, executed)), exited: { code, error } }
}, Effect.scoped)

const signalNumbers: Record.ReadonlyRecord<string, number> = { ...constants.signals }

/** A shell reports a death by signal as 128 plus the signal's number. */
const shellExitCode = ({ code, signal }: Exit): number => {
  if (code !== null) return code
  const signalNumber = signal === null ? undefined : signalNumbers[signal]
  return 128 + (signalNumber ?? 0)
}
