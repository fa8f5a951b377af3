// The fix for one stalled loop: delete its claims, cancel its stuck runs, and send the plan stage
// the event that it never got.
import * as Data from "effect/Data"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Durations from "../../core/Durations.js"
import type { ResourceFailed } from "../../core/Errors.js"
import { diagnose, isStuck } from "../Diagnosis.js"
import { LoopSettings } from "../LoopSettings.js"
import { Agents } from "../observe/Agents.js"
import { Inngest } from "../observe/Inngest.js"
import * as Snapshot from "../observe/Snapshot.js"
import type { Code } from "../States.js"
import * as Confirm from "./Confirm.js"
import * as FailedTargets from "./FailedTargets.js"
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
const confirmStall = Effect.fnUntraced(function* (first: Snapshot.Snapshot) {
  const settings = yield* LoopSettings
  // An older event may show a stuck run where the first snapshot saw a broken chain.
  const earlier = yield* Snapshot.withStart(first)
  const snapshot = yield* Snapshot.takeAgain(earlier)

  const diagnosis = diagnose(snapshot, settings)
  if (diagnosis.code === "UNKNOWN") return yield* Policy.waiting(diagnosis.detail)
  const action = Policy.actionFor(diagnosis)
  const isSameStall =
    diagnosis.code === diagnose(earlier, settings).code && !Policy.hasMoved(earlier, snapshot)
  if (!isSameStall || action === null || action === "restart-worker") return yield* loopChanged()
  return snapshot
})

const stuckRunsOf = (snapshot: Snapshot.Snapshot) => Snapshot.activeRuns(snapshot).filter(isStuck)

/** A run that seemed stuck has shown a sign of life. */
class RunNotStuck extends Data.TaggedError("RunNotStuck")<{ readonly message: string }> {}

const cancelStuckRuns = Effect.fnUntraced(function* (snapshot: Snapshot.Snapshot) {
  const inngest = yield* Inngest
  const agents = yield* Agents
  const stuckRuns = stuckRunsOf(snapshot)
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

const describeResend = (
  { event, attempt }: Policy.PlannedResend,
  reaction: Option.Option<Confirm.Reaction>,
  timeout: Duration.Duration,
): Policy.FixResult => {
  const hasLimits = "maxRetries" in event.data || "maxIterations" in event.data
  const resent = `Re-sent ${event.name}${hasLimits ? "" : " with plan's default limits"}`
  if (Option.isNone(reaction)) {
    const detail = `${resent}, but neither a claim nor a merge followed in ${Durations.format(timeout)}.`
    return { outcome: "unconfirmed", detail, event_id: event.id, attempt }
  }
  const { worked, detail, command } = reaction.value
  return {
    outcome: worked ? "fixed" : "failed",
    detail: `${resent}: ${detail}.`,
    event_id: event.id,
    attempt,
    ...(command && { command }),
  }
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

  const { project, event } = planned
  const delivery = { loopId: snapshot.id, project, event, inngestId: sent.right, at: snapshot.at }
  const reaction = yield* Safeguards.poll(Confirm.findReaction(delivery), timeout)
  return describeResend(planned, reaction, timeout)
})

const fixUnderLock = Effect.fnUntraced(function* (
  lock: RedisWrites.Lock,
  first: Snapshot.Snapshot,
  diagnosis: Code,
  options: FixOptions,
) {
  const settings = yield* LoopSettings
  const leftPending = yield* FailedTargets.find(Snapshot.projectOf(first))
  const snapshot = yield* confirmStall(first)
  const permission = { mayMerge: options.merge, leftPending }
  const planned = yield* Policy.planResend(snapshot, settings, permission)

  const metadata = {
    loop_id: snapshot.id,
    diagnosis,
    story: planned.story,
    event_id: planned.event.id,
    claims: snapshot.claims.map(({ story, token }) => ({ story, token })),
    stuck_runs: stuckRunsOf(snapshot).map(({ id }) => id),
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
