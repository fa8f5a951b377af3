// TERM, grace, KILL, verify, as a pure decision. Shared with the guardian, so free of Effect.
import { key, type ProcStat } from "../core/ProcStat.js"

export type Signal = "SIGTERM" | "SIGSTOP" | "SIGCONT" | "SIGKILL"

/** How long SIGKILL may take to work before what is left counts as a survivor. */
export const killMillis = 2000

/** More time than this between two readings means that we were stopped or busy, which is no sign of a survivor. */
const longestGapMillis = 250

export interface Progress {
  readonly graceEnds: number
  /** When SIGKILL was last sent, and how long it has had to work. */
  readonly killing: { readonly at: number; readonly spent: number } | undefined
  readonly signalled: ReadonlySet<string>
  /** The last list in which everyone was dead. */
  readonly deadList: string | undefined
}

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
  graceEnds: now + graceMillis,
  killing: undefined,
  signalled: new Set(),
  deadList: undefined,
})

/** What to do about the run's `members`, dead ones included, as they were read at `now`. */
export const step = (
  progress: Progress,
  now: number,
  members: ReadonlyArray<ProcStat>,
): Act | Verdict => {
  const living = members.filter((member) => member.alive)
  // One reading can miss a process that forks and exits while we read; two equal ones cannot.
  const deadList = living.length === 0 ? members.map(key).sort().join() : undefined
  if (deadList !== undefined && deadList === progress.deadList) return { _tag: "Clear" }

  const unsignalled = living.filter((member) => !progress.signalled.has(key(member)))
  const next = { ...progress, deadList, signalled: new Set(living.map(key)) }
  if (now < progress.graceEnds) {
    return {
      _tag: "Act",
      // A stopped process handles SIGTERM only once it is continued.
      signals: unsignalled.flatMap((member) => [
        [member, "SIGTERM"] as const,
        [member, "SIGCONT"] as const,
      ]),
      pastGrace: false,
      waitMillis: living.length === 0 ? 1 : Math.min(5, progress.graceEnds - now),
      next,
    }
  }

  const { killing } = progress
  const spent =
    killing === undefined ? 0 : killing.spent + Math.min(now - killing.at, longestGapMillis)
  if (spent >= killMillis) return { _tag: "Survivors", pids: living.map((member) => member.pid) }
  // New processes are chased at once; those that are slow to die are not worth a busy loop.
  const stuck = spent > 0 && living.length > 0 && unsignalled.length === 0
  return {
    _tag: "Act",
    signals: living.map((member) => [member, "SIGKILL"] as const),
    pastGrace: true,
    waitMillis: stuck ? Math.min(25, killMillis - spent) : 1,
    next: { ...next, killing: { at: now, spent } },
  }
}
