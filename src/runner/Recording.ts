// The ledger row of a run or a preflight.
import { randomUUID } from "node:crypto"
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import { type LanekeeperError, within } from "../core/Errors.js"
import { Host } from "../core/Host.js"
import type { Lane, Usage } from "../lanes/Lane.js"
import { Ledger, type Row } from "../state/Ledger.js"

type Finding = Omit<Row, "t" | "provider" | "op" | "secs" | "request_id" | "cwd">

// `out: 0` would read as a lane that gave nothing, so a count that is not known is left out.
const ofAnswer = (usage: Usage | undefined): Finding => ({
  status: "ok",
  ok: true,
  launched: true,
  timedOut: false,
  in: usage?.input_tokens || undefined,
  out: usage?.output_tokens || undefined,
})

/** A deliberate stop has a word of its own, so that readers do not count it as a failed attempt. */
const statusOf = (error: LanekeeperError): Row["status"] => {
  if (error.evidence.cooldown_until !== undefined) return "cooldown"
  if (error._tag === "InvalidInput" || error.reason === "concurrency" || error.reason === "network") return error.reason
  return error._tag === "TimedOut" ? 124 : "error"
}

const ofError = (error: LanekeeperError, now: number): Finding => ({
  status: statusOf(error),
  ok: false,
  launched: error.evidence.launched === true,
  timedOut: error._tag === "TimedOut" || error.reason === "auth_canary_timeout",
  out: 0,
  reason: error.reason,
  stderrTail: Predicate.isString(error.evidence.stderr_tail) ? error.evidence.stderr_tail : undefined,
  retry_at:
    error._tag === "Pending" ? new Date(now + error.evidence.retry_after_seconds * 1000).toISOString() : undefined,
})

const ofCause = (cause: Cause.Cause<LanekeeperError>, now: number): Finding =>
  Option.match(Cause.failureOption(cause), {
    onSome: (error) => ofError(error, now),
    onNone: () => {
      const reason = Cause.isInterrupted(cause) ? "interrupted" : "internal_error"
      return { status: reason, ok: false, timedOut: false, reason }
    },
  })

export interface Recorded<A> {
  readonly value: A
  /** Present when the model answered. Only that is a success on the record. */
  readonly answered?: { readonly usage: Usage | undefined }
}

/** Runs `work` under a new request id, and appends one row for a failure, an interruption or an answer. */
export const of = Effect.fnUntraced(function* <A, E extends LanekeeperError, R>(
  op: Row["op"],
  lane: Lane,
  work: (requestId: string) => Effect.Effect<Recorded<A>, E, R>,
) {
  const ledger = yield* Ledger
  const { cwd } = yield* Host
  const request_id = randomUUID()
  const began = yield* Clock.currentTimeMillis

  const append = Effect.fnUntraced(
    function* (exit: Exit.Exit<Recorded<A>, E>) {
      const now = yield* Clock.currentTimeMillis
      const finding = Exit.isFailure(exit)
        ? ofCause(exit.cause, now)
        : exit.value.answered && ofAnswer(exit.value.answered.usage)
      if (finding === undefined) return
      const t = new Date(now).toISOString()
      yield* ledger.append({ t, provider: lane.name, op, ...finding, secs: (now - began) / 1000, request_id, cwd })
    },
    // The work is done and paid for by now, so its result must still reach the caller.
    Effect.catchAll(({ guidance }) => Effect.logWarning(`The ledger row was not written. ${guidance}`)),
  )

  return yield* ledger.ready.pipe(
    Effect.zipRight(Effect.onExit(work(request_id), append)),
    Effect.mapBoth({
      onSuccess: ({ value }) => value,
      onFailure: within({ lane: lane.name, evidence: { request_id } }),
    }),
  )
})
