// Finds where content that was purged from the remote lives on in the checkout, under any name.
import * as Effect from "effect/Effect"
import type { ResourceFailed } from "../../core/Errors.js"
import type * as Checkout from "./Checkout.js"
import * as Trees from "./Trees.js"

export interface Commits {
  readonly head: string
  /** The commits of `head` that the remote once had and has no more, newest first. */
  readonly removed: readonly [string, ...Array<string>]
  /** The remote's commit now. There is none if its branch was deleted. */
  readonly theirs: string | undefined
}

/** A piece of a file: a line of text without its indentation, or the id of the whole file, which may be binary. */
type Piece = readonly [path: string, content: string]

const piecesOf = Effect.fnUntraced(function* (checkout: Checkout.Checkout, commit: string) {
  const plain = ["--no-color", "--no-line-number", "--no-column", "--no-recurse-submodules"]
  const text = (yield* checkout.ask(["grep", ...plain, "-I", "-z", "-e", "", commit, "--"])) ?? ""
  const lines = Array.from(
    text.matchAll(/^\w+:([^\0]*)\0([^\n]*)/gm),
    ([, path = "", line = ""]): Piece => [path, line.trim()],
  )
  const files = yield* Trees.filesOf(checkout, commit)
  const ids = Array.from(
    files,
    ([path, entry = ""]): Piece => [path, entry.slice(entry.lastIndexOf(" ") + 1)],
  )
  return [...lines, ...ids]
})

/** The lines that the commits added, and the ids of the files that they wrote. */
const addedBy = Effect.fnUntraced(function* (
  checkout: Checkout.Checkout,
  commits: ReadonlyArray<string>,
) {
  const flags = ["--stdin", "--root", "-r", "-m", "--raw", "--no-abbrev", "--patch", "--unified=0"]
  const diff = yield* checkout.text(["diff-tree", ...flags], { stdin: `${commits.join("\n")}\n` })
  const found = diff.matchAll(/^(?:\+([^\n]*)|:\d+ \d+ \w+ (\w+))/gm)
  return new Set(Array.from(found, ([, line, id]) => line?.trim() || id))
})

/** The files of `head` that have a line, or a whole content, which a removed commit added and the remote lacks. */
export const filesHolding = Effect.fnUntraced(function* (
  checkout: Checkout.Checkout,
  { head, removed, theirs }: Commits,
): Effect.fn.Return<ReadonlyArray<string>, ResourceFailed> {
  const purged = yield* addedBy(checkout, removed)
  const stillPublished = theirs === undefined ? [] : yield* piecesOf(checkout, theirs)
  for (const [, content] of stillPublished) purged.delete(content)
  const ours = yield* piecesOf(checkout, head)
  return ours.filter(([, content]) => purged.has(content)).map(([path]) => path)
})
