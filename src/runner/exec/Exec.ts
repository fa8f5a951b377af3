// The `exec` job. It supervises any command, with all of its tools, and leaves nothing of it
// behind. `Relay` passes the output on, and `CommandErrors` explains a failure.
import { constants } from "node:os"
import { Writable } from "node:stream"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import type { Config } from "../../core/Config.js"
import {
  InvalidInput,
  type IsolationViolated,
  type LanekeeperError,
  usage,
  type VersionDrift,
  withContext,
} from "../../core/Errors.js"
import type { Cleanup } from "../../core/Evidence.js"
import * as Field from "../../core/Field.js"
import { Host } from "../../core/Host.js"
import * as Places from "../../core/Places.js"
import type { Exit } from "../../core/ProcessSpec.js"
import type { Outcome } from "../../core/Result.js"
import { LaneName } from "../../core/Settings.js"
import type { Account } from "../../lanes/Lane.js"
import * as Registry from "../../lanes/Registry.js"
import * as Guardian from "../../process/Guardian.js"
import type { Ledger } from "../../state/Ledger.js"
import type { Slots } from "../../state/Slots.js"
import type { Cooldowns } from "../../state/Stores.js"
import * as Admission from "../Admission.js"
import * as Recording from "../Recording.js"
import * as Redaction from "../Redaction.js"
import * as CommandErrors from "./CommandErrors.js"
import * as CommandModel from "./CommandModel.js"
import * as Relay from "./Relay.js"

const OutputStream = Schema.optional(Schema.instanceOf(Writable))

export const Options = Schema.Struct({
  command: Field.rest(
    "COMMAND",
    Schema.Tuple([Field.Text], Schema.String),
    "The program and its arguments. No shell reads them",
  ),
  lane: Field.flag("NAME", LaneName, "Any name: its slots and its cooldown apply"),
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

export type Executed = Outcome<
  { readonly exit_code: number; readonly signal: string | null },
  { readonly request_id: string; readonly launched: boolean; readonly cleanup: Cleanup }
>

declare module "../../core/Errors.js" {
  interface PartialData extends Partial<Executed["data"]> {}
}

type ExecError = Exclude<LanekeeperError, VersionDrift | IsolationViolated>

type Services = Host | FileSystem | Config | Guardian.Guardian | Ledger | Slots | Cooldowns

export const run = Effect.fn("Exec.run")(function* (
  options: Options,
): Effect.fn.Return<Executed, ExecError, Services> {
  const account = yield* Registry.accountOf(options.lane ?? Recording.noLane)
  const host = yield* hostInFolder(options.cwd)
  const result = yield* Recording.record({ op: "exec", lane: options.lane ?? null }, (requestId) =>
    execute(account, options, requestId),
  ).pipe(Effect.provideService(Host, host))
  return yield* result
})

/** Gives the host as the command sees it, with `folder` as its working folder. */
const hostInFolder = Effect.fnUntraced(function* (folder: string | undefined) {
  const host = yield* Host
  if (folder === undefined) return host
  const fs = yield* FileSystem
  const cwd = Places.expand(host, folder)
  // Without this check, `spawn` would report a missing folder as a missing program.
  const info = yield* Effect.option(fs.stat(cwd))
  const isFolder = Option.isSome(info) && info.value.type === "Directory"
  if (!isFolder) return yield* usage(`cwd: ${cwd} is not a folder.`)
  return { ...host, cwd, env: { ...host.env, PWD: cwd } }
})

/**
 * Runs the command to its end. One that exits without success gives a `Left` and not a failure,
 * because its ledger row has the exit code as its status.
 */
const execute = Effect.fnUntraced(function* (
  account: Account,
  options: Options,
  requestId: string,
): Effect.fn.Return<
  Recording.Completed<Either.Either<Executed, ExecError>>,
  ExecError,
  Services | Scope.Scope
> {
  const model = CommandModel.find(options.command)
  if (options.lane !== undefined) yield* admit(account, model)

  const grace = options.grace ?? account.settings.grace
  const sharesStdin = options.stdin === undefined
  const { outcome, cleanup } = yield* Guardian.contain(
    { requestId, grace, sharesStdin },
    (guarded) => supervise(guarded, account, options),
  )
  const launched = Either.isRight(outcome) || outcome.left._tag === "CleanupUnverified"
  const evidence = { request_id: requestId, launched, cleanup }
  const withEvidence = withContext({ evidence })
  const { ending, redactTail } = yield* Either.mapLeft(outcome, withEvidence)
  if (ending._tag === "Overdue") return yield* withEvidence(CommandErrors.timedOut(ending))
  if (ending._tag === "Unread") return yield* withEvidence(CommandErrors.outputUnread(ending))

  const code = shellExitCode(ending.exit)
  const executed: Executed = {
    lane: options.lane ?? null,
    data: { exit_code: code, signal: ending.exit.signal },
    evidence,
  }
  const { command, lane } = options
  const zone = options.env?.TZ ?? (yield* Host).env.TZ
  const exited = { command, lane, code, tails: ending.tails, zone, redactTail }
  const failure = yield* CommandErrors.explainExit(account, exited)
  if (failure === undefined)
    return { value: Either.right(executed), exited: { code, error: failure } }

  const mayCool = lane !== undefined && failure._tag === "Pending"
  const error = mayCool ? yield* Admission.startCooldown(account, model, failure) : failure
  return { value: Either.left(withContext(error, executed)), exited: { code, error } }
}, Effect.scoped)

/** Checks that the lane may be used, and holds one of its slots for the scope. */
const admit = Effect.fnUntraced(function* (lane: Account, model: string | undefined) {
  if (lane.settings.disabled) {
    return yield* new InvalidInput({
      reason: "config_invalid",
      guidance: `The configuration disables ${lane.name}.`,
    })
  }
  yield* Admission.checkCooldown(lane, model)
  yield* Admission.takeSlot(lane)
})

/** Starts the command, and relays its output until it exits or passes a limit. */
const supervise = Effect.fnUntraced(function* (
  guarded: Guardian.GuardedRun,
  { settings }: Account,
  options: Options,
) {
  const host = yield* Host
  const { startPiped, redactTail } = Redaction.trackSecrets(guarded, { host, settings })
  const { stdout = process.stdout, stderr = process.stderr } = options
  const [file, ...args] = options.command
  const child = yield* startPiped({
    file,
    args,
    env: Record.filter({ ...host.env, ...options.env }, Predicate.isString),
    cwd: host.cwd,
    stdin: options.stdin ?? "",
    mergesOutput: Relay.haveSameDestination(stdout, stderr),
  }).pipe(
    Effect.catchTag("LaneUnavailable", (error) =>
      CommandErrors.explainFailedStart(options.command, error),
    ),
  )
  const writers = {
    stdout: Relay.writerTo("stdout", stdout),
    stderr: Relay.writerTo("stderr", stderr),
  }
  const ending = yield* Effect.mapError(
    Relay.run(child, writers, options),
    withContext({ evidence: { launched: true } }),
  )
  return { ending, redactTail }
})

const signalNumbers: Record.ReadonlyRecord<string, number> = { ...constants.signals }

/** A shell reports a death by signal as 128 plus the signal's number. */
const shellExitCode = ({ code, signal }: Exit): number => {
  if (code !== null) return code
  const signalNumber = signal === null ? undefined : signalNumbers[signal]
  return 128 + (signalNumber ?? 0)
}
