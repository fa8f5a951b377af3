// The joelclaw loops' folders, and what git says about the work in them. Nothing here writes.
// Starting git is most of the cost of a diagnosis, so each git process answers for many worktrees.
import * as Path from "node:path"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Arr from "effect/Array"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Files from "../../core/Files.js"
import { Host } from "../../core/Host.js"
import { Git } from "../../process/Git.js"
import { branchOf } from "../Events.js"
import { LoopId } from "../Fields.js"
import { LoopSettings } from "../LoopSettings.js"
import * as Branches from "./Branches.js"
import * as GitQuery from "./GitQuery.js"
import { groupByKey, type Observation, Unreadable } from "./Observation.js"

/** A loop's folder under the worktree root. It need not exist. */
export interface Folder {
  readonly path: string
  /** The names in the folder. There are none if it does not exist. */
  readonly names: ReadonlyArray<string>
  /** The id of the user who owns the folder, if it exists. */
  readonly owner: number | undefined
  /** The worker's check for a cancel flag creates the folder, so only `.git` shows a worktree. */
  readonly isWorktree: boolean
  readonly cancelled: boolean
  /** The process id of the agent that the worker last started on this machine. */
  readonly pid: number | undefined
}

/** The work in a worktree that its project does not have yet. */
export interface UnmergedWork {
  /** The short hashes and subjects of the newest commits that the project's own HEAD lacks. */
  readonly commits: ReadonlyArray<string>
  /** The number of changed and untracked files. */
  readonly uncommitted: number
}

export interface Worktree {
  readonly folder: Observation<Folder>
  readonly work: Observation<UnmergedWork>
}

/** Whether this is one of the files that the worker keeps in a loop's folder for itself. */
export const isWorkerFile = (name: string): boolean => /^(cancelled|pid|[^/]+\.out)$/.test(name)

const concurrency = 8
const timeout = "10 seconds"
const worktreesPerProcess = 25
const maxCommits = 5

const isLoopId = Schema.is(LoopId)

const listLoopIds = Effect.fnUntraced(function* (root: string) {
  const fs = yield* FileSystem
  const listing = yield* Files.ifPresent(fs.readDirectory(root))
  const names = Option.getOrElse(listing, () => [])
  const holdsLoop = (id: string) =>
    Effect.exists([".git", "cancelled"], (name) =>
      Effect.isSuccess(fs.access(Path.join(root, id, name))),
    )
  return yield* Effect.filter(names.filter(isLoopId), holdsLoop, { concurrency })
}, Effect.timeout(timeout))

const folderUnreadable = (problem: string, cause?: unknown) =>
  new Unreadable({ message: `Its worktree cannot be read (${problem})`, cause })

const readPid = Effect.fnUntraced(function* (folder: string) {
  const fs = yield* FileSystem
  const text = yield* Files.ifPresent(fs.readFileString(Path.join(folder, "pid")))
  return Number(Option.getOrUndefined(text))
})

const readFolder = Effect.fnUntraced(
  function* (root: string, id: string) {
    const fs = yield* FileSystem
    if (!isLoopId(id)) return yield* folderUnreadable("its id is no folder's name")
    const path = Path.join(root, id)
    const isLink = yield* Effect.isSuccess(fs.readLink(path))
    if (isLink) return yield* folderUnreadable(`${path} is a link`)

    const listing = yield* Files.ifPresent(Effect.zip(fs.readDirectory(path), fs.stat(path)))
    const [names = [], info] = Option.getOrUndefined(listing) ?? []
    const pid = names.includes("pid") ? yield* readPid(path) : undefined
    const folder: Folder = {
      path,
      names,
      owner: info && Option.getOrUndefined(info.uid),
      isWorktree: names.includes(".git"),
      cancelled: names.includes("cancelled"),
      pid,
    }
    return folder
  },
  Effect.mapError((error) =>
    error._tag === "Unreadable" ? error : folderUnreadable(Files.describeError(error), error),
  ),
  Effect.timeoutFail({ duration: timeout, onTimeout: () => folderUnreadable("no answer in 10s") }),
)

