// Finds each loop's agents, which are the processes whose working folder is inside its worktree.
import * as Path from "node:path"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import { Host } from "../../core/Host.js"
import * as WorkingFolders from "../../process/WorkingFolders.js"
import { groupByKey, type Observation, Unreadable } from "./Observation.js"
import { type Folder, observerVariable, Worktrees } from "./Worktrees.js"

export interface Agent {
  readonly pid: number
  /** The program's name. Its arguments are left out, because they hold the prompt. */
  readonly name: string
}

export type AgentsOfLoop = (
  loopId: string,
  folder: Folder | undefined,
) => Observation<ReadonlyArray<Agent>>

const commandsThatRunAgents = new Set(["exec", "run", "wiki"])

/**
 * Whether the process only observes: it is a lanekeeper that runs no agent, or that one's git. Its
 * ancestry would be no guide, because a worker that our `restart_command` started has agents too.
 */
const isObserver = ({ pid, argv, environ }: WorkingFolders.Process): boolean => {
  if (pid === process.pid || environ.includes(`${observerVariable}=1`)) return true
  const [program = "", ...args] = argv
  const [script = "", ...words] = args.filter((word) => !word.startsWith("-"))
  const isNode = Path.basename(program).startsWith("node")
  const isLanekeeper = isNode && /^lanekeeper(\.js)?$/.test(Path.basename(script))
  return isLanekeeper && !words.some((word) => commandsThatRunAgents.has(word))
}

const unreadable = (message: string) => Either.left(new Unreadable({ message }))

/** Sorts the processes under `root` into loops. `ownUid` is the user that we run as. */
export const agentsByLoop = (
  processes: WorkingFolders.Found,
  root: string,
  ownUid: number | undefined,
): AgentsOfLoop => {
  const loopIdOf = (cwd: string) => Path.relative(root, cwd).split(Path.sep)[0]
  const working = processes.processes.filter((candidate) => !isObserver(candidate))
  const byLoop = groupByKey(working.map(({ pid, name, cwd }) => [loopIdOf(cwd), { pid, name }]))
  const hiddenPids = new Set(processes.hidden.map(({ pid }) => pid))
  const hiddenUids = new Set(processes.hidden.map(({ uid }) => uid))

  return (loopId, folder) => {
    const agents = byLoop.get(loopId) ?? []
    if (agents.length > 0) return Either.right(agents)

    // Some of a user's own processes, such as ssh-agent, can never be inspected. Among those, only
    // the one that the pid file names matters.
    const { owner = ownUid, pid = 0 } = folder ?? {}
    if (hiddenPids.has(pid)) {
      return unreadable(`The process ${pid}, which its pid file names, cannot be inspected`)
    }
    const inspectsOwnerAsRoot = ownUid === 0 && !hiddenUids.has(owner ?? 0)
    if (owner === ownUid || inspectsOwnerAsRoot) return Either.right([])
    return unreadable(
      `The processes of user ${owner}, who owns its worktree, cannot be inspected: run this as that user`,
    )
  }
}

interface AgentFinder {
  /** Reads the process table once, for all the loops. */
  readonly scan: Effect.Effect<AgentsOfLoop>
}

const makeFinder = Effect.gen(function* () {
  const host = yield* Host
  const { root } = yield* Worktrees
  const scan = Effect.match(WorkingFolders.within(root, host), {
    onSuccess: (processes) => agentsByLoop(processes, root, host.uid),
    onFailure: (cause): AgentsOfLoop => {
      const message = `The process table cannot be read (${cause.message})`
      return () => Either.left(new Unreadable({ message, cause }))
    },
  })
  return { scan }
})

export class Agents extends Context.Tag("lanekeeper/Agents")<Agents, AgentFinder>() {
  static readonly layer: Layer.Layer<Agents, never, Host | Worktrees> = Layer.effect(
    Agents,
    makeFinder,
  )
}
