// The fix for one stalled loop: delete its claims, cancel its stuck runs, and send the plan stage
// the event that it never got.
import * as Data from "effect/Data"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Durations from "../../core/Durations.js"
import type { ResourceFailed } from "../../core/Errors.js"
import { type Code, diagnose, formatMillis } from "../Diagnosis.js"
import * as Events from "../Events.js"
import { LoopSettings } from "../LoopSettings.js"
import { Agents } from "../observe/Agents.js"
import { Inngest, type InngestFailed, type NewEvent, type Run } from "../observe/Inngest.js"
import * as LoopRedis from "../observe/LoopRedis.js"
import * as Snapshot from "../observe/Snapshot.js"
import * as Policy from "./Policy.js"
import type { Receipts } from "./Receipts.js"
import * as RedisWrites from "./RedisWrites.js"
import * as Safeguards from "./Safeguards.js"

export interface FixOptions {
  /** Whether a fix may finish a loop, which merges and pushes its branch. */
  readonly merge: boolean
  /** How long to wait to see that a fix worked. */
  readonly timeout: Duration.Duration
}

const dayMillis = 24 * 3_600_000

const loopChanged = () =>
  Policy.waiting("The loop changed while it was being looked at, and was left alone.")

/** Takes a second snapshot, and declines unless it shows the same stall as the first. */
const confirmStall = Effect.fnUntraced(function* (first: Snapshot.Snapshot, diagnosis: Code) {
  const settings = yield* LoopSettings
  // Only new events matter, unless the first snapshot had none to take the loop's limits from.
  const firstEvents = Snapshot.historyOf(first).events
  const hadEvents = firstEvents.length > 0
  const since = first.at - (hadEvents ? Policy.overlapMillis : 365 * dayMillis)
  const snapshot = yield* Snapshot.takeOne(first.id, since)

  const { code, detail } = diagnose(snapshot, settings)
  if (code === "UNKNOWN") return yield* Policy.waiting(detail)
  if (code !== diagnosis || Policy.hasMoved(first, snapshot)) return yield* loopChanged()
  return { snapshot, events: hadEvents ? firstEvents : Snapshot.historyOf(snapshot).events }
})

/**
 * Declines while a step of a stuck run may still be working. A run's age includes its time in the
 * queue and its earlier steps, so the agent of its last step may be well within its own limit, in a
 * container where we cannot see it. Each step renews the claim, which tells us when it began.
 */
const requireNoYoungStep = Effect.fnUntraced(function* (snapshot: Snapshot.Snapshot) {
  const { stuckMillis } = yield* LoopSettings
  const inngest = yield* Inngest
  const renewals = snapshot.claims.map(({ renewedAt }) => renewedAt ?? -Infinity)
  const stepAge = snapshot.at - Math.max(...renewals)
  if (stepAge >= stuckMillis) return

  const mayHaveJob = (run: Run) => Effect.orElseSucceed(inngest.hasJob(run.id), () => true)
  const isBusy = yield* Effect.exists(Snapshot.runsWithStatus(snapshot, "RUNNING"), mayHaveJob)
  if (!isBusy) return

  const elapsed = formatMillis(stepAge)
  const remaining = formatMillis(stuckMillis - stepAge)
  return yield* Policy.waiting(
    `A step began ${elapsed} ago and may still be working. It has ${remaining} left.`,
  )
})

/** A run that seemed stuck has shown a sign of life. */
class RunNotStuck extends Data.TaggedError("RunNotStuck")<{ readonly message: string }> {}

const cancelStuckRuns = Effect.fnUntraced(function* (snapshot: Snapshot.Snapshot) {
  const inngest = yield* Inngest
  const agents = yield* Agents
  const stuckRuns = Snapshot.runsWithStatus(snapshot, "RUNNING")
  if (stuckRuns.length === 0) return

  const cancelled = yield* Effect.forEach(stuckRuns, ({ id }) => inngest.cancel(id))
  if (cancelled.includes(false)) {
    return yield* new RunNotStuck({ message: "The run has just ended by itself" })
  }
  // Cancelling a run does not stop its step, so we check afterwards that it has no agent.
  const agentsOf = yield* agents.scan
  const working = yield* agentsOf(snapshot.id, Either.getOrUndefined(snapshot.folder))
  if (working.length > 0) {
    return yield* new RunNotStuck({ message: "The run is cancelled, but an agent has appeared" })
  }
})

/** What the plan stage did with our event. */
interface Reaction {
  readonly worked: boolean
  readonly detail: string
}

/**
 * Inngest accepts an event even if no function listens to it. The only proof that ours arrived is
 * a claim by the plan stage, the result of its run, or its next event.
 */
