// Starts a command on its lane's account, and relays its output until it exits, passes a limit or
// is hopeless.
import type { Writable } from "node:stream"
import type { FileSystem } from "@effect/platform/FileSystem"
import type * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import type * as Scope from "effect/Scope"
import { type LaneUnavailable, type ResourceFailed, withContext } from "../../core/Errors.js"
import { type Environment, Host } from "../../core/Host.js"
import * as Homes from "../../lanes/Homes.js"
import type { Account } from "../../lanes/Lane.js"
import type { Stuck } from "../../lanes/LiveErrors.js"
import type * as Guardian from "../../process/Guardian.js"
import type { ProcessTable } from "../../process/ProcessTable.js"
import type { StateFolder } from "../../state/StateFolder.js"
import * as LaneAccount from "../LaneAccount.js"
import * as Redaction from "../Redaction.js"
import type { AgentCommand } from "./AgentCommand.js"
import * as CommandErrors from "./CommandErrors.js"
import * as Relay from "./Relay.js"
import * as RetryWatch from "./RetryWatch.js"

export interface Request extends Relay.Limits {
  readonly requestId: string
  readonly command: Arr.NonEmptyReadonlyArray<string>
  readonly agent: AgentCommand
  readonly account: Account
  readonly prepared: LaneAccount.Prepared
  readonly env?: Environment | undefined
  readonly stdin?: string | undefined
  readonly stdout?: Writable | undefined
  readonly stderr?: Writable | undefined
}

export interface Supervised {
  readonly ending: Relay.Ending<Stuck>
  /** The error that the CLI was retrying when it passed a limit. */
  readonly lastRetry: Stuck | undefined
  /** The command's `TZ`, in which it prints a time of day. */
  readonly zone: string | undefined
  readonly redactTail: Redaction.RedactTail
}

type Services = Host | FileSystem | StateFolder | ProcessTable

export const run: (
  guarded: Guardian.GuardedRun,
  request: Request,
) => Effect.Effect<Supervised, LaneUnavailable | ResourceFailed, Services> = Effect.fnUntraced(
  function* (
    guarded: Guardian.GuardedRun,
    request: Request,
  ): Effect.fn.Return<Supervised, LaneUnavailable | ResourceFailed, Services | Scope.Scope> {
    const { command, agent, account, stdout = process.stdout, stderr = process.stderr } = request
    const host = yield* Host
    const { startPiped, redactTail } = Redaction.trackSecrets(guarded, { host, ...account })
    const env = yield* LaneAccount.environment(guarded, account, request.prepared, request.env)
    const forLog = RetryWatch.enableLog(agent, command, env, guarded.folder)
    yield* guarded.writeEntries(
      Object.entries(forLog.files ?? {}).map(([path, text]) => Homes.file(path, text)),
    )
    const [file, ...args] = command

    const child = yield* startPiped({
      file,
      args: args.toSpliced(agent.at ?? 0, 0, ...(forLog.args ?? [])),
      env: Record.filter({ ...env, ...forLog.env }, Predicate.isString),
      cwd: host.cwd,
      stdin: request.stdin ?? "",
      mergesOutput: Relay.haveSameDestination(stdout, stderr),
    }).pipe(
      Effect.catchTag("LaneUnavailable", (error) =>
        CommandErrors.explainFailedStart(command, error),
      ),
    )
    yield* Effect.addFinalizer(() => child.stop)

    const watch = yield* RetryWatch.make(agent, {
      requestId: request.requestId,
      folder: guarded.folder,
      env,
      bin: account.settings.bin,
    })
    const writerTo = (source: Relay.Source, stream: Writable): Relay.Writer<ResourceFailed> => {
      const write = Relay.writerTo(source, stream)
      return (bytes) => Effect.zipRight(watch.add(source, bytes), write(bytes))
    }
    const writers = { stdout: writerTo("stdout", stdout), stderr: writerTo("stderr", stderr) }
    const ending = yield* Effect.mapError(
      Relay.run(child, writers, request, watch.awaitHopeless),
      withContext({ evidence: { launched: true } }),
    )
    const lastRetry = ending._tag === "Overdue" ? yield* watch.lastRetry : undefined
    return { ending, lastRetry, zone: env.TZ, redactTail }
  },
  Effect.scoped,
)
