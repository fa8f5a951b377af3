// `Index.md`: our table between two comments, and whatever people wrote around it.
import * as Path from "node:path"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { InvalidInput } from "../core/Errors.js"
import * as Catalog from "./Catalog.js"
import * as Markdown from "./Markdown.js"
import * as WikiFolder from "./WikiFolder.js"

export const name = "Index.md"

const begin = "<!-- lanekeeper:index:begin -->"
const end = "<!-- lanekeeper:index:end -->"

const problems = { not_utf8: "No summary: the page is not UTF-8 text", empty: "No summary: the page is empty" }

const summaryCell = (entry: Catalog.Entry): string => {
  if (entry.problem !== undefined) return `*${problems[entry.problem]}*`
  if (entry.summary === undefined) return "*No summary yet*"
  const marks = [Catalog.isExcerpt(entry) && "excerpt", !Catalog.hasSummary(entry) && "stale"].filter(Boolean)
  return Markdown.literal(entry.summary.text) + (marks.length > 0 ? ` *(${marks.join(", ")})*` : "")
}

const row = (entry: Catalog.Entry) =>
  `| [${Markdown.literal(entry.title)}](${Markdown.destination(entry.path)}) | ${summaryCell(entry)} |`

/** The index as it stands, and the bytes before and after our table. Bytes, as they may be in any encoding. */
const read = Effect.fnUntraced(function* (wiki: string) {
  const current = Option.getOrElse(yield* WikiFolder.readOwn(wiki, name), () => Buffer.alloc(0))
  const eol = current.includes("\r\n") ? "\r\n" : "\n"
  const [from, to] = [current.indexOf(begin), current.indexOf(end)]
  const refuse = (problem: string) =>
    new InvalidInput({ reason: "input_unreadable", guidance: `${Path.join(wiki, name)} ${problem}.` })

  if (current.includes(0)) return yield* refuse("is not UTF-8 text. Save it as UTF-8")
  if (from === -1 && to === -1) {
    const before = current.length === 0 ? Buffer.from("# Index") : current
    const gap = before.at(-1) === "\n".charCodeAt(0) ? eol : eol + eol
    return { current, eol, before: Buffer.concat([before, Buffer.from(gap)]), after: Buffer.from(eol) }
  }
  if (from === -1 || to < from || current.lastIndexOf(begin) !== from || current.lastIndexOf(end) !== to) {
    return yield* refuse(`must hold ${begin} and then ${end}, once each, around the table. Restore or remove both`)
  }
  return { current, eol, before: current.subarray(0, from), after: current.subarray(to + end.length) }
})

/** Fails now if `write` would have to refuse later, when summaries have been paid for. */
export const check = (wiki: string) => Effect.asVoid(read(wiki))

/** Replaces the index atomically, unless it would stay the same. */
export const write = Effect.fn("IndexPage.write")(function* (wiki: string, entries: ReadonlyArray<Catalog.Entry>) {
  const { current, eol, before, after } = yield* read(wiki)
  const table = [begin, "", "| Page | Summary |", "| --- | --- |", ...entries.map(row), "", end].join(eol)
  const next = Buffer.concat([before, Buffer.from(table), after])
  if (!next.equals(current)) yield* WikiFolder.write(wiki, name, next)
})

/**
 * Rewrites the index in the background each time the returned effect is run. The rest between rewrites grows
 * with the pages, so that their total cost stays a fixed share of the batch's time.
 */
export const keepFresh = Effect.fnUntraced(function* (wiki: string, rows: Effect.Effect<ReadonlyArray<Catalog.Entry>>) {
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
