// Tells a loop's processes from the others in its folder. People keep shells, editors and servers
// there too, and any of them would make a stopped loop look alive. Everything here is pure.
import * as Path from "node:path"
import * as TimeText from "../../core/TimeText.js"
import * as Programs from "../../lanes/Programs.js"
import * as Marker from "../../process/Marker.js"
import type { Found, Process } from "../../process/ProcessDetails.js"
import * as Agents from "../observe/Agents.js"

export interface LoopProcess extends Agents.Agent {
  readonly parent: number
  /** A program that we do not know is `other`, because it may be an agent or the loop itself. */
  readonly role: "agent" | "lanekeeper" | "script" | "other"
  /** It is an agent, or a lanekeeper has started it for a task or a check. */
  readonly isGuarded: boolean
  /** The `--wait` of a lanekeeper, in milliseconds. */
  readonly waitMillis: number | undefined
}

const words = (list: string): ReadonlySet<string> => new Set(list.split(/\s+/))

const agentNames = words(
  `${Programs.names.join(" ")} aider amp copilot crush cursor-agent droid goose opencode pi qwen`,
)

const headlessFlags = words("-p --print --prompt -x --execute --message exec run")

/** An editor talks to its agent through pipes, in one of these modes. */
const editorFlags = words("--input-format app-server acp --acp --experimental-acp serve")

const shells = words("sh ash bash dash fish ksh nu tcsh zsh")

/** These show, pass on or hold something for a person, and do no work of their own. */
const bystanders = words(
  `bat btop cat fzf gitstatusd gpg-agent grep head htop jq lazygit less login man more mosh-server
  redis-server screen script ssh-agent sshd su sudo tail tee tig tmux top ts watch watchman zellij`,
)

/** What these start is theirs, and not the loop's. */
const editors = words("code cursor emacs gopls hx idea micro nano nvim rust-analyzer vi vim zed")

const server =
  /\b(?:npm|pnpm|yarn|bun)(?:\.c?js)? (?:run )?(?:dev|serve|watch)\b|\bvite(?:\.js)?(?: dev| --|$)|\bnext(?:-server| dev)|tsserver|lang(?:uage-?)?server|\.(?:vscode|cursor)-server\/|fsmonitor--daemon/

const programOf = (word = "") => Path.basename(word).replace(/^-|\.[cm]?js$|[: ].*|-linux-.*/g, "")

/** A program may go by its own name, by its first word, or by the script that it interprets. */
const namesOf = ({ name, argv: [first, ...args] }: Process): ReadonlyArray<string> => {
  const program = programOf(first)
  const isInterpreter = shells.has(program) || /^(?:node|bun|deno|python)/.test(program)
  const script = isInterpreter ? args.find((word) => !word.startsWith("-")) : undefined
  return [programOf(name), program, programOf(script)]
}

const shellMode = ({ argv: [first, ...args] }: Process) => {
  if (!shells.has(programOf(first))) return undefined
  const isOperand = (word: string, at: number) =>
    /^[^-+]/.test(word) && !/^--(?:rc|init-)file$|^-\w*o$/.test(args[at - 1] ?? "")
  const operandAt = args.findIndex(isOperand)
  if (operandAt < 0) return "interactive"
  return args.slice(0, operandAt).some((word) => /^-\w*c/.test(word)) ? "inline" : "script"
}

const waitOf = ({ argv }: Process): number | undefined => {
  const args = Agents.lanekeeperArguments(argv) ?? []
  const inline = args.find((word) => word.startsWith("--wait="))?.slice("--wait=".length)
  const value = args.includes("--wait") ? args[args.indexOf("--wait") + 1] : inline
  return value === undefined ? undefined : TimeText.durationMillis(value)
}

const requestIdOf = ({ environ }: Process): string | undefined =>
  environ.find((entry) => entry.startsWith(`${Marker.variable}=`))

/** An `owner` is a person's program whose children are its own. A `terminal`'s may be a loop. */
type Kind = LoopProcess["role"] | "observer" | "bystander" | "owner" | "terminal"

const kindOf = (own: Process, parent: Process | undefined, isOurAncestor: boolean): Kind => {
  if (Agents.isObserver(own)) return "observer"
  if (Agents.lanekeeperArguments(own.argv) !== undefined) return "lanekeeper"
  const names = namesOf(own)
  if (names.some((name) => agentNames.has(name))) {
    const hasAny = (flags: ReadonlySet<string>) => own.argv.some((word) => flags.has(word))
    const isOfScript = (parent && shellMode(parent)) === "script"
    const isPersons = hasAny(editorFlags) || (own.hasTerminal && !hasAny(headlessFlags))
    return isOurAncestor || (isPersons && !isOfScript) ? "owner" : "agent"
  }
  const mode = shellMode(own)
  if (mode === "interactive") return "terminal"
  if (mode === "script") return "script"
  if (mode === "inline") return "other"
  const line = own.argv.slice(0, 4).join(" ").trim()
  if (names.some((name) => editors.has(name)) || server.test(line)) return "owner"
  return names.some((name) => bystanders.has(name)) ? "bystander" : "other"
}

/** Gives the processes that belong to the loop, oldest first. */
export const ofLoop = ({ processes, ancestors }: Found): ReadonlyArray<LoopProcess> => {
  const byPid = new Map(processes.map((each) => [each.pid, each]))
  const kinds = new Map(
    processes.map((own) => [own.pid, kindOf(own, byPid.get(own.parent), ancestors.has(own.pid))]),
  )
  const childrenOf = (pid: number) => processes.filter(({ parent }) => parent === pid)

  const isOwned = ({ parent }: Process): boolean => {
    const above = byPid.get(parent)
    const kind = kinds.get(parent)
    return kind === "owner" || (kind === "other" && above !== undefined && isOwned(above))
  }
  const leadsToObserver = ({ pid }: Process): boolean =>
    kinds.get(pid) === "observer" || ancestors.has(pid) || childrenOf(pid).some(leadsToObserver)

  const roleOf = (own: Process): LoopProcess["role"] | undefined => {
    const kind = kinds.get(own.pid)
    if (kind === "agent" || kind === "lanekeeper") return kind
    if (kind !== "script" && (kind !== "other" || isOwned(own))) return undefined
    // A script that does nothing but run a diagnosis, as cron's or npx's does, is no loop.
    const onlyLooks = leadsToObserver(own) && !childrenOf(own.pid).some(roleOf)
    return onlyLooks ? undefined : kind
  }

  // The loop itself may run under `exec`, and then all of its processes have that run's marker.
  const waiting = processes.findLast((own) => waitOf(own) !== undefined)
  const inherited = [undefined, waiting && requestIdOf(waiting)]

  return processes
    .flatMap((own) => {
      const role = roleOf(own)
      if (role === undefined) return []
      const isGuarded = role === "agent" || !inherited.includes(requestIdOf(own))
      return [
        { ...Agents.toAgent(own), parent: own.parent, role, isGuarded, waitMillis: waitOf(own) },
      ]
    })
    .sort((a, b) => a.startedAt - b.startedAt)
}
