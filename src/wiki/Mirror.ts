// Copies pages and images into the wiki. Only what an earlier sync wrote is ever overwritten or removed.
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Progress from "../core/Progress.js"
import type { Catalog } from "./Catalog.js"
import * as Chunks from "./Chunks.js"
import * as Copies from "./Copies.js"
import * as Docs from "./Docs.js"
import type { Change, Entry } from "./Records.js"
import * as Records from "./Records.js"
import * as WikiFolder from "./WikiFolder.js"

export type Action = "added" | "updated" | "removed" | "unchanged" | "conflict"

export interface Mirrored {
  readonly path: string
  readonly action: Action
}

export interface Job {
  readonly docs: string
  readonly wiki: string
  readonly files: ReadonlyArray<string>
  /** Still in DOCS, but not to be copied. */
  readonly skipped: ReadonlyArray<string>
  readonly skippedLinks: ReadonlyArray<string>
  readonly catalog: Catalog
  readonly force: boolean
  readonly dryRun: boolean
}

/** What stands in the wiki at an entry's path: which copy of ours, and whether it has to stay. */
const standing = ({ wiki, force }: Job, entry: Entry) =>
  Effect.map(WikiFolder.look(wiki, entry.path), (found) => {
    if (typeof found === "string") return { found, copy: undefined, stays: found === "blocked" }
    const copy = Copies.recognise(found, entry)
    return { found, copy, stays: copy === undefined && !force }
  })

interface Step {
  readonly path: string
  readonly action?: Action
  readonly change?: Change
}

const retire = Effect.fnUntraced(function* (job: Job, entry: Entry) {
  const { path } = entry
  const { found, copy, stays } = yield* standing(job, entry)
  // We never wrote it, so whatever is there is none of our business.
  const neverWritten = (entry.written ?? copy) === undefined
  const mayBeSecret = job.skippedLinks.includes(path)
  if (mayBeSecret && !neverWritten) {
    yield* Effect.logWarning(
      `An earlier sync copied ${path}, a link that is not followed. If its target is a secret, change the secret: the wiki's git history may still hold it.`,
    )
  }
  const forget = mayBeSecret && { forget: Records.pastVersions(job.catalog.records, entry) }
  if (neverWritten) return { path, change: { path, removed: true, ...forget } } satisfies Step
  if (stays) return { path, action: "conflict" } satisfies Step
  if (found !== "absent" && !job.dryRun) yield* WikiFolder.remove(job.wiki, path)
  const at = yield* Clock.currentTimeMillis
  return { path, action: "removed", change: { path, removed: true, at, ...forget } } satisfies Step
})

const update = Effect.fnUntraced(function* (job: Job, entry: Entry) {
  const { path } = entry
  const { found, copy, stays } = yield* standing(job, entry)
  if (copy === entry.hash) {
    const adopted = copy !== entry.written && { change: { ...entry, written: copy } }
    return { path, action: "unchanged", ...adopted } satisfies Step
  }
  if (stays) return { path, action: "conflict" } satisfies Step
  const action = found === "absent" ? "added" : "updated"
  if (job.dryRun) return { path, action } satisfies Step
  const file = yield* Docs.read(job.docs, path)
  const written = yield* WikiFolder.writeOver(job.wiki, path, found, file.bytes)
  if (!written) return { path, action: "conflict" } satisfies Step
  return { path, action, change: { ...entry, written: file.hash } } satisfies Step
})

/** Makes the wiki follow the record, which the survey has brought up to date. */
export const run = Effect.fn("Mirror.run")(function* (job: Job) {
  const [present, skipped] = [new Set(job.files), new Set(job.skipped)]
  const entries = [...job.catalog.records.entries.values()].filter(({ path }) => !skipped.has(path))
  const gone = entries.filter(({ path }) => !present.has(path))
  const kept = entries.filter(({ path }) => present.has(path))

  // Removals first: where case does not count, a page renamed only in case is the same file.
  const removals = yield* Chunks.flatMap(gone, (chunk) =>
    Effect.forEach(chunk, (entry) => retire(job, entry)),
  )
  const updates = yield* Chunks.flatMap(kept, (chunk, before) =>
    Effect.zipLeft(
      // One copy at a time would spend most of its time waiting for the thread pool.
      Effect.forEach(chunk, (entry) => update(job, entry), { concurrency: 16 }),
      Progress.report("pages", { done: before + chunk.length, total: kept.length }),
    ),
  )
  const steps: ReadonlyArray<Step> = [...removals, ...updates]
  // After a crash before this, the copies equal their sources, and the next sync adopts them.
  yield* job.catalog.save(steps.flatMap(({ change }) => change ?? []))
  return steps
    .flatMap(
      ({ path, action }): ReadonlyArray<Mirrored> =>
        action === undefined ? [] : [{ path, action }],
    )
    .sort((a, b) => (a.path < b.path ? -1 : 1))
})
