// The job `wiki sync`. It scans DOCS, mirrors the files into the wiki, fills in the missing
// summaries, and writes the index.
import * as Path from "node:path"
import type { FileSystem } from "@effect/platform/FileSystem"
import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import {
  type AuthRequired,
  type CleanupUnverified,
  type InvalidInput,
  type LanekeeperError,
  type Pending,
  type ResourceFailed,
  withContext,
} from "../core/Errors.js"
import * as Field from "../core/Field.js"
import * as Progress from "../core/Progress.js"
import type { ErrorTag } from "../core/Reasons.js"
import * as Result from "../core/Result.js"
import * as Batch from "../runner/Batch.js"
import * as ProgressLog from "../state/ProgressLog.js"
import type { LocalSlots } from "../state/Slots.js"
import type { StateFolder } from "../state/StateFolder.js"
import * as Backfill from "./Backfill.js"
import * as Docs from "./Docs.js"
import * as IndexPage from "./IndexPage.js"
import type * as Manifest from "./Manifest.js"
import * as ManifestStore from "./ManifestStore.js"
import { MarkdownParser } from "./Markdown.js"
import * as Mirror from "./Mirror.js"
import * as Scan from "./Scan.js"
import * as Summarize from "./Summarize.js"
import * as SyncReport from "./SyncReport.js"
import * as Workspace from "./Workspace.js"

export const Options = Schema.Struct({
  docs: Field.argument("DOCS", Field.Text, "The folder of Markdown pages"),
  out: Field.requiredFlag("WIKI", Field.Text, "The wiki's folder"),
  lane: Field.lanes,
  concurrency: Field.count("Summarise fewer pages at once than the lane allows"),
  timeout: Field.positiveDuration("How long one summary may take (5m)"),
  wait: Field.duration("Wait up to this long for a pending lane, or for another sync"),
  dryRun: Field.toggle("Show the plan; change and launch nothing"),
  force: Field.toggle("Overwrite pages that were changed in the wiki"),
  strict: Field.toggle("Fail, with exit code 1, if a summary is missing"),
})
export type Options = typeof Options.Type

export type Synced = Result.Outcome<SyncReport.Data, SyncReport.Evidence>

declare module "../core/Errors.js" {
  interface PartialData extends Partial<SyncReport.Data> {}
}

export type Services = Summarize.LaneServices | FileSystem | LocalSlots | StateFolder

/** The errors that fail a sync although its pages are in the wiki. */
export type Failure = AuthRequired | CleanupUnverified | ResourceFailed | InvalidInput

/** When another error stops the summaries, the sync succeeds and its evidence has the cause. */
const failsSyncByTag: { readonly [Tag in ErrorTag]: Tag extends Failure["_tag"] ? true : false } = {
  AuthRequired: true,
  CleanupUnverified: true,
  ResourceFailed: true,
  InvalidInput: true,
  Pending: false,
  VersionDrift: false,
  TimedOut: false,
  LaneUnavailable: false,
  IsolationViolated: false,
  RunFailed: false,
}

const failsSync = (error: LanekeeperError): error is Failure => failsSyncByTag[error._tag]

/** A sync that has passed its checks and is ready to start. */
export interface Prepared extends Workspace.Workspace {
  readonly options: Options
  readonly lanes: Summarize.Lanes
}

/** Checks the options and the folders. Unless it is a dry run, it locks the wiki for the scope. */
export const prepare = Effect.fnUntraced(function* (
  options: Options,
): Effect.fn.Return<Prepared, InvalidInput | Pending | ResourceFailed, Services | Scope.Scope> {
  const lanes = yield* Summarize.chooseLanes(options.lane)
  const wiki = yield* Workspace.resolveWiki(options.out)
  if (!options.dryRun) yield* Workspace.lock(wiki, options.wait)
  // DOCS is listed under the lock, because it may change while we wait.
  const workspace = yield* Workspace.open(options.docs, wiki)
  return { options, lanes, ...workspace }
})

