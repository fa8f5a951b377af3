// Shared with the guardian, so free of Effect.
import { readFileSync } from "node:fs"

/** A pid is reused; a pid with its start time is not. */
export interface Identity {
  readonly pid: number
  /** In clock ticks since boot. */
  readonly start: number
}

export interface ProcStat extends Identity {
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
    group: Number(fields[2]),
    session: Number(fields[3]),
    start: Number(fields[19]),
    // A process whose main thread has exited shows as a zombie while its other threads run on.
    alive: !/^[ZX]$/.test(fields[0] ?? "") || Number(fields[17]) > 1,
  }
}

/** The value of a system call, or `undefined` where it fails: processes and their files vanish as we look. */
export const attempt = <A>(call: () => A): A | undefined => {
  try {
    return call()
  } catch {
    return undefined
  }
}

/** `undefined` when the process is gone, or the system has no `/proc`. */
export const read = (pid: number): ProcStat | undefined =>
  attempt(() => parse(readFileSync(`/proc/${pid}/stat`, "latin1")))
