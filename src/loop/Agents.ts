// Which processes are a loop's agents.
import * as Path from "node:path"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { Host } from "../core/Host.js"
import * as WorkingFolders from "../process/WorkingFolders.js"
import * as Group from "./Group.js"
import type { Agent, Folder, Seen } from "./Snapshot.js"
import { onlooker } from "./Work.js"
import { Worktrees } from "./Worktrees.js"

/**
 * A lanekeeper that only looks, or the git that it looks with. One that runs an agent, and the agent itself, are work.
 * Descent is no guide: a worker that `restart_command` started has agents too.
 */
const isOnlooker = ({ pid, argv, environ }: WorkingFolders.Resident): boolean => {
  const [script = "", ...words] = argv.slice(1).filter((word) => !word.startsWith("-"))
  const isLanekeeper =
    /^node/.test(Path.basename(argv[0] ?? "")) && /^lanekeeper(\.js)?$/.test(Path.basename(script))
  const works = words.some((word) => word === "exec" || word === "run" || word === "wiki")
  return pid === process.pid || environ.includes(`${onlooker}=1`) || (isLanekeeper && !works)
}

export type Lookup = (id: string, folder: Folder | undefined) => Seen<ReadonlyArray<Agent>>

export const lookup = (
  { residents, hidden }: WorkingFolders.Found,
  root: string,
  uid: number | undefined,
): Lookup => {
  const byLoop = Group.byKey(
    residents
      .filter((resident) => !isOnlooker(resident))
      .map(({ pid, name, cwd }) => [Path.relative(root, cwd).split(Path.sep)[0], { pid, name }]),
  )
  const hiddenPids = new Set(hidden.map(({ pid }) => pid))
  const hiddenUsers = new Set(hidden.map((process) => process.uid))
  return (id, folder) => {
    const agents = byLoop.get(id) ?? []
    const { owner = uid, pid = 0 } = folder ?? {}
    if (agents.length > 0) return Either.right(agents)
    // Some of a user's own processes are always hidden, such as ssh-agent. Only the one in the pid file matters.
    if (hiddenPids.has(pid))
      return Either.left(`The process ${pid}, which its pid file names, cannot be inspected`)
    return owner !== uid && (uid !== 0 || hiddenUsers.has(owner ?? 0))
      ? Either.left(
          `The processes of user ${owner}, who owns its worktree, cannot be inspected: run this as that user`,
        )
      : Either.right([])
  }
}

const make = Effect.gen(function* () {
  const host = yield* Host
  const { root } = yield* Worktrees
  return {
    read: Effect.match(WorkingFolders.within(root, host), {
      onFailure:
        (why): Lookup =>
        () =>
          Either.left(`The process table cannot be read (${why})`),
      onSuccess: (found) => lookup(found, root, host.uid),
    }),
  }
})

export class Agents extends Effect.Service<Agents>()("lanekeeper/loop/Agents", { effect: make }) {}
