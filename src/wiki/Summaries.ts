// The summary stage of a sync: for each lane in turn, one preflight and then the pages that are still due.
import * as Arr from "effect/Array"
import * as Chunk from "effect/Chunk"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Ref from "effect/Ref"
import type { LanekeeperError } from "../core/Errors.js"
import type { Cleanup } from "../core/Evidence.js"
import * as Progress from "../core/Progress.js"
import type { Lane } from "../lanes/Lane.js"
import * as Registry from "../lanes/Registry.js"
import * as Cleanups from "../process/Cleanups.js"
import * as Fallback from "../runner/Fallback.js"
import * as Preflight from "../runner/Preflight.js"
import * as Recording from "../runner/Recording.js"
import type { ProgressLog } from "../state/ProgressLog.js"
import * as Batch from "./Batch.js"
import * as Blame from "./Blame.js"
import type { Catalog } from "./Catalog.js"
import * as Chunks from "./Chunks.js"
import * as Docs from "./Docs.js"
import * as Incidents from "./Incidents.js"
import * as IndexPage from "./IndexPage.js"
import * as Opening from "./Opening.js"
import * as Records from "./Records.js"
import * as Report from "./Report.js"

export interface Job extends Pick<Batch.Job, "docs" | "concurrency" | "timeout"> {
  readonly wiki: string
  readonly lanes: Arr.NonEmptyReadonlyArray<Registry.Choice>
  readonly wait: Duration.Duration | undefined
  readonly catalog: Catalog
  /** The entry of each source page, as it is now. */
  readonly rows: Effect.Effect<ReadonlyArray<Records.Entry>>
  /** Those that are known already, by the page's hash. */
  readonly excerpts: ReadonlyMap<string, string>
  readonly log: ProgressLog
}

export interface State {
  readonly lane: Registry.Choice
  readonly stage: Report.Stage
  readonly auth: Report.Auth | null
  readonly pages: Chunk.Chunk<Report.PageAttempt>
  readonly cleanup: Cleanup | undefined
  readonly incidents: ReadonlyArray<Incidents.Incident>
}

export const untried = (lane: Registry.Choice): State => ({
  lane,
  stage: "preflight",
  auth: null,
  pages: Chunk.empty(),
  cleanup: undefined,
  incidents: [],
})

/** An excerpt is enough for `extract`, and gives way to a model's summary. */
export const isDue = (lane: Registry.Choice) => (entry: Records.Entry) =>
  entry.problem === undefined &&
  (!Records.hasSummary(entry) || (Records.isExcerpt(entry.summary) && Registry.isAgent(lane)))

const withSummary = (entry: Records.Entry, summary: Records.Summary) => ({
  ...entry,
  summary,
  failures: undefined,
})

