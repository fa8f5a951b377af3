// All that is known of one loop at one time. Times are epoch milliseconds.
import * as Either from "effect/Either"
import type { Prd } from "./Prd.js"

/** What a source said, or why it could not be read: never an empty answer in place of a failure. */
export type Seen<A> = Either.Either<A, string>

export interface Claim {
  readonly story: string
  readonly token: string
  /** Redis's PTTL, which is -1 for a claim that never expires. */
  readonly ttl: number
  readonly renewedAt: number | undefined
}

export interface Attempts {
  readonly count: number
  readonly at: number
}

export interface Stored {
  readonly prd: Seen<Prd | undefined>
  readonly claims: ReadonlyArray<Claim>
  readonly progress: {
    readonly entries: number
    readonly last: string | undefined
    readonly at: number | undefined
  }
  /** Our own fixes, by story. */
  readonly fixes: ReadonlyMap<string, Attempts>
}

export interface Folder {
  readonly path: string
  /** Empty when there is no folder. */
  readonly names: ReadonlyArray<string>
  readonly owner: number | undefined
  /** Any check for a cancel flag makes the folder, so only `.git` shows a worktree. */
  readonly isWorktree: boolean
  readonly cancelled: boolean
  /** The agent that the worker last started on this machine. */
  readonly pid: number | undefined
}

export interface Work {
  /** The newest of those that the project's own HEAD lacks. */
  readonly commits: ReadonlyArray<string>
  readonly uncommitted: number
}

export interface Event {
  /** Inngest's own, by which a run names its trigger. */
  readonly id: string
  readonly name: string
  readonly at: number
  readonly data: Readonly<Record<string, unknown>>
}

export interface Run {
  readonly id: string
  readonly function: string
  readonly status: string
  readonly triggers: ReadonlyArray<string>
  readonly startedAt: number
  readonly endedAt: number | undefined
  /** The error of a run that failed, or the `status` that it returned. */
  readonly result: string | undefined
}

/** Both newest first. */
export interface History {
  readonly events: ReadonlyArray<Event>
  readonly runs: ReadonlyArray<Run>
}

export interface Agent {
  readonly pid: number
  /** Never its arguments, which hold the prompt. */
  readonly name: string
}

export type WorkerState =
  | { readonly state: "up"; readonly functions: number }
  /** A `silent` worker accepts no work either, but may be alive and busy. */
  | { readonly state: "down" | "silent"; readonly why: string }

export interface Snapshot extends Stored {
  readonly id: string
  readonly at: number
  readonly folder: Seen<Folder>
  readonly work: Seen<Work>
  readonly history: Seen<History>
  readonly agents: Seen<ReadonlyArray<Agent>>
  readonly worker: Seen<WorkerState>
}

export const historyOf = ({ history }: Snapshot): History =>
  Either.getOrElse(history, () => ({ events: [], runs: [] }))

export const runsThatAre = (status: string, snapshot: Snapshot): ReadonlyArray<Run> =>
  historyOf(snapshot).runs.filter((run) => run.status === status)

/** How long ago the loop last gave a sign of life. Infinite when none is on record. */
export const silence = (snapshot: Snapshot): number => {
  const { events, runs } = historyOf(snapshot)
  const signs = [
    events[0]?.at,
    snapshot.progress.at,
    ...snapshot.claims.map(({ renewedAt }) => renewedAt),
    ...runs.map(({ endedAt }) => endedAt),
  ]
  return (
    snapshot.at - signs.reduce<number>((latest, at) => Math.max(latest, at ?? latest), -Infinity)
  )
}
