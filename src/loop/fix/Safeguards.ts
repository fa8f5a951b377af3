// What surrounds a change to a loop: a lock before it, a check that it worked, and its receipt.
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import * as Schedule from "effect/Schedule"
import type { ResourceFailed } from "../../core/Errors.js"
import type { LoopRedis } from "../observe/LoopRedis.js"
import type { Code } from "../States.js"
import * as Policy from "./Policy.js"
import { Receipts } from "./Receipts.js"
import * as RedisWrites from "./RedisWrites.js"

interface LockOptions<Busy> {
  readonly id: string
  /** How long the work may wait to see that it succeeded. */
  readonly timeout: Duration.Duration
  /** Makes the error for a lock that another process holds. */
  readonly onBusy: () => Busy
}

/** A lock outlasts the caller's timeout by this much, which covers all the work's own timeouts. */
const lockMargin = "10 minutes"

/** Runs `work` under a lock in Redis, once it is known that its receipt can be written. */
export const withLock = <A, E, R, Busy>(
  { id, timeout, onBusy }: LockOptions<Busy>,
  work: (lock: RedisWrites.Lock) => Effect.Effect<A, E, R>,
): Effect.Effect<A, E | Busy | ResourceFailed, R | LoopRedis | Receipts> =>
  Effect.gen(function* () {
    const receipts = yield* Receipts
    const lifetime = Duration.sum(timeout, lockMargin)
    const lock = yield* RedisWrites.acquireLock(id, Duration.toMillis(lifetime))
    if (Option.isNone(lock)) return yield* Effect.fail(onBusy())
    yield* receipts.checkWritable
    return yield* work(lock.value)
  }).pipe(Effect.scoped)

const pollSchedule = Schedule.union(Schedule.exponential("25 millis"), Schedule.spaced("1 second"))

/** Repeats `check` until it gives a value or the time is up. A failure counts as no value. */
export const poll = <A, E, R>(
  check: Effect.Effect<Option.Option<A>, E, R>,
  timeout: Duration.Duration,
): Effect.Effect<Option.Option<A>, never, R> =>
  check.pipe(Effect.flatten, Effect.retry(pollSchedule), Effect.timeout(timeout), Effect.option)

/** What a fix is about. All of it goes into the receipt. */
export interface ReceiptMetadata {
  /** This is null for a restart of the worker, which concerns every loop. */
  readonly loop_id: string | null
  readonly diagnosis: Code
  readonly [detail: string]: unknown
}

const cutShort: Policy.FixResult = { outcome: "unconfirmed", detail: "It was cut short." }

const spanStatus = (result: Policy.FixResult) => {
  if (!Policy.wasAttempted(result)) return "skipped"
  return result.outcome === "fixed" ? "ok" : "failed"
}

const recordResult = Effect.fnUntraced(function* (
  metadata: ReceiptMetadata,
  result: Policy.FixResult,
) {
  yield* Effect.annotateCurrentSpan("status", spanStatus(result))
  if (!Policy.wasAttempted(result)) return
  const receipts = yield* Receipts
  const { detail, ...facts } = result
  yield* receipts.write({
    action: "loop.fix",
    success: result.outcome === "fixed",
    message: `${metadata.diagnosis}, ${result.outcome}. ${detail}`,
    metadata: { ...metadata, fix_action: Policy.actions[metadata.diagnosis], ...facts },
  })
})

/** Runs a fix in a span, and writes its receipt even if it is interrupted or loses Redis midway. */
export const withReceipt = <E, R>(
  metadata: ReceiptMetadata,
  fix: Effect.Effect<Policy.FixResult, E, R>,
): Effect.Effect<Policy.FixResult, E | ResourceFailed, R | Receipts> => {
  const recorded = Effect.uninterruptibleMask((restore) =>
    Effect.gen(function* () {
      const exit = yield* Effect.exit(restore(fix))
      const result = Exit.getOrElse(exit, () => cutShort)
      yield* recordResult(metadata, result)
      return yield* exit
    }),
  )
  const attributes = {
    loop_id: metadata.loop_id ?? "all",
    fix_action: Policy.actions[metadata.diagnosis],
    reason: metadata.diagnosis,
  }
  return Effect.withSpan(recorded, "Repair.apply", { attributes })
}
