// A short helper program, such as git, outside the guardian: what it leaves running on purpose stays.
import { type ChildProcess, type StdioOptions, spawn } from "node:child_process"
import * as Data from "effect/Data"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Durations from "../core/Durations.js"
import * as Files from "../core/Files.js"
import type { Environment } from "../core/Host.js"
import { type Exit, maxOutputBytes } from "../core/Launch.js"
import * as EventLoop from "./EventLoop.js"
import * as Proc from "./Proc.js"
import * as Watchdog from "./Watchdog.js"

export interface Request {
  readonly file: string
  readonly args: ReadonlyArray<string>
  readonly cwd: string
  readonly env: Environment
  readonly timeout: Duration.DurationInput
  readonly stdin?: string | undefined
  /** Gives it no pipes, which a daemon that it starts would hold, and die of once we are gone. */
  readonly silent?: boolean
  /** Ends it and all that it started if we die before it has finished, even of SIGKILL. It needs its pipes. */
  readonly endsWithUs?: boolean | undefined
}

export interface Completed extends Exit {
  readonly stdout: string
  readonly stderr: string
}

/** `how` completes a sentence that starts with the program's name. It never holds the arguments. */
export class SubprocessFailed extends Data.TaggedError("SubprocessFailed")<{
  readonly how: string
}> {}

const cannotStart = (cause: unknown) =>
  new SubprocessFailed({ how: `could not start (${Files.describe(cause)})` })

const event = (child: ChildProcess, name: "exit" | "close") =>
  new Promise<Exit>((resolve) => child.once(name, (code, signal) => resolve({ code, signal })))

const start = (request: Request) => {
  const { cwd, env, stdin, silent, endsWithUs } = request
  const { file, args } = endsWithUs ? Watchdog.around(request) : request
  const stdio: StdioOptions = endsWithUs
    ? ["pipe", "pipe", "pipe", "pipe"]
    : silent
      ? "ignore"
      : "pipe"
  // A session of its own has no terminal to prompt on.
  const child = spawn(file, args, { cwd, env, detached: true, stdio })
  const output = { stdout: "", stderr: "" }
  const failed = new Promise<SubprocessFailed>((resolve) => {
    child.on("error", (error) => resolve(cannotStart(error)))
    for (const name of ["stdout", "stderr"] as const) {
      child[name]?.setEncoding("utf8").on("data", (text: string) => {
        if (output[name].length > maxOutputBytes)
          resolve(new SubprocessFailed({ how: "printed too much" }))
        else output[name] += text
      })
    }
  })
  child.stdin?.on("error", () => {}).end(stdin)
  return { child, output, failed, exited: event(child, "exit"), closed: event(child, "close") }
}

const end = Effect.fnUntraced(function* ({ child, exited }: ReturnType<typeof start>) {
  if (child.pid !== undefined && child.exitCode === null && child.signalCode === null) {
    // SIGTERM first: git removes its lock files on it. A watchdog sends it when its pipe closes, and reaches further.
    const watchdog = child.stdio[3]
    if (watchdog) watchdog.destroy()
    else Proc.signalGroup(child.pid, "SIGTERM")
    yield* Effect.timeoutOption(Effect.interruptible(Effect.promise(() => exited)), "2 seconds")
    Proc.signalGroup(child.pid, "SIGKILL")
  }
  for (const pipe of child.stdio) pipe?.destroy()
})

const overdue = (timeout: Duration.DurationInput): Effect.Effect<never, SubprocessFailed> => {
  const how = `did not finish in ${Durations.format(Duration.decode(timeout))}`
  return Effect.zipRight(EventLoop.sleep(timeout), new SubprocessFailed({ how }))
}

/** Runs it to its exit, whatever the code. At the timeout, or when interrupted, its process group is ended. */
export const run = (request: Request): Effect.Effect<Completed, SubprocessFailed> =>
  Effect.acquireUseRelease(
    Effect.try({ try: () => start(request), catch: cannotStart }),
    Effect.fnUntraced(function* ({ output, failed, exited, closed }) {
      const exit = yield* Effect.promise(() => Promise.race([failed, exited]))
      if (exit instanceof SubprocessFailed) return yield* exit
      // What it left running, such as a shared ssh connection, may hold the pipes.
      const drained = Effect.promise(() => closed)
      yield* Effect.raceFirst(drained, EventLoop.sleep("2 seconds"))
      if (Math.max(output.stdout.length, output.stderr.length) > maxOutputBytes) {
        return yield* new SubprocessFailed({ how: "printed too much" })
      }
      return { ...exit, ...output }
    }),
    end,
  ).pipe(Effect.raceFirst(overdue(request.timeout)))
