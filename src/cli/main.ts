// Not `NodeRuntime.runMain`, which exits 0 on SIGTERM and does not handle SIGHUP.

import { constants } from "node:os"
import * as Path from "@effect/platform/Path"
import { Terminal } from "@effect/platform/Terminal"
import * as NodeFileSystem from "@effect/platform-node/NodeFileSystem"
import * as Arr from "effect/Array"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import * as LogLevel from "effect/LogLevel"
import * as Ref from "effect/Ref"
import type { Cleanup } from "../core/Evidence.js"
import * as Files from "../core/Files.js"
import * as Result from "../core/Result.js"
import { CleanupObserver } from "../process/CleanupObserver.js"
import * as Cleanups from "../process/Cleanups.js"
import * as Guardian from "../process/Guardian.js"
import * as JobControl from "../process/JobControl.js"
import * as App from "./App.js"
import * as Argv from "./Argv.js"
import * as Output from "./Output.js"

/** Set by the build. */
declare const PACKAGE_VERSION: string

const argv = process.argv.slice(2)

const exitWith = (code: number, result: Result.Result) => {
  // To Claude Code, a hook's 2 means "block the turn".
  const usable = code === 2 && Argv.commandWord(argv) === "gate" ? 1 : code
  return Output.failure(result, usable, Argv.has(argv, "--json"))
}

// The handlers stay, so that a second signal cannot cut the cleanup short.
const signalled = Effect.async<"SIGINT" | "SIGTERM" | "SIGHUP">((resume) => {
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const)
    process.on(signal, () => resume(Effect.succeed(signal)))
})

const untilSignalled = Effect.gen(function* () {
  // Those of the runs that a signal cuts short.
  const verdicts = yield* Ref.make<ReadonlyArray<Cleanup>>([])
  const jobControl = yield* JobControl.make
  const signal = yield* Effect.raceFirst(signalled, App.run(argv, PACKAGE_VERSION)).pipe(
    Effect.provideService(CleanupObserver, (cleanup) => Ref.update(verdicts, Arr.append(cleanup))),
    Effect.provideService(JobControl.JobControl, jobControl),
  )
  if (signal === undefined) return 0
  const cleanup = Cleanups.combineAll(yield* verdicts)
  if (cleanup !== undefined && !Cleanups.isClean(cleanup)) return yield* Guardian.notClean(cleanup)
  const result = Result.aborted("interrupted", `Stopped by ${signal}. Run it again to finish.`)
  return yield* exitWith(128 + constants.signals[signal], {
    ...result,
    evidence: { ...(cleanup && { cleanup }) },
  })
}).pipe(Effect.scoped)

const main = untilSignalled.pipe(
  Effect.catchTag("Exit", ({ code }) => Effect.succeed(code)),
  Effect.catchAll((error) => exitWith(Result.exitCodeOf(error), Result.fromError(error))),
  Effect.catchAllDefect((defect) =>
    Effect.zipRight(
      Effect.logDebug(Cause.pretty(Cause.die(defect))),
      exitWith(
        1,
        Result.aborted(
          "internal_error",
          `${Files.describe(defect)}. This is a bug: --verbose shows where.`,
        ),
      ),
    ),
  ),
  Logger.withMinimumLogLevel(Argv.has(argv, "--verbose") ? LogLevel.Debug : LogLevel.Info),
  Output.logging,
  // `@effect/cli` asks for the last two on behalf of its prompts and file arguments, which we do not use.
  Effect.provide(Layer.mergeAll(NodeFileSystem.layer, Path.layer, Layer.mock(Terminal, {}))),
)

Effect.runPromise(main).then(process.exit)
