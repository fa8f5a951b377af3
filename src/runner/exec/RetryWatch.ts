// Watches a supervised agent CLI for an error that no retry can get past. Claude Code would retry a
// dead key for minutes, and print nothing in that time.
import * as Path from "node:path"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Ref from "effect/Ref"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import type { Environment } from "../../core/Host.js"
import type { RetryLog } from "../../lanes/ErrorFacts.js"
import * as Fault from "../../lanes/Fault.js"
import * as LiveErrors from "../../lanes/LiveErrors.js"
import type * as Programs from "../../lanes/Programs.js"
import * as ChildOutput from "../../process/ChildOutput.js"
import * as Marker from "../../process/Marker.js"
import { ProcessTable } from "../../process/ProcessTable.js"
import type { AgentCommand } from "./AgentCommand.js"
import * as Relay from "./Relay.js"

const logIn = (folder: string): string => Path.join(folder, "retries.log")

/** What to add to the command, so that its CLI says what it retries. A script gets nothing. */
export const enableLog = (
  { cli, at }: AgentCommand,
  command: ReadonlyArray<string>,
  env: Environment,
  folder: string,
): ReturnType<RetryLog["enable"]> => {
  if (cli === undefined || at === undefined) return {}
  const args = command.slice(at + 1)
  return LiveErrors.retryLogOf(cli)?.enable({ args, env }, logIn(folder)) ?? {}
}

export interface RetryWatch {
  /** Takes the bytes of an output as they come. */
  readonly add: (source: string, bytes: Uint8Array) => Effect.Effect<void>
  /** Completes once the run is hopeless. */
  readonly awaitHopeless: Effect.Effect<LiveErrors.Stuck>
  /** The error that the CLI was last retrying, whether or not that can pass. */
  readonly lastRetry: Effect.Effect<LiveErrors.Stuck | undefined>
}

const blind: RetryWatch = {
  add: () => Effect.void,
  awaitHopeless: Effect.never,
  lastRetry: Effect.succeed(undefined),
}

const lookEvery = Duration.millis(50)

/** A CLI that has given up is left this long to exit, so that its own exit code is passed on. */
const timeToExit = Duration.millis(1500)

/** A script's output must stand still this long, since a test that replays events goes on. */
const timeToGoOn = Duration.millis(300)

const isHopeless = (
  { fault, attempt }: LiveErrors.Stuck,
  cli: Programs.Program,
  env: Environment,
): boolean => {
  if (attempt === undefined) return true
  // The CLI may be asking a second model on the side, or may change to another.
  if (Fault.isTransient(fault) || fault.subreason === "model_quota") return false
  // With a login, the first 401 is what makes a CLI refresh its token.
  const mayRefresh = attempt === 1 && !cli.keys.some((key) => env[key])
  return !(fault.reason === "auth_required" && mayRefresh)
}

/** A test can print a CLI's events too, so a script's count only while it is running that CLI. */
const runsProgram = (
  requestId: string,
  names: ReadonlyArray<string>,
): Effect.Effect<boolean, never, ProcessTable> => {
  const marker = `${Marker.variable}=${requestId}`
  const isProgram = ({ name = "", alive, environ }: Marker.Row) =>
    alive &&
    names.some((each) => each.slice(0, 15) === name.slice(0, 15)) &&
    environ?.split("\0").includes(marker)
  return Effect.flatMap(ProcessTable, (table) => table.read(0)).pipe(
    Effect.match({ onSuccess: (rows) => rows.some(isProgram), onFailure: () => false }),
  )
}

export interface Run {
  readonly requestId: string
  readonly folder: string
  /** The command's own environment. */
  readonly env: Environment
  /** The lane's `bin`, if it has one. */
  readonly bin: string | undefined
}

export const make = Effect.fnUntraced(function* (
  { cli, at, hasFallback }: AgentCommand,
  { requestId, folder, env, bin }: Run,
): Effect.fn.Return<RetryWatch, never, FileSystem | ProcessTable | Scope.Scope> {
  if (cli === undefined || hasFallback) return blind
  const fs = yield* FileSystem
  const isDirect = at !== undefined
  const names = [cli.program, Path.basename(bin ?? cli.program)]
  const isCliRunning = Effect.provideService(
    runsProgram(requestId, names),
    ProcessTable,
    yield* ProcessTable,
  )
  const tails = yield* Ref.make<Readonly<Record<string, Uint8Array>>>({})
  const changed = yield* Effect.makeLatch()

  const add: RetryWatch["add"] = (source, bytes) =>
    Ref.update(tails, (before) => ({
      ...before,
      [source]: Relay.appendToTail(before[source] ?? new Uint8Array(), bytes),
    })).pipe(Effect.zipRight(changed.open))

  const follow = isDirect ? { log: logIn(folder) } : {}
  yield* ChildOutput.fromFiles(fs, follow, Effect.never).pipe(
    Stream.runForEach(({ source, bytes }) => add(source, bytes)),
    Effect.forkScoped,
  )

  const look = Effect.fnUntraced(function* (maxAgeMillis: number) {
    const { stdout, stderr, log } = yield* Ref.get(tails)
    const now = yield* Clock.currentTimeMillis
    const decode = (bytes: Uint8Array | undefined) => new TextDecoder().decode(bytes)
    const written = { outputs: [decode(stdout), decode(stderr)], log: decode(log) }
    return LiveErrors.find(written, { cli, isDirect, now, maxAgeMillis, zone: env.TZ })
  })

  const findHopeless = Effect.map(look(2000), (errors) =>
    errors.find((stuck) => isHopeless(stuck, cli, env)),
  )

  const awaitHopeless = Effect.gen(function* () {
    while (true) {
      yield* changed.await
      yield* Effect.sleep(lookEvery)
      yield* changed.close
      const stuck = yield* findHopeless
      if (stuck === undefined) continue
      if (isDirect && stuck.attempt !== undefined) return stuck
      yield* Effect.sleep(isDirect ? timeToExit : timeToGoOn)
      const still = yield* findHopeless
      if (still !== undefined && (isDirect || (yield* isCliRunning))) return still
    }
  })

  const lastRetry = Effect.map(look(60_000), (errors) => errors.at(-1))
  return { add, awaitHopeless, lastRetry }
})
