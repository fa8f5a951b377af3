// Counts the agents that a loop starts while its work stands still. One look cannot show that, so
// the watchdog carries this count from each pass to the next. Everything here is pure.
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import * as Files from "../../core/Files.js"
import type { Limits } from "../LoopSettings.js"
import type { LoopProcess } from "./Processes.js"
import { processesOf, type Snapshot } from "./Snapshot.js"

export const Spin = Schema.Struct({
  /** A digest of the tasks and the work, and when it was first seen. */
  work: Schema.String,
  since: Schema.Number,
  /** The process that stood for the latest round, and when that was first seen. */
  round: Schema.String,
  roundSeenAt: Schema.Number,
  /**
   * How many new rounds have been seen since. Passes are far apart, so there may have been more.
   */
  rounds: Schema.Number,
})
export type Spin = typeof Spin.Type

const minRounds = 3

/**
 * The process that runs the loop: the innermost script that has lived since that time, or else the
 * oldest script or process. An outer script may only start the loop, and an inner one an agent.
 */
export const driverOf = (
  processes: ReadonlyArray<LoopProcess>,
  since = Number.NEGATIVE_INFINITY,
): LoopProcess | undefined => {
  const scripts = processes.filter(({ role }) => role === "script")
  return scripts.findLast(({ startedAt }) => startedAt <= since) ?? scripts[0] ?? processes[0]
}

/**
 * The process that stands for a round is its agent, or else a program that may be one. An agent that
 * fails at once is seldom caught alive, so the pause between two agents counts too.
 */
const currentRound = (processes: ReadonlyArray<LoopProcess>): LoopProcess | undefined => {
  const mayBeAgent = ({ role, name, parent }: LoopProcess) =>
    role === "other" && name !== "sleep" && processes.some(({ pid }) => pid === parent)
  return (
    processes.find(({ role }) => role === "agent" || role === "lanekeeper") ??
    processes.find(mayBeAgent) ??
    processes.at(-1)
  )
}

/** A script that counts down to a reset starts one `sleep` after another, and no agent. */
const countdown = /^(?=.*\d).*\b(?:resets?|remaining|left|until)\b/i

/** Gives nothing for a loop that has no process, or whose work cannot be read. */
export const next = (previous: Spin | undefined, snapshot: Snapshot): Spin | undefined => {
  const { at, changes, tasks } = snapshot
  const standIn = currentRound(processesOf(snapshot))
  if (standIn === undefined || Either.isLeft(changes)) return undefined
  const lastLine = Either.getOrUndefined(snapshot.log)?.lastLine ?? ""
  if (standIn.name === "sleep" && countdown.test(lastLine)) return undefined
  const round = String(standIn.pid)

  const statuses = Either.getOrUndefined(tasks)?.stories.map(({ status }) => status)
  const work = Files.sha256(JSON.stringify([changes.right.digest, statuses]))
  if (previous?.work !== work) return { work, since: at, round, roundSeenAt: at, rounds: 0 }
  if (previous.round === round) return previous
  return { ...previous, round, roundSeenAt: at, rounds: previous.rounds + 1 }
}

/** A few quick rounds before one long one are no spin, so a round has to begin after the limit. */
export const isSpinning = (spin: Spin, limits: Limits): boolean =>
  spin.rounds >= minRounds &&
  spin.roundSeenAt - spin.since >= Math.min(limits.stallMillis, limits.stuckMillis)
