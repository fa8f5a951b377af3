// The third stage of a sync, which fills in the summaries that are missing. Each lane in turn gets
// one preflight, and then the pages that still need a summary.
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as HashSet from "effect/HashSet"
import * as Ref from "effect/Ref"
import type { LanekeeperError, ResourceFailed } from "../core/Errors.js"
import { plural } from "../core/Plural.js"
import * as Progress from "../core/Progress.js"
import type { Lane } from "../lanes/Lane.js"
import * as Registry from "../lanes/Registry.js"
import * as Admission from "../runner/Admission.js"
import * as Fallback from "../runner/Fallback.js"
import * as Preflight from "../runner/Preflight.js"
import * as Recording from "../runner/Recording.js"
import * as TimeLimit from "../runner/TimeLimit.js"
import * as Globs from "./Globs.js"
import * as Manifest from "./Manifest.js"
import * as SyncReport from "./SyncReport.js"
import * as Due from "./summaries/Due.js"
import * as WithModel from "./summaries/WithModel.js"
import * as WithoutModel from "./summaries/WithoutModel.js"
import * as Work from "./summaries/Work.js"

export type Request = Work.Request

export interface Backfilled extends Work.State, Fallback.Evidence {
  /** The failure that ended the summaries early, if one did. */
  readonly stoppedBy: LanekeeperError | undefined
}

type Services = WithModel.Services

const longestMargin = Duration.seconds(30)

/** When the launches must end, so that the index and the push fit into the rest of the time. */
export const launchesEndAt = (startedAt: number, deadline: Duration.Duration): number => {
  const margin = Duration.min(Duration.unsafeDivide(deadline, 10), longestMargin)
  return startedAt + Duration.toMillis(Duration.subtract(deadline, margin))
}

const endOf = ({ startedAt, options }: Request): number | undefined =>
  options.deadline && launchesEndAt(startedAt, options.deadline)

/** The wiki's pages that `--resummarize` names. */
const findPagesToRedo = Effect.fnUntraced(function* ({
  options,
  docs,
  store,
  own,
}: Request): Effect.fn.Return<ReadonlyArray<string>> {
  const globs = yield* Globs.compile(options.resummarize, docs)
  const pages = Work.entriesAt(store, own).filter(({ problem }) => problem === undefined)
  for (const pattern of globs.unused(pages.map(Manifest.sourceOf))) {
    yield* Effect.logWarning(`--resummarize ${pattern} matches no page that can be summarised.`)
  }
  return pages.filter((page) => globs.matches(Manifest.sourceOf(page))).map(({ path }) => path)
})

const runPreflight = Effect.fnUntraced(function* (
  work: Work.Work,
  lane: Registry.Choice,
): Effect.fn.Return<Preflight.LaneReady, LanekeeperError, Services> {
  const result = yield* Effect.either(Preflight.check(lane, {}))
  const auth = SyncReport.describePreflight(result)
  yield* Work.update(work, { auth, stage: Either.isRight(result) ? "pages" : "preflight" })
  yield* Work.noteLaunch(work, lane, result)
  yield* work.log.write({ event: "index_auth_preflight", possible_auth_hang: false, ...auth })
  return yield* result
})

const pagesDue = (work: Work.Work, lane: Registry.Choice) =>
  Work.pagesWhere(work, (wanted, page) => Due.isDue(wanted, lane, page))

const askModel = Effect.fnUntraced(function* (
  work: Work.Work,
  lane: Lane,
): Effect.fn.Return<void, LanekeeperError, Services> {
  const due = yield* pagesDue(work, lane)
  // The delivery may have merged in another machine's summaries.
  if (due.length === 0) return
  yield* Progress.report("summaries", { lane: lane.name, total: due.length })
  const { evidence } = yield* runPreflight(work, Admission.forBatch(lane))
  // The canary of a program that shows its start-up is stopped before it answers.
  const hasAnswered = evidence.preflight_method === "canary" && !lane.kind.showsStartUp
  yield* WithModel.fill(work, lane, due, hasAnswered)
})

/** A pause saves launches, but must not make a dead model look like an ordinary night. */
const warnIfInDoubt = Effect.fnUntraced(function* (
  work: Work.Work,
  lane: Lane,
): Effect.fn.Return<void> {
  const waiting = yield* Work.pagesWhere(work, (wanted, page) =>
    Due.waitsForLane(wanted, lane, page),
  )
  if (waiting.length === 0) return
  yield* Effect.logWarning(
    `${lane.name} last gave no summary for ${plural(waiting.length, "page")}, and is not asked again yet. Check its account and its model, and use --resummarize to ask at once.`,
  )
})