/** The `.git` folder that a worktree shares with its project. A whole repository has none. */
export const sharedRepositoryOf = Effect.fnUntraced(function* (
  worktree: string,
): Effect.fn.Return<string | undefined, never, FileSystem> {
  const fs = yield* FileSystem
  const text = yield* Effect.orElseSucceed(fs.readFileString(Path.join(worktree, ".git")), () => "")
  const repository = /^gitdir: (.+)\/worktrees\/[^/]+$/.exec(text.trim())?.[1]
  return repository && Path.resolve(worktree, repository)
})

interface GitStatus {
  /** There is no HEAD before the first commit. */
  readonly head: string | undefined
  readonly uncommitted: number
}

const statusArgs = ["status", "--porcelain=v2", "--branch", "--untracked-files=all"]

const parseStatus = (text: string): GitStatus => {
  const lines = text.split("\n")
  const changed = lines.filter((line) => /^[12u] /.test(line))
  const untracked = lines.filter((line) => line.startsWith("?") && !isWorkerFile(line.slice(2)))
  const head = /^# branch\.oid (\w+)/.exec(text)?.[1]
  return { head, uncommitted: changed.length + untracked.length }
}

/** Gives the status of each worktree, in their order, from one git process where it can. */
const readStatuses = Effect.fnUntraced(function* (
  paths: ReadonlyArray<string>,
): Effect.fn.Return<ReadonlyArray<Observation<GitStatus>>, never, Git> {
  const pathList = paths.flatMap((path) => ["-c", `lanekeeper.loop=${path}`])
  const args = [...pathList, "for-each-repo", "--config=lanekeeper.loop", "--", ...statusArgs]
  const output = yield* Effect.option(GitQuery.text("/", args))
  const texts = Option.isSome(output) ? output.value.split(/^(?=# branch\.oid )/m) : []
  if (texts.length === paths.length) return texts.map((text) => Either.right(parseStatus(text)))

  // `for-each-repo` stops at the first failure, so we ask each worktree alone to learn whose it is.
  const readAlone = (path: string) =>
    GitQuery.text(path, statusArgs).pipe(Effect.map(parseStatus), Effect.either)
  return yield* Effect.forEach(paths, readAlone, { concurrency })
})

/** The commits that a project's own HEAD lacks, by their full hash. */
type UnmergedCommits = ReadonlyMap<string, { parent: string | undefined; title: string }>

const readUnmergedCommits = Effect.fnUntraced(function* (
  repository: string,
  heads: ReadonlyArray<string>,
): Effect.fn.Return<UnmergedCommits, Unreadable, Git> {
  const args = ["log", "--ignore-missing", "--stdin", "--format=%H %P%x00%h %s"]
  const stdin = [...heads, "^HEAD", ""].join("\n")
  const log = yield* GitQuery.text(repository, args, { stdin, env: { GIT_DIR: repository } })
  const entries = log.split("\n").map((line) => {
    const [hashes = "", title = ""] = line.split("\0")
    const [hash = "", parent] = hashes.split(" ")
    return [hash, { parent, title }] as const
  })
  return new Map(entries)
})

/** Follows the first parents from `head`, for as long as they are unmerged. */
const newestTitles = (commits: UnmergedCommits, head: string | undefined) => {
  const titles: Array<string> = []
  let hash = head
  while (hash && titles.length < maxCommits) {
    const commit = commits.get(hash)
    if (commit === undefined) break
    titles.push(commit.title)
    hash = commit.parent
  }
  return titles
}

/** Gives the unmerged work of each worktree, by its path. */
const readWork = Effect.fnUntraced(function* (paths: ReadonlyArray<string>) {
  const batches = Arr.chunksOf(paths, worktreesPerProcess)
  const statuses = yield* Effect.forEach(batches, readStatuses, { concurrency })
  const repositories = yield* Effect.forEach(paths, sharedRepositoryOf, { concurrency })
  const worktrees = Arr.zip(repositories, statuses.flat())

  const headsByRepository = groupByKey(
    worktrees.flatMap(([repository, status]) => {
      const head = Either.getOrUndefined(status)?.head
      return head ? [[repository, head] as const] : []
    }),
  )
  const logs = yield* Effect.forEach(
    headsByRepository,
    ([repository, heads]) => Effect.either(readUnmergedCommits(repository, heads)),
    { concurrency },
  )
  const logByRepository = new Map(Arr.zip(headsByRepository.keys(), logs))

  const noCommits: Observation<UnmergedCommits> = Either.right(new Map())
  const work = worktrees.map(([repository = "", status]): Observation<UnmergedWork> => {
    const log = logByRepository.get(repository) ?? noCommits
    return Either.zipWith(status, log, ({ head, uncommitted }, commits) => ({
      commits: newestTitles(commits, head),
      uncommitted,
    }))
  })
  return new Map(Arr.zip(paths, work))
})

const noWork: Observation<UnmergedWork> = Either.right({ commits: [], uncommitted: 0 })

const readWorktrees = Effect.fnUntraced(function* (
  root: string,
  ids: ReadonlyArray<string>,
): Effect.fn.Return<ReadonlyArray<Worktree>, never, FileSystem | Git> {
  const folders = yield* Effect.forEach(ids, (id) => Effect.either(readFolder(root, id)), {
    concurrency,
  })
  const checkedOut = Arr.getRights(folders).filter(({ isWorktree }) => isWorktree)
  const workByPath = yield* readWork(checkedOut.map(({ path }) => path))
  return folders.map((folder) => {
    const work = Either.isRight(folder) ? workByPath.get(folder.right.path) : undefined
    return { folder, work: work ?? noWork }
  })
})

/** The worker merges into whichever branch its project has checked out. */
const findUnmerged = (project: string, ids: ReadonlyArray<string>) =>
  Branches.findUnmerged(project, ({ current = "HEAD", trunks }) => ({
    names: ids.map(branchOf),
    bases: current.startsWith(branchOf("")) && trunks.length > 0 ? trunks : [current, ...trunks],
  }))

interface WorktreeReader {
  /** The folder that holds the worktrees, with its symbolic links resolved. */
  readonly root: string
  /** The ids of the loops that have a worktree or a cancel flag, both of which outlast a PRD. */
  readonly loopIds: Effect.Effect<ReadonlyArray<string>>
  /** Reads the worktree of each loop, in the order of `ids`. */
  readonly read: (ids: ReadonlyArray<string>) => Effect.Effect<ReadonlyArray<Worktree>>
  /** Gives the unmerged branches among those of these loops of one project. */
  readonly findUnmerged: (
    project: string,
    ids: ReadonlyArray<string>,
  ) => Effect.Effect<Observation<ReadonlyArray<Branches.UnmergedBranch>>>
}

type Services = FileSystem | Git | Host

const makeReader = Effect.gen(function* () {
  const fs = yield* FileSystem
  const { worktreeRoot } = yield* LoopSettings
  const services = Context.pick(FileSystem, Git, Host)(yield* Effect.context<Services>())
  // The kernel reports the working folders of processes with their links resolved.
  const root = yield* Effect.orElseSucceed(fs.realPath(worktreeRoot), () => worktreeRoot)

  const warnAndListNone = (cause: unknown) =>
    Effect.as(Effect.logWarning(`Cannot list ${root}: ${Files.describeError(cause)}.`), [])

  return {
    root,
    loopIds: listLoopIds(root).pipe(Effect.catchAll(warnAndListNone), Effect.provide(services)),
    read: (ids: ReadonlyArray<string>) => Effect.provide(readWorktrees(root, ids), services),
    findUnmerged: (project: string, ids: ReadonlyArray<string>) =>
      findUnmerged(project, ids).pipe(Effect.either, Effect.provide(services)),
  }
})

export class Worktrees extends Context.Tag("lanekeeper/Worktrees")<Worktrees, WorktreeReader>() {
  static readonly layer: Layer.Layer<Worktrees, never, Services | LoopSettings> = Layer.effect(
    Worktrees,
    makeReader,
  )
}
