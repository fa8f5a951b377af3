import * as Path from "node:path"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import { within } from "../core/Errors.js"
import * as Result from "../core/Result.js"
import type * as Registry from "../lanes/Registry.js"
import * as ProgressLog from "../state/ProgressLog.js"
import * as Catalog from "./Catalog.js"
import * as Folders from "./Folders.js"
import * as IndexPage from "./IndexPage.js"
import * as Mirror from "./Mirror.js"
import * as Report from "./Report.js"
import * as Summaries from "./Summaries.js"
import * as Summarize from "./Summarize.js"

export interface Request {
  readonly docs: string
  readonly out: string
  readonly lane?: Registry.Names
  readonly concurrency?: number | undefined
  readonly timeout?: Duration.Duration | undefined
  readonly force?: boolean | undefined
}

export type Synced = Result.Outcome<Report.Data, Report.Evidence>

/** Pages first, then summaries, then the index. */
export const run = Effect.fn("Sync.run")(function* (request: Request) {
  const lanes = yield* Summarize.chooseLanes(request.lane)
  const { docs, wiki, pages, skippedLinks } = yield* Folders.open(request)
  const log = yield* ProgressLog.open("wiki_sync", { event: "sync_start", docs, wiki, pages: pages.length })
  const catalog = yield* Catalog.open(wiki)
  const rows = Effect.map(catalog.entries, (entries) => pages.flatMap((path) => entries.get(path) ?? []))
  const report = (mirrored: ReadonlyArray<Mirror.Mirrored>) =>
    Effect.map(rows, (entries) => Report.dataOf(mirrored, entries, Path.join(wiki, IndexPage.name)))

  const mirrored = yield* Mirror.run({ docs, wiki, pages, catalog, force: request.force ?? false })
  const counts = (yield* report(mirrored)).pages
  yield* log.write([...mirrored.map((page) => ({ event: "page_sync", ...page })), { event: "pages_synced", ...counts }])
  for (const link of skippedLinks) yield* Effect.logWarning(`Skipped ${link}: it links to no page inside DOCS.`)

  const { concurrency, timeout } = request
  const stage = yield* Summaries.run({ docs, wiki, lanes, catalog, rows, log, concurrency, timeout })
  const error = Option.getOrUndefined(Either.getLeft(stage.result))
  const synced: Synced = {
    lane: stage.lane,
    data: yield* report(mirrored),
    evidence: {
      index_summary_auth: stage.auth,
      index_summaries: stage.pages,
      index_page_update: Report.tally(stage.pages),
      ...(error && Report.causeOf(error, stage.stage)),
      attempts: stage.attempts,
      skipped_links: skippedLinks,
      progress_log: log.path,
      ...(stage.cleanup && { cleanup: stage.cleanup }),
    },
  }
  const failure = error && Report.failsTheSync(error) ? error : undefined
  // A sync that fails carries the guidance itself; one that stays ok may never be looked at.
  const advice = error && !failure ? ` ${error.guidance}` : ""
  if (error) yield* Effect.logWarning(`Summaries stopped on ${stage.lane} (${error.reason}).${advice}`)

  const signedOutFromTheStart = error?._tag === "AuthRequired" && stage.pages.length === 0
  if (!signedOutFromTheStart) {
    yield* IndexPage.write(wiki, yield* rows).pipe(
      Effect.mapError((failure) => within(synced)(error?._tag === "CleanupUnverified" ? error : failure)),
    )
    yield* log.write({ event: "index_page_update", ...synced.evidence.index_page_update })
  }

  const status = failure ? Result.statusOf(failure) : "ok"
  yield* log.write({ event: "sync_end", status, failure_reason: error?.reason ?? null })
  return failure ? yield* within(synced)(failure) : synced
}, Effect.scoped)
