// Reading and making git's trees and commits, without touching the checkout's files or its index.
import * as Effect from "effect/Effect"
import type { ResourceFailed } from "../../core/Errors.js"
import type { Options } from "../../process/Git.js"
import * as Checkout from "./Checkout.js"

/** Each path's `MODE TYPE OBJECT`, as `update-index --index-info` takes it. `undefined` stands for no file. */
export type Files = ReadonlyMap<string, string | undefined>

const byPath = (rows: ReadonlyArray<string>): Files =>
  new Map(rows.map((row) => [row.slice(row.indexOf("\t") + 1), row.slice(0, row.indexOf("\t"))]))

/** The files of a commit. A branch with no commit yet has none. */
export const filesOf = (
  checkout: Checkout.Checkout,
  commit: string | undefined,
): Effect.Effect<Files, ResourceFailed> =>
  commit === undefined
    ? Effect.succeed(new Map())
    : Effect.map(checkout.text(["ls-tree", "-r", "-z", commit]), (output) =>
        byPath(Checkout.fields(output)),
      )

/** The files of the checkout's index. */
export const staged = (checkout: Checkout.Checkout): Effect.Effect<Files, ResourceFailed> =>
  Effect.map(checkout.text(["ls-files", "--stage", "-z"]), (output) =>
    byPath(Checkout.fields(output).map((row) => row.replace(/^(\d+) (\w+) 0/, "$1 blob $2"))),
  )

/** The paths that were added, changed or removed. */
export const differences = (before: Files, after: Files): ReadonlyArray<string> =>
  [...new Set([...before.keys(), ...after.keys()])].filter(
    (path) => before.get(path) !== after.get(path),
  )

/** `files`, with the versions that `other` has of these paths. */
export const withFiles = (files: Files, other: Files, paths: ReadonlyArray<string>): Files =>
  new Map([...files, ...paths.map((path) => [path, other.get(path)] as const)])

/** Writes files into the empty index that `env` names, and gives their tree. */
export const write = Effect.fnUntraced(function* (
  { wiki, text }: Checkout.Checkout,
  files: Files,
  env: NonNullable<Options["env"]>,
): Effect.fn.Return<string, ResourceFailed> {
  const rows = [...files].flatMap(([path, blob]) =>
    blob === undefined ? [] : [`${blob}\t${path}\0`],
  )
  yield* text(["update-index", "-z", "--index-info"], { env, stdin: rows.join("") })
  // git drops one of a file and a folder of the same name without a word.
  if (Checkout.fields(yield* text(["ls-files", "-z"], { env })).length !== rows.length) {
    return yield* Checkout.refuse(
      `In ${wiki}, a file and a folder clash with the remote's. Run git pull there, then retry.`,
    )
  }
  return yield* text(["write-tree"], { env })
})

/** A commit that is on no branch yet. It is signed if the user's commits are. */
export const commit = Effect.fnUntraced(function* (
  { text, ask }: Checkout.Checkout,
  tree: string,
  parents: ReadonlyArray<string>,
  message: string,
): Effect.fn.Return<string, ResourceFailed> {
  const signed = (yield* ask(["config", "--bool", "commit.gpgSign"])) === "true" ? ["-S"] : []
  return yield* text([
    "commit-tree",
    ...signed,
    ...parents.flatMap((parent) => ["-p", parent]),
    "-m",
    message,
    tree,
  ])
})
