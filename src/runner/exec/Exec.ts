// Any command, tools and all, under the guardian.

import { constants } from "node:os"
import { Writable } from "node:stream"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import { InvalidInput, type LanekeeperError, usage, withContext } from "../../core/Errors.js"
import type { Cleanup } from "../../core/Evidence.js"
import * as Field from "../../core/Field.js"
import { Host } from "../../core/Host.js"
import type { Exit } from "../../core/Launch.js"
import { expand } from "../../core/Places.js"
import type { Outcome } from "../../core/Result.js"
import { LaneName } from "../../core/Settings.js"
import type { Account } from "../../lanes/Lane.js"
import * as Registry from "../../lanes/Registry.js"
import * as Guardian from "../../process/Guardian.js"
import * as Admission from "../Admission.js"
import * as Recording from "../Recording.js"
import * as Redaction from "../Redaction.js"
import { siteOf } from "../Site.js"
import * as Failure from "./Failure.js"
import * as Outlets from "./Outlets.js"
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
  /** The command's whole input. Without it, and without `stdout` and `stderr`, it has this process's. */
  stdin: Schema.optional(Schema.String),
  stdout: OutputStream,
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

/** What the ledger calls a command that belongs to no lane. */
const noLane = "exec"

const signalNumbers: Record.ReadonlyRecord<string, number> = { ...constants.signals }

/** As a shell reports it. */
const codeOf = ({ code, signal }: Exit) => code ?? 128 + (signalNumbers[signal ?? ""] ?? 0)

const admit = Effect.fnUntraced(function* (lane: Account) {
  if (lane.settings.disabled) {
    return yield* new InvalidInput({
      reason: "config_invalid",
      guidance: `The configuration disables ${lane.name}.`,
    })
  }
  yield* Admission.checkCooldown(lane)
  yield* Admission.takeSlot(lane)
})

const supervise = Effect.fnUntraced(function* (guarded: Redaction.QuotingCell, request: Options) {
  const host = yield* Host
  const [file, ...args] = request.command
  const env = Record.filter({ ...host.env, ...request.env }, Predicate.isString)
  const { writers, areOne } = Outlets.of(request.stdout, request.stderr)
  const child = yield* guarded
    .start({ file, args, env, cwd: host.cwd, stdin: request.stdin ?? "", mergesOutput: areOne })
    .pipe(Effect.catchTag("LaneUnavailable", Failure.ofStart(request.command)))
  const ending = yield* Effect.mapError(
    Relay.untilOver(child, writers, request),
    withContext({ evidence: { launched: true } }),
  )
  return { ending, quote: guarded.quote }
})

const attempt = Effect.fnUntraced(function* (lane: Account, request: Options, requestId: string) {
  if (request.lane !== undefined) yield* admit(lane)
  const site = yield* siteOf(lane)
  const { outcome, cleanup } = yield* Guardian.contain(
    {
      requestId,
      grace: request.grace ?? lane.settings.grace,
      sharesStdin: request.stdin === undefined,
    },
    (guarded) => supervise(Redaction.around(guarded, site), request),
  )
  const launched = Either.isRight(outcome) || outcome.left._tag === "CleanupUnverified"
  const evidence = { request_id: requestId, launched, cleanup }
  const { ending, quote } = yield* Either.mapLeft(outcome, withContext({ evidence }))
  if (ending._tag === "Overdue") return yield* withContext(Failure.ofLimit(ending), { evidence })
  if (ending._tag === "Unread") return yield* withContext(Failure.ofUnread(ending), { evidence })

  const code = codeOf(ending.exit)
  const executed: Executed = {
    lane: request.lane ?? null,
    data: { exit_code: code, signal: ending.exit.signal },
    evidence,
  }
  const failure =
    code === 0 ? undefined : yield* Failure.ofExit(lane, request.command, code, ending.tails, quote)
  if (request.lane !== undefined && failure?.error.reason === "quota") {
    yield* Effect.ignoreLogged(
      Admission.startCooldown(lane, failure.error.evidence.retry_after_seconds),
    )
  }
  return {
    value: { executed, error: failure && withContext(failure.error, executed) },
    exited: { code, fault: failure?.fault, stderrTail: failure?.stderrTail },
  }
}, Effect.scoped)

// `spawn` would report a missing folder as a missing program.
const hostIn = Effect.fnUntraced(function* (folder: string | undefined) {
  const host = yield* Host
  if (folder === undefined) return host
  const cwd = expand(host, folder)
  const info = yield* Effect.option((yield* FileSystem).stat(cwd))
  if (info._tag === "None" || info.value.type !== "Directory")
    return yield* usage(`cwd: ${cwd} is not a folder.`)
  return { ...host, cwd, env: { ...host.env, PWD: cwd } }
})

const namingOnlyRealLanes = <A, E extends LanekeeperError, R>(
  effect: Effect.Effect<A, E, R>,
  { lane }: Options,
) =>
  Effect.mapError(effect, (error) =>
    lane === undefined ? Object.assign(error, { lane: null }) : error,
  )

export const run = Effect.fn("Exec.run")(function* (request: Options) {
  const lane = yield* Registry.accountOf(request.lane ?? noLane)
  const { executed, error } = yield* Recording.of("exec", lane, (requestId) =>
    attempt(lane, request, requestId),
  ).pipe(Effect.provideService(Host, yield* hostIn(request.cwd)))
  return error === undefined ? executed : yield* error
}, namingOnlyRealLanes)
