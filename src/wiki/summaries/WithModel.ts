// Gives the pages to one lane's model, and saves each summary or failure as it arrives.
import * as Arr from "effect/Array"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Ref from "effect/Ref"
import {
  InvalidInput,
  type LanekeeperError,
  type ResourceFailed,
  RunFailed,
} from "../../core/Errors.js"
import * as Progress from "../../core/Progress.js"
import type { Lane } from "../../lanes/Lane.js"
import * as Batch from "../../runner/Batch.js"
import * as Guidance from "../../runner/Guidance.js"
import * as Docs from "../Docs.js"
import * as Manifest from "../Manifest.js"
import type { MarkdownParser } from "../Markdown.js"
import * as Summarize from "../Summarize.js"
import * as SyncReport from "../SyncReport.js"
import * as Due from "./Due.js"
import * as Groups from "./Groups.js"
import type * as Rejection from "./Rejection.js"
import * as Work from "./Work.js"

export type Services = Summarize.LaneServices | MarkdownParser

/** Pages with the same content, which share one launch. The first one stands for them all. */
type IdenticalPages = Arr.NonEmptyReadonlyArray<Manifest.Entry>

const pathsOf = (pages: IdenticalPages): ReadonlyArray<string> => pages.map(({ path }) => path)

/** Pages that have failed more often go later, so that they cannot hold up the others. */
const queueOf = (pages: ReadonlyArray<Manifest.Entry>): ReadonlyArray<IdenticalPages> => {
  const groups = Object.values(Arr.groupBy(pages, ({ hash }) => hash))
  return groups.sort(([a], [b]) => (a.failures ?? 0) - (b.failures ?? 0))
}

interface PageSummary extends Summarize.ModelSummary {
  /** The hash of the page as it was summarised. */
  readonly hash: string
}

const summarizePage = Effect.fnUntraced(function* (
  { docs, options }: Work.Work,
  lane: Lane,
  path: string,
): Effect.fn.Return<PageSummary, LanekeeperError, Services> {
  const source = yield* Docs.read(docs, path)
  const text = Docs.textOf(source)
  if (Either.isLeft(text)) {
    const guidance = `${path} lost its text during the sync.`
    return yield* new InvalidInput({ reason: "input_unreadable", guidance })
  }
  const { timeout, language } = options
  const answer = yield* Summarize.askModel(lane, text.right, { timeout, language })
  return { ...answer, hash: source.hash }
})

/**
 * Whether the page should go later next time. A page that reached the model can provoke what looks
 * like the lane's fault, such as a tool call, but it cannot affect the sign-in.
 */
const countsAgainstPage = (error: LanekeeperError): boolean => {
  if (!Batch.isFatal(error)) return true
  const isAboutSignIn = error._tag === "AuthRequired" || error.reason === "credential_not_saved"
  return error.launched === true && !isAboutSignIn
}

const saveFailure = Effect.fnUntraced(function* (
  work: Work.Work,
  lane: Lane,
  pages: IdenticalPages,
  error: LanekeeperError,
): Effect.fn.Return<void, ResourceFailed> {
  const path = Manifest.sourceOf(pages[0])
  if (countsAgainstPage(error)) {
    const count = (page: Manifest.Entry) => ({ ...page, failures: (page.failures ?? 0) + 1 })
    yield* work.store.update(pathsOf(pages), count)
  }
  yield* Work.noteAttempts(work, [SyncReport.failedAttempt(path, lane.name, error)])
  yield* Effect.logWarning(`No summary for ${path}: ${error.reason}. ${Guidance.inFull(error)}`)
})

const saveSummary = Effect.fnUntraced(function* (
  work: Work.Work,
  lane: Lane,
  pages: IdenticalPages,
  answer: PageSummary,
): Effect.fn.Return<void, ResourceFailed> {
  const summary = { text: answer.summary, of: answer.hash, lane: lane.name }
  yield* Work.saveSummaries(work, new Map(pages.map(({ path }) => [path, summary])))
  yield* work.checkpoints.summarySaved
  const path = Manifest.sourceOf(pages[0])
  const attempt = SyncReport.successfulAttempt(path, lane.name, answer.evidence.shortened)
  yield* Work.noteAttempts(work, [attempt])
})

