// What git says of the work in worktrees. Starting git is most of a diagnosis's cost, so one start serves many.
import * as Path from "node:path"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import { Git, type Options } from "../process/Git.js"
import * as Group from "./Group.js"
import type { Seen, Work } from "./Snapshot.js"

/** Set for our git, which works in the worktree and must not be taken for its agent. */
export const onlooker = "LANEKEEPER_ONLOOKER"

// Without optional locks, our `status` never holds the index against a live agent's `commit`.
export const gitEnv = { [onlooker]: "1", GIT_OPTIONAL_LOCKS: "0" }

/** The files that the worker keeps in a loop's folder. */
export const isBookkeeping = (name: string): boolean => /^(cancelled|pid|[^/]+\.out)$/.test(name)

const concurrency = 8

/** The `.git` folder that a worktree shares with its project. `undefined` for a repository of its own. */
export const repositoryOf = Effect.fnUntraced(function* (path: string) {
  const text = yield* Effect.option((yield* FileSystem).readFileString(Path.join(path, ".git")))
  const own = /^gitdir: (.+)\/worktrees\/[^/]+$/.exec(Option.getOrElse(text, () => "").trim())?.[1]
  return own && Path.resolve(path, own)
})

const ask = (path: string, args: ReadonlyArray<string>, options: Options = {}) =>
  Effect.mapError(
    Effect.flatMap(Git, (git) =>
      git.text(path, args, {
        ...options,
        env: { ...gitEnv, ...options.env },
        timeout: "10 seconds",
      }),
    ),
    ({ guidance }) => guidance.replace(/\.+$/, ""),
  )

const status = ["status", "--porcelain=v2", "--branch", "--untracked-files=all"]

const headIn = (text: string) => /^# branch\.oid (\w+)/.exec(text)?.[1]

const countChanges = (text: string) =>
  text
    .split("\n")
    .filter((line) => /^[12u] /.test(line) || (line[0] === "?" && !isBookkeeping(line.slice(2))))
    .length

/** The status of each. `for-each-repo` stops at a failure, and then each is asked alone, to tell whose it was. */
const statuses = (paths: ReadonlyArray<string>) =>
  ask("/", [
    ...paths.flatMap((path) => ["-c", `lanekeeper.loop=${path}`]),
    "for-each-repo",
    "--config=lanekeeper.loop",
    "--",
    ...status,
  ]).pipe(
    Effect.map((text) => text.split(/^(?=# branch\.oid )/m).map(Either.right)),
    Effect.filterOrFail((texts) => texts.length === paths.length),
    Effect.orElse(() =>
      Effect.forEach(paths, (path) => Effect.either(ask(path, status)), { concurrency }),
    ),
  )

/** Gives a function from one of `heads` to its newest commits that the project's own HEAD lacks. */
const unmerged = Effect.fnUntraced(function* (repository: string, heads: ReadonlyArray<string>) {
  const log = yield* ask(
    repository,
    ["log", "--ignore-missing", "--stdin", "--format=%H %P%x00%h %s"],
    {
      stdin: [...heads, "^HEAD", ""].join("\n"),
      env: { GIT_DIR: repository },
    },
  )
  const commits = new Map(
    log.split("\n").map((line) => {
      const [ids = "", title = ""] = line.split("\0")
      const [id, parent] = ids.split(" ")
      return [id, { parent, title }]
    }),
  )
  const newest = (id: string | undefined, count = 5): ReadonlyArray<string> => {
    const commit = id && count > 0 ? commits.get(id) : undefined
    return commit === undefined ? [] : [commit.title, ...newest(commit.parent, count - 1)]
  }
  return newest
}, Effect.either)

/** By path. */
export const inEach = Effect.fnUntraced(function* (paths: ReadonlyArray<string>) {
  const texts = (yield* Effect.forEach(Arr.chunksOf(paths, 25), statuses, { concurrency })).flat()
  const repositories = yield* Effect.forEach(paths, repositoryOf, { concurrency })
  const heads = texts.map((text) => headIn(Either.getOrElse(text, () => "")))
  const projects = Group.byKey(
    heads.flatMap((head, at) => (head ? [[repositories[at], head] as const] : [])),
  )
  const logs = new Map(
    yield* Effect.forEach(
      projects,
      ([path, heads]) => Effect.map(unmerged(path, heads), (log) => [path, log] as const),
      { concurrency },
    ),
  )
  const workAt = (text: Seen<string>, at: number): Seen<Work> =>
    Either.zipWith(
      text,
      logs.get(repositories[at] ?? "") ?? Either.right(() => []),
      (text, log) => ({
        commits: log(heads[at]),
        uncommitted: countChanges(text),
      }),
    )
  return new Map<string | undefined, Seen<Work>>(Arr.zip(paths, texts.map(workAt)))
})
