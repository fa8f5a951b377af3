// Chooses the fix for a diagnosis, and decides whether it may be tried. Everything here is pure.
import * as Path from "node:path"
import * as Data from "effect/Data"
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import * as Files from "../../core/Files.js"
import { type Code, formatMillis, liveAgent, workerProblem } from "../Diagnosis.js"
import * as Events from "../Events.js"
import type { Limits } from "../LoopSettings.js"
import { isYoung } from "../observe/History.js"
import type { Event, NewEvent } from "../observe/Inngest.js"
import type { Claim, FixAttempts } from "../observe/LoopRedis.js"
import * as Prd from "../observe/Prd.js"
import { historyOf, runsWithStatus, type Snapshot } from "../observe/Snapshot.js"

export type FixAction =
  "refire-plan" | "refire-story" | "cancel-stuck-runs" | "merge" | "restart-worker"

/** The fix for each diagnosis that has one. All but `restart-worker` end by re-sending an event. */
export const actions: Readonly<Record<Code, FixAction | undefined>> = {
  CHAIN_BROKEN: "refire-plan",
  ORPHANED_CLAIM: "refire-story",
  STUCK_RUN: "cancel-stuck-runs",
  UNMERGED: "merge",
  WORKER_UNHEALTHY: "restart-worker",
  RUNNING: undefined,
  COMPLETE: undefined,
  CANCELLED: undefined,
  UNKNOWN: undefined,
  NO_PRD: undefined,
}

/** How a fix ended. */
export interface FixResult {
  /** With `waiting` and `refused`, nothing was touched. `refused` needs a person. */
  readonly outcome: "fixed" | "unconfirmed" | "failed" | "waiting" | "refused"
  readonly detail: string
  readonly event_id?: string
  readonly attempt?: number
}

export const wasAttempted = ({ outcome }: FixResult): boolean =>
  outcome !== "waiting" && outcome !== "refused"

/** A fix was given up before it touched anything. */
export class FixDeclined extends Data.TaggedError("FixDeclined")<{
  readonly outcome: "waiting" | "refused"
  readonly message: string
}> {
  get result(): FixResult {
    return { outcome: this.outcome, detail: this.message }
  }
}

/** The fix cannot be tried yet, but a later pass may try it. */
export const waiting = (message: string): FixDeclined =>
  new FixDeclined({ outcome: "waiting", message })

/** The fix cannot be tried until a person acts. */
export const refused = (message: string): FixDeclined =>
  new FixDeclined({ outcome: "refused", message })

const maxAttempts = 3
const minBackoffMillis = 15_000

/** Gives the number of the next attempt, if it is due. The wait doubles, from twice the grace. */
export const nextAttempt = (
  previous: FixAttempts | undefined,
  now: number,
  limits: Limits,
): Either.Either<number, FixDeclined> => {
  if (previous === undefined) return Either.right(1)
  if (previous.count >= maxAttempts) {
    return Either.left(refused(`${maxAttempts} fixes have not helped. It needs a person.`))
  }
  const backoff = Math.max(limits.graceMillis, minBackoffMillis) * 2 ** previous.count
  const dueAt = previous.at + backoff
  if (dueAt <= now) return Either.right(previous.count + 1)

  const elapsed = formatMillis(now - previous.at)
  const remaining = formatMillis(dueAt - now)
  return Either.left(
    waiting(`Fix ${previous.count} was ${elapsed} ago. The next is due in ${remaining}.`),
  )
}

/** The loop's folder in the project's own checkout, as its PRD or else its events name it. */
export const projectOf = (
  snapshot: Snapshot,
  events: ReadonlyArray<Event> = historyOf(snapshot).events,
): string | undefined => {
  const worktree = Either.getOrUndefined(snapshot.folder)?.path
  const isInWorktree = (path: string) => worktree !== undefined && Files.isInside(worktree, path)
  const fromPrd = Either.getOrUndefined(snapshot.prd)?.project
  const fromEvents = Events.loopParameters(events).project
  const candidates = [fromPrd, fromEvents].filter(Predicate.isString)
  return candidates.find((path) => Path.isAbsolute(path) && !isInWorktree(path))
}