/** A person or another machine may have given the pages a summary since the batch began. */
const isStillDue = (work: Work.Work, lane: Lane, pages: IdenticalPages): Effect.Effect<boolean> =>
  Effect.map(Ref.get(work.state), ({ wanted }) =>
    Work.entriesAt(work.store, pathsOf(pages)).some((page) => Due.isDue(wanted, lane, page)),
  )

const maxRejectionsInARow = 5

/** The rejections since the lane's last summary. What follows shows whose fault they were. */
interface Streak {
  readonly rejections: ReadonlyArray<{
    readonly pages: IdenticalPages
    readonly kind: Rejection.Kind
  }>
  readonly laneState: Due.LaneState
}

const deadLane = ({ name }: Lane, { stderrTail }: LanekeeperError): RunFailed =>
  new RunFailed({
    reason: "summary_rejected",
    lane: name,
    guidance: `${name} gave ${maxRejectionsInARow} answers in a row that were no summaries. Check its account and its model, and run this to see what it answers.`,
    command: `lanekeeper run "Name three rivers." --lane ${name}`,
    launched: true,
    stderrTail,
  })

/** Postpones the pages of the streak, and begins a new one. */
const endStreak = Effect.fnUntraced(function* (
  work: Work.Work,
  lane: Lane,
  streak: Ref.Ref<Streak>,
): Effect.fn.Return<void, ResourceFailed> {
  const ended = yield* Ref.getAndUpdate(streak, (latest) => ({ ...latest, rejections: [] }))
  const at = yield* Clock.currentTimeMillis
  for (const { pages, kind } of ended.rejections) {
    const rejected = { lane: lane.name, at, kind, laneState: ended.laneState }
    yield* work.store.update(pathsOf(pages), (page) => Due.postpone(page, rejected))
  }
})

/** Follows the lane's answers, and fails when too many in a row were rejected. */
const trackStreak = Effect.fnUntraced(function* (
  work: Work.Work,
  lane: Lane,
  streak: Ref.Ref<Streak>,
  pages: IdenticalPages,
  result: Either.Either<unknown, LanekeeperError>,
): Effect.fn.Return<void, RunFailed | ResourceFailed> {
  if (Either.isRight(result)) {
    yield* Ref.update(streak, (latest): Streak => {
      return latest.laneState === "dead" ? latest : { ...latest, laneState: "works" }
    })
    return yield* endStreak(work, lane, streak)
  }
  const kind = Summarize.rejectionIn(result.left)
  if (kind === undefined) return
  const { laneState } = yield* Ref.updateAndGet(streak, (latest): Streak => {
    const rejections = [...latest.rejections, { pages, kind }]
    const isDead = rejections.length >= maxRejectionsInARow
    return { rejections, laneState: isDead ? "dead" : latest.laneState }
  })
  if (laneState === "dead") return yield* deadLane(lane, result.left)
})

type OnResult = (
  pages: IdenticalPages,
  result: Either.Either<PageSummary, LanekeeperError>,
) => Effect.Effect<void, LanekeeperError>

/**
 * A page that has stopped the lane would stop it again, so its group goes alone and later next time.
 * No page is to blame for a spent quota, and after any lesser failure each is asked for alone.
 */
const saveGroupFailure = (
  work: Work.Work,
  lane: Lane,
  group: ReadonlyArray<IdenticalPages>,
  error: LanekeeperError,
): Effect.Effect<void, ResourceFailed> => {
  if (!Batch.isFatal(error)) return Effect.void
  if (error._tag !== "Pending" && countsAgainstPage(error))
    return Effect.forEach(group, (pages) => saveFailure(work, lane, pages, error), {
      discard: true,
    })
  const paths = group.map(([page]) => Manifest.sourceOf(page))
  return Work.noteAttempts(
    work,
    paths.map((path) => SyncReport.failedAttempt(path, lane.name, error)),
  )
}

