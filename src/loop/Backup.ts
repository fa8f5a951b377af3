// Keeps a loop's work on a branch before its worktree is deleted, and then takes the worktree out of git.
import * as Path from "node:path"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { ResourceFailed } from "../core/Errors.js"
import * as Files from "../core/Files.js"
import type { Environment } from "../core/Host.js"
import { Git } from "../process/Git.js"
import type { Folder } from "./Snapshot.js"
import * as Work from "./Work.js"

const author = { name: "lanekeeper", email: "lanekeeper@localhost" }
const identity = {
  ...{ GIT_AUTHOR_NAME: author.name, GIT_AUTHOR_EMAIL: author.email },
  ...{ GIT_COMMITTER_NAME: author.name, GIT_COMMITTER_EMAIL: author.email },
}

const cannotKeep = (folder: Folder, why: string) =>
  new ResourceFailed({
    reason: "git_failed",
    guidance: `No backup can hold the work in ${folder.path}: ${why}. Nothing was deleted. Move it away, then run this again.`,
  })

const gitIn = (folder: string, env: Environment) =>
  Effect.map(Git, (git) => {
    const options = { env: { ...Work.gitEnv, ...identity, ...env } }
    return {
      text: (...args: ReadonlyArray<string>) =>
        Effect.map(git.text(folder, args, options), (text) => text.trim()),
      succeeds: (...args: ReadonlyArray<string>) =>
        Effect.map(git.run(folder, args, options), ({ code }) => code === 0),
    }
  })

/** A commit of the worktree as it stands, made through a copy of the index. `tips` are its parents besides HEAD. */
const commitAll = Effect.fnUntraced(function* (folder: Folder, tips: ReadonlyArray<string>) {
  const fs = yield* FileSystem
  const own = yield* (yield* gitIn(folder.path, {})).text("rev-parse", "--absolute-git-dir")
  const index = Path.join(own, "lanekeeper-index")
  // Dated long ago, so that git compares contents, and misses no edit made in the second of its last commit.
  const copied = Files.ifPresent(
    Effect.zipRight(fs.copyFile(Path.join(own, "index"), index), fs.utimes(index, 1, 1)),
  )
  yield* Effect.mapError(copied, (cause) => cannotKeep(folder, Files.describe(cause)))
  const git = yield* gitIn(folder.path, { GIT_INDEX_FILE: index })
  yield* git.text("add", "--all")
  yield* git.text("reset", "--quiet", "HEAD", "--", "cancelled", "pid")
  const changes = yield* git.text("diff-index", "--raw", "--ignore-submodules=none", "HEAD")
  const nested = /^:\d+ 160000 .*\t(.*)/m.exec(changes)?.[1]
  if (nested !== undefined) return yield* cannotKeep(folder, `${nested} is a repository of its own`)
  const head = yield* git.text("rev-parse", "HEAD")
  const parents = [...new Set([head, ...tips])]
  if (changes === "" && parents.length === 1) return head
  const tree = yield* git.text("write-tree")
  const message = "Keep the loop's uncommitted work"
  return yield* git.text(
    "commit-tree",
    "--no-gpg-sign",
    "-m",
    message,
    ...parents.flatMap((id) => ["-p", id]),
    tree,
  )
})

/** The `.git` folder of the loop's project: by its worktree, else by where the project is said to be. */
const repositoryOf = Effect.fnUntraced(function* (folder: Folder, project: string | undefined) {
  if (folder.isWorktree) {
    return (
      (yield* Work.repositoryOf(folder.path)) ??
      (yield* cannotKeep(folder, "it is a repository of its own"))
    )
  }
  if (project === undefined) return undefined
  const found = (yield* gitIn(project, {})).text(
    "rev-parse",
    "--path-format=absolute",
    "--git-common-dir",
  )
  return yield* Effect.orElseSucceed(found, () => undefined)
})

export interface Kept {
  /** `null` when the project's HEAD has all of the work already. */
  readonly branch: string | null
  /** Deletes git's record of the worktree, and the loop's branch. */
  readonly forget: Effect.Effect<void, ResourceFailed>
}

export const keep = Effect.fnUntraced(function* (
  id: string,
  folder: Folder,
  project: string | undefined,
) {
  const repository = yield* repositoryOf(folder, project)
  if (repository === undefined) return { branch: null, forget: Effect.void } satisfies Kept
  const git = yield* gitIn(repository, { GIT_DIR: repository })
  const own = `agent-loop/${id}`
  const tips =
    (yield* git.text("for-each-ref", "--format=%(objectname)", `refs/heads/${own}`)).match(
      /\w+/g,
    ) ?? []
  const work = folder.isWorktree ? yield* commitAll(folder, tips) : tips[0]

  const time = new Date(yield* Clock.currentTimeMillis).toISOString().replace(/[-:.]/g, "")
  const isNew =
    work !== undefined && !(yield* git.succeeds("merge-base", "--is-ancestor", work, "HEAD"))
  const branch = isNew ? `agent-loop-backup/${id}/${time}` : null
  if (branch && work) yield* git.text("branch", branch, work)
  const forget = Effect.zipRight(
    git.succeeds("worktree", "remove", "--force", "--force", folder.path),
    Effect.forEach(tips, () => git.text("branch", "-D", own), { discard: true }),
  )
  return { branch, forget } satisfies Kept
})
