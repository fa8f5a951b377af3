// The `probe` job, which tries to break a lane's isolation and cleanup on this install.
import { randomUUID } from "node:crypto"
import * as Arr from "effect/Array"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Config } from "../../core/Config.js"
import { withContext } from "../../core/Errors.js"
import type { Cleanup } from "../../core/Evidence.js"
import * as Field from "../../core/Field.js"
import * as Reasons from "../../core/Reasons.js"
import type { Outcome } from "../../core/Result.js"
import type { Lane } from "../../lanes/Lane.js"
import * as Registry from "../../lanes/Registry.js"
import * as Cleanups from "../../process/Cleanups.js"
import * as Guardian from "../../process/Guardian.js"
import type { ProcessTable } from "../../process/ProcessTable.js"
import * as Recording from "../Recording.js"
import type * as Run from "../Run.js"
import * as Checks from "./Checks.js"
import * as PromptChecks from "./PromptChecks.js"

export const Options = Schema.Struct({
  lane: Field.repeatedFlag("NAME", "The lanes to probe"),
})
export type Options = typeof Options.Type

interface LaneCheck extends Checks.Check {
  readonly lane: string
}

export type Probed = Outcome<
  { readonly checks: ReadonlyArray<LaneCheck>; readonly prompts: number },
  { readonly cleanup: Cleanup }
>

declare module "../../core/Errors.js" {
  interface PartialData extends Partial<Probed["data"]> {}
}

/** What has been found so far. The steps append to it, so that an error loses none of it. */
interface Results {
  readonly checks: Array<LaneCheck>
  readonly cleanups: Array<Cleanup>
}

export const run = Effect.fn("Probe.run")(function* (
  options: Options,
): Effect.fn.Return<
  Probed,
  Checks.ProbeError,
  Run.Services | ProcessTable | Config | Registry.CustomKinds
> {
  const lanes = yield* Registry.chooseAgents(options.lane)
  const results: Results = { checks: [], cleanups: [] }
  for (const lane of lanes) {
    yield* Effect.catchAll(probeLane(lane, results), (error) => handleError(lane, results, error))
  }
  return toOutcome(lanes, results)
})

const probeLane = Effect.fnUntraced(function* (lane: Lane, results: Results) {
  const folderBefore = yield* Checks.snapshotWorkingFolder
  yield* Effect.logInfo(
    `Probing ${lane.name}. This spends ${promptCount(lane)} prompts of its quota.`,
  )
  const runTimes = yield* runToolChecks(lane, results)

  // The timeout is late enough for the program to start its child processes, and too early for a
  // long answer.
  const quickest = runTimes.reduce(Duration.min, Duration.seconds(15))
  const { check, cleanup } = yield* Checks.timeoutCleanup(lane, Duration.times(quickest, 0.75))
  results.cleanups.push(cleanup)
  results.checks.push({ lane: lane.name, ...check })

  for (const [name, home] of Object.entries(lane.kind.trials ?? {})) {
    const laneInOtherHome = { ...lane, kind: { ...lane.kind, home } }
    yield* runPromptCheck(laneInOtherHome, PromptChecks.wholeAnswer(name), results)
  }

  const folderAfter = yield* Checks.snapshotWorkingFolder
  const folderCheck = Checks.workingFolderUnchanged(folderBefore, folderAfter)
  results.checks.push({ lane: lane.name, ...folderCheck })

  if (!failedLanes(results).includes(lane.name)) yield* recordPass(lane)
})

/** Asks the lane to use each kind of tool, and gives the time that each run took. */
const runToolChecks = Effect.fnUntraced(function* (lane: Lane, results: Results) {
  const runAllIn = Effect.fnUntraced(function* (folder: string) {
    const checks = yield* PromptChecks.prepareToolChecks(folder)
    const runTimes: Array<Duration.Duration> = []
    for (const check of checks) {
      const [runTime] = yield* Effect.timed(runPromptCheck(lane, check, results))
      runTimes.push(runTime)
    }
    return runTimes
  }, Effect.scoped)

  // This guardian has no child. It is there to remove the folder of traces, however we end.
  const options = { requestId: randomUUID(), grace: Duration.zero }
  const { outcome, cleanup } = yield* Guardian.contain(options, ({ folder }) => runAllIn(folder))
  results.cleanups.push(cleanup)
  return yield* outcome
})

const runPromptCheck = Effect.fnUntraced(function* (
  lane: Lane,
  promptCheck: PromptChecks.PromptCheck,
  results: Results,
) {
  const keepCleanup = (cleanup: Cleanup) => results.cleanups.push(cleanup)
  const check = yield* PromptChecks.run(lane, promptCheck, keepCleanup)
  results.checks.push({ lane: lane.name, ...check })
})

/** Appends the row at which `health` closes the lane's isolation findings. */
const recordPass = (lane: Lane) => {
  const passed: Recording.Completed<void> = {
    value: undefined,
    answered: { usage: undefined },
    proves: "isolation",
  }
  return Recording.record({ op: "probe", lane: lane.name }, () => Effect.succeed(passed))
}

/** Deals with an error that stopped the checks of one lane. */
const handleError = Effect.fnUntraced(function* (
  lane: Lane,
  { checks }: Results,
  error: Checks.ProbeError,
) {
  // A failed prompt has its row already, but the timeout check and the folder of traces write none.
  if (Reasons.isIncident(error.reason) && error.requestId === undefined) {
    yield* Recording.failure("probe", lane, error)
  }
  if (error._tag === "CleanupUnverified" || !checks.some(Checks.hasFailed)) {
    return yield* withContext(error, { lane: lane.name, data: { checks } })
  }
  // An error such as a spent quota must not hide that an earlier check has failed.
  checks.push({ lane: lane.name, ...Checks.fail("rest", `not run: ${error.guidance}`) })
})

const toOutcome = (lanes: Arr.NonEmptyReadonlyArray<Lane>, results: Results): Probed => {
  const prompts = lanes.reduce((sum, lane) => sum + promptCount(lane), 0)
  const cleanup = results.cleanups.reduce(Cleanups.combine, { status: "verified" })
  const outcome: Probed = {
    lane: lanes.length === 1 ? lanes[0].name : null,
    data: { checks: results.checks, prompts },
    evidence: { cleanup },
  }
  const failed = failedLanes(results)
  if (failed.length === 0) return outcome
  const guidance = `Do not trust ${failed.join(" or ")} with a page or prompt from anyone else until this passes. After an upgrade, go back to the version that passed, and pin it.`
  return { ...outcome, concern: { reason: "probe_failed", guidance, command: null } }
}

const failedLanes = ({ checks }: Results): ReadonlyArray<string> =>
  Arr.dedupe(checks.filter(Checks.hasFailed).map(({ lane }) => lane))

/** The tool checks, the timeout check and the trial homes each send one prompt. */
const promptCount = ({ kind }: Lane): number =>
  PromptChecks.toolCheckCount + 1 + Object.keys(kind.trials ?? {}).length
