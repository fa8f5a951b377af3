// Reads a process's line in `/proc`. The guardian bundles this file, so it uses no Effect.
import { readFileSync } from "node:fs"
import { orUndefined } from "./Try.js"

/** The system reuses a pid, so only a pid with its start time identifies a process. */
export interface Identity {
  readonly pid: number
  /** In clock ticks since boot. */
  readonly start: number
}

export interface ProcStat extends Identity {
  /** The name of its program, which Linux cuts to 15 characters. */
  readonly name?: string
  readonly parent: number
  readonly group: number
  readonly session: number
  readonly alive: boolean
}

export const key = ({ pid, start }: Identity): string => `${pid}@${start}`

export const parse = (stat: string): ProcStat => {
  // The command name, in brackets, may itself hold spaces and brackets.
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ")
  return {
    pid: Number.parseInt(stat, 10),
    name: stat.slice(stat.indexOf("(") + 1, stat.lastIndexOf(")")),
    parent: Number(fields[1]),
    group: Number(fields[2]),
    session: Number(fields[3]),
    start: Number(fields[19]),
    // A process whose main thread has exited shows as a zombie while its other threads run on.
    alive: !/^[ZX]$/.test(fields[0] ?? "") || Number(fields[17]) > 1,
  }
}

/** Gives `undefined` when the process is gone, or the system has no `/proc`. */
export const read = (pid: number): ProcStat | undefined =>
  orUndefined(() => parse(readFileSync(`/proc/${pid}/stat`, "latin1")))
