// Decides how to end a run's processes: send SIGTERM, wait out the grace period, send SIGKILL, and
// check that all are gone. The guardian and the marker sweep both call `step` in a loop and do what
// it says, so it is pure and free of Effect.
import { key, type ProcStat } from "../core/ProcStat.js"

export type Signal = "SIGTERM" | "SIGSTOP" | "SIGCONT" | "SIGKILL"

/** How long SIGKILL may take to work before what is left counts as a survivor. */
export const killMillis = 2000

/**
 * The most that one gap between two readings counts towards `killMillis`. A longer gap means that
 * we were stopped or busy, which is no sign of a survivor.
 */
const longestGapMillis = 250

/** What one step remembers for the next. Times are in milliseconds. */
export interface Progress {
  readonly graceEndsAt: number
  /** When SIGKILL was last sent, and how long it has had to work. */
  readonly killing: { readonly at: number; readonly spent: number } | undefined
  /** The keys of the members that were alive at the last reading, and so have had a signal. */
  readonly signalled: ReadonlySet<string>
  /** The keys of the members at the last reading, if none of them was alive. */
  readonly deadList: string | undefined
}

/** The caller must send these signals, wait, read the members again and take another step. */
export interface Act {
  readonly _tag: "Act"
  readonly signals: ReadonlyArray<readonly [ProcStat, Signal]>
  readonly pastGrace: boolean
  readonly waitMillis: number
  readonly next: Progress
}

export type Verdict =
  { readonly _tag: "Clear" } | { readonly _tag: "Survivors"; readonly pids: ReadonlyArray<number> }

export const begin = (now: number, graceMillis: number): Progress => ({
  graceEndsAt: now + graceMillis,
  killing: undefined,
  signalled: new Set(),
  deadList: undefined,
})

/** A stopped process handles SIGTERM only once it is continued. */
const askToExit = (member: ProcStat): Act["signals"] => [
  [member, "SIGTERM"],
  [member, "SIGCONT"],
]

const timeSpentKilling = ({ killing }: Progress, now: number): number =>
  killing === undefined ? 0 : killing.spent + Math.min(now - killing.at, longestGapMillis)

/** Says what to do about the run's `members`, dead ones included, as they were read at `now`. */
export const step = (
  progress: Progress,
  now: number,
  members: ReadonlyArray<ProcStat>,
): Act | Verdict => {
  const living = members.filter((member) => member.alive)
  // One reading can miss a process that forks and exits while we read. Two equal readings cannot.
  const deadList = living.length === 0 ? members.map(key).sort().join() : undefined
  if (deadList !== undefined && deadList === progress.deadList) return { _tag: "Clear" }

  const unsignalled = living.filter((member) => !progress.signalled.has(key(member)))
  const next = { ...progress, deadList, signalled: new Set(living.map(key)) }
  if (now < progress.graceEndsAt) {
    return {
      _tag: "Act",
      signals: unsignalled.flatMap(askToExit),
      pastGrace: false,
      waitMillis: living.length === 0 ? 1 : Math.min(5, progress.graceEndsAt - now),
      next,
    }
  }

  const spent = timeSpentKilling(progress, now)
  if (spent >= killMillis) return { _tag: "Survivors", pids: living.map((member) => member.pid) }
  // We read again at once while new processes appear. Those that are only slow to die are not worth
  // a busy loop.
  const areSlowToDie = spent > 0 && living.length > 0 && unsignalled.length === 0
  return {
    _tag: "Act",
    signals: living.map((member) => [member, "SIGKILL"]),
    pastGrace: true,
    waitMillis: areSlowToDie ? Math.min(25, killMillis - spent) : 1,
    next: { ...next, killing: { at: now, spent } },
  }
}
