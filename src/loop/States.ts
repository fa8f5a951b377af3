// The states that a loop of any kind can be in, and the rules that both kinds share: when a process
// is hung, and what is said of work that was never merged. Everything here is pure.
import * as Arr from "effect/Array"
import * as Either from "effect/Either"
import * as Durations from "../core/Durations.js"
import * as Sh from "../core/Sh.js"
import type { Limits } from "./LoopSettings.js"
import type { Agent } from "./observe/Agents.js"
import type { UnmergedBranch } from "./observe/Branches.js"
import { type Change, newest } from "./observe/Changes.js"
import type { Observation } from "./observe/Observation.js"

export type Code =
  | "CANCELLED"
  | "COMPLETE"
  | "ENDED"
  | "RUNNING"
  | "UNKNOWN"
  | "NO_PRD"
  | "WORKER_UNHEALTHY"
  | "STUCK_RUN"
  | "UNMERGED"
  | "ORPHANED_CLAIM"
  | "CHAIN_BROKEN"
  | "HUNG"
  | "STOPPED"
  | "SPINNING"
  | "LANE_DOWN"

export interface Diagnosis {
  readonly code: Code
  readonly detail: string
  /** The step between two stages that did not happen, such as `judge → plan`. */
  readonly link?: string | undefined
  /** What a person should run, where lanekeeper has no fix of its own. */
  readonly command?: string | undefined
}

/** Whether nothing is left to do for the loop. `loop nuke dead` deletes such loops. */
export const isDead = (code: string): boolean => code === "COMPLETE" || code === "CANCELLED"

export const isOver = (code: string): boolean => code === "ENDED" || isDead(code)

export const isHealthy = (code: string): boolean => code === "RUNNING" || isOver(code)

/** Formats a length of time, rounded to the second. */
export const formatMillis = (millis: number): string => {
  const seconds = Math.max(0, Math.round(millis / 1000))
  return Durations.format(seconds * 1000)
}

export const nameOf = ({ name, pid }: Agent): string => `${name} (pid ${pid})`

export const describeChange = ({ what, at }: Change, now: number): string =>
  `${what}, ${formatMillis(now - at)} ago`

/** `UNKNOWN`, with each reason once, if any of the sources could not be read. */
export const unknownIfUnread = (
  sources: ReadonlyArray<Observation<unknown>>,
): Diagnosis | undefined => {
  const messages = Arr.dedupe(sources.filter(Either.isLeft).map(({ left }) => left.message))
  return messages.length > 0 ? { code: "UNKNOWN", detail: `${messages.join(". ")}.` } : undefined
}

/**
 * An agent that only reads and tests changes no file, but it starts programs. A `sleep` does not
 * count, because a process that polls for ever starts those too.
 */
export const newestStart = (processes: ReadonlyArray<Agent>): Change | undefined =>
  newest(
    processes
      .filter(({ name }) => name !== "sleep")
      .map((started) => ({ what: `the start of ${nameOf(started)}`, at: started.startedAt })),
  )

/** Says whether a live process is at work or hung, from the last thing that happened around it. */
export const runningOrHung = (
  agent: Agent,
  signs: ReadonlyArray<Change | undefined>,
  now: number,
  limits: Limits,
): Diagnosis => {
  const last = newest(signs) ?? { what: `the start of ${nameOf(agent)}`, at: agent.startedAt }
  const evidence = `The last sign of work was ${describeChange(last, now)}.`
  if (now - last.at < limits.stuckMillis) {
    return { code: "RUNNING", detail: `${nameOf(agent)} is at work. ${evidence}` }
  }
  const limit = formatMillis(limits.stuckMillis)
  const detail = `${nameOf(agent)} is alive, but has changed nothing for over ${limit}. ${evidence}`
  return { code: "HUNG", detail, command: `kill ${agent.pid}` }
}

const maxNamed = 5

const listSome = (names: ReadonlyArray<string>): string => {
  const more = names.length > maxNamed ? ` and ${names.length - maxNamed} more` : ""
  return names.slice(0, maxNamed).join(", ") + more
}

export const describeUnmerged = ({ name, base, conflicts }: UnmergedBranch): string => {
  const conflict = conflicts?.length ? `, with which it conflicts in ${listSome(conflicts)}` : ""
  return `The branch ${name} is not merged into ${base}${conflict}.`
}

/** `lead` says how the loop ended. */
export const unmerged = (
  lead: string,
  [branch, ...others]: Arr.NonEmptyReadonlyArray<UnmergedBranch>,
): Diagnosis => {
  const rest = others.length > 0 ? ` Nor are ${listSome(others.map(({ name }) => name))}.` : ""
  const git = `git -C ${Sh.word(branch.folder)}`
  const switchFirst = branch.isOnBase ? "" : `${git} switch ${Sh.word(branch.base)} && `
  return {
    code: "UNMERGED",
    detail: `${lead} ${describeUnmerged(branch)}${rest}`,
    command: `${switchFirst}${git} merge ${Sh.word(branch.name)}`,
  }
}
