// What a watched run comes to, for each thing that we may have wanted of it.
import * as Either from "effect/Either"
import { RunFailed } from "../core/Errors.js"
import * as Fault from "../lanes/Fault.js"
import type { Answer } from "../lanes/Lane.js"
import * as Fate from "./Fate.js"
import type { Watched } from "./Watch.js"

export type Rule<A> = (
  watched: Watched<unknown>,
  judged: Either.Either<Answer, Fault.Fault>,
) => Either.Either<A, Fault.Fault>

export const ofRun: Rule<Answer> = ({ ending, heard, runState }, judged) => {
  if (Either.isLeft(judged) && Fault.breaksIsolation(judged.left)) return judged
  if (ending._tag === "Overdue") return Either.left(ending.fault)
  // The lines that followed may say more, such as when the quota resets.
  if (ending._tag === "Failed") return Either.left(runState.fault ?? ending.fault)
  return heard.flooded ? Either.left(Fate.flood) : judged
}

const silence = (fault: Fault.Fault): Fault.Fault => ({ ...fault, reason: "auth_canary_timeout" })

/** A real answer, asked for as a preflight. */
export const ofDeepCanary: Rule<Answer> = (watched, judged) =>
  Either.mapLeft(ofRun(watched, judged), (fault) =>
    fault.reason === "startup_hang" ? silence(fault) : fault,
  )

/** The canary of a program that shows nothing until it answers, and whose silence therefore means nothing. */
export const ofAnsweringCanary: Rule<unknown> = (watched, judged) =>
  Either.mapLeft(ofRun(watched, judged), (fault): Fault.Fault => {
    if (!Fault.isOf(RunFailed)(fault.reason)) return fault
    const how = fault.reason === "exit_code" ? fault.detail : "it ended"
    return {
      reason: "canary_failed",
      detail: `${how} with no answer and no sign of being signed in`,
    }
  })

/** A canary is ended at the success marker, so it owes no Stop event, no answer, and no end to what we cut short. */
export const ofCanary: Rule<unknown> = (watched, judged) => {
  const { runState, ending } = watched
  // A run that finished before we could end it was not cut short, so the judge's word on its tools counts.
  const ofWholeRun = runState.finished && Either.isLeft(judged) ? judged.left : undefined
  const faults = [runState.fault, runState.provisionalFault?.fault, ofWholeRun]
  const breach = faults.find((fault) => fault !== undefined && Fault.breaksIsolation(fault))
  if (breach !== undefined) return Either.left(breach)
  if (runState.marker === "success") return Either.void
  return ending._tag === "Overdue"
    ? Either.left(silence(ending.fault))
    : ofAnsweringCanary(watched, judged)
}
