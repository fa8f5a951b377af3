// Asks git whether a loop's branch is merged, and what stands in the way if it is not. A loop's own
// word is no proof, because it may end well after a merge has failed.
import { FileSystem } from "@effect/platform/FileSystem"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import { Host } from "../../core/Host.js"
import { Git, splitOnNul } from "../../process/Git.js"
import * as GitQuery from "./GitQuery.js"
import type { Unreadable } from "./Observation.js"

export interface UnmergedBranch {
  /** The checkout in which it is to be merged. */
  readonly folder: string
  readonly name: string
  /** The branch that it is to be merged into, and whether the checkout is on that one. */
  readonly base: string
  readonly isOnBase: boolean
  /** The files in which a merge would conflict. A git before 2.38 cannot tell. */
  readonly conflicts: ReadonlyArray<string> | undefined
}

export interface Branches {
  readonly all: ReadonlyArray<string>
  readonly current: string | undefined
  /** The branches on which finished work usually ends up, the likeliest first. */
  readonly trunks: ReadonlyArray<string>
}

/** The branches to ask about, and those that they may have been merged into. */
export interface Question {
  readonly names: ReadonlyArray<string>
  readonly bases: ReadonlyArray<string>
}

type Services = FileSystem | Git | Host

const heads = "refs/heads/"
const origin = "refs/remotes/origin/"
const usualTrunks = ["main", "master", "trunk", "develop"]

const listRefs = Effect.fnUntraced(function* (folder: string) {
  const format = "--format=%(HEAD)%00%(refname)%00%(symref)"
  const rows = yield* GitQuery.lines(folder, ["for-each-ref", format, heads, origin])
  return rows.map((row) => {
    const [mark, ref = "", target = ""] = row.split("\0")
    return { ref, target, isCurrent: mark === "*" }
  })
})

const toBranches = (refs: Effect.Effect.Success<ReturnType<typeof listRefs>>): Branches => {
  const local = refs.filter(({ ref }) => ref.startsWith(heads))
  const all = local.map(({ ref }) => ref.slice(heads.length))
  const remoteDefault = refs.find(({ ref }) => ref === `${origin}HEAD`)?.target.slice(origin.length)
  return {
    all,
    current: local.find(({ isCurrent }) => isCurrent)?.ref.slice(heads.length),
    trunks: Arr.intersection([remoteDefault ?? "", ...usualTrunks], all),
  }
}

/**
 * Merges in memory. The objects that this makes go to a temporary folder, not to the repository.
 */
const tryMerge = Effect.fnUntraced(
  function* (folder: string, base: string, name: string) {
    const fs = yield* FileSystem
    const git = yield* Git
    const { tmp } = yield* Host
    const query = ["rev-parse", "--path-format=absolute", "--git-path", "objects", `${base}^{tree}`]
    const [objects = "", baseTree] = yield* GitQuery.lines(folder, query)
    const scratch = yield* fs.makeTempDirectoryScoped({
      directory: tmp,
      prefix: "lanekeeper-merge-",
    })
    // The value is a list, in which a path with a colon has to be quoted.
    const alternates = JSON.stringify(objects)
    const env = { GIT_OBJECT_DIRECTORY: scratch, GIT_ALTERNATE_OBJECT_DIRECTORIES: alternates }
    const args = ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", base, name]
    const { stdout } = yield* git.run(folder, args, GitQuery.withDefaults({ env }))
    const [tree, ...conflicts] = splitOnNul(stdout)
    if (tree === undefined) return undefined
    return { conflicts, changesNothing: tree === baseTree && conflicts.length === 0 }
  },
  Effect.scoped,
  Effect.orElseSucceed(() => undefined),
)

/** Gives those of the branches that exist, and whose work no base has, here or on `origin`. */
export const findUnmerged = Effect.fnUntraced(function* (
  folder: string,
  ask: (branches: Branches) => Question,
): Effect.fn.Return<ReadonlyArray<UnmergedBranch>, Unreadable, Services> {
  const refs = yield* listRefs(folder)
  const branches = toBranches(refs)
  const { names, bases } = ask(branches)
  const [base] = bases
  if (base === undefined || !names.some((name) => branches.all.includes(name))) return []

  const refOf = (name: string) => (name === "HEAD" ? name : heads + name)
  const pushed = refs.filter(({ ref }) => bases.some((name) => ref === origin + name))
  const baseRefs = [...bases.map(refOf), ...pushed.map(({ ref }) => ref)]
  const filters = baseRefs.map((ref) => `--no-merged=${ref}`)
  const query = ["for-each-ref", "--format=%(refname)", ...filters, heads]
  const ahead = new Set(yield* GitQuery.lines(folder, query))

  const describe = Effect.fnUntraced(function* (name: string) {
    const merge = yield* tryMerge(folder, refOf(base), refOf(name))
    // After a squash or a rebase, the base has the branch's work without its commits.
    if (merge?.changesNothing) return []
    const isOnBase = base === (branches.current ?? "HEAD")
    return [{ folder, name, base, isOnBase, conflicts: merge?.conflicts }]
  })
  const unmerged = Arr.dedupe(names).filter((name) => ahead.has(refOf(name)))
  return Arr.flatten(yield* Effect.forEach(unmerged, describe, { concurrency: 4 }))
})
