// The loops' folders, and the work in them. Nothing here writes.
import * as Path from "node:path"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Files from "../core/Files.js"
import { LoopId } from "../options/Loops.js"
import { Git } from "../process/Git.js"
import * as Group from "./Group.js"
import { Settings } from "./Settings.js"
import type { Folder, Seen, Work } from "./Snapshot.js"

/** Set for our git, which works in the worktree and must not be taken for its agent. */
export const onlooker = "LANEKEEPER_ONLOOKER"

// Without optional locks, our `status` never holds the index against a live agent's `commit`.
export const gitEnv = { [onlooker]: "1", GIT_OPTIONAL_LOCKS: "0" }

/** The files that the worker keeps in a loop's folder. */
export const isBookkeeping = (name: string): boolean => /^(cancelled|pid|[^/]+\.out)$/.test(name)

const isLoopId = Schema.is(LoopId)
const concurrency = 8
const noWork: Seen<Work> = Either.right({ commits: [], uncommitted: 0 })

const make = Effect.gen(function* () {
  const fs = yield* FileSystem
  const git = yield* Git
  const named = (yield* Settings).root
  // The kernel reports working folders with their links resolved.
  const root = yield* Effect.orElseSucceed(fs.realPath(named), () => named)

  const readIfPresent = (path: string) => Effect.map(Files.ifPresent(fs.readFileString(path)), Option.getOrUndefined)

  const folder = Effect.fnUntraced(
    function* (id: string) {
      if (!isLoopId(id)) return yield* Effect.fail("its id is no folder's name")
      const path = Path.join(root, id)
      const listed = yield* Files.ifPresent(Effect.all([fs.readDirectory(path), fs.stat(path), fs.realPath(path)]))
      const [names = [], info, real = path] = Option.getOrUndefined(listed) ?? []
      if (real !== path) return yield* Effect.fail(`${path} is a link`)
      const pid = names.includes("pid") ? Number(yield* readIfPresent(Path.join(path, "pid"))) : undefined
      const found: Folder = {
        path,
        names,
        owner: info && Option.getOrUndefined(info.uid),
        isWorktree: names.includes(".git"),
        cancelled: names.includes("cancelled"),
        pid,
      }
      return found
    },
    Effect.timeoutFail({ duration: "10 seconds", onTimeout: () => "no answer in 10s" }),
    Effect.mapError((cause) => `Its worktree cannot be read (${Files.describe(cause)})`),
    Effect.either,
  )

  /** The `.git` folder that a worktree shares with its project. `undefined` for a repository of its own. */
  const repository = (path: string) =>
    Effect.map(Effect.option(fs.readFileString(Path.join(path, ".git"))), (text) => {
      const own = /^gitdir: (.+)\/worktrees\/[^/]+$/.exec(Option.getOrElse(text, () => "").trim())?.[1]
      return own && Path.resolve(path, own)
    })

  const ask = (path: string, args: ReadonlyArray<string>, more?: { stdin: string; env: object }) =>
    Effect.mapError(
      git.text(path, args, { ...more, env: { ...gitEnv, ...more?.env }, timeout: "10 seconds" }),
      ({ guidance }) => guidance.replace(/\.+$/, ""),
    )

  const status = Effect.fnUntraced(function* (path: string) {
    const lines = (yield* ask(path, ["status", "--porcelain=v2", "--branch", "--untracked-files=all"])).split("\n")
    const changes = lines.filter((line) => /^[12u] /.test(line) || (line[0] === "?" && !isBookkeeping(line.slice(2))))
    const head = /^# branch\.oid (\w+)$/.exec(lines[0] ?? "")?.[1]
    return { head, uncommitted: changes.length, repository: yield* repository(path) }
  }, Effect.either)

  /** One `git log` serves all the loops of a project, since starting git is most of a diagnosis's cost. */
  const unmerged = Effect.fnUntraced(function* (repository: string, heads: ReadonlyArray<string>) {
    const log = yield* ask(repository, ["log", "--ignore-missing", "--stdin", "--format=%H %P%x00%h %s"], {
      stdin: [...heads, "^HEAD", ""].join("\n"),
      env: { GIT_DIR: repository },
    })
    const commits = new Map(
      log.split("\n").map((line) => {
        const [ids = "", title = ""] = line.split("\0")
        const [id, parent] = ids.split(" ")
        return [id, { parent, title }]
      }),
    )
    const newest = (id: string | undefined, count: number): ReadonlyArray<string> => {
      const commit = id && count > 0 ? commits.get(id) : undefined
      return commit === undefined ? [] : [commit.title, ...newest(commit.parent, count - 1)]
    }
    return (head: string | undefined) => newest(head, 5)
  }, Effect.either)

  return {
    root,
    repository,
    folder,

    /** The loops that have a worktree or a cancel flag, which outlast a PRD. */
    ids: Files.ifPresent(fs.readDirectory(root)).pipe(
      Effect.flatMap((names) =>
        Effect.filter(
          Option.getOrElse(names, () => []).filter(isLoopId),
          (id) =>
            Effect.exists([".git", "cancelled"], (name) => Effect.isSuccess(fs.access(Path.join(root, id, name)))),
          { concurrency },
        ),
      ),
      Effect.timeout("10 seconds"),
      Effect.catchAll((cause) => Effect.as(Effect.logWarning(`Cannot list ${root}: ${Files.describe(cause)}.`), [])),
    ),

    read: Effect.fnUntraced(function* (ids: ReadonlyArray<string>) {
      const look = Effect.fnUntraced(function* (id: string) {
        const seen = yield* folder(id)
        return {
          id,
          seen,
          state: Either.isRight(seen) && seen.right.isWorktree ? yield* status(seen.right.path) : undefined,
        }
      })
      const found = yield* Effect.forEach(ids, look, { concurrency })
      const states = found.flatMap(({ state }) => (state?._tag === "Right" ? [state.right] : []))
      const projects = Group.byKey(
        states.flatMap(({ repository, head }) => (head ? [[repository, head] as const] : [])),
      )
      const logs = new Map(
        yield* Effect.forEach(
          projects,
          ([path, heads]) => Effect.map(unmerged(path, heads), (log) => [path, log] as const),
          {
            concurrency,
          },
        ),
      )
      return found.map(({ id, seen, state }) => ({
        id,
        folder: seen,
        work:
          state === undefined
            ? noWork
            : Either.flatMap(
                state,
                ({ head, uncommitted, repository = "" }): Seen<Work> =>
                  Either.map(logs.get(repository) ?? Either.right(() => []), (log) => ({
                    commits: log(head),
                    uncommitted,
                  })),
              ),
      }))
    }),
  }
})

export class Worktrees extends Effect.Service<Worktrees>()("lanekeeper/loop/Worktrees", { effect: make }) {}
