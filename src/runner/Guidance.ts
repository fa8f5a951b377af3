// Turns a fault into its typed error, with what a person should do about it.
import * as Match from "effect/Match"
import * as Durations from "../core/Durations.js"
import * as Errors from "../core/Errors.js"
import { type Fault, isOf } from "../lanes/Fault.js"
import type { Access, Account, Lane, Refusal } from "../lanes/Lane.js"

/** For each reason to wait: what happened, and how long to wait when the server does not say. */
const waits: Record<Errors.Pending["reason"], readonly [what: string, seconds: number]> = {
  quota: ["has spent its quota", 900],
  rate_limited: ["is being rate-limited", 60],
  capacity: ["cannot be served: the server is out of capacity", 60],
  network: ["cannot reach its server. Check the network and the proxy variables", 30],
  keyring_timeout: ["has a stored sign-in, but timed out while checking it", 30],
  concurrency: ["has no free slot: other runs hold them all", 5],
}

export const pending = (
  lane: Account,
  reason: Errors.Pending["reason"],
  retryAfterSeconds = waits[reason][1],
) =>
  new Errors.Pending({
    reason,
    lane: lane.name,
    guidance: `${lane.name} ${waits[reason][0]}. Try again in ${Durations.format(retryAfterSeconds * 1000)}.`,
    evidence: { retry_after_seconds: retryAfterSeconds },
  })

/** The same message fits a broken install and a shim that cannot find its program from an empty home. */
export const shimAdvice = ({ name, settings }: Lane): string => {
  const key = settings.command === undefined ? "bin" : "command[0]"
  return ` If it is a version manager's shim, set lanes.${name}.${key} to the program behind it.`
}

/** Only a probe closes the finding that a breach of isolation leaves in `health`. */
export const probeCommand = ({ name }: Lane): string => `lanekeeper probe --lane ${name}`

const wording = (lane: Lane, { reason, detail }: Fault): string => {
  const { name } = lane
  switch (reason) {
    case "auth_required":
      return `${name} is signed out.`
    case "auth_canary_timeout":
      return `${name} gave no sign of life in ${detail}. It may be signed out, or hung.`
    case "keyring_unavailable":
      return `${name} could not read the keyring in time, so signing in again may not help. Unlock the keyring first.`
    case "startup_hang":
      return `${name} gave no sign of life in ${detail}. It may be hung, or signed out. Run this to find out.`
    case "inner_timeout":
      return `${name} did not finish its answer in time. Retry with a longer --timeout.`
    case "outer_timeout":
      return `${name} was still running after ${detail}${lane.kind.keepsTime ? ", past its own timeout," : ""} and was ended. Retry, or raise --timeout.`
    case "account_ineligible":
      return `The account of ${name} is not eligible, by region or for want of verification. Signing in again will not help: verify the account, or use another.`
    case "credits_depleted":
      return `The account of ${name} has no credits left. Add credits, or wait for its quota to reset.`
    case "model_invalid":
      return `${name} does not know the model. Give --model or lanes.${name}.model one that the account has.`
    case "runtime_missing":
      return `${name} cannot start: an interpreter or library that it needs is missing. Reinstall it, or mend PATH.${shimAdvice(lane)}`
    case "tool_ran":
    case "isolation_unproven":
      return `The run of ${name} cannot be shown to be tool-less: ${detail}. Its answer was discarded. Go back to a version that worked, and pin it.`
    case "deny_profile_invalid":
      return `The profile that takes away the tools of ${name} is not whole: ${detail}. Go back to a version that worked, and pin it.`
    default:
      return `${name} gave no usable answer: ${detail ?? "it reported an error"}. If that lasts, run this to test the lane.`
  }
}

export const toError = (lane: Lane, access: Access, fault: Fault): Errors.LaneError => {
  const guidance = wording(lane, fault)
  const evidence = ["auth_canary_timeout", "startup_hang"].includes(fault.reason)
    ? { possible_auth_hang: true }
    : {}
  const fields = {
    lane: lane.name,
    guidance,
    evidence,
    command: `lanekeeper preflight --lane ${lane.name} --deep`,
  }
  const whichBinary =
    lane.settings.bin === undefined
      ? ""
      : ` This lane's ${lane.kind.program} is ${lane.settings.bin}.`
  const signIn = {
    guidance: `${guidance} ${access.signIn.advice}${whichBinary}`,
    command: access.signIn.command ?? fields.command,
  }
  return Match.value(fault.reason).pipe(
    Match.when(
      isOf(Errors.AuthRequired),
      (reason) => new Errors.AuthRequired({ ...fields, ...signIn, reason }),
    ),
    Match.when(isOf(Errors.Pending), (reason) => pending(lane, reason, fault.retryAfterSeconds)),
    Match.when(
      isOf(Errors.VersionDrift),
      (reason) => new Errors.VersionDrift({ ...fields, reason }),
    ),
    Match.when(isOf(Errors.TimedOut), (reason) => new Errors.TimedOut({ ...fields, reason })),
    Match.when(
      isOf(Errors.IsolationViolated),
      (reason) => new Errors.IsolationViolated({ ...fields, reason, command: probeCommand(lane) }),
    ),
    Match.when(isOf(Errors.RunFailed), (reason) => new Errors.RunFailed({ ...fields, reason })),
    Match.orElse((reason) => new Errors.LaneUnavailable({ ...fields, reason })),
  )
}

/** The error of a lane that is not launched, because it would use another account than the user's own CLI. */
export const refused = (
  lane: Lane,
  { reason, guidance, command }: Refusal,
): Errors.AuthRequired | Errors.LaneUnavailable => {
  const fields = {
    lane: lane.name,
    guidance: `${lane.name} was not started. ${guidance}`,
    command: command ?? null,
  }
  return reason === "auth_required"
    ? new Errors.AuthRequired({ ...fields, reason })
    : new Errors.LaneUnavailable({ ...fields, reason })
}
