// Copies the pages into the wiki. Only what an earlier sync wrote is ever overwritten or removed.
import * as Path from "node:path"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Files from "../core/Files.js"
import type { Catalog, Change, Entry } from "./Catalog.js"
import * as Docs from "./Docs.js"
import * as Markdown from "./Markdown.js"
import * as WikiFolder from "./WikiFolder.js"

export type Action = "added" | "updated" | "removed" | "unchanged" | "conflict"

export interface Mirrored {
  readonly path: string
  readonly action: Action
}

export interface Job {
  readonly docs: string
  readonly wiki: string
  readonly pages: ReadonlyArray<string>
  readonly catalog: Catalog
  readonly force: boolean
}

const concurrency = 8

/** The entries of the pages that are new or changed. It reads every page, so a bad one stops us before any write. */
const survey = Effect.fnUntraced(function* ({ docs, pages, catalog }: Job) {
  const known = yield* catalog.entries
  // By content, so that a renamed page keeps its summary.
  const summaries = new Map([...known.values()].flatMap(({ summary }) => (summary ? [[summary.of, summary]] : [])))
  const describe = (path: string, page: Docs.Page): Entry => {
    const text = Docs.textOf(page)
    const title = Either.isRight(text) ? Markdown.opening(text.right).title : ""
    return {
      path,
      hash: page.hash,
      written: known.get(path)?.written,
      title: title || Path.posix.parse(path).name,
      problem: Either.isLeft(text) ? text.left : undefined,
      summary: summaries.get(page.hash) ?? known.get(path)?.summary,
    }
  }
  const changed = yield* Effect.forEach(
    pages,
    (path) =>
      Effect.map(Docs.read(docs, path), (page) => (known.get(path)?.hash === page.hash ? [] : [describe(path, page)])),
    { concurrency },
  )
  return changed.flat()
})

/** What stands in the wiki at an entry's path, and whether it has to stay. */
const standing = ({ wiki, force }: Job, entry: Entry) =>
  Effect.map(WikiFolder.look(wiki, entry.path), (found) => {
    if (typeof found === "string") return { whose: found, current: false, stays: found === "blocked" } as const
    const hash = Files.sha256(found)
    const ours = hash === entry.written
    return { whose: ours ? "ours" : "theirs", current: hash === entry.hash, stays: !ours && !force } as const
  })

interface Step {
  readonly action?: Action
  readonly change?: Change
}

const retire = Effect.fnUntraced(function* (job: Job, entry: Entry) {
  const change = { path: entry.path, removed: true } as const
  // We never wrote it, so whatever is there is none of our business.
  if (entry.written === undefined) return { change } satisfies Step
  const { whose, stays } = yield* standing(job, entry)
  if (stays) return { action: "conflict" } satisfies Step
  if (whose !== "absent") yield* WikiFolder.remove(job.wiki, entry.path)
  return { action: "removed", change } satisfies Step
})

const copy = Effect.fnUntraced(function* (job: Job, entry: Entry) {
  const { whose, current, stays } = yield* standing(job, entry)
  if (current) {
    return {
      action: "unchanged",
      ...(whose === "theirs" && { change: { ...entry, written: entry.hash } }),
    } satisfies Step
  }
  if (stays) return { action: "conflict" } satisfies Step
  const page = yield* Docs.read(job.docs, entry.path)
  yield* WikiFolder.write(job.wiki, entry.path, page.bytes)
  return { action: whose === "absent" ? "added" : "updated", change: { ...entry, written: page.hash } } satisfies Step
})

export const run = Effect.fn("Mirror.run")(function* (job: Job) {
  yield* job.catalog.save(yield* survey(job))

  const present = new Set(job.pages)
  const entries = [...(yield* job.catalog.entries).values()]
  const steps = new Map<string, Step>()
  const each = <E, R>(some: ReadonlyArray<Entry>, act: (job: Job, entry: Entry) => Effect.Effect<Step, E, R>) =>
    Effect.forEach(some, (entry) => Effect.map(act(job, entry), (step) => steps.set(entry.path, step)), { concurrency })

  // Removals first: where case does not count, a page renamed only in case is the same file.
  yield* each(
    entries.filter(({ path }) => !present.has(path)),
    retire,
  )
  yield* each(
    entries.filter(({ path }) => present.has(path)),
    copy,
  )
  // After a crash before this, the copies equal their sources, and the next sync adopts them.
  yield* job.catalog.save([...steps.values()].flatMap(({ change }) => change ?? []))

  return [...steps.keys()].sort().flatMap((path): ReadonlyArray<Mirrored> => {
    const action = steps.get(path)?.action
    return action === undefined ? [] : [{ path, action }]
  })
})
