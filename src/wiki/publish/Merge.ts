// The tree that joins the remote's work with ours. It is built in an index of its own, so that the checkout is never
// left in the middle of a merge.
import * as Path from "node:path"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Record from "effect/Record"
import * as Catalog from "../Catalog.js"
import * as IndexPage from "../IndexPage.js"
import * as WikiFolder from "../WikiFolder.js"
import * as Blend from "./Blend.js"
import * as Checkout from "./Checkout.js"
import * as Commit from "./Commit.js"
import * as Trees from "./Trees.js"

const isFile = (blob: string | undefined): blob is string => blob?.startsWith("100") === true

export const tree = Effect.fn("Merge.tree")(function* (
  checkout: Checkout.Checkout,
  commits: Blend.Sides<string | undefined>,
) {
  const { wiki, text } = checkout
  const fs = yield* FileSystem
  const { folder, env } = yield* Checkout.scratch(checkout)
  const files = yield* Effect.all(Record.map(commits, (commit) => Trees.filesOf(checkout, commit)))
  const { base, ours, theirs } = files
  const taken = new Set(Trees.differences(base, theirs))
  const differs = (path: string) => ours.get(path) !== theirs.get(path)
  const clashes = [...taken].filter((path) => differs(path) && ours.get(path) !== base.get(path))
  const own = new Set(
    yield* Commit.oursAmong(wiki, commits.base === undefined ? [...ours.keys()] : clashes),
  )
  if (commits.base === undefined && own.size < ours.size) {
    return yield* Checkout.refuse(
      `${wiki} and its remote have no commit in common. Check the remote, or merge by hand.`,
    )
  }

  // Through a file, as git's output is read as UTF-8 and people's files may be in any encoding.
  const content = Effect.fnUntraced(function* (blob: string | undefined) {
    if (!isFile(blob)) return Buffer.alloc(0)
    const name = "side"
    const side = { GIT_INDEX_FILE: Path.join(folder, "side-index") }
    yield* text(["update-index", "--index-info"], { env: side, stdin: `${blob}\t${name}\n` })
    yield* text(["checkout-index", "--force", `--prefix=${folder}/`, name], { env: side })
    return Buffer.from(
      yield* Effect.mapError(fs.readFile(Path.join(folder, name)), WikiFolder.writeFailed(folder)),
    )
  })
  const store = Effect.fnUntraced(function* (path: string, bytes: Buffer) {
    const file = Path.join(folder, "merged")
    yield* Effect.mapError(fs.writeFile(file, bytes), WikiFolder.writeFailed(folder))
    const mode = [theirs.get(path), ours.get(path)].find(isFile)?.slice(0, 6)
    return `${mode} blob ${yield* text(["hash-object", "-w", `--path=${path}`, file])}`
  })
  const resolve = Effect.fnUntraced(function* (path: string) {
    const sides = Effect.all(Record.map(files, (side) => content(side.get(path))))
    if (path === Catalog.file)
      return yield* store(path, yield* Blend.record(wiki, yield* sides, taken))
    // Our copy can be made again, so their edit wins, and the sync reports it.
    if (own.has(path) && (path !== IndexPage.name || !isFile(theirs.get(path))))
      return theirs.get(path)
    const blend = path === IndexPage.name ? Blend.index : Blend.lines
    const both = isFile(ours.get(path)) && isFile(theirs.get(path))
    const blended = both ? yield* blend(checkout, folder, yield* sides) : Option.none()
    if (Option.isSome(blended)) return yield* store(path, blended.value)
    if (own.has(path)) return theirs.get(path)
    return yield* Checkout.refuse(
      `In ${wiki}, someone's commit and the remote both changed ${path}. Run git pull there and settle it, then retry.`,
    )
  })

  // The record follows the files that we give up, and a careless edit of it must not cost the summaries.
  const record =
    isFile(ours.get(Catalog.file)) &&
    differs(Catalog.file) &&
    (taken.has(Catalog.file) || clashes.length > 0)
  const merged = new Map<string, string | undefined>(ours)
  for (const path of taken) merged.set(path, theirs.get(path))
  for (const path of new Set(record ? [...clashes, Catalog.file] : clashes))
    merged.set(path, yield* resolve(path))

  return yield* Trees.write(checkout, merged, env)
}, Effect.scoped)
