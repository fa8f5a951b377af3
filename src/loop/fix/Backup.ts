// Saves a loop's unmerged work on a backup branch, before its worktree is deleted.
import * as Path from "node:path"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { ResourceFailed } from "../../core/Errors.js"
import * as Files from "../../core/Files.js"
import type { Environment } from "../../core/Host.js"
import { Git } from "../../process/Git.js"
import { branchOf } from "../Events.js"
import { gitEnv } from "../observe/GitQuery.js"
import { type Folder, sharedRepositoryOf } from "../observe/Worktrees.js"

export interface Backup {
  /** This is null if the project's HEAD has all of the work already. */
  readonly branch: string | null
  /** Deletes git's record of the worktree, and the loop's own branch. */
  readonly removeFromGit: Effect.Effect<void, ResourceFailed>
}

const identity = {
  GIT_AUTHOR_NAME: "lanekeeper",
  GIT_AUTHOR_EMAIL: "lanekeeper@localhost",
  GIT_COMMITTER_NAME: "lanekeeper",
  GIT_COMMITTER_EMAIL: "lanekeeper@localhost",
}

const cannotBackUp = (folder: Folder, problem: string, cause?: unknown) =>
  new ResourceFailed({
    reason: "git_failed",
    guidance: `No backup can hold the work in ${folder.path}: ${problem}. Nothing was deleted. Move it away, then run this again.`,
    cause,
  })

/** git, bound to one folder and environment. */
interface BoundGit {
  /** Gives git's trimmed output, and fails for any exit code but 0. */
  readonly text: (...args: ReadonlyArray<string>) => Effect.Effect<string, ResourceFailed>
  readonly succeeds: (...args: ReadonlyArray<string>) => Effect.Effect<boolean, ResourceFailed>
}

const gitIn = Effect.fnUntraced(function* (
  folder: string,
  env: Environment = {},
): Effect.fn.Return<BoundGit, never, Git> {
  const git = yield* Git
  const options = { env: { ...gitEnv, ...identity, ...env } }
  return {
    text: (...args) => Effect.map(git.text(folder, args, options), (text) => text.trim()),
    succeeds: (...args) => Effect.map(git.run(folder, args, options), ({ code }) => code === 0),
  }
})

/** Copies the worktree's index, so that we can stage files without changing it. */
const copyIndex = Effect.fnUntraced(function* (folder: Folder) {
  const fs = yield* FileSystem
  const git = yield* gitIn(folder.path)
  const gitFolder = yield* git.text("rev-parse", "--absolute-git-dir")
  const copy = Path.join(gitFolder, "lanekeeper-index")
  yield* fs.copyFile(Path.join(gitFolder, "index"), copy).pipe(
    // An old date makes git compare the files' contents. Otherwise it could miss an edit that was
    // made in the same second as the last commit.
    Effect.zipRight(fs.utimes(copy, 1, 1)),
    Files.ifPresent,
    Effect.mapError((cause) => cannotBackUp(folder, Files.describeError(cause), cause)),
  )
  return copy
})

/** Gives a commit that holds the worktree as it stands, and descends from HEAD and `branchTips`. */
const commitWorktree = Effect.fnUntraced(function* (
  folder: Folder,
  branchTips: ReadonlyArray<string>,
) {
  const index = yield* copyIndex(folder)
  const git = yield* gitIn(folder.path, { GIT_INDEX_FILE: index })
  yield* git.text("add", "--all")
  yield* git.text("reset", "--quiet", "HEAD", "--", "cancelled", "pid")

  // Mode 160000 is a nested repository, of which a commit holds only a hash and no files.
  const changes = yield* git.text("diff-index", "--raw", "--ignore-submodules=none", "HEAD")
  const nested = /^:\d+ 160000 .*\t(.*)/m.exec(changes)?.[1]
  if (nested !== undefined) {
    return yield* cannotBackUp(folder, `${nested} is a repository of its own`)
  }

  const head = yield* git.text("rev-parse", "HEAD")
  const parents = [...new Set([head, ...branchTips])]
  if (changes === "" && parents.length === 1) return head

  const tree = yield* git.text("write-tree")
  const message = "Keep the loop's uncommitted work"
  const parentArgs = parents.flatMap((parent) => ["-p", parent])
  return yield* git.text("commit-tree", "--no-gpg-sign", "-m", message, ...parentArgs, tree)
})

/** Finds the project's `.git` folder through the loop's worktree, or else through `project`. */
const findRepository = Effect.fnUntraced(function* (folder: Folder, project: string | undefined) {
  if (folder.isWorktree) {
    const shared = yield* sharedRepositoryOf(folder.path)
    if (shared === undefined) return yield* cannotBackUp(folder, "it is a repository of its own")
    return shared
  }
  if (project === undefined) return undefined
  const git = yield* gitIn(project)
  return yield* git
    .text("rev-parse", "--path-format=absolute", "--git-common-dir")
    .pipe(Effect.orElseSucceed(() => undefined))
})

/** Gives the name of a new branch at `commit`, or null if the project's HEAD has that commit. */
const branchIfUnmerged = Effect.fnUntraced(function* (git: BoundGit, id: string, commit: string) {
  const now = yield* Clock.currentTimeMillis
  const isMerged = yield* git.succeeds("merge-base", "--is-ancestor", commit, "HEAD")
  if (isMerged) return null
  const time = new Date(now).toISOString().replace(/[-:.]/g, "")
  const branch = `agent-loop-backup/${id}/${time}`
  yield* git.text("branch", branch, commit)
  return branch
})

/** Backs up the commits and the uncommitted files of the loop `id`. It deletes nothing. */
export const create = Effect.fnUntraced(function* (
  id: string,
  folder: Folder,
  project: string | undefined,
): Effect.fn.Return<Backup, ResourceFailed, FileSystem | Git> {
  const repository = yield* findRepository(folder, project)
  if (repository === undefined) return { branch: null, removeFromGit: Effect.void }
  const git = yield* gitIn(repository, { GIT_DIR: repository })

  const loopBranch = branchOf(id)
  const refs = yield* git.text("for-each-ref", "--format=%(objectname)", `refs/heads/${loopBranch}`)
  const branchTips = refs.match(/\w+/g) ?? []
  const commit = folder.isWorktree ? yield* commitWorktree(folder, branchTips) : branchTips[0]
  const branch = commit === undefined ? null : yield* branchIfUnmerged(git, id, commit)

  const removeFromGit = Effect.gen(function* () {
    yield* git.succeeds("worktree", "remove", "--force", "--force", folder.path)
    if (branchTips.length > 0) yield* git.text("branch", "-D", loopBranch)
  })
  return { branch, removeFromGit }
})
