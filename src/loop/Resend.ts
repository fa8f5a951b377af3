// The repair of one loop: clear its claims, cancel its stuck runs, and send plan the event that it never got.
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Durations from "../core/Durations.js"
import type { ResourceFailed } from "../core/Errors.js"
import { Agents } from "./Agents.js"
import * as Chain from "./Chain.js"
import { type Code, diagnose, spell } from "./Diagnosis.js"
import { Inngest } from "./Inngest.js"
import * as Look from "./Look.js"
import * as Remedy from "./Remedy.js"
import * as Repair from "./Repair.js"
import { Settings } from "./Settings.js"
import { historyOf, runsThatAre, type Snapshot } from "./Snapshot.js"
import { type Lock, Store } from "./Store.js"

export interface Options {
  readonly merge: boolean
  readonly patience: Duration.Duration
}

const dayMillis = 86_400_000
const changed = Remedy.waiting("The loop changed while it was being looked at, and was left alone.")

/**
 * A run's age includes its time in the queue and its earlier steps, so the agent of its last step, unseen in a
 * container, may be well within its own limit. Each step renews the claim.
 */
const mayBeInAStep = Effect.fnUntraced(function* (snapshot: Snapshot) {
  const { stuckMillis } = yield* Settings
  const inngest = yield* Inngest
  const since =
    snapshot.at - Math.max(...snapshot.claims.map(({ renewedAt = -Infinity }) => renewedAt))
  const busy = Effect.exists(runsThatAre("RUNNING", snapshot), ({ id }) =>
    Effect.orElseSucceed(inngest.hasJob(id), () => true),
  )
  return since < stuckMillis && (yield* busy)
    ? Remedy.waiting(
        `A step began ${spell(since)} ago and may still be working. It has ${spell(stuckMillis - since)} left.`,
      )
    : undefined
})

/** Cancelling a run does not stop its step, so the agent must be seen gone after it. */
const cancelStuckRuns = Effect.fnUntraced(function* (snapshot: Snapshot) {
  const stuck = runsThatAre("RUNNING", snapshot)
  if (stuck.length === 0) return
  const inngest = yield* Inngest
  const cancelled = yield* Effect.forEach(stuck, ({ id }) => inngest.cancel(id))
  if (cancelled.includes(false)) return yield* Effect.fail("The run has just ended by itself")
  const agents = yield* (yield* (yield* Agents).read)(
    snapshot.id,
    Either.getOrUndefined(snapshot.folder),
  )
  if (agents.length > 0)
    return yield* Effect.fail("The run is cancelled, but an agent has appeared")
})

/** Inngest takes an event that no function listens to, so only plan's claim, its word or its next event is proof. */
const verdict = Effect.fnUntraced(function* (
  { id, at }: Snapshot,
  eventId: string,
  internalId: string,
) {
  const inngest = yield* Inngest
  const claim = (yield* (yield* Store).read([id]))[0]?.claims.find(
    ({ token }) => token === `event:${eventId}`,
  )
  if (claim !== undefined) return { worked: true, how: `plan claimed story ${claim.story}` }
  const run = (yield* inngest.runsOf(internalId)).find((run) => Chain.isPlan(run.function))
  if (run?.endedAt === undefined) return undefined
  if (run.status !== "COMPLETED" || run.result !== undefined) {
    const worked =
      run.status === "COMPLETED" && (run.result === "dispatched" || run.result === "complete")
    return { worked, how: `plan's run ${run.status.toLowerCase()} (${run.result ?? "no result"})` }
  }
  const onward = yield* Effect.forEach([Chain.dispatched, Chain.completed], (name) =>
    inngest.events(name, at),
  )
  const sent = onward.flatMap(({ items }) => items).find(({ data }) => data.loopId === id)
  return sent && { worked: true, how: `plan sent ${sent.name}` }
})

const carryOut = Effect.fnUntraced(function* (
  lock: Lock,
  snapshot: Snapshot,
  { story, attempt, event }: Remedy.Resend,
  patience: Duration.Duration,
): Effect.fn.Return<Remedy.Fix, ResourceFailed, Store | Inngest | Agents> {
  const store = yield* Store
  const inngest = yield* Inngest
  const unclaimed = (Either.getOrUndefined(snapshot.prd)?.stories ?? [])
    .filter(
      ({ id, status }) =>
        status === "pending" && !snapshot.claims.some((claim) => claim.story === id),
    )
    .map(({ id }) => id)
  const record = { subject: story, count: attempt, at: snapshot.at, keptMillis: 30 * dayMillis }
  if (!(yield* store.begin(lock, record, snapshot.claims, unclaimed))) return changed
  const sent = yield* Effect.either(Effect.zipRight(cancelStuckRuns(snapshot), inngest.send(event)))
  if (Either.isLeft(sent)) {
    yield* store.undo(snapshot.id, story, snapshot)
    return { outcome: "failed", detail: `${sent.left}. Its claims are as they were.` }
  }
  const facts = { event_id: event.id, attempt }
  const result = yield* Repair.awaited(verdict(snapshot, event.id, sent.right), patience)
  const hasLimits = "maxRetries" in event.data || "maxIterations" in event.data
  const resent = `Re-sent ${event.name}${hasLimits ? "" : " with plan's default limits"}`
  if (result === undefined) {
    const detail = `${resent}, but plan did not take it up in ${Durations.format(patience)}.`
    return { outcome: "unconfirmed", detail, ...facts }
  }
  return {
    outcome: result.worked ? "fixed" : "failed",
    detail: `${resent}: ${result.how}.`,
    ...facts,
  }
})

export const run = (first: Snapshot, diagnosis: Code, { merge, patience }: Options) =>
  Repair.locked(
    first.id,
    patience,
    Effect.fnUntraced(function* (lock) {
      const settings = yield* Settings
      const { events } = historyOf(first)
      // The second look needs only the news, unless the first saw no event to take the loop's limits from.
      const snapshot = yield* Look.one(
        first.id,
        first.at - (events.length > 0 ? 60_000 : 365 * dayMillis),
      )
      const again = diagnose(snapshot, settings)
      if (again.code === "UNKNOWN") return Remedy.waiting(again.detail)
      if (again.code !== diagnosis || Remedy.moved(first, snapshot)) return changed

      const plan = Remedy.resend(
        snapshot,
        events.length > 0 ? events : historyOf(snapshot).events,
        settings,
        merge,
      )
      if (Either.isLeft(plan)) return plan.left
      const subject = {
        ...{ loop_id: first.id, diagnosis, story: plan.right.story, event_id: plan.right.event.id },
        claims: snapshot.claims.map(({ story, token }) => ({ story, token })),
        stuck_runs: runsThatAre("RUNNING", snapshot).map(({ id }) => id),
      }
      return (
        (yield* mayBeInAStep(snapshot)) ??
        (yield* Repair.recorded(subject, carryOut(lock, snapshot, plan.right, patience)))
      )
    }),
    Effect.succeed(Remedy.waiting("Another lanekeeper is at work on this loop.")),
  )
