import * as Path from "node:path"
import type * as Arr from "effect/Array"
import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { withContext } from "../core/Errors.js"
import * as Field from "../core/Field.js"
import * as Progress from "../core/Progress.js"
import * as Result from "../core/Result.js"
import type * as Registry from "../lanes/Registry.js"
import * as ProgressLog from "../state/ProgressLog.js"
import * as Catalog from "./Catalog.js"
import * as Folders from "./Folders.js"
import * as Incidents from "./Incidents.js"
import * as IndexPage from "./IndexPage.js"
import * as Lock from "./Lock.js"
import * as Mirror from "./Mirror.js"
import * as Names from "./Names.js"
import * as Report from "./Report.js"
import * as Summaries from "./Summaries.js"
import * as Summarize from "./Summarize.js"
import * as Survey from "./Survey.js"

export const Options = Schema.Struct({
  docs: Field.argument("DOCS", Field.Text, "The folder of Markdown pages"),
  out: Field.requiredFlag("WIKI", Field.Text, "The wiki's folder"),
  lane: Field.lanes,
  concurrency: Field.count("Summarise fewer pages at once than the lane allows"),
  timeout: Field.positiveDuration("How long one summary may take (5m)"),
  wait: Field.duration("Wait up to this long for a pending lane, or for another sync"),
  dryRun: Field.toggle("Show the plan; change and launch nothing"),
  force: Field.toggle("Overwrite pages that were changed in the wiki"),
  strict: Field.toggle("Fail if a summary is missing"),
})
export type Options = typeof Options.Type

export type Synced = Result.Outcome<Report.Data, Report.Evidence>

declare module "../core/Errors.js" {
  interface PartialData extends Partial<Report.Data> {}
}

export interface Job extends Folders.Folders {
  readonly request: Options
  readonly lanes: Arr.NonEmptyReadonlyArray<Registry.Choice>
}

/** Checks the request, and holds the wiki against other syncs for the scope. A dry run disturbs none. */
export const prepare = Effect.fnUntraced(function* (request: Options) {
  const lanes = yield* Summarize.chooseLanes(request.lane)
  const wiki = yield* Folders.wikiAt(request.out)
  if (!request.dryRun) yield* Lock.hold(wiki, request.wait)
  // DOCS is listed under the lock, because it may change while we wait.
  const job: Job = { request, lanes, ...(yield* Folders.find(request, wiki)) }
  return job
})

const mirror = Effect.fnUntraced(function* (job: Job, catalog: Catalog.Catalog) {
  const { force = false, dryRun = false } = job.request
  yield* Progress.report("pages", { total: job.files.length })
  const { changes, excerpts, skippedImages } = yield* Survey.run(job, catalog.records)
  yield* catalog.save(changes)
  const mirrored = yield* Mirror.run({ ...job, skipped: skippedImages, catalog, force, dryRun })
  for (const link of job.skippedLinks) {
    yield* Effect.logWarning(
      `Skipped ${link}: it links to no page or image that is mirrored itself.`,
    )
  }
  return { mirrored, excerpts, skippedImages }
})

/** Pages first, then summaries, then the index. A `failure` comes after the pages were synced. */
export const perform = Effect.fn("Sync.perform")(function* (job: Job) {
  const { docs, wiki, lanes } = job
  const { concurrency, timeout, wait, dryRun, strict } = job.request
  const pages = job.files.filter(Names.isPage)
  const start = {
    event: "sync_start",
    docs,
    wiki,
    pages: pages.length,
    ...(dryRun && { dry_run: true }),
  }
  const log = yield* ProgressLog.open("wiki_sync", start)
  const catalog = yield* dryRun ? Catalog.scratch(wiki) : Catalog.open(wiki)
  const rows = Effect.sync(() => pages.flatMap((path) => catalog.records.entries.get(path) ?? []))

  const { mirrored, excerpts, skippedImages } = yield* mirror(job, catalog)
  const report = Effect.map(rows, (entries) =>
    Report.dataOf(mirrored, entries, Path.join(wiki, IndexPage.name)),
  )
  const counts = { event: "pages_synced", ...(yield* report).pages }
  yield* log.write([...mirrored.map((file) => ({ event: "page_sync", ...file })), counts])

  const stage = dryRun
    ? { ...Summaries.untried(lanes[0]), attempts: [], result: Either.void }
    : yield* Summaries.run({
        docs,
        wiki,
        lanes,
        wait,
        catalog,
        rows,
        excerpts,
        log,
        concurrency,
        timeout,
      })
  const lane = stage.lane.name
  const error = Option.getOrUndefined(Either.getLeft(stage.result))
  const cause = error ? Report.causeOf(error, stage.stage) : {}
  const attempts = Chunk.toReadonlyArray(stage.pages)
  const due = (yield* rows).filter(Summaries.isDue(stage.lane)).map(({ path }) => path)
  const changes = mirrored.filter(({ action }) => action !== "unchanged")
  const synced: Synced = {
    lane,
    data: {
      ...(yield* report),
      incidents: stage.incidents,
      ...(dryRun && { plan: { changes, summarize: lane === "unavailable" ? [] : due } }),
    },
    evidence: {
      index_summary_auth: stage.auth,
      index_summaries: attempts,
      index_page_update: Report.tally(attempts),
      ...cause,
      attempts: stage.attempts,
      skipped_links: job.skippedLinks,
      skipped_images: skippedImages,
      progress_log: log.path,
      ...(stage.cleanup && { cleanup: stage.cleanup }),
    },
    ...(strict && due.length > 0 && { concern: Report.missing(due.length, cause) }),
  }
  const failure = error && Report.failsTheSync(error) ? error : undefined
  // A sync that fails carries the guidance itself; one that stays ok may never be looked at.
  const advice = error && !failure ? ` ${error.guidance}` : ""
  if (error) yield* Effect.logWarning(`Summaries stopped on ${lane} (${error.reason}).${advice}`)

  const writeIndex = Effect.flatMap(rows, (entries) => IndexPage.write(wiki, entries)).pipe(
    Effect.zipRight(
      log.write({ event: "index_page_update", ...synced.evidence.index_page_update }),
    ),
    Effect.as([]),
    // Someone's edit has left no place for the table, and stays like any other.
    Effect.catchTag("InvalidInput", ({ guidance }) =>
      Effect.as(Effect.logWarning(guidance), [IndexPage.name]),
    ),
    Effect.mapError((unwritten) =>
      withContext(
        failure && failure._tag !== "AuthRequired"
          ? Incidents.graver(unwritten, failure)
          : unwritten,
        synced,
      ),
    ),
  )
  const signedOutFromTheStart = error?._tag === "AuthRequired" && attempts.length === 0
  // The row of a link that is no longer followed may show a secret, so it does not wait for a sign-in.
  const leavesIndex =
    dryRun || (signedOutFromTheStart && !(yield* IndexPage.listsAny(wiki, job.skippedLinks)))
  const conflicts = [...synced.data.conflicts, ...(leavesIndex ? [] : yield* writeIndex)]

  const status = failure ? Result.statusOf(failure) : Result.fromOutcome(synced).status
  yield* log.write({ event: "sync_end", status, failure_reason: error?.reason ?? null })
  return { synced: { ...synced, data: { ...synced.data, conflicts } } satisfies Synced, failure }
}, Effect.scoped)

export const run = Effect.fn("Sync.run")(function* (request: Options) {
  const job = yield* prepare(request)
  yield* IndexPage.check(job.wiki)
  const { synced, failure } = yield* perform(job)
  return failure ? yield* withContext(failure, synced) : synced
}, Effect.scoped)