interface SyncedFiles extends Omit<Scan.Scanned, "changes"> {
  readonly mirrored: ReadonlyArray<Mirror.Mirrored>
}

const syncFiles = Effect.fnUntraced(function* (
  sync: Prepared,
  store: ManifestStore.ManifestStore,
  log: ProgressLog.ProgressLog,
): Effect.fn.Return<SyncedFiles, InvalidInput | ResourceFailed, FileSystem | MarkdownParser> {
  yield* Progress.report("pages", { total: sync.files.length })
  const { changes, excerpts, skippedImages } = yield* Scan.run(sync, store.manifest)
  yield* store.save(changes)
  const mirrored = yield* Mirror.run({ ...sync, skippedImages, store })
  for (const link of sync.skippedLinks) {
    yield* Effect.logWarning(
      `Skipped ${link}: it links to no page or image that is mirrored itself.`,
    )
  }

  const fileEvents = mirrored.map((file) => ({ event: "page_sync", ...file }))
  const { pages } = SyncReport.describeFiles(mirrored)
  yield* log.write([...fileEvents, { event: "pages_synced", ...pages }])
  return { mirrored, excerpts, skippedImages }
})

/** What the stages before the index have done. */
interface StageResults {
  readonly files: SyncedFiles
  readonly backfilled: Backfill.Backfilled
  /** The entry of each page in DOCS. */
  readonly pages: ReadonlyArray<Manifest.Entry>
  readonly logPath: string
}

const buildOutcome = (sync: Prepared, results: StageResults): Synced => {
  const { files, backfilled, pages } = results
  const { lane, stoppedBy, cleanup } = backfilled
  const { dryRun, strict } = sync.options
  const due = pages.filter((page) => Backfill.needsSummary(lane, page))
  const stopCause = stoppedBy ? SyncReport.describeStop(stoppedBy, backfilled.stage) : {}
  const pageAttempts = Chunk.toReadonlyArray(backfilled.pageAttempts)
  const plan: SyncReport.Plan = {
    changes: files.mirrored.filter(({ action }) => action !== "unchanged"),
    summarize: lane.name === "unavailable" ? [] : due.map(({ path }) => path),
  }

  const data: SyncReport.Data = {
    ...SyncReport.describeFiles(files.mirrored),
    summaries: SyncReport.countSummaries(pages),
    index: Path.join(sync.wiki, IndexPage.name),
    incidents: backfilled.incidents,
    ...(dryRun && { plan }),
  }
  const evidence: SyncReport.Evidence = {
    index_summary_auth: backfilled.auth,
    index_summaries: pageAttempts,
    index_page_update: SyncReport.countAttempts(pageAttempts),
    ...stopCause,
    attempts: backfilled.attempts,
    skipped_links: sync.skippedLinks,
    skipped_images: files.skippedImages,
    progress_log: results.logPath,
    ...(cleanup && { cleanup }),
  }
  const outcome = { lane: lane.name, data, evidence }
  if (!strict || due.length === 0) return outcome
  return { ...outcome, concern: SyncReport.summariesMissing(due.length, stopCause) }
}

const warnOfStop = (lane: string, error: LanekeeperError): Effect.Effect<void> => {
  // A failed sync carries the guidance itself, but the result of a successful one may go unread.
  const advice = failsSync(error) ? "" : ` ${error.guidance}`
  return Effect.logWarning(`Summaries stopped on ${lane} (${error.reason}).${advice}`)
}

/** A sync whose lane was signed out from the start leaves the index as it was. */
const shouldWriteIndex = (
  sync: Prepared,
  { stoppedBy, pageAttempts }: Backfill.Backfilled,
): Effect.Effect<boolean, ResourceFailed> => {
  if (sync.options.dryRun) return Effect.succeed(false)
  const signedOutFromStart = stoppedBy?._tag === "AuthRequired" && Chunk.isEmpty(pageAttempts)
  if (!signedOutFromStart) return Effect.succeed(true)
  // The row of a skipped link may show a secret, so its removal does not wait for a sign-in.
  return IndexPage.listsAny(sync.wiki, sync.skippedLinks)
}

