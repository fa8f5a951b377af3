// Turns a lane's fault into a typed error, which says what a person should do about it. The tables
// cover every reason and subreason that a fault can have, so a new one does not compile without a row.
import * as Duration from "effect/Duration"
import * as Durations from "../core/Durations.js"
import * as Errors from "../core/Errors.js"
import * as Reasons from "../core/Reasons.js"
import type { Subreason } from "../core/Subreasons.js"
import type { Fault } from "../lanes/Fault.js"
import type { Access, Account, Lane, Refusal } from "../lanes/Lane.js"

type WaitReason = Reasons.Of<"Pending">

interface Wait {
  /** It follows the lane's name in a sentence. */
  readonly problem: string
  /** How long to wait when the server does not say. */
  readonly seconds: number
}

const waits: Record<WaitReason, Wait> = {
  quota: { problem: "has spent its quota", seconds: 900 },
  rate_limited: { problem: "is being rate-limited", seconds: 60 },
  capacity: { problem: "cannot be served: the server is out of capacity", seconds: 60 },
  network: {
    problem:
      "cannot reach its server. Check the network, the proxy variables and the CA certificates",
    seconds: 30,
  },
  keyring_timeout: {
    problem: "has a stored sign-in, but timed out while checking it",
    seconds: 30,
  },
  concurrency: { problem: "has no free slot: other runs hold them all", seconds: 5 },
  reserve: { problem: "has only its reserve left", seconds: 900 },
}

const tryAgainIn = (seconds: number): string => `Try again in ${Durations.format(seconds * 1000)}.`

/** Gives the fields of a `Pending` error, for a caller that adds the rest. */
export const adviseWait = (
  { name }: Account,
  reason: WaitReason,
  seconds: number = waits[reason].seconds,
): Pick<Errors.Pending, "reason" | "guidance" | "retryAfter"> => ({
  reason,
  guidance: `${name} ${waits[reason].problem}. ${tryAgainIn(seconds)}`,
  retryAfter: Duration.seconds(seconds),
})

export const pending = (lane: Account, reason: WaitReason, seconds?: number): Errors.Pending =>
  new Errors.Pending({ ...adviseWait(lane, reason, seconds), lane: lane.name })

/** A shim that cannot find its program from an empty home fails just as a broken install does. */
export const shimAdvice = ({ name, settings }: Account): string => {
  const key = settings.command === undefined ? "bin" : "command[0]"
  return `If it is a version manager's shim, set lanes.${name}.${key} to the program behind it.`
}

/** Only a probe closes the finding that a breach of isolation leaves in `health`. */
export const probeCommand = ({ name }: Lane): string => `lanekeeper probe --lane ${name}`

/** A command under `exec` has no kind. */
type Subject = Account & Partial<Pick<Lane, "kind">>

type Message = (lane: Subject, detail: string | undefined) => string

const noUsableAnswer: Message = ({ name }, detail = "it reported an error") =>
  `${name} gave no usable answer: ${detail}. If that lasts, run this to test the lane.`

const notToolLess: Message = ({ name }, detail) =>
  `The run of ${name} cannot be shown to be tool-less: ${detail}. Its answer was discarded. Go back to a version that worked, and pin it.`

/** The reasons of the faults that waiting does not mend. */
type FailureKey = Reasons.KeyWhere<{ error: Exclude<Errors.LaneError["_tag"], "Pending"> }>

