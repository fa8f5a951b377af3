// What has lately changed in a loop's folder: its files, and its commits if it has git. Either
// alone would raise false alarms, because some agents commit each step and others commit nothing.
import * as Path from "node:path"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Files from "../../core/Files.js"
import { Host } from "../../core/Host.js"
import { type Git, splitOnNul } from "../../process/Git.js"
import * as FolderSnapshot from "../../runner/FolderSnapshot.js"
import * as GitQuery from "./GitQuery.js"
import { Unreadable } from "./Observation.js"

export interface Change {
  /** A noun phrase, such as `a change to src/app.ts`. */
  readonly what: string
  readonly at: number
}

export interface Changes {
  /** The newest change of any kind, which shows that something is alive. */
  readonly last: Change | undefined
  /** The newest change to the work itself. A loop writes its notes even when it gets nowhere. */
  readonly lastWork: Change | undefined
  /** This differs between two readings if the work has advanced. */
  readonly digest: string
  /** The short hashes and subjects of the newest commits. */
  readonly commits: ReadonlyArray<string>
}

export interface Options {
  /** The absolute paths of the loop's own notes, besides those with the usual names. */
  readonly notes: ReadonlyArray<string>
  /** The folders that processes work in. They are read even if git ignores them. */
  readonly busyFolders: ReadonlyArray<string>
  /** The loop's branch, on which its agents may commit in another worktree. */
  readonly branch?: string | undefined
}

export const newest = (changes: ReadonlyArray<Change | undefined>): Change | undefined =>
  changes.reduce((a, b) => (b !== undefined && (a === undefined || b.at > a.at) ? b : a), undefined)

/** A dotfile is a loop's own state, unless its name is that of a tool's settings. */
const usualNote =
  /(?:^|\/)(?:\.[\w-]+(?<!rc|ignore|config|attributes)|(?:progress|status|activity)\.(?:txt|md|json)|[^/]+\.(?:log|out|pid))$|^\.ralphy?\/|^logs\/.*\.(?:txt|md|jsonl?)$/i

const commitsRead = 20
const filesHashed = 20
const maxHashedBytes = 1024 * 1024

/** A time that lies further ahead than this is a wrong clock's, and would never grow old. */
const clockSkewMillis = 60_000

const readCommits = Effect.fnUntraced(function* (folder: string, branch: string | undefined) {
  const tips = ["HEAD", ...(branch === undefined ? [] : [`refs/heads/${branch}`])]
  // Without --date-order, a commit can be listed before its children of the same second.
  const options = ["--date-order", "--ignore-missing", "--name-only", "--format=%x00%ct %h %s"]
  const log = yield* GitQuery.text(folder, ["log", `-${commitsRead}`, ...options, ...tips, "--"])
  const [, ...entries] = log.split("\0")
  return entries.map((entry) => {
    const [heading = "", ...paths] = entry.split("\n").filter((line) => line !== "")
    const [seconds, hash, ...subject] = heading.split(" ")
    const title = [hash, ...subject].join(" ")
    return { what: `the commit ${hash}`, at: Number(seconds) * 1000, title, paths }
  })
})

const listIgnored = (folder: string) =>
  GitQuery.text(folder, "ls-files -z --others --ignored --exclude-standard --directory".split(" "))

const readFiles = Effect.fnUntraced(function* (
  folder: string,
  ignored: ReadonlySet<string>,
  busyFolders: ReadonlyArray<string>,
) {
  const host = yield* Host
  const isBusy = (path: string) =>
    busyFolders.some((busy) => Files.isInside(Path.join(folder, path), busy))
  const isSkipped = (path: string) =>
    [".git", "node_modules"].includes(Path.basename(path)) ||
    (ignored.has(`${path}/`) && !isBusy(path))

  const entries = yield* FolderSnapshot.describe(isSkipped, (info) => ({
    at: Number(info.mtimeMs),
    isHashed: info.isFile() && info.size <= maxHashedBytes,
  })).pipe(Effect.provideService(Host, { ...host, cwd: folder }))
  if (Option.isNone(entries)) {
    const message = `${folder} has over ${FolderSnapshot.maxEntries} files that git does not ignore`
    return yield* new Unreadable({ message })
  }
  return Array.from(entries.value, ([path, file]) => ({
    ...file,
    path,
    what: `a change to ${path}`,
  }))
    .filter(({ path }) => !path.endsWith("/"))
    .sort((a, b) => b.at - a.at)
})

/** `folder` must have no symbolic link in it. */
export const read = Effect.fnUntraced(function* (
  folder: string,
  { notes, busyFolders, branch }: Options,
): Effect.fn.Return<Changes, Unreadable, FileSystem | Git | Host> {
  const fs = yield* FileSystem
  // The files alone tell enough where git is missing or refuses the repository.
  const hasGit = yield* GitQuery.isInRepository(folder)
  const [ignoredList, allCommits] = yield* Effect.all(
    [listIgnored(folder), readCommits(folder, branch)],
    {
      concurrency: 2,
    },
  ).pipe(
    Effect.when(() => hasGit),
    Effect.flatten,
    Effect.orElseSucceed(() => ["", []] as const),
  )
  const ignored = new Set(splitOnNul(ignoredList))
  const allFiles = yield* readFiles(folder, ignored, busyFolders)

  const now = yield* Clock.currentTimeMillis
  const isPast = ({ at }: Change) => at <= now + clockSkewMillis
  const files = allFiles.filter(isPast)
  const commits = allCommits.filter(isPast)

  const noteNames = notes.map((path) => Path.basename(path))
  const isWork = (path: string) =>
    !usualNote.test(path) && !ignored.has(path) && !noteNames.includes(Path.basename(path))
  const workFiles = files.filter(({ path }) => isWork(path))
  const workCommit = commits.find(({ paths }) => paths.length === 0 || paths.some(isWork))

  // An agent that repeats a task writes the same content again, which is no advance.
  const hashes = yield* Effect.forEach(workFiles.slice(0, filesHashed), ({ path, at, isHashed }) =>
    fs.readFile(Path.join(folder, path)).pipe(
      Effect.when(() => isHashed),
      Effect.flatten,
      Effect.match({ onSuccess: Files.sha256, onFailure: () => at }),
      Effect.map((content) => `${path} ${content}`),
    ),
  )
  return {
    last: newest([files[0], commits[0]]),
    lastWork: newest([workFiles[0], workCommit]),
    digest: Files.sha256(
      JSON.stringify([
        workFiles.length,
        hashes.sort(),
        commits.find(({ paths }) => paths.some(isWork))?.what,
      ]),
    ),
    commits: commits.slice(0, 5).map(({ title }) => title),
  }
})
