// The pure rules that decide whether a launch succeeded. A run and each kind of canary want
// different things of the program, so each has its own rule.
import * as Either from "effect/Either"
import * as Reasons from "../core/Reasons.js"
import type { Fault } from "../lanes/Fault.js"
import type { Answer } from "../lanes/Lane.js"
import * as Causes from "../ledger/Causes.js"
import * as Deadline from "./Deadline.js"
import type { Watched } from "./Monitor.js"

/** `judged` is what the lane's own parser makes of the program's records. */
export type Rule<A> = (
  watched: Watched<unknown>,
  judged: Either.Either<Answer, Fault>,
) => Either.Either<A, Fault>

const breaksIsolation = (fault: Fault | undefined): boolean =>
  fault !== undefined && Reasons.isOf("IsolationViolated")(fault.reason)

/** A canary that stays silent may be waiting for someone to sign in. */
const asSilentCanary = (fault: Fault): Fault => ({ ...fault, reason: "auth_canary_timeout" })

/** A run needs a whole answer. A breach of isolation outranks every other fault. */
export const forRun: Rule<Answer> = ({ ending, runState, outputTooLarge }, judged) => {
  if (Either.isLeft(judged) && breaksIsolation(judged.left)) return judged
  if (ending._tag === "Overdue") return Either.left(ending.fault)
  // The lines that followed the fault may say more, such as when the quota resets.
  if (ending._tag === "Failed") return Either.left(runState.fault ?? ending.fault)
  return outputTooLarge ? Either.left(Deadline.outputTooLarge) : judged
}

/** A deep preflight needs a whole answer too. */
export const forDeepCanary: Rule<Answer> = (watched, judged) =>
  Either.mapLeft(forRun(watched, judged), (fault) =>
    fault.reason === "startup_hang" ? asSilentCanary(fault) : fault,
  )

const breachIn = ({ runState }: Watched<unknown>): Fault | undefined =>
  [runState.fault, runState.provisionalFault?.fault].find(breaksIsolation)

/** Some programs show nothing until they answer, so their silence does not suggest a sign-out. */
export const forAnsweringCanary: Rule<unknown> = (watched, judged) => {
  const verdict = forRun(watched, judged)
  if (Either.isRight(verdict) || !Reasons.isOf("RunFailed")(verdict.left.reason)) return verdict
  const { reason, detail } = verdict.left
  if (Causes.isInputFault(reason)) {
    // A model that refuses the prompt, or cuts its answer short, was reached with a good sign-in.
    const breach = breachIn(watched)
    return breach === undefined ? Either.void : Either.left(breach)
  }
  const howItEnded = reason === "exit_code" ? detail : "it ended"
  return Either.left({
    reason: "canary_failed",
    detail: `${howItEnded} with no answer and no sign of being signed in`,
  })
}

/** We end a canary as soon as it has signed in, so it needs no answer and no complete records. */
export const forCanary: Rule<unknown> = (watched, judged) => {
  const { runState, ending } = watched
  // A canary that finished before we could end it has complete records, so their judgement counts.
  const judgedFault = runState.finished && Either.isLeft(judged) ? judged.left : undefined
  const breach = [breachIn(watched), judgedFault].find(breaksIsolation)
  if (breach !== undefined) return Either.left(breach)
  if (runState.marker === "success") return Either.void
  if (ending._tag === "Overdue") return Either.left(asSilentCanary(ending.fault))
  return forAnsweringCanary(watched, judged)
}
