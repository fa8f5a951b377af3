// Adds to `WorkingFolders` what it takes to tell one kind of process from another: who started it,
// when, and whether a person can type to it.
import { readlinkSync } from "node:fs"
import * as Effect from "effect/Effect"
import type { Environment, Host } from "../core/Host.js"
import * as ProcStat from "../core/ProcStat.js"
import { orUndefined } from "../core/Try.js"
import * as Subprocess from "./Subprocess.js"
import * as WorkingFolders from "./WorkingFolders.js"

interface Details {
  readonly parent: number
  /** In epoch milliseconds. */
  readonly startedAt: number
  readonly hasTerminal: boolean
  /** It is given only where `WorkingFolders` has none. */
  readonly argv?: ReadonlyArray<string>
}

export type Process = WorkingFolders.Process & Details

export interface Found extends WorkingFolders.Found {
  readonly processes: ReadonlyArray<Process>
  /** The processes that started this one, wherever they work. */
  readonly ancestors: ReadonlySet<number>
}

/** It gives `undefined` for a process that has exited. */
type Lookup = (pid: number) => Details | undefined

/** Linux reports start times in hundredths of a second on every architecture that Node runs on. */
const millisPerTick = 10

/** Our own start ties ticks to the calendar, because a container may falsify `/proc/uptime`. */
const fromProc = (): Lookup => {
  const ownStart = ProcStat.read(process.pid)?.start ?? 0
  return (pid) => {
    const stat = ProcStat.read(pid)
    if (stat === undefined) return undefined
    const stdin = orUndefined(() => readlinkSync(`/proc/${pid}/fd/0`)) ?? ""
    return {
      parent: stat.parent,
      startedAt: Math.round(performance.timeOrigin) + (stat.start - ownStart) * millisPerTick,
      hasTerminal: /^\/dev\/(?:pts\/|tty)/.test(stdin),
    }
  }
}

const psLine = /^ *(\d+) +(\d+) +(\S+) +\w{3} (\w{3} +\d+ [\d:]{8} \d{4}) +(.*)$/gm

const fromPs = Effect.fnUntraced(function* (
  hostEnv: Environment,
): Effect.fn.Return<Lookup, WorkingFolders.ListingFailed> {
  const columns = ["pid", "ppid", "tty", "lstart", "command"].flatMap((name) => ["-o", `${name}=`])
  const env = { PATH: hostEnv.PATH, LC_ALL: "C", TZ: "UTC" }
  const { stdout } = yield* Effect.mapError(
    Subprocess.run({
      file: "ps",
      args: ["axww", ...columns],
      cwd: "/",
      env,
      timeout: "10 seconds",
    }),
    ({ how }) => new WorkingFolders.ListingFailed({ message: `ps ${how}` }),
  )
  const rows = new Map<number, Details>()
  for (const [, pid, parent, terminal = "", started, command = ""] of stdout.matchAll(psLine)) {
    rows.set(Number(pid), {
      parent: Number(parent),
      startedAt: Date.parse(`${started} UTC`),
      hasTerminal: !terminal.startsWith("?"),
      argv: command.split(" "),
    })
  }
  if (rows.has(process.pid)) return (pid) => rows.get(pid)
  return yield* new WorkingFolders.ListingFailed({ message: "ps lists no processes" })
})

/** The processes that work in `root` or below it. `root` must have no symbolic link in it. */
export const within = Effect.fnUntraced(function* (
  root: string,
  host: Host["Type"],
): Effect.fn.Return<Found, WorkingFolders.ListingFailed> {
  const found = yield* WorkingFolders.within(root, host)
  const lookUp = host.platform === "linux" ? fromProc() : yield* fromPs(host.env)

  const ancestors = new Set([process.ppid])
  // The loop also visits what it adds.
  for (const pid of ancestors) ancestors.add(lookUp(pid)?.parent ?? pid)

  const processes = found.processes.flatMap((resident) => {
    const details = lookUp(resident.pid)
    return details === undefined ? [] : [{ ...resident, ...details }]
  })
  return { ...found, processes, ancestors }
})