/** Writes the index. If an edit has left no place for the table, the index becomes a conflict. */
const writeIndex = (
  wiki: string,
  pages: ReadonlyArray<Manifest.Entry>,
  log: ProgressLog.ProgressLog,
  synced: Synced,
): Effect.Effect<Synced, ResourceFailed, FileSystem> =>
  Effect.gen(function* () {
    yield* IndexPage.write(wiki, pages)
    yield* log.write({ event: "index_page_update", ...synced.evidence.index_page_update })
    return synced
  }).pipe(
    Effect.catchTag("InvalidInput", ({ guidance }) => {
      const conflicts = [...synced.data.conflicts, IndexPage.name]
      const withConflict = { ...synced, data: { ...synced.data, conflicts } }
      return Effect.as(Effect.logWarning(guidance), withConflict)
    }),
  )

/** The errors that end a sync at once, so that a publish delivers nothing. */
type Abort = Exclude<Failure, AuthRequired>

/** An index that cannot be written must not hide a more severe failure of the summaries. */
const errorToReport = (indexError: ResourceFailed, failure: Failure | undefined): Abort =>
  failure === undefined || failure._tag === "AuthRequired"
    ? indexError
    : Batch.mostSevere(indexError, failure)

export interface Performed {
  readonly synced: Synced
  /** A failure that came after the pages were synced. A publish still delivers them. */
  readonly failure: Failure | undefined
}

/** Runs the stages: first the files, then the summaries, and then the index. */
export const perform: (
  sync: Prepared,
) => Effect.Effect<Performed, Abort, Services | MarkdownParser> = Effect.fn("Sync.perform")(
  function* (sync: Prepared) {
    const { docs, wiki, lanes } = sync
    const { dryRun } = sync.options
    const pagePaths = sync.files.filter(Docs.isPage)
    const log = yield* ProgressLog.open("wiki_sync", {
      event: "sync_start",
      docs,
      wiki,
      pages: pagePaths.length,
      ...(dryRun && { dry_run: true }),
    })
    const store = dryRun ? yield* ManifestStore.openInMemory(wiki) : yield* ManifestStore.open(wiki)
    const { entries } = store.manifest
    const currentPages = Effect.sync(() => pagePaths.flatMap((path) => entries.get(path) ?? []))

    const files = yield* syncFiles(sync, store, log)

    const { excerpts } = files
    const backfilled = dryRun
      ? Backfill.notStarted(lanes[0])
      : yield* Backfill.run({ ...sync, store, currentPages, excerpts, log })
    const { stoppedBy } = backfilled
    const failure = stoppedBy && failsSync(stoppedBy) ? stoppedBy : undefined
    if (stoppedBy) yield* warnOfStop(backfilled.lane.name, stoppedBy)

    const pages = yield* currentPages
    const outcome = buildOutcome(sync, { files, backfilled, pages, logPath: log.path })
    const updateIndex = writeIndex(wiki, pages, log, outcome).pipe(
      Effect.mapError((error) => withContext(errorToReport(error, failure), outcome)),
    )
    const writesIndex = yield* shouldWriteIndex(sync, backfilled)
    const synced = writesIndex ? yield* updateIndex : outcome

    const status = failure ? Result.statusOf(failure) : Result.fromOutcome(synced).status
    yield* log.write({ event: "sync_end", status, failure_reason: stoppedBy?.reason ?? null })
    return { synced, failure }
  },
  Effect.scoped,
)

export const run: (options: Options) => Effect.Effect<Synced, Failure | Pending, Services> =
  Effect.fn("Sync.run")(
    function* (options: Options) {
      const sync = yield* prepare(options)
      yield* IndexPage.checkWritable(sync.wiki)
      const { synced, failure } = yield* perform(sync)
      if (failure !== undefined) return yield* withContext(failure, synced)
      return synced
    },
    Effect.scoped,
    Effect.provide(MarkdownParser.layer),
  )
