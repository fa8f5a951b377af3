// The ledger row of whatever was asked of a lane.

import { randomUUID } from "node:crypto"
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Ref from "effect/Ref"
import { type IsolationViolated, type LanekeeperError, withContext } from "../core/Errors.js"
import type { Cleanup } from "../core/Evidence.js"
import { Host } from "../core/Host.js"
import type { Fault } from "../lanes/Fault.js"
import type { Account, Usage } from "../lanes/Lane.js"
import * as Incident from "../ledger/Incident.js"
import { CleanupObserver } from "../process/CleanupObserver.js"
import * as Guardian from "../process/Guardian.js"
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

const after = (now: number, seconds: number | undefined) =>
  seconds === undefined ? undefined : new Date(now + seconds * 1000).toISOString()

/** How a supervised command ended by itself. */
export interface Exited {
  readonly code: number
  /** What its own error lines name. */
  readonly fault: Fault | undefined
  /** Already redacted. */
  readonly stderrTail: string | undefined
}

const ofExit = ({ code, fault, stderrTail }: Exited, now: number): Finding => ({
  status: code,
  ok: code === 0,
  launched: true,
  timedOut: false,
  ...(code !== 0 && {
    reason: fault?.reason ?? "exit_code",
    stderrTail,
    retry_at: after(now, fault?.retryAfterSeconds),
  }),
})

/** A deliberate stop has a word of its own, so that readers do not count it as a failed attempt. */
const statusOf = (error: LanekeeperError): Row["status"] => {
  if (error.evidence.cooldown_until !== undefined) return "cooldown"
  if (error._tag === "InvalidInput" || error.reason === "concurrency" || error.reason === "network")
    return error.reason
  return error._tag === "TimedOut" ? 124 : "error"
}

const adviceOf = ({ guidance, command, _tag }: LanekeeperError): string =>
  // The command that restores a token names its files. For any other incident, `health` has steps of its own.
  _tag === "ResourceFailed" && command !== null ? `${guidance} ${command}` : guidance

const ofError = (error: LanekeeperError, now: number): Finding => ({
  status: statusOf(error),
  ok: false,
  launched: error.evidence.launched === true,
  timedOut: error._tag === "TimedOut" || error.reason === "auth_canary_timeout",
  out: 0,
  reason: error.reason,
  guidance: Incident.isIncident(error.reason) ? adviceOf(error) : undefined,
  stderrTail: Predicate.isString(error.evidence.stderr_tail)
    ? error.evidence.stderr_tail
    : undefined,
  retry_at: after(now, error._tag === "Pending" ? error.evidence.retry_after_seconds : undefined),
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
  readonly exited?: Exited
  readonly proves?: Row["proves"]
}

const ofSuccess = (
  { answered, exited, proves }: Recorded<unknown>,
  now: number,
): Finding | undefined =>
  exited === undefined ? answered && { ...ofAnswer(answered.usage), proves } : ofExit(exited, now)

class BreachWitness extends Context.Reference<BreachWitness>()("lanekeeper/BreachWitness", {
  defaultValue: (): ((breach: IsolationViolated) => Effect.Effect<void>) => () => Effect.void,
}) {}

/** Puts a breach on the record of the current work, even if an interruption or another error becomes its outcome. */
export const noteBreach = (breach: IsolationViolated): Effect.Effect<void> =>
  Effect.flatMap(BreachWitness, (witness) => witness(breach))

/**
 * Runs `work` under a new request id, and appends one row for a failure, an interruption, an answer or an exit. A
 * breach that this row would hide gets a row of its own before it.
 */
export const of = Effect.fnUntraced(function* <A, E extends LanekeeperError, R>(
  op: Row["op"],
  lane: Pick<Account, "name">,
  work: (requestId: string) => Effect.Effect<Recorded<A>, E, R>,
) {
  yield* Effect.annotateCurrentSpan("lane", lane.name)
  const ledger = yield* Ledger
  const { cwd } = yield* Host
  const request_id = randomUUID()
  const began = yield* Clock.currentTimeMillis

  // An interrupted run has no error in which to report what it left, so the guardian's verdict is taken here.
  const witness = yield* CleanupObserver
  const leftBehind = yield* Ref.make<LanekeeperError | undefined>(undefined)
  const noteCleanup = (cleanup: Cleanup) =>
    Ref.update(leftBehind, (known) => known ?? Guardian.errorOf(cleanup)).pipe(
      Effect.zipRight(witness(cleanup)),
    )
  const lastBreach = yield* Ref.make<IsolationViolated | undefined>(undefined)
  const witnessed = work(request_id).pipe(
    Effect.provideService(CleanupObserver, noteCleanup),
    Effect.provideService(BreachWitness, (breach) => Ref.set(lastBreach, breach)),
  )

  const append = Effect.fnUntraced(
    function* (ended: Exit.Exit<Recorded<A>, E>) {
      const left = yield* leftBehind
      const exit: Exit.Exit<Recorded<A>, LanekeeperError> = left === undefined
        ? ended
        : Exit.fail(withContext(left, { evidence: { launched: true } }))
      const now = yield* Clock.currentTimeMillis
      const finding = Exit.isFailure(exit) ? ofCause(exit.cause, now) : ofSuccess(exit.value, now)
      const t = new Date(now).toISOString()
      const write = (found: Finding) =>
        ledger.append({
          t,
          provider: lane.name,
          op,
          ...found,
          secs: (now - began) / 1000,
          request_id,
          cwd,
        })
      const breach = yield* lastBreach
      if (breach !== undefined && breach.reason !== finding?.reason)
        yield* write(ofError(breach, now))
      if (finding !== undefined) yield* write(finding)
    },
    // The work is done and paid for by now, so its result must still reach the caller.
    Effect.catchAll(({ guidance }) =>
      Effect.logWarning(`The ledger row was not written. ${guidance}`),
    ),
  )

  return yield* ledger.ready.pipe(
    Effect.zipRight(Effect.onExit(witnessed, append)),
    Effect.mapBoth({
      onSuccess: ({ value }) => value,
      onFailure: withContext({ lane: lane.name, evidence: { request_id } }),
    }),
  )
})

/** Appends the row of a failure that no launch has recorded. */
export const failure = (op: Row["op"], lane: Pick<Account, "name">, error: LanekeeperError) =>
  Effect.ignore(of(op, lane, () => Effect.fail(error)))
