// Commits our own files, whichever run wrote them, and nothing else.
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Catalog from "../Catalog.js"
import * as Chunks from "../Chunks.js"
import * as Copies from "../Copies.js"
import * as IndexPage from "../IndexPage.js"
import type { Records } from "../Records.js"
import * as WikiFolder from "../WikiFolder.js"
import * as Checkout from "./Checkout.js"

const isOurs = ({ entries, deleted }: Records, path: string, found: WikiFolder.Found): boolean => {
  if (typeof found === "string") return found === "absent" && deleted.has(path)
  if (path === IndexPage.name)
    return Option.exists(Either.getRight(IndexPage.split(found)), ({ table }) => table.length > 0)
  const entry = entries.get(path)
  return entry ? Copies.recognise(found, entry) !== undefined : path === Catalog.file
}

/** Those of the paths at which the wiki holds what we wrote, or lacks what we deleted. */
export const oursAmong = Effect.fnUntraced(function* (wiki: string, paths: ReadonlyArray<string>) {
  if (paths.length === 0) return []
  const records = yield* Catalog.read(wiki)
  const known = paths.filter(
    (path) =>
      records.entries.has(path) ||
      records.deleted.has(path) ||
      [IndexPage.name, Catalog.file].includes(path),
  )
  return yield* Chunks.flatMap(known, (chunk) =>
    Effect.filter(chunk, (path) =>
      Effect.map(WikiFolder.look(wiki, path), (found) => isOurs(records, path, found)),
    ),
  )
})

export interface Committed {
  /** False when none of our files had changed. */
  readonly made: boolean
  /** Our files that a `.gitignore` keeps out. */
  readonly ignored: ReadonlyArray<string>
}

export const run = Effect.fn("Commit.run")(function* (
  checkout: Checkout.Checkout,
  message: string,
) {
  const { wiki, text, ask } = checkout
  const status = Checkout.fields(
    yield* text([
      "status",
      "--porcelain",
      "-z",
      "--untracked-files=all",
      "--ignored",
      "--no-renames",
    ]),
  )
  const listed = (ignored: boolean) =>
    oursAmong(
      wiki,
      status.filter((line) => line.startsWith("!!") === ignored).map((line) => line.slice(3)),
    )
  const [paths, ignored] = [yield* listed(false), yield* listed(true)]
  if (paths.length === 0) return { made: false, ignored } satisfies Committed

  const { env } = yield* Checkout.scratch(checkout)
  // Not `commit --only`, whose time grows with the square of the paths.
  const stage = ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"]
  const stdin = paths.map((path) => `${path}\0`).join("")
  // The real index first, so that it agrees with the commit however we end.
  yield* text(stage, { stdin })
  yield* text(["read-tree", (yield* Checkout.head(checkout)) ?? "--empty"], { env })
  yield* text(stage, { stdin, env })
  // What differed may have been only the index, or line endings that git evens out.
  const made = (yield* ask(["diff", "--cached", "--quiet", "--no-ext-diff"], { env })) === undefined
  if (made)
    yield* text(["commit", "--quiet", "--cleanup=whitespace", "--file=-"], { stdin: message, env })
  return { made, ignored } satisfies Committed
}, Effect.scoped)
