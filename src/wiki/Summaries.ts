// The summary stage of a sync: for each lane in turn, one preflight and then the pages that are still due.
import type * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Ref from "effect/Ref"
import * as Struct from "effect/Struct"
import type { Cleanup } from "../core/Errors.js"
import type { Lane } from "../lanes/Lane.js"
import * as Registry from "../lanes/Registry.js"
import * as Cleanups from "../process/Cleanups.js"
import * as Fallback from "../runner/Fallback.js"
import * as Preflight from "../runner/Preflight.js"
import type { ProgressLog } from "../state/ProgressLog.js"
import * as Batch from "./Batch.js"
import * as Blame from "./Blame.js"
import * as Catalog from "./Catalog.js"
import * as Docs from "./Docs.js"
import * as IndexPage from "./IndexPage.js"
import * as Markdown from "./Markdown.js"
import * as Report from "./Report.js"

export interface Job extends Pick<Batch.Job, "docs" | "concurrency" | "timeout"> {
  readonly wiki: string
  readonly lanes: Arr.NonEmptyReadonlyArray<Registry.Choice>
  readonly catalog: Catalog.Catalog
  /** The entry of each source page, as it is now. */
  readonly rows: Effect.Effect<ReadonlyArray<Catalog.Entry>>
  readonly log: ProgressLog
}

interface Progress {
  readonly lane: string
  readonly stage: Report.Stage
  readonly auth: Report.Auth | null
  readonly pages: ReadonlyArray<Report.PageAttempt>
  readonly cleanup: Cleanup | undefined
}

/** An excerpt is enough for `extract`, and gives way to a model's summary. */
const isDue = (lane: Registry.Choice) => (entry: Catalog.Entry) =>
  entry.problem === undefined && (!Catalog.hasSummary(entry) || (Catalog.isExcerpt(entry) && Registry.isAgent(lane)))

const withSummary = (entry: Catalog.Entry, summary: Catalog.Entry["summary"]) => ({
  ...entry,
  summary,
  failures: undefined,
})

export const run = Effect.fn("Summaries.run")(function* (job: Job) {
  const { catalog, log } = job
  const progress = yield* Ref.make<Progress>({
    lane: job.lanes[0].name,
    stage: "preflight",
    auth: null,
    pages: [],
    cleanup: undefined,
  })

  const noteCleanup = (evidence: { readonly cleanup?: Cleanup | undefined }) =>
    Ref.update(progress, (before) => {
      const [earlier, later] = [before.cleanup, evidence.cleanup]
      return { ...before, cleanup: earlier && later ? Cleanups.combine(earlier, later) : (earlier ?? later) }
    })
  const noteAttempts = (attempts: ReadonlyArray<Report.PageAttempt>) =>
    Effect.zipRight(
      Ref.update(progress, Struct.evolve({ pages: (pages) => pages.concat(attempts) })),
      log.write(attempts.map((attempt) => ({ event: "index_summary", ...attempt }))),
    )

  const preflight = Effect.fnUntraced(function* (lane: Registry.Choice) {
    const result = yield* Effect.either(Preflight.check(lane, {}))
    const auth = Report.authOf(result)
    yield* Ref.update(
      progress,
      (before): Progress => ({ ...before, auth, stage: Either.isRight(result) ? "page" : "preflight" }),
    )
    yield* noteCleanup(Either.merge(result).evidence)
    yield* log.write({ event: "index_auth_preflight", possible_auth_hang: false, ...auth })
    yield* result
  })

  const excerpt = Effect.fnUntraced(function* (pages: ReadonlyArray<Catalog.Entry>) {
    const lane = "extract"
    const ofPage = (entry: Catalog.Entry) =>
      Effect.map(Docs.read(job.docs, entry.path), (page) => {
        const { excerpt } = Markdown.opening(Either.getOrElse(Docs.textOf(page), () => ""))
        return withSummary(entry, { text: excerpt, of: page.hash, lane })
      })
    yield* catalog.save(yield* Effect.forEach(pages, ofPage, { concurrency: 8 }))
    yield* noteAttempts(pages.map(({ path }) => ({ path, lane, status: "ok", reason: null })))
  })

  const summarise = Effect.fnUntraced(function* (lane: Lane, pages: ReadonlyArray<Catalog.Entry>) {
    const index = yield* IndexPage.keepFresh(job.wiki, job.rows)
    const onResult: Batch.Job["onResult"] = Effect.fnUntraced(function* (entry, result) {
      const { path } = entry
      yield* noteCleanup(Either.merge(result).evidence)
      if (Either.isLeft(result)) {
        if (Blame.marksPage(result.left)) yield* catalog.save([{ ...entry, failures: (entry.failures ?? 0) + 1 }])
        yield* noteAttempts([Report.failedAttempt(path, lane.name, result.left)])
        return yield* Effect.logWarning(`No summary for ${path}: ${result.left.reason}`)
      }
      const { summary, of, evidence } = result.right
      yield* catalog.save([withSummary(entry, { text: summary, of, lane: lane.name })])
      yield* index.touch
      yield* noteAttempts([
        { path, lane: lane.name, status: "ok", reason: null, ...(evidence.shortened && { shortened: true }) },
      ])
      yield* Effect.logInfo(`Summarised ${path}`)
    })
    yield* index.touch
    yield* Batch.run(lane, { ...job, pages, onResult })
  }, Effect.scoped)

  const tried = yield* Fallback.tryEach(
    job.lanes,
    Effect.fnUntraced(function* (lane) {
      yield* Ref.update(progress, (before) => ({ ...before, lane: lane.name }))
      const pages = (yield* job.rows).filter(isDue(lane))
      if (pages.length === 0) return
      yield* preflight(lane)
      if (Registry.isAgent(lane)) yield* summarise(lane, pages)
      else if (lane.name === "extract") yield* excerpt(pages)
    }),
  )
  return { ...(yield* Ref.get(progress)), ...tried }
})