/** Asks the model until the deadline. A failure from before the deadline still counts. */
const fillOnModel = Effect.fnUntraced(function* (
  work: Work.Work,
  lane: Lane,
): Effect.fn.Return<void, LanekeeperError, Services> {
  const due = yield* pagesDue(work, lane)
  if (due.length === 0) return
  const endsAt = endOf(work)
  const now = yield* Clock.currentTimeMillis
  if (endsAt === undefined || now < endsAt) yield* work.checkpoints.deliverPages
  if (endsAt === undefined) return yield* askModel(work, lane)

  const cut = yield* TimeLimit.until(endsAt, askModel(work, lane))
  if (cut === undefined) return
  yield* Work.update(work, { outOfTime: true })
  yield* Work.noteLaunch(work, lane, Either.right(cut))
  for (const error of cut.incidents) yield* Work.noteLaunch(work, lane, Either.left(error))
  const { fatal } = yield* Ref.get(work.state)
  if (fatal !== undefined) return yield* fatal
})

const fillWithoutModel = Effect.fnUntraced(function* (
  work: Work.Work,
  lane: Registry.LaneWithoutModel,
): Effect.fn.Return<void, LanekeeperError, Services> {
  const pages = yield* Work.pagesWhere(work, (wanted, page) => Due.wantsSummary(wanted, lane, page))
  if (pages.length === 0) return
  yield* runPreflight(work, lane)
  if (lane.name === "unavailable") return
  yield* Progress.report("summaries", { lane: lane.name, total: pages.length })
  yield* WithoutModel.fillWithExcerpts(work, pages)
})

/** Gives the lane its pages, and says whether any are left for the next lane. */
const fillOnLane = Effect.fnUntraced(function* (
  work: Work.Work,
  lane: Registry.Choice,
): Effect.fn.Return<{ readonly isDone: boolean }, LanekeeperError, Services> {
  const { outOfTime } = yield* Ref.get(work.state)
  if (outOfTime && Registry.isAgent(lane)) return { isDone: false }
  yield* Work.update(work, { lane, fatal: undefined })
  if (!Registry.isAgent(lane))
    return yield* Effect.as(fillWithoutModel(work, lane), { isDone: true })

  yield* warnIfInDoubt(work, lane)
  yield* fillOnModel(work, lane)
  const left = yield* Work.pagesWhere(work, (wanted, page) => Due.wantsSummary(wanted, lane, page))
  return { isDone: left.length === 0 }
})

const tryLanes = Effect.fnUntraced(function* (
  work: Work.Work,
): Effect.fn.Return<Fallback.Tried<unknown, LanekeeperError>, never, Services> {
  // An error with a request id comes from a preflight or a launch, and is in the ledger already.
  const tryLane = (lane: Registry.Choice) =>
    Effect.tapError(fillOnLane(work, lane), (error) =>
      error.requestId ? Effect.void : Recording.failure("wiki", lane, error),
    )
  const tried = yield* Fallback.tryEach(work.lanes, tryLane, work.options.wait, {
    isDone: ({ isDone }) => isDone,
    isLastResort: (lane) => !Registry.isAgent(lane),
    waitsEndAt: endOf(work),
  })

  const { wanted } = yield* Ref.get(work.state)
  const notRedone = HashSet.size(wanted.redo)
  if (notRedone > 0) {
    yield* Effect.logWarning(
      `--resummarize did not redo ${notRedone} of its pages. They keep the summaries that they had.`,
    )
  }
  return tried
})

/** These steps launch nothing, so a dry run takes them too, in memory. */
const prepare = (work: Work.Work): Effect.Effect<void, ResourceFailed> =>
  Effect.all(
    [
      WithoutModel.restoreReplaced(work),
      WithoutModel.checkStored(work),
      WithoutModel.takeDescriptions(work),
    ],
    { discard: true },
  )

/** Never fails, because the sync goes on to its index whatever stops the summaries. */
export const run = Effect.fn("Backfill.run")(function* (
  request: Request,
): Effect.fn.Return<Backfilled, never, Services> {
  const redo = yield* findPagesToRedo(request)
  const work = yield* Work.open(request, redo)
  const prepared = yield* Effect.either(prepare(work))
  const triesLanes = Either.isRight(prepared) && !request.options.dryRun
  const { result, attempts }: Fallback.Tried<unknown, LanekeeperError> = triesLanes
    ? yield* tryLanes(work)
    : { result: prepared, attempts: [] }
  const state = yield* Ref.get(work.state)
  return { ...state, attempts, stoppedBy: Either.isLeft(result) ? result.left : undefined }
})