const messages: Record<FailureKey, Message> = {
  auth_required: ({ name }) => `${name} is signed out.`,
  auth_canary_timeout: ({ name }, detail) =>
    `${name} gave no sign of life in ${detail}. It may be signed out, or hung.`,
  keyring_unavailable: ({ name }) =>
    `${name} could not read the keyring in time, so signing in again may not help. Unlock the keyring first.`,

  version_drift: noUsableAnswer,

  startup_hang: ({ name }, detail) =>
    `${name} gave no sign of life in ${detail}. It may be hung, or signed out. Run this to find out.`,
  inner_timeout: ({ name }) =>
    `${name} did not finish its answer in time. Retry with a longer --timeout.`,
  outer_timeout: ({ name, kind }, detail) => {
    const pastOwnTimeout = kind?.keepsTime ? ", past its own timeout," : ""
    return `${name} was still running after ${detail}${pastOwnTimeout} and was ended. Retry, or raise --timeout.`
  },
  idle_timeout: ({ name }, detail) =>
    `${name} printed nothing for ${detail}, and was ended. If it needs longer, raise --idle-timeout.`,

  account_ineligible: ({ name }) =>
    `The account of ${name} is not eligible, by region or for want of verification. Signing in again will not help: verify the account, or use another.`,
  credits_depleted: ({ name }) =>
    `The account of ${name} has no credits left. Add credits, or wait for its quota to reset.`,
  metered_billing: ({ name }) =>
    `${name} has spent what its subscription includes, and its account pays for further use. Wait for the reset, or remove lanes.${name}.billing to pay.`,
  model_invalid: ({ name }) =>
    `${name} does not know the model, or may not use it. Give --model or lanes.${name}.model one that the account has.`,
  runtime_missing: (lane) =>
    `${lane.name} cannot start: an interpreter or library that it needs is missing. Reinstall it, or mend PATH. ${shimAdvice(lane)}`,
  refused_to_start: ({ name }) => `${name} refuses to start. Its message says what it objects to.`,
  command_not_found: noUsableAnswer,
  spawn_failed: ({ name }) => `${name} cannot start. Check that its program is executable.`,
  canary_failed: noUsableAnswer,
  sign_in_unsupported: noUsableAnswer,

  tool_ran: notToolLess,
  isolation_unproven: notToolLess,
  deny_profile_invalid: ({ name }, detail) =>
    `The profile that takes away the tools of ${name} is not whole: ${detail}. Go back to a version that worked, and pin it.`,

  exit_code: noUsableAnswer,
  agent_error: noUsableAnswer,
  stop_event_count: noUsableAnswer,
  stop_event_invalid: noUsableAnswer,
  termination_reason: noUsableAnswer,
  transcript_unreadable: noUsableAnswer,
  conversation_mismatch: noUsableAnswer,
  no_done_response: noUsableAnswer,
  empty_output: noUsableAnswer,
  output_too_large: noUsableAnswer,
  summary_rejected: noUsableAnswer,
  schema_mismatch: noUsableAnswer,
  check_failed: noUsableAnswer,
  truncated: ({ name }) =>
    `${name} stopped at the model's output limit, so its answer is not whole. Ask for less at a time.`,
  refused: ({ name }) =>
    `The model of ${name} refused the prompt, or its answer was filtered. Reword the prompt, or ask another model.`,
  context_too_long: ({ name }) =>
    `The prompt is too long for the model of ${name}. Shorten it, or ask a model with a larger context.`,
}

const subreasonMessages: Record<Subreason, (name: string) => string> = {
  key_leaked: (name) => `The key of ${name} was reported as leaked. Revoke it, and make a new one.`,
  access_denied: (name) =>
    `The server of ${name} denies it access. Check what the account or key may use, and any VPN, proxy or gateway on the way.`,
  account_disabled: (name) =>
    `The account, organisation or plan of ${name} is disabled. Signing in again will not help: ask its administrator, or use another account.`,
  spend_cap: (name) =>
    `The account of ${name} has reached its spending limit. Raise the limit, or add credits.`,
  no_allowance: (name) =>
    `The plan of ${name} has a quota of 0 for the model, so waiting will not help. Turn on billing, or choose another model.`,
  model_quota: (name) => `${name} has spent its quota for this model. Another model may work.`,
  cli_too_old: (name) =>
    `The program of ${name} is too old for the model. Upgrade it, or choose another model.`,
  version_refused: (name) =>
    `The server or the administrator of ${name} does not accept this version of its program. Install one that is accepted.`,
  as_root: (name) =>
    `${name} refuses to skip its permission checks as root. Run it as another user.`,
  untrusted_folder: (name) => `${name} refuses to start in a folder that it does not trust.`,
  managed_settings: (name) =>
    `${name} refuses to start under this machine's managed settings. Ask their administrator.`,
  proxy_refused: (name) =>
    `A proxy turns ${name} away. Check the user and password in HTTPS_PROXY, and that the proxy allows the server.`,
  tls_failed: (name) =>
    `${name} cannot make a secure connection. If a proxy inspects TLS, put the path of its CA certificate into NODE_EXTRA_CA_CERTS and SSL_CERT_FILE.`,
  wsl_missing: (name) => `${name} cannot start: its WSL distribution is missing.`,
}

