// Runs a short helper program, such as git, with a time limit and no terminal. It has no guardian,
// which would also end what a finished program leaves running on purpose, such as git's credential
// cache or a shared ssh connection.
import { type ChildProcess, type StdioOptions, spawn } from "node:child_process"
import { setTimeout } from "node:timers/promises"
import * as Data from "effect/Data"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Durations from "../core/Durations.js"
import * as Files from "../core/Files.js"
import type { Environment } from "../core/Host.js"
import { type Exit, maxOutputBytes } from "../core/ProcessSpec.js"
import * as EventLoop from "./EventLoop.js"
import * as Processes from "./Processes.js"

export interface Request {
  readonly file: string
  readonly args: ReadonlyArray<string>
  readonly cwd: string
  readonly env: Environment
  readonly timeout: Duration.DurationInput
  /** The time between SIGTERM and SIGKILL, when the program has to be ended (2s). */
  readonly grace?: Duration.DurationInput
  readonly stdin?: string | undefined
  /** Gives the program no pipes. A daemon that it starts would hold them, and die after we exit. */
  readonly silent?: boolean
  /**
   * Ends the program and all that it started if we die before it has finished, even of SIGKILL.
   * That needs pipes, so it overrides `silent`. A signal then shows as an exit code over 128.
   */
  readonly killIfOrphaned?: boolean | undefined
}

export interface Completed extends Exit {
  readonly stdout: string
  readonly stderr: string
}

/** It has no `cause`, because an error of `spawn` holds the arguments, which may hold a secret. */
export class SubprocessFailed extends Data.TaggedError("SubprocessFailed")<{
  /** This completes a sentence that starts with the program's name. */
  readonly how: string
}> {}

const cannotStart = (cause: unknown) =>
  new SubprocessFailed({ how: `could not start (${Files.describeError(cause)})` })

const printedTooMuch = () => new SubprocessFailed({ how: "printed too much" })

/** The watchdog's time between SIGTERM, on which git removes its lock files, and SIGKILL. */
const watchdogGraceSeconds = 1

// The watchdog is a shell around the program, and it must lead a process group. Its descriptor 3 is
// a pipe that only we hold, so `read` returns when we close it or die. Where there is a /proc, the
// descendants that lead process groups of their own are ended too. The shell's own group is
// signalled last.
const watchdogScript = `
lanekeeper_ended=
trap lanekeeper_ended=yes TERM
(
  trap '' TERM
  below() {
    for list in /proc/$1/task/*/children; do
      pids=
      read -r pids < "$list"
      for pid in $pids; do echo "$pid"; below "$pid"; done
    done
  }
  read -r _ <&3
  groups="$(below $$) $$"
  for group in $groups; do kill -s TERM -- "-$group"; done
  PATH=/bin:/usr/bin:$PATH sleep ${watchdogGraceSeconds}
  for group in $groups; do kill -s KILL -- "-$group"; done
) > /dev/null 2>&1 &
"$@" 3<&-
lanekeeper_code=$?
{ [ "$lanekeeper_ended" ] || kill -s KILL $!; wait; } 2> /dev/null
exit $lanekeeper_code
`

const spawnChild = ({ file, args, cwd, env, silent, killIfOrphaned }: Request): ChildProcess => {
  // A detached child has a session of its own, and so no terminal on which to prompt.
  const options = { cwd, env, detached: true }
  if (killIfOrphaned) {
    const stdio: StdioOptions = ["pipe", "pipe", "pipe", "pipe"]
    return spawn("/bin/sh", ["-c", watchdogScript, "sh", file, ...args], { ...options, stdio })
  }
  return spawn(file, args, { ...options, stdio: silent ? "ignore" : "pipe" })
}

interface Started {
  readonly child: ChildProcess
  /** What the program has printed so far. */
  readonly output: { readonly stdout: string; readonly stderr: string }
  /** Resolves if the program cannot start, or prints too much. */
  readonly failed: Promise<SubprocessFailed>
  readonly exited: Promise<Exit>
  /** Resolves when the program has exited and its pipes have closed. */
  readonly closed: Promise<Exit>
}

const whenEmitted = (child: ChildProcess, event: "exit" | "close"): Promise<Exit> =>
  new Promise((resolve) => child.once(event, (code, signal) => resolve({ code, signal })))

const start = (request: Request): Started => {
  const child = spawnChild(request)
  const output = { stdout: "", stderr: "" }
  const failed = new Promise<SubprocessFailed>((resolve) => {
    const collect = (name: "stdout" | "stderr") =>
      child[name]?.setEncoding("utf8").on("data", (text: string) => {
        if (output[name].length > maxOutputBytes) resolve(printedTooMuch())
        else output[name] += text
      })
    child.on("error", (error) => resolve(cannotStart(error)))
    collect("stdout")
    collect("stderr")
  })
  // A program may exit without reading its input, which is no failure.
  child.stdin?.on("error", () => {})
  child.stdin?.end(request.stdin)
  const exited = whenEmitted(child, "exit")
  const closed = whenEmitted(child, "close")
  return { child, output, failed, exited, closed }
}

const awaitCompletion = Effect.fnUntraced(function* (
  started: Started,
): Effect.fn.Return<Completed, SubprocessFailed> {
  const { output, failed, exited, closed } = started
  const exit = yield* Effect.promise(() => Promise.race([failed, exited]))
  if (exit instanceof SubprocessFailed) return yield* exit

  // What the program left running, such as a shared ssh connection, may hold the pipes open.
  const drained = Effect.promise(() => closed)
  yield* Effect.raceFirst(drained, EventLoop.sleep("2 seconds"))
  const longestOutput = Math.max(output.stdout.length, output.stderr.length)
  if (longestOutput > maxOutputBytes) return yield* printedTooMuch()
  return { ...exit, ...output }
})

/** Ends the program's process group if the program still runs, and closes our pipes. */
const terminate = Effect.fnUntraced(function* (
  { child, exited }: Started,
  grace: Duration.DurationInput = "2 seconds",
): Effect.fn.Return<void> {
  const hasExited = child.exitCode !== null || child.signalCode !== null
  if (child.pid !== undefined && !hasExited) {
    // SIGTERM comes first, because git removes its lock files on it. A watchdog sends it when its
    // pipe closes, and reaches more processes than we do.
    const watchdogPipe = child.stdio[3]
    if (watchdogPipe) watchdogPipe.destroy()
    else Processes.signalGroup(child.pid, "SIGTERM")
    // A race of effects would not do, because a second interruption of the caller would end it.
    const graceEnded = setTimeout(Duration.toMillis(grace), undefined, { ref: false })
    yield* Effect.promise(() => Promise.race([exited, graceEnded]))
    Processes.signalGroup(child.pid, "SIGKILL")
  }
  for (const pipe of child.stdio) pipe?.destroy()
})

const failAfter = (timeout: Duration.DurationInput): Effect.Effect<never, SubprocessFailed> => {
  const how = `did not finish in ${Durations.format(Duration.decode(timeout))}`
  return Effect.zipRight(EventLoop.sleep(timeout), new SubprocessFailed({ how }))
}

/**
 * Runs a program to its exit, and succeeds whatever its exit code. At the timeout, or when the
 * caller is interrupted, it ends the program's process group.
 */
export const run = (request: Request): Effect.Effect<Completed, SubprocessFailed> => {
  const started = Effect.try({ try: () => start(request), catch: cannotStart })
  return Effect.acquireUseRelease(
    started,
    (running) => Effect.raceFirst(awaitCompletion(running), failAfter(request.timeout)),
    (running) => terminate(running, request.grace),
  )
}
