// Chooses the fix for a diagnosis, and decides whether it may be tried. Everything here is pure.
import * as Data from "effect/Data"
import * as Either from "effect/Either"
import * as Files from "../../core/Files.js"
import { liveAgent, whyFinished, workerProblem } from "../Diagnosis.js"
import * as Events from "../Events.js"
import type { Limits } from "../LoopSettings.js"
import type { LoopRun } from "../observe/History.js"
import type { NewEvent } from "../observe/InngestReplies.js"
import type { Claim, FixAttempts } from "../observe/LoopRedis.js"
import * as Prd from "../observe/Prd.js"
import { activeRuns, historyOf, projectOf, type Snapshot } from "../observe/Snapshot.js"
import { type Code, type Diagnosis, formatMillis } from "../States.js"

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
  ENDED: undefined,
  HUNG: undefined,
  STOPPED: undefined,
  SPINNING: undefined,
  LANE_DOWN: undefined,
}

/** A diagnosis that has its own command is one that only a person can act on. */
export const actionFor = ({ code, command }: Diagnosis): FixAction | null =>
  command === undefined ? (actions[code] ?? null) : null

/** How a fix ended. */
export interface FixResult {
  /** With `waiting` and `refused`, nothing was touched. `refused` needs a person. */
  readonly outcome: "fixed" | "unconfirmed" | "failed" | "waiting" | "refused"
  readonly detail: string
  readonly event_id?: string
  readonly attempt?: number
  /** What a person should run, if the fix itself has shown that. */
  readonly command?: string | undefined
}

export const wasAttempted = ({ outcome }: FixResult): boolean =>
  outcome !== "waiting" && outcome !== "refused"

/** A fix was given up before it touched anything. */
export class FixDeclined extends Data.TaggedError("FixDeclined")<{
  readonly outcome: "waiting" | "refused"
  readonly message: string
  readonly command?: string
}> {
  get result(): FixResult {
    const { outcome, message, command } = this
    return { outcome, detail: message, ...(command && { command }) }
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

export interface PlannedResend {
  /** The story that the attempts are counted for, or `(merge)` if none is pending. */
  readonly story: string
  readonly attempt: number
  readonly project: string
  readonly event: NewEvent
}

export interface Permission {
  readonly mayMerge: boolean
  /** The ids of the stories that the project's finished loops have left pending. */
  readonly leftPending: ReadonlySet<string>
}

/** Plan takes stories in order, so a pending one before the last that it took is a failed target. */
const whyPassedOver = (
  { stories }: Prd.Prd,
  snapshot: Snapshot,
  leftPending: ReadonlySet<string>,
) => {
  const { events } = historyOf(snapshot)
  const named = [
    ...events.map(({ data }) => data.storyId),
    ...snapshot.claims.map(({ story }) => story),
  ]
  // A story may have passed before the loop began, so its state counts only if no event is known.
  const wasTaken = ({ id, status }: Prd.Story) =>
    named.includes(id) || (events.length === 0 && status !== "pending")
  const ahead = stories.slice(Math.max(stories.findLastIndex(wasTaken), 0))
  const hasStoryToTake = ahead.some(
    ({ id, status }) => status === "pending" && !leftPending.has(id),
  )
  return hasStoryToTake ? undefined : "Plan may pass over every pending story as a failed target."
}

/**
 * Chooses the event that sets a stalled loop going again. It declines if that event would do
 * nothing, or would merge without permission.
 */
export const planResend = (
  snapshot: Snapshot,
  limits: Limits,
  { mayMerge, leftPending }: Permission,
): Either.Either<PlannedResend, FixDeclined> => {
  const refuse = (message: string) => Either.left(refused(message))

  const prd = Either.getOrUndefined(snapshot.prd)
  const folder = Either.getOrUndefined(snapshot.folder)
  if (prd === undefined || !folder?.isWorktree) {
    const missing = prd === undefined ? "PRD" : "worktree"
    return refuse(`Plan cannot go on without its ${missing}. Restart the loop, or nuke it.`)
  }
  const { events } = historyOf(snapshot)
  const [lastEvent] = events
  if (lastEvent?.name === Events.cancelled) {
    return refuse("Its last event cancelled it. Restart the loop, or nuke it.")
  }
  const nextStory = Prd.nextStory(prd)
  const why = whyFinished(snapshot) ?? whyPassedOver(prd, snapshot, leftPending)
  if (why !== undefined && !mayMerge) {
    const message = `${why} A re-send would merge and push its branch. Add --merge to allow that.`
    const command = `lanekeeper loop diagnose ${snapshot.id} --fix --merge`
    return Either.left(new FixDeclined({ outcome: "refused", message, command }))
  }
  const project = projectOf(snapshot)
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
    return { story, attempt, project, event: { id, name: Events.passed, data } }
  })
}

/** Whether the loop has moved between two snapshots. */
export const hasMoved = (first: Snapshot, second: Snapshot): boolean => {
  const hasNewEvent = historyOf(first).events[0]?.id !== historyOf(second).events[0]?.id

  const isUnchanged = (claim: Claim) =>
    first.claims.some(
      (old) => old.story === claim.story && old.token === claim.token && old.ttl >= claim.ttl,
    )
  return hasNewEvent || !second.claims.every(isUnchanged)
}

const mayBeInStep = ({ job = "unreadable" }: LoopRun) => job === "leased" || job === "unreadable"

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
  const isBusy = activeRuns(snapshot).some((run) => run.status === "RUNNING" && mayBeInStep(run))
  return isBusy ? `Not while the worker may be running a step of ${snapshot.id}.` : undefined
}