const findReaction = Effect.fnUntraced(function* (
  snapshot: Snapshot.Snapshot,
  event: NewEvent,
  inngestEventId: string,
): Effect.fn.Return<Option.Option<Reaction>, ResourceFailed | InngestFailed, Snapshot.Sources> {
  const inngest = yield* Inngest

  const [stored] = yield* LoopRedis.readLoops([snapshot.id])
  const claim = stored?.claims.find(({ token }) => token === `event:${event.id}`)
  if (claim !== undefined) {
    return Option.some({ worked: true, detail: `plan claimed story ${claim.story}` })
  }

  const runs = yield* inngest.runsOfEvent(inngestEventId)
  const planRun = runs.find((run) => Events.isPlan(run.function))
  if (planRun?.endedAt === undefined) return Option.none()
  const { status, result } = planRun
  if (status !== "COMPLETED" || result !== undefined) {
    const worked = status === "COMPLETED" && (result === "dispatched" || result === "complete")
    const detail = `plan's run ${status.toLowerCase()} (${result ?? "no result"})`
    return Option.some({ worked, detail })
  }

  // A server need not give a run's result.
  const listings = yield* Effect.forEach([Events.dispatched, Events.completed], (name) =>
    inngest.events(name, snapshot.at),
  )
  const next = listings
    .flatMap(({ items }) => items)
    .find(({ data }) => data.loopId === snapshot.id)
  if (next === undefined) return Option.none()
  return Option.some({ worked: true, detail: `plan sent ${next.name}` })
})

const describeResend = (
  { event, attempt }: Policy.PlannedResend,
  reaction: Option.Option<Reaction>,
  timeout: Duration.Duration,
): Policy.FixResult => {
  const hasLimits = "maxRetries" in event.data || "maxIterations" in event.data
  const resent = `Re-sent ${event.name}${hasLimits ? "" : " with plan's default limits"}`
  if (Option.isNone(reaction)) {
    const detail = `${resent}, but plan did not take it up in ${Durations.format(timeout)}.`
    return { outcome: "unconfirmed", detail, event_id: event.id, attempt }
  }
  const outcome = reaction.value.worked ? "fixed" : "failed"
  return { outcome, detail: `${resent}: ${reaction.value.detail}.`, event_id: event.id, attempt }
}

const unclaimedStories = (snapshot: Snapshot.Snapshot): ReadonlyArray<string> => {
  const stories = Either.getOrUndefined(snapshot.prd)?.stories ?? []
  const pendingIds = stories.filter(({ status }) => status === "pending").map(({ id }) => id)
  return pendingIds.filter((id) => !snapshot.claims.some(({ story }) => story === id))
}

const resend = Effect.fnUntraced(function* (
  lock: RedisWrites.Lock,
  snapshot: Snapshot.Snapshot,
  planned: Policy.PlannedResend,
  timeout: Duration.Duration,
): Effect.fn.Return<Policy.FixResult, ResourceFailed, Snapshot.Sources> {
  const inngest = yield* Inngest
  const hasBegun = yield* RedisWrites.beginAttempt(lock, {
    subject: planned.story,
    count: planned.attempt,
    at: snapshot.at,
    retentionMillis: 30 * dayMillis,
    claims: snapshot.claims,
    unclaimedStories: unclaimedStories(snapshot),
  })
  if (!hasBegun) return loopChanged().result

  const sent = yield* cancelStuckRuns(snapshot).pipe(
    Effect.zipRight(inngest.send(planned.event)),
    Effect.either,
  )
  if (Either.isLeft(sent)) {
    yield* RedisWrites.undoAttempt(snapshot, planned.story)
    return { outcome: "failed", detail: `${sent.left.message}. Its claims are as they were.` }
  }

  const reaction = yield* Safeguards.poll(
    findReaction(snapshot, planned.event, sent.right),
    timeout,
  )
  return describeResend(planned, reaction, timeout)
})

const fixUnderLock = Effect.fnUntraced(function* (
  lock: RedisWrites.Lock,
  first: Snapshot.Snapshot,
  diagnosis: Code,
  options: FixOptions,
) {
  const settings = yield* LoopSettings
  const { snapshot, events } = yield* confirmStall(first, diagnosis)
  const planned = yield* Policy.planResend(snapshot, events, settings, options.merge)
  yield* requireNoYoungStep(snapshot)

  const metadata = {
    loop_id: snapshot.id,
    diagnosis,
    story: planned.story,
    event_id: planned.event.id,
    claims: snapshot.claims.map(({ story, token }) => ({ story, token })),
    stuck_runs: Snapshot.runsWithStatus(snapshot, "RUNNING").map(({ id }) => id),
  }
  return yield* Safeguards.withReceipt(metadata, resend(lock, snapshot, planned, options.timeout))
})

/** Fixes the loop, if it still has this diagnosis once its lock is ours. */
export const fixLoop = (
  snapshot: Snapshot.Snapshot,
  diagnosis: Code,
  options: FixOptions,
): Effect.Effect<
  Policy.FixResult,
  Policy.FixDeclined | ResourceFailed,
  Snapshot.Sources | Receipts
> => {
  const onBusy = () => Policy.waiting("Another lanekeeper is at work on this loop.")
  return Safeguards.withLock({ id: snapshot.id, timeout: options.timeout, onBusy }, (lock) =>
    fixUnderLock(lock, snapshot, diagnosis, options),
  )
}
