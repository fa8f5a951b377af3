// What every repair has in common: a lock, a check that it worked, and a receipt.
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import * as Schedule from "effect/Schedule"
import type { Code } from "./Diagnosis.js"
import { Receipts } from "./Receipts.js"
import * as Remedy from "./Remedy.js"
import { type Lock, Store } from "./Store.js"

export const defaultPatience = Duration.seconds(30)

/** Runs `work` under the lock of `id`, which outlasts all its timeouts; or `busy`, when another holds it. */
export const locked = Effect.fnUntraced(function* <A, E, R, B, F>(
  id: string,
  patience: Duration.Duration,
  work: (lock: Lock) => Effect.Effect<A, E, R>,
  busy: Effect.Effect<B, F>,
) {
  const lock = yield* (yield* Store).lock(
    id,
    Duration.toMillis(Duration.sum(patience, "10 minutes")),
  )
  if (Option.isNone(lock)) return yield* busy
  yield* (yield* Receipts).ready
  return yield* work(lock.value)
}, Effect.scoped)

const often = Schedule.union(Schedule.exponential("25 millis"), Schedule.spaced("1 second"))

/** Asks until there is an answer, for `patience` at most. A failure is no answer. */
export const awaited = <A, E, R>(
  ask: Effect.Effect<A | undefined, E, R>,
  patience: Duration.Duration,
) =>
  ask.pipe(
    Effect.flatMap(Effect.fromNullable),
    Effect.retry(often),
    Effect.timeout(patience),
    Effect.orElseSucceed(() => undefined),
  )

export interface Subject {
  readonly loop_id: string | null
  readonly diagnosis: Code
  readonly [fact: string]: unknown
}

const cutShort: Remedy.Fix = { outcome: "unconfirmed", detail: "It was cut short." }

const statusOf = (fix: Remedy.Fix) =>
  !Remedy.acted(fix) ? "skipped" : fix.outcome === "fixed" ? "ok" : "failed"

/** Gives `act` a span, and writes its receipt even if it is interrupted or Redis is lost half way. */
export const recorded = <E, R>(subject: Subject, act: Effect.Effect<Remedy.Fix, E, R>) => {
  const { loop_id, diagnosis } = subject
  const fix_action = Remedy.actions[diagnosis]
  return Effect.uninterruptibleMask(
    Effect.fnUntraced(function* (restore) {
      const exit = yield* Effect.exit(restore(act))
      const fix = Exit.getOrElse(exit, () => cutShort)
      const { detail, ...facts } = fix
      yield* Effect.annotateCurrentSpan("status", statusOf(fix))
      if (Remedy.acted(fix)) {
        yield* (yield* Receipts).write({
          action: "loop.fix",
          success: fix.outcome === "fixed",
          message: `${diagnosis}, ${fix.outcome}. ${detail}`,
          metadata: { ...subject, fix_action, ...facts },
        })
      }
      return yield* exit
    }),
  ).pipe(
    Effect.withSpan("Repair.apply", {
      attributes: { loop_id: loop_id ?? "all", fix_action, reason: diagnosis },
    }),
  )
}