/** Asks for several pages in each launch, and gives the pages that then have to be asked for alone. */
const fillInGroups = Effect.fnUntraced(function* (
  work: Work.Work,
  lane: Lane,
  queue: ReadonlyArray<IdenticalPages>,
  hadAnswered: boolean,
  onResult: OnResult,
): Effect.fn.Return<
  { left: ReadonlyArray<IdenticalPages>; hasAnswered: boolean },
  LanekeeperError,
  Services
> {
  const { concurrency, pagesPerPrompt = 1 } = work.options
  const sourceOf = ([page]: IdenticalPages) => Manifest.sourceOf(page)
  const untroubled = queue.filter(([page]) => !page.failures && page.rejected === undefined)
  const groups = pagesPerPrompt > 1 ? yield* Groups.pack(work, lane, untroubled, sourceOf) : []
  const left = new Set(queue)
  let hasAnswered = hadAnswered
  if (groups.length === 0) return { left: queue, hasAnswered }

  const batch = Batch.run(lane, {
    items: groups,
    concurrency,
    hasAnswered,
    isDue: (group) => Effect.exists(group, (pages) => isStillDue(work, lane, pages)),
    launch: (group) => Groups.summarize(work, lane, group, sourceOf),
    onResult: Effect.fnUntraced(function* (
      group: ReadonlyArray<IdenticalPages>,
      result: Either.Either<Groups.Answered<IdenticalPages>, LanekeeperError>,
    ) {
      hasAnswered ||= Batch.isAnswer(result)
      yield* Work.noteLaunch(work, lane, result)
      if (Either.isLeft(result)) return yield* saveGroupFailure(work, lane, group, result.left)
      for (const [pages, summary] of result.right.summaries) {
        left.delete(pages)
        yield* onResult(pages, Either.right(summary))
      }
    }),
    spanAttributes: { pages: groups.flat().length },
  })
  // Groups that keep failing may be too much for the model, so their pages are still tried alone.
  yield* Effect.catchIf(
    batch,
    (error) => !Batch.isFatal(error),
    () => Effect.void,
  )
  return { left: [...left], hasAnswered }
})

/** Asks the lane's model for the summaries, and keeps the index up to date as they arrive. */
export const fill = Effect.fnUntraced(function* (
  work: Work.Work,
  lane: Lane,
  due: ReadonlyArray<Manifest.Entry>,
  hadAnswered: boolean,
): Effect.fn.Return<void, LanekeeperError, Services> {
  const queue = queueOf(due)
  const counts = yield* Ref.make({ done: 0, failed: 0 })
  const streak = yield* Ref.make<Streak>({ rejections: [], laneState: "unknown" })

  const onResult = Effect.fnUntraced(function* (
    pages: IdenticalPages,
    result: Either.Either<PageSummary, LanekeeperError>,
  ) {
    yield* Work.noteLaunch(work, lane, result)
    if (Either.isLeft(result)) yield* saveFailure(work, lane, pages, result.left)
    else yield* saveSummary(work, lane, pages, result.right)

    const soFar = yield* Ref.updateAndGet(counts, ({ done, failed }) => ({
      done: done + pages.length,
      failed: Either.isLeft(result) ? failed + pages.length : failed,
    }))
    const path = Manifest.sourceOf(pages[0])
    yield* Progress.report("summaries", { ...soFar, total: due.length, lane: lane.name, path })
    yield* trackStreak(work, lane, streak, pages, result)
  })

  yield* work.checkpoints.writeSoon
  const { left, hasAnswered } = yield* fillInGroups(work, lane, queue, hadAnswered, onResult)
  const batch = Batch.run(lane, {
    items: left,
    concurrency: work.options.concurrency,
    hasAnswered,
    isDue: (pages) => isStillDue(work, lane, pages),
    launch: ([page]) => summarizePage(work, lane, Manifest.sourceOf(page)),
    onResult,
    spanAttributes: { pages: left.length },
  })
  // A rejection that is not saved costs one more launch, and must not hide why the batch ended.
  yield* Effect.ensuring(batch, Effect.ignoreLogged(endStreak(work, lane, streak)))
})