export interface PlannedResend {
  /** The story that the attempts are counted for, or `(merge)` if none is pending. */
  readonly story: string
  readonly attempt: number
  readonly event: NewEvent
}

/**
 * Chooses the event that sets a stalled loop going again. It declines if that event would do
 * nothing, or would merge without permission.
 */
export const planResend = (
  snapshot: Snapshot,
  events: ReadonlyArray<Event>,
  limits: Limits,
  mayMerge: boolean,
): Either.Either<PlannedResend, FixDeclined> => {
  const refuse = (message: string) => Either.left(refused(message))

  const prd = Either.getOrUndefined(snapshot.prd)
  const folder = Either.getOrUndefined(snapshot.folder)
  if (prd === undefined || !folder?.isWorktree) {
    const missing = prd === undefined ? "PRD" : "worktree"
    return refuse(`Plan cannot go on without its ${missing}. Restart the loop, or nuke it.`)
  }
  const [lastEvent] = events
  if (lastEvent?.name === Events.cancelled) {
    return refuse("Its last event cancelled it. Restart the loop, or nuke it.")
  }
  const nextStory = Prd.nextStory(prd)
  const wouldMerge = nextStory === undefined || lastEvent?.name === Events.completed
  if (wouldMerge && !mayMerge) {
    return refuse("A re-send would merge and push its branch. Add --merge to allow that.")
  }
  const project = projectOf(snapshot, events)
  if (project === undefined) {
    return refuse(
      "Neither its events nor its PRD name its project's folder. Restart it with --project.",
    )
  }

  const story = nextStory?.id ?? "(merge)"
  // The same stall gives the same event id, which Inngest runs once. A later stall gives another.
  const stallId = Files.sha256(`${story} ${lastEvent?.id}`).slice(0, 12)
  const data = {
    ...Events.loopParameters(events),
    project,
    loopId: snapshot.id,
    storyId: "_lanekeeper-refire",
    commitSha: "HEAD",
    attempt: 1,
    duration: 0,
  }
  return Either.map(nextAttempt(snapshot.fixes.get(story), snapshot.at, limits), (attempt) => {
    const id = `lanekeeper-${snapshot.id}-${stallId}-${attempt}`
    return { story, attempt, event: { id, name: Events.passed, data } }
  })
}

/** A second snapshot reads this far back before the first, so that no event falls between them. */
export const overlapMillis = 60_000

/** Whether the loop has moved between two snapshots. The second may have a shorter history. */
export const hasMoved = (first: Snapshot, second: Snapshot): boolean => {
  const [before] = historyOf(first).events
  const [latest] = historyOf(second).events
  const knownUntil = before?.at ?? first.at - overlapMillis
  const hasNewEvent = latest !== undefined && latest.id !== before?.id && latest.at >= knownUntil

  const isUnchanged = (claim: Claim) =>
    first.claims.some(
      (old) => old.story === claim.story && old.token === claim.token && old.ttl >= claim.ttl,
    )
  return hasNewEvent || !second.claims.every(isUnchanged)
}

/** Says why this loop forbids a restart of the worker, which would end all the worker's agents. */
export const objectionToRestart = (snapshot: Snapshot, limits: Limits): string | undefined => {
  const observed = Either.all([snapshot.worker, snapshot.agents, snapshot.history])
  if (Either.isLeft(observed)) return `${observed.left.message}.`
  const [worker] = observed.right
  if (workerProblem(worker, limits) === undefined) return "The worker is well again."

  const agent = liveAgent(snapshot)
  if (agent !== undefined) return `Not while ${snapshot.id} has a live agent: ${agent}`

  // Inngest goes on calling a run "running" while its worker is down. A worker that is not down may
  // be supervising an agent in a container, where we cannot see it.
  if (worker.state === "down") return undefined
  const running = runsWithStatus(snapshot, "RUNNING")
  const isBusy = running.some((run) => isYoung(run, snapshot.at, limits))
  return isBusy ? `Not while the worker may be running a step of ${snapshot.id}.` : undefined
}