export const run = Effect.fn("Summaries.run")(function* (job: Job) {
  const { catalog, log } = job
  const state = yield* Ref.make(untried(job.lanes[0]))

  const noteCleanup = (evidence: { readonly cleanup?: Cleanup | undefined }) =>
    Ref.update(state, (before) => ({
      ...before,
      cleanup: Cleanups.combineAll([before.cleanup, evidence.cleanup]),
    }))
  const noteFailure = (lane: Registry.Choice, error: LanekeeperError) =>
    Ref.update(state, (before) => ({
      ...before,
      incidents: Incidents.add(before.incidents, lane.name, error),
    }))
  const noteAttempts = (attempts: ReadonlyArray<Report.PageAttempt>) =>
    Effect.zipRight(
      Ref.update(state, (before) => ({
        ...before,
        pages: Chunk.appendAll(before.pages, Chunk.fromIterable(attempts)),
      })),
      log.write(attempts.map((attempt) => ({ event: "index_summary", ...attempt }))),
    )

  const preflight = Effect.fnUntraced(function* (lane: Registry.Choice) {
    const result = yield* Effect.either(Preflight.check(lane, {}))
    const auth = Report.authOf(result)
    yield* Ref.update(
      state,
      (before): State => ({
        ...before,
        auth,
        stage: Either.isRight(result) ? "page" : "preflight",
      }),
    )
    yield* noteCleanup(Either.merge(result).evidence)
    if (Either.isLeft(result)) yield* noteFailure(lane, result.left)
    yield* log.write({ event: "index_auth_preflight", possible_auth_hang: false, ...auth })
    return (yield* result).evidence
  })

  const excerpt = Effect.fnUntraced(function* (pages: ReadonlyArray<Records.Entry>) {
    const lane = "extract"
    const ofPage = Effect.fnUntraced(function* (entry: Records.Entry) {
      const known = job.excerpts.get(entry.hash)
      if (known !== undefined) return withSummary(entry, { text: known, of: entry.hash, lane })
      const page = yield* Docs.read(job.docs, entry.path)
      const { excerpt } = Opening.of(Either.getOrElse(Docs.textOf(page), () => ""))
      return withSummary(entry, { text: excerpt, of: page.hash, lane })
    })
    yield* catalog.save(yield* Chunks.flatMap(pages, (chunk) => Effect.forEach(chunk, ofPage)))
    yield* noteAttempts(pages.map(({ path }) => ({ path, lane, status: "ok", reason: null })))
    yield* Progress.report("summaries", { lane, done: pages.length, total: pages.length })
  })

  const summarise = Effect.fnUntraced(function* (
    lane: Lane,
    due: ReadonlyArray<Records.Entry>,
    hasAnswered: boolean,
  ) {
    const index = yield* IndexPage.keepFresh(job.wiki, job.rows)
    // Pages with the same content share one launch.
    const twins = Arr.groupBy(due, ({ hash }) => hash)
    const counts = yield* Ref.make({ done: 0, failed: 0 })

    const onResult: Batch.Job["onResult"] = Effect.fnUntraced(function* ({ path, hash }, result) {
      const entries = twins[hash] ?? []
      yield* noteCleanup(Either.merge(result).evidence)
      if (Either.isLeft(result)) {
        yield* noteFailure(lane, result.left)
        const marked = Blame.marksPage(result.left) ? entries : []
        yield* catalog.save(
          marked.map((entry) => ({ ...entry, failures: (entry.failures ?? 0) + 1 })),
        )
        yield* noteAttempts([Report.failedAttempt(path, lane.name, result.left)])
        yield* Effect.logWarning(`No summary for ${path}: ${result.left.reason}`)
      } else {
        const { summary, of, evidence } = result.right
        yield* catalog.save(
          entries.map((entry) => withSummary(entry, { text: summary, of, lane: lane.name })),
        )
        yield* index.touch
        yield* noteAttempts([
          {
            path,
            lane: lane.name,
            status: "ok",
            reason: null,
            ...(evidence.shortened && { shortened: true }),
          },
        ])
      }
      const sofar = yield* Ref.updateAndGet(counts, ({ done, failed }) => ({
        done: done + entries.length,
        failed: failed + (Either.isLeft(result) ? entries.length : 0),
      }))
      yield* Progress.report("summaries", { ...sofar, total: due.length, lane: lane.name, path })
    })
    yield* index.touch
    yield* Batch.run(lane, {
      ...job,
      pages: Object.values(twins).map(Arr.headNonEmpty),
      hasAnswered,
      onResult,
    })
  }, Effect.scoped)

  const onLane = Effect.fnUntraced(function* (lane: Registry.Choice) {
    yield* Ref.update(state, (before) => ({ ...before, lane }))
    const pages = (yield* job.rows).filter(isDue(lane))
    if (pages.length === 0) return
    if (lane.name !== "unavailable")
      yield* Progress.report("summaries", { lane: lane.name, total: pages.length })
    const launched = (yield* preflight(lane)).preflight_method === "canary"
    if (Registry.isAgent(lane)) yield* summarise(lane, pages, launched && !lane.kind.showsStartUp)
    else if (lane.name === "extract") yield* excerpt(pages)
  })
  // What a preflight or a launch met has its row already.
  const recorded = (lane: Registry.Choice) =>
    Effect.tapError(onLane(lane), (error) =>
      error.evidence.request_id ? Effect.void : Recording.failure("wiki", lane, error),
    )
  const tried = yield* Fallback.tryEach(job.lanes, recorded, job.wait)
  return { ...(yield* Ref.get(state)), ...tried }
})
