// Reads the system's processes, from `/proc` or from `ps`, and signals them. The guardian shares
// this file, so it is free of Effect; `ProcessTable` is the service that wraps it. The reads are
// synchronous, which is several times faster on `/proc`.
import { execFileSync } from "node:child_process"
import { readdirSync, readFileSync } from "node:fs"
import * as ProcStat from "../core/ProcStat.js"
import { orUndefined } from "../core/Try.js"
import type { Signal } from "./Escalation.js"
import type { Row } from "./Marker.js"

/** One way to read the process table. */
export interface Reader {
  /**
   * Lists every process, or gives `undefined` if the table cannot be read. The user and the
   * environment may be left out for a process that started before `since`.
   */
  readonly list: (since: number) => ReadonlyArray<Row> | undefined
  /** Reads one process, or gives `undefined` if it is gone. */
  readonly stat: (pid: number) => ProcStat.ProcStat | undefined
}

const readProcFile = (path: string) => orUndefined(() => readFileSync(`/proc/${path}`, "latin1"))

const readProcRow = (pid: number, since: number): Row | undefined => {
  const before = ProcStat.read(pid)
  if (before === undefined) return undefined
  if (before.start < since) return { ...before, uid: undefined, environ: undefined }

  const status = readProcFile(`${pid}/status`) ?? ""
  const uid = /^Uid:\s+(\d+)/m.exec(status)?.[1]
  const environ = readProcFile(`${pid}/environ`)
  // A process that exited while we read it must count as gone, and not as unreadable.
  const after = ProcStat.read(before.pid)
  return after?.start === before.start ? { ...after, uid: Number(uid), environ } : undefined
}

/** Reads Linux's `/proc`. Its start times are in clock ticks since boot. */
export const procReader: Reader = {
  list: (since) => {
    const names = orUndefined(() => readdirSync("/proc"))
    const pids = names?.filter((name) => /^\d+$/.test(name)).map(Number)
    return pids?.flatMap((pid) => readProcRow(pid, since) ?? [])
  },
  stat: ProcStat.read,
}

/** Whether this kernel lists the children of each process, which `descendants` needs. */
export const canListChildren = (): boolean =>
  readProcFile(`${process.pid}/task/${process.pid}/children`) !== undefined

const childrenOf = (parent: number): Array<ProcStat.ProcStat> => {
  const threads = orUndefined(() => readdirSync(`/proc/${parent}/task`)) ?? []
  const pids = threads.flatMap(
    (thread) => readProcFile(`${parent}/task/${thread}/children`)?.match(/\d+/g) ?? [],
  )
  return pids.flatMap((pid) => ProcStat.read(Number(pid)) ?? [])
}

/** Lists everything below `pid`, parents first. Other processes add nothing to the cost. */
export const descendants = (pid: number): ReadonlyArray<ProcStat.ProcStat> => {
  const found = childrenOf(pid)
  // The loop also visits what it appends.
  for (const member of found) found.push(...childrenOf(member.pid))
  return found
}

const runPs = (selection: ReadonlyArray<string>, columns: ReadonlyArray<string>) => {
  const format = columns.flatMap((column) => ["-o", `${column}=`])
  return orUndefined(() =>
    execFileSync("/bin/ps", [...selection, ...format], {
      env: { LC_ALL: "C", TZ: "UTC" },
      encoding: "latin1",
      stdio: ["ignore", "pipe", "ignore"],
      maxBuffer: 256 * 1024 * 1024,
      timeout: 5000,
    }),
  )
}

const psColumns = ["pid", "ppid", "pgid", "uid", "stat", "lstart", "command"]
const psLine = /^ *(\d+) +(\d+) +(\d+) +(-?\d+) +(\S+) +\w{3} (\w{3} +\d+ [\d:]{8} \d{4}) +(.*)$/gm

/**
 * `ps` prints a process's variables straight after its command. We cut the command off, so that an
 * argument that quotes the marker is not taken for it. A hidden environment looks empty.
 */
const environAfter = (command: string, commandAndVariables: string | undefined): string =>
  commandAndVariables?.startsWith(command)
    ? commandAndVariables.slice(command.length).replaceAll(" ", "\0")
    : ""

/** Joins two listings. Each line of `withEnvironment` has a pid, its command and its variables. */
export const parsePs = (listing: string, withEnvironment: string): ReadonlyArray<Row> => {
  const longLines = withEnvironment.matchAll(/^ *(\d+) +(.*)$/gm)
  const longLineByPid = new Map(Array.from(longLines, ([, pid, text]) => [pid, text]))
  return Array.from(listing.matchAll(psLine), (match) => {
    const [, pid, parent, group, uid, state = "", started, command = ""] = match
    return {
      pid: Number(pid),
      parent: Number(parent),
      group: Number(group),
      // macOS prints no session, so the group stands in for it.
      session: Number(group),
      uid: Number(uid),
      start: Date.parse(`${started} UTC`) / 1000,
      alive: !state.startsWith("Z"),
      name: command.split(" ")[0]?.split("/").at(-1) ?? "",
      environ: environAfter(command, longLineByPid.get(pid)),
    }
  })
}

/** Runs `ps`, for a system without `/proc`. Its start times are in seconds since 1970. */
export const psReader: Reader = {
  list: () => {
    const listing = runPs(["axww"], psColumns)
    const withEnvironment = runPs(["axeww"], ["pid", "command"])
    if (listing === undefined || withEnvironment === undefined) return undefined
    return parsePs(listing, withEnvironment)
  },
  stat: (pid) => {
    const listing = runPs(["-p", String(pid)], psColumns) ?? ""
    return parsePs(listing, "")[0]
  },
}

/** Chooses `/proc` where this system has it. */
export const bestReader = (): Reader =>
  ProcStat.read(process.pid) === undefined ? psReader : procReader

/** Signals a process, unless its pid has passed to another since it was read. */
export const signal = (reader: Reader, target: ProcStat.Identity, name: Signal): void => {
  const isSameProcess = reader.stat(target.pid)?.start === target.start
  if (isSameProcess) orUndefined(() => process.kill(target.pid, name))
}

/** Signals a whole process group, and says whether there was one. Signal 0 only asks. */
export const signalGroup = (group: number, name: Signal | 0): boolean =>
  group > 1 && orUndefined(() => process.kill(-group, name)) === true
