// All that is known of a loop in a folder at one time: its processes, its tasks, what has changed,
// its branches and the end of its log. Nothing here writes, and nothing needs a server.
import * as Path from "node:path"
import { FileSystem } from "@effect/platform/FileSystem"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import { Host } from "../../core/Host.js"
import type { Git } from "../../process/Git.js"
import * as Agents from "../observe/Agents.js"
import * as Branches from "../observe/Branches.js"
import * as Changes from "../observe/Changes.js"
import * as GitQuery from "../observe/GitQuery.js"
import type { Observation } from "../observe/Observation.js"
import * as Prd from "../observe/Prd.js"
import type { Log } from "./Log.js"
import * as LogFile from "./LogFile.js"
import * as Processes from "./Processes.js"
import type { Target } from "./Targets.js"
import * as TaskList from "./TaskList.js"

export interface Snapshot {
  readonly target: Target
  readonly at: number
  readonly processes: Observation<ReadonlyArray<Processes.LoopProcess>>
  readonly tasks: Observation<TaskList.TaskList>
  readonly changes: Observation<Changes.Changes>
  readonly log: Observation<Log | undefined>
  /** The number of changed and untracked files. There is none outside a repository. */
  readonly uncommitted: Observation<number | undefined>
  /** Git is asked about the branches only once every task is done. */
  readonly unmerged: Observation<ReadonlyArray<Branches.UnmergedBranch>>
  /** The script that starts the loop, if it has a usual name. */
  readonly script: string | undefined
}

export type Sources = FileSystem | Git | Host

const scanOnce = Effect.fnUntraced(function* (folder: string) {
  const fs = yield* FileSystem
  const { uid } = yield* Host
  const found = yield* Agents.scan(folder)
  const processes = Processes.ofLoop(found)
  if (processes.length > 0) return processes

  const info = yield* Effect.option(fs.stat(folder))
  const owner = Option.getOrUndefined(Option.flatMap(info, (stats) => stats.uid))
  return yield* Agents.blindSpot(found, { owner }, uid) ?? Effect.succeed(processes)
})

/** A loop that was typed into a shell has no process of its own between two agents. */
const readProcesses = (folder: string) =>
  Effect.filterOrElse(
    scanOnce(folder),
    (processes) => processes.length > 0,
    () => Effect.delay(scanOnce(folder), "50 millis"),
  )

/** ralphy gives each task a branch of its own, under this prefix. */
const taskBranches = "ralphy/"

const readUnmerged = (folder: string, { branch }: TaskList.TaskList) =>
  Branches.findUnmerged(folder, ({ all, current, trunks }) => {
    const own = branch !== undefined && all.includes(branch) ? branch : current
    const isLoops = (name: string) => name === own || name.startsWith(taskBranches)
    const names = all.filter((name) => isLoops(name) && !trunks.includes(name))
    // Where no branch has a usual name, only the task list can say that one is not the trunk.
    const others = own === branch ? all.filter((name) => !isLoops(name)) : []
    return { names, bases: trunks.length > 0 ? trunks : others }
  })

const countUncommitted = (folder: string) =>
  GitQuery.lines(folder, ["status", "--porcelain", "--untracked-files=all", "--", "."]).pipe(
    Effect.map((lines) => lines.length),
  )

const findScript = Effect.fnUntraced(function* (folders: ReadonlyArray<string>) {
  const fs = yield* FileSystem
  const paths = folders.flatMap((folder) =>
    ["ralph.sh", "loop.sh"].map((name) => Path.join(folder, name)),
  )
  const found = yield* Effect.findFirst(paths, (path) => Effect.isSuccess(fs.access(path)))
  return Option.getOrUndefined(found)
})

export const take = Effect.fnUntraced(function* (
  target: Target,
): Effect.fn.Return<Snapshot, never, Sources> {
  const { folder } = target
  const at = yield* Clock.currentTimeMillis
  // The processes come first. A loop that finishes meanwhile is then seen running, and not stopped.
  const processes = yield* Effect.either(readProcesses(folder))
  const tasks = yield* Effect.either(TaskList.read(folder, target.tasks))
  const list = Either.getOrUndefined(tasks)
  const hasGit = yield* GitQuery.isInRepository(folder)
  const isDone = list !== undefined && Prd.nextStory(list) === undefined

  const notes = [list?.path, target.log].filter((path) => path !== undefined)
  const busyFolders = Either.getOrElse(processes, () => []).map(({ cwd }) => cwd)
  const observed = yield* Effect.all(
    {
      changes: Changes.read(folder, { notes, busyFolders, branch: list?.branch }),
      log: target.log === undefined ? Effect.succeed(undefined) : LogFile.read(target.log),
      uncommitted: hasGit ? countUncommitted(folder) : Effect.succeed(undefined),
      unmerged: hasGit && isDone ? readUnmerged(folder, list) : Effect.succeed([]),
    },
    { mode: "either", concurrency: "unbounded" },
  )
  const script = yield* findScript(list ? [Path.dirname(list.path), folder] : [folder])
  return { target, at, processes, tasks, ...observed, script }
})

export const processesOf = ({ processes }: Snapshot): ReadonlyArray<Processes.LoopProcess> =>
  Either.getOrElse(processes, () => [])

/** The newest of the changes in the folder and the writes to the log, which may be elsewhere. */
export const lastChange = ({ changes, log }: Snapshot): Changes.Change | undefined => {
  const written = Either.getOrUndefined(log)
  return Changes.newest([
    Either.getOrUndefined(changes)?.last,
    written && { what: `output in ${Path.basename(written.path)}`, at: written.at },
  ])
}
