// What may be done about a diagnosis, and when. Pure.
import * as Path from "node:path"
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import * as Files from "../core/Files.js"
import * as Chain from "./Chain.js"
import { type Code, isYoung, liveAgent, spell, workerFault } from "./Diagnosis.js"
import * as Prd from "./Prd.js"
import type { Limits } from "./Settings.js"
import {
  type Attempts,
  type Claim,
  type Event,
  historyOf,
  runsThatAre,
  type Snapshot,
} from "./Snapshot.js"

export type Action =
  "refire-plan" | "refire-story" | "cancel-stuck-runs" | "merge" | "restart-worker"

export const actions: Readonly<Partial<Record<Code, Action>>> = {
  CHAIN_BROKEN: "refire-plan",
  ORPHANED_CLAIM: "refire-story",
  STUCK_RUN: "cancel-stuck-runs",
  UNMERGED: "merge",
  WORKER_UNHEALTHY: "restart-worker",
}

/** How a fix ended. With `waiting` and `refused`, nothing was touched; only `waiting` passes without a person. */
export interface Fix {
  readonly outcome: "fixed" | "unconfirmed" | "failed" | "waiting" | "refused"
  readonly detail: string
  readonly event_id?: string
  readonly attempt?: number
}

export const waiting = (detail: string): Fix => ({ outcome: "waiting", detail })
export const refused = (detail: string): Fix => ({ outcome: "refused", detail })

export const acted = ({ outcome }: Fix): boolean => outcome !== "waiting" && outcome !== "refused"

const maxAttempts = 3

/** The number of the next attempt, if one is due. The wait doubles, from twice the grace. */
export const nextAttempt = (
  last: Attempts | undefined,
  now: number,
  limits: Limits,
): Either.Either<number, Fix> => {
  if (last === undefined) return Either.right(1)
  if (last.count >= maxAttempts)
    return Either.left(refused(`${maxAttempts} fixes have not helped. It needs a person.`))
  const wait = last.at + Math.max(limits.graceMillis, 15_000) * 2 ** last.count - now
  return wait > 0
    ? Either.left(
        waiting(
          `Fix ${last.count} was ${spell(now - last.at)} ago. The next is due in ${spell(wait)}.`,
        ),
      )
    : Either.right(last.count + 1)
}

/** The loop's folder in its project's own checkout: by its PRD, else by its events. */
export const projectOf = (
  snapshot: Snapshot,
  events = historyOf(snapshot).events,
): string | undefined => {
  const worktree = Either.getOrUndefined(snapshot.folder)?.path
  return [Either.getOrUndefined(snapshot.prd)?.project, Chain.carried(events).project]
    .filter(Predicate.isString)
    .find((path) => Path.isAbsolute(path) && !(worktree && Files.isInside(worktree, path)))
}

export interface Resend {
  /** What the attempts are counted for. */
  readonly story: string
  readonly attempt: number
  readonly event: {
    readonly id: string
    readonly name: string
    readonly data: Readonly<Record<string, unknown>>
  }
}

/** The event that sets a stalled loop going, unless it would do nothing, or more than was asked. */
export const resend = (
  snapshot: Snapshot,
  events: ReadonlyArray<Event>,
  limits: Limits,
  merge: boolean,
): Either.Either<Resend, Fix> => {
  const refuse = (why: string) => Either.left(refused(why))
  const prd = Either.getOrUndefined(snapshot.prd)
  const folder = Either.getOrUndefined(snapshot.folder)
  const [last] = events
  if (prd === undefined || !folder?.isWorktree) {
    return refuse(
      `Plan cannot go on without its ${prd ? "worktree" : "PRD"}. Restart the loop, or nuke it.`,
    )
  }
  if (last?.name === Chain.cancelled)
    return refuse("Its last event cancelled it. Restart the loop, or nuke it.")
  const story = Prd.next(prd)?.id
  if (!merge && (story === undefined || last?.name === Chain.completed)) {
    return refuse("A re-send would merge and push its branch. Add --merge to allow that.")
  }
  const project = projectOf(snapshot, events)
  if (project === undefined) {
    return refuse(
      "Neither its events nor its PRD name its project's folder. Restart it with --project.",
    )
  }
  const subject = story ?? "(merge)"
  return Either.map(nextAttempt(snapshot.fixes.get(subject), snapshot.at, limits), (attempt) => ({
    story: subject,
    attempt,
    event: {
      // The same stall gives the same id, which Inngest runs once. Any later stall gives another.
      id: `lanekeeper-${snapshot.id}-${Files.sha256(`${subject} ${last?.id}`).slice(0, 12)}-${attempt}`,
      name: Chain.passed,
      data: {
        ...Chain.carried(events),
        project,
        loopId: snapshot.id,
        storyId: "_lanekeeper-refire",
        commitSha: "HEAD",
        attempt: 1,
        duration: 0,
      },
    },
  }))
}

/** Whether the loop has moved between two looks. The second may see less of the past. */
export const moved = (first: Snapshot, second: Snapshot): boolean => {
  const isOld = (now: Claim) =>
    first.claims.some(
      ({ story, token, ttl }) => story === now.story && token === now.token && ttl >= now.ttl,
    )
  const [latest] = historyOf(second).events
  const [before] = historyOf(first).events
  const isNews =
    latest !== undefined &&
    latest.id !== before?.id &&
    latest.at >= (before?.at ?? first.at - 60_000)
  return isNews || !second.claims.every(isOld)
}

/** Why one loop forbids a restart of the worker, which would end every agent that the worker has started. */
export const againstRestart = (snapshot: Snapshot, limits: Limits): string | undefined => {
  const seen = Either.all([snapshot.worker, snapshot.agents, snapshot.history])
  if (Either.isLeft(seen)) return `${seen.left}.`
  const [worker] = seen.right
  if (workerFault(worker, limits) === undefined) return "The worker is well again."
  const agent = liveAgent(snapshot)
  if (agent !== undefined) return `Not while ${snapshot.id} has a live agent: ${agent}`
  // Runs go on "running" against a worker that is down. One that is not may be minding an agent in a container.
  const isBusy = runsThatAre("RUNNING", snapshot).some((run) => isYoung(run, snapshot.at, limits))
  return isBusy && worker.state !== "down"
    ? `Not while the worker may be running a step of ${snapshot.id}.`
    : undefined
}
