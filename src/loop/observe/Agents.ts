// Finds the processes whose working folder is inside a loop's, leaving out those that only look.
import * as Path from "node:path"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { constant } from "effect/Function"
import * as Layer from "effect/Layer"
import { Host } from "../../core/Host.js"
import * as ProcessDetails from "../../process/ProcessDetails.js"
import { observerVariable } from "./GitQuery.js"
import { groupByKey, type Observation, Unreadable } from "./Observation.js"
import { type Folder, Worktrees } from "./Worktrees.js"

export interface Agent {
  readonly pid: number
  /** The program's name. Its arguments are left out, because they hold the prompt. */
  readonly name: string
  readonly cwd: string
  readonly startedAt: number
}

export type AgentsOfLoop = (
  loopId: string,
  folder: Folder | undefined,
) => Observation<ReadonlyArray<Agent>>

const commandsThatRunAgents = new Set(["exec", "run", "delegate", "batch", "wiki"])

/** The arguments of a lanekeeper command, or `undefined` for any other program. */
export const lanekeeperArguments = ([program = "", ...args]: ReadonlyArray<string>):
  | ReadonlyArray<string>
  | undefined => {
  const scriptAt = args.findIndex((word) => !word.startsWith("-"))
  const isNode = Path.basename(program).startsWith("node")
  const isLanekeeper = isNode && /^lanekeeper(\.js)?$/.test(Path.basename(args[scriptAt] ?? ""))
  return isLanekeeper ? args.slice(scriptAt + 1) : undefined
}

/**
 * Whether the process only observes: it is a lanekeeper that runs no agent, or that one's git. Its
 * ancestry would be no guide, because a worker that our `restart_command` started has agents too.
 */
export const isObserver = ({ pid, argv, environ }: ProcessDetails.Process): boolean => {
  if (pid === process.pid || environ.includes(`${observerVariable}=1`)) return true
  return lanekeeperArguments(argv)?.some((word) => commandsThatRunAgents.has(word)) === false
}

/** Says why finding no process in a folder proves nothing, if that is so. */
export const blindSpot = (
  { hidden }: ProcessDetails.Found,
  folder: Partial<Pick<Folder, "owner" | "pid">> | undefined,
  ownUid: number | undefined,
): Unreadable | undefined => {
  // Some of a user's own processes, such as ssh-agent, can never be inspected. Among those, only
  // the one that the pid file names matters.
  const { owner = ownUid, pid = 0 } = folder ?? {}
  if (hidden.some((other) => other.pid === pid)) {
    const message = `The process ${pid}, which its pid file names, cannot be inspected`
    return new Unreadable({ message })
  }
  const inspectsOwnerAsRoot = ownUid === 0 && !hidden.some(({ uid }) => uid === (owner ?? 0))
  if (owner === ownUid || inspectsOwnerAsRoot) return undefined
  const message = `The processes of user ${owner}, who owns its folder, cannot be inspected: run this as that user`
  return new Unreadable({ message })
}

export const toAgent = ({ pid, name, cwd, startedAt }: ProcessDetails.Process): Agent => ({
  pid,
  name,
  cwd,
  startedAt,
})

export const scan = (root: string): Effect.Effect<ProcessDetails.Found, Unreadable, Host> =>
  Effect.mapError(
    Effect.flatMap(Host, (host) => ProcessDetails.within(root, host)),
    (cause) =>
      new Unreadable({ message: `The process table cannot be read (${cause.message})`, cause }),
  )

/** Sorts the processes under `root` into joelclaw loops. `ownUid` is the user that we run as. */
export const agentsByLoop = (
  found: ProcessDetails.Found,
  root: string,
  ownUid: number | undefined,
): AgentsOfLoop => {
  const loopIdOf = (cwd: string) => Path.relative(root, cwd).split(Path.sep)[0]
  const working = found.processes.filter((candidate) => !isObserver(candidate))
  const byLoop = groupByKey(working.map((agent) => [loopIdOf(agent.cwd), toAgent(agent)]))

  return (loopId, folder) => {
    const agents = byLoop.get(loopId) ?? []
    const doubt = agents.length > 0 ? undefined : blindSpot(found, folder, ownUid)
    return doubt === undefined ? Either.right(agents) : Either.left(doubt)
  }
}

interface AgentFinder {
  /** Reads the process table once, for all the loops. */
  readonly scan: Effect.Effect<AgentsOfLoop>
}

const makeFinder = Effect.gen(function* () {
  const host = yield* Host
  const { root } = yield* Worktrees
  const sorted = Effect.match(scan(root), {
    onSuccess: (found) => agentsByLoop(found, root, host.uid),
    onFailure: (error): AgentsOfLoop => constant(Either.left(error)),
  })
  return { scan: Effect.provideService(sorted, Host, host) }
})

export class Agents extends Context.Tag("lanekeeper/Agents")<Agents, AgentFinder>() {
  static readonly layer: Layer.Layer<Agents, never, Host | Worktrees> = Layer.effect(
    Agents,
    makeFinder,
  )
}
