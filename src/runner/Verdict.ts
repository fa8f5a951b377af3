// What a watched run comes to, for each thing that we may have wanted of it.
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { RunFailed } from "../core/Errors.js"
import * as Fault from "../lanes/Fault.js"
import type { Answer } from "../lanes/Lane.js"
import * as Fate from "./Fate.js"
import type { Watched } from "./Watch.js"

export type Rule<A> = (watched: Watched, judged: Either.Either<Answer, Fault.Fault>) => Either.Either<A, Fault.Fault>

export const ofRun: Rule<Answer> = ({ ending, heard, signs }, judged) => {
  if (Either.isLeft(judged) && Fault.breaksIsolation(judged.left)) return judged
  if (ending._tag === "Overdue") return Either.left(ending.fault)
  // The lines that followed may say more, such as when the quota resets.
  if (ending._tag === "Failed") return Either.left(signs.fault ?? ending.fault)
  return heard.flooded ? Either.left(Fate.flood) : judged
}

const silence = (fault: Fault.Fault): Fault.Fault => ({ ...fault, reason: "auth_canary_timeout" })

/** A real answer, asked for as a preflight. */
export const ofDeepCanary: Rule<Answer> = (watched, judged) =>
  Either.mapLeft(ofRun(watched, judged), (fault) => (fault.reason === "startup_hang" ? silence(fault) : fault))

/** A canary is ended at the success marker, so it owes no Stop event and no answer. */
export const ofCanary: Rule<void> = (watched, judged) =>
  Either.orElse(
    Either.map(ofRun(watched, judged), () => {}),
    (fault) => {
      if (fault.reason === "tool_ran" || fault.reason === "deny_profile_invalid") return Either.left(fault)
      if (watched.signs.marker === "success") return Either.void
      if (watched.ending._tag === "Overdue") return Either.left(silence(watched.ending.fault))
      if (!Schema.is(RunFailed.fields.reason)(fault.reason)) return Either.left(fault)
      const detail = fault.reason === "exit_code" ? fault.detail : "it ended"
      return Either.left<Fault.Fault>({ reason: "canary_failed", detail: `${detail} with no sign of being signed in` })
    },
  )
