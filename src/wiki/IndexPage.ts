// `Index.md`: our table between two comments, and whatever people wrote around it.
import * as Path from "node:path"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { InvalidInput, type ResourceFailed } from "../core/Errors.js"
import * as Markdown from "./Markdown.js"
import * as Records from "./Records.js"
import * as SharedFile from "./SharedFile.js"
import * as WikiFolder from "./WikiFolder.js"

export const name = "Index.md"

const begin = "<!-- lanekeeper:index:begin -->"
const end = "<!-- lanekeeper:index:end -->"

const problems = {
  not_utf8: "No summary: the page is not UTF-8 text",
  empty: "No summary: the page is empty",
}

const summaryCell = (entry: Records.Entry): string => {
  if (entry.problem !== undefined) return `*${problems[entry.problem]}*`
  if (entry.summary === undefined) return "*No summary yet*"
  const marks = [
    Records.isExcerpt(entry.summary) && "excerpt",
    !Records.hasSummary(entry) && "stale",
  ].filter(Boolean)
  return Markdown.literal(entry.summary.text) + (marks.length > 0 ? ` *(${marks.join(", ")})*` : "")
}

const isShared = (labels: ReadonlyArray<string>) => {
  const uses = new Map<string, number>()
  for (const label of labels) uses.set(label, (uses.get(label) ?? 0) + 1)
  return (label: string) => uses.get(label) !== 1
}

const withFolder = ({ title, path }: Records.Entry) => `${title} (${Path.posix.dirname(path)})`

/** A title that several pages share, such as README, is followed by the page's folder, or if need be its path. */
const rowsOf = (entries: ReadonlyArray<Records.Entry>) => {
  const [sharesTitle, sharesFolder] = [
    isShared(entries.map(({ title }) => title)),
    isShared(entries.map(withFolder)),
  ]
  const labelOf = (entry: Records.Entry) => {
    if (!sharesTitle(entry.title) || !entry.path.includes("/")) return entry.title
    return sharesFolder(withFolder(entry)) ? `${entry.title} (${entry.path})` : withFolder(entry)
  }
  return entries.map(
    (entry) =>
      `| [${Markdown.literal(labelOf(entry))}](${Markdown.destination(entry.path)}) | ${summaryCell(entry)} |`,
  )
}

/** Bytes, as people's text may be in any encoding. */
export interface Parts {
  readonly before: Buffer
  /** With its two comments. Empty in a page that has no table yet. */
  readonly table: Buffer
  readonly after: Buffer
}

/** Our table and the text around it, or what is wrong with the page. */
export const split = (page: Buffer): Either.Either<Parts, string> => {
  const [from, to] = [page.indexOf(begin), page.indexOf(end)]
  if (page.includes(0)) return Either.left("is not UTF-8 text. Save it as UTF-8")
  if (from === -1 && to === -1)
    return Either.right({ before: page, table: Buffer.alloc(0), after: Buffer.alloc(0) })
  if (
    from === -1 ||
    to < from ||
    page.lastIndexOf(begin) !== from ||
    page.lastIndexOf(end) !== to
  ) {
    return Either.left(
      `must hold ${begin} and then ${end}, once each, around the table. Restore or remove both`,
    )
  }
  const last = to + end.length
  return Either.right({
    before: page.subarray(0, from),
    table: page.subarray(from, last),
    after: page.subarray(last),
  })
}

/** The page with these rows as its table. */
const withRows = (wiki: string, rows: ReadonlyArray<string>) => (page: Buffer) =>
  Either.mapBoth(split(page), {
    onLeft: (problem) =>
      new InvalidInput({
        reason: "input_unreadable",
        guidance: `${Path.join(wiki, name)} ${problem}.`,
      }),
    onRight: ({ before, table: old, after }) => {
      const eol = page.includes("\r\n") ? "\r\n" : "\n"
      const table = Buffer.from(
        [begin, "", "| Page | Summary |", "| --- | --- |", ...rows, "", end].join(eol),
      )
      if (old.length > 0) return Buffer.concat([before, table, after])
      const text = page.length === 0 ? Buffer.from("# Index") : page
      const gap = text.at(-1) === "\n".charCodeAt(0) ? eol : eol + eol
      return Buffer.concat([text, Buffer.from(gap), table, Buffer.from(eol)])
    },
  })

/** Fails now if `write` would have to refuse later, when summaries have been paid for. */
export const check = (wiki: string): Effect.Effect<void, InvalidInput | ResourceFailed> =>
  Effect.asVoid(Effect.flatMap(WikiFolder.readOwn(wiki, name), withRows(wiki, [])))

/** Whether the table has a row for one of these pages. */
export const listsAny = (
  wiki: string,
  paths: ReadonlyArray<string>,
): Effect.Effect<boolean, ResourceFailed> =>
  Effect.map(WikiFolder.look(wiki, name), (page) => {
    const table = typeof page === "string" ? undefined : Either.getOrUndefined(split(page))?.table
    return paths.some((path) => table?.includes(`](${Markdown.destination(path)}) |`))
  })

/** Replaces the index atomically, unless it would stay the same. */
export const write = Effect.fn("IndexPage.write")(function* (
  wiki: string,
  entries: ReadonlyArray<Records.Entry>,
) {
  yield* SharedFile.rewrite(wiki, name, withRows(wiki, rowsOf(entries)))
})

/**
 * Rewrites the index in the background each time the returned effect is run. The rest between rewrites grows
 * with the pages, so that their total cost stays a fixed share of the batch's time.
 */
export const keepFresh = Effect.fnUntraced(function* (
  wiki: string,
  rows: Effect.Effect<ReadonlyArray<Records.Entry>>,
) {
  const stale = yield* Effect.makeLatch()
  const refresh = Effect.gen(function* () {
    yield* Effect.zipRight(stale.await, stale.close)
    const entries = yield* rows
    // The last write, at the end of the sync, reports any failure.
    yield* Effect.ignoreLogged(write(wiki, entries))
    yield* Effect.sleep(`${entries.length} millis`)
  })
  yield* Effect.forkScoped(Effect.forever(refresh))
  return { touch: stale.open }
})