/** Says what went wrong and what to do, for a fault that waiting does not mend. */
export const describe = (
  lane: Subject,
  reason: FailureKey | Reasons.NotFound,
  fault: Fault,
): string => {
  if (fault.subreason !== undefined) return subreasonMessages[fault.subreason](lane.name)
  return messages[Reasons.isNotFound(reason) ? "command_not_found" : reason](lane, fault.detail)
}

/** Gives the fields of the `Pending` error for a fault, for a caller that adds the rest. */
export const adviseWaitFor = (
  lane: Account,
  reason: WaitReason,
  { subreason, retryAfterSeconds = waits[reason].seconds }: Fault,
): Pick<Errors.Pending, "reason" | "subreason" | "guidance" | "retryAfter"> => {
  const advice = adviseWait(lane, reason, retryAfterSeconds)
  if (subreason === undefined) return advice
  const guidance = `${subreasonMessages[subreason](lane.name)} ${tryAgainIn(retryAfterSeconds)}`
  return { ...advice, subreason, guidance }
}

export const toError = (lane: Lane, access: Access, fault: Fault): Errors.LaneError => {
  const { reason, subreason } = fault
  if (Reasons.isOf("Pending")(reason)) {
    return new Errors.Pending({ ...adviseWaitFor(lane, reason, fault), lane: lane.name })
  }

  const wasSilent = reason === "auth_canary_timeout" || reason === "startup_hang"
  const fields = {
    lane: lane.name,
    subreason,
    guidance: describe(lane, reason, fault),
    command: `lanekeeper preflight --lane ${lane.name} --deep`,
    ...(wasSilent && { possibleAuthHang: true }),
  }
  if (Reasons.isOf("AuthRequired")(reason)) {
    const guidance = `${fields.guidance} ${signInAdvice(lane, access)}`
    const command = access.signIn.command ?? fields.command
    return new Errors.AuthRequired({ ...fields, reason, guidance, command })
  }
  if (Reasons.isOf("IsolationViolated")(reason)) {
    return new Errors.IsolationViolated({ ...fields, reason, command: probeCommand(lane) })
  }
  if (Reasons.isOf("VersionDrift")(reason)) return new Errors.VersionDrift({ ...fields, reason })
  if (Reasons.isOf("TimedOut")(reason)) return new Errors.TimedOut({ ...fields, reason })
  if (Reasons.isOf("RunFailed")(reason)) return new Errors.RunFailed({ ...fields, reason })
  return new Errors.LaneUnavailable({ ...fields, reason })
}

/** An error's guidance, its program's own words and its command, as a warning gives them. */
export const inFull = (error: Errors.LanekeeperError): string => {
  // For a sign-out, the guidance says it all.
  const words = error._tag === "AuthRequired" ? undefined : error.stderrTail
  const paragraph = words ? `${error.guidance} It said: ${words}` : error.guidance
  return error.command ? `${paragraph}\n  ${error.command}` : paragraph
}

const signInAdvice = ({ kind, settings }: Lane, { signIn }: Access): string =>
  settings.bin === undefined
    ? signIn.advice
    : `${signIn.advice} This lane's ${kind.program} is ${settings.bin}.`

/** The error of a lane that is not launched, because it would not use the user's own account. */
export const refused = (
  lane: Account,
  { reason, guidance, command }: Refusal,
): Errors.AuthRequired | Errors.LaneUnavailable => {
  const fields = {
    lane: lane.name,
    guidance: `${lane.name} was not started. ${guidance}`,
    command: command ?? null,
    launched: false,
  }
  return reason === "auth_required"
    ? new Errors.AuthRequired({ ...fields, reason })
    : new Errors.LaneUnavailable({ ...fields, reason })
}
