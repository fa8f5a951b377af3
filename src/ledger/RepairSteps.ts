// The steps that repair each cause of failure. `health` and the gate both print them.
import * as Reasons from "../core/Reasons.js"
import * as Subreasons from "../core/Subreasons.js"
import * as Failures from "../lanes/Failures.js"
import * as Causes from "./Causes.js"
import type { KnownLane } from "./KnownLanes.js"
import {
  checkPath,
  install,
  nameOf,
  programOf,
  type Step,
  type StepsFor,
  signIn,
  step,
} from "./Steps.js"
import { bySubreason } from "./SubreasonSteps.js"

const withholdInput = (lane: KnownLane): Step =>
  step(`Give ${nameOf(lane)} no page or prompt from anyone else until the last step passes.`)

const restoreVersion = (lane: KnownLane): Step =>
  step(
    `If ${programOf(lane)} was upgraded, go back to a version that passed the probe, and pin it:`,
    `lanekeeper pin --lane ${nameOf(lane)}`,
  )

const sweep = step("End and remove whatever else the run left:", "lanekeeper sweep")

const cannotStart: StepsFor = (lane) => [
  step(`Make ${programOf(lane)} executable for the job's user.`),
  install(lane, "Reinstall it if it is damaged"),
  checkPath(lane),
]

const hangs: StepsFor = (lane) => [signIn(lane), install(lane, "If it still hangs, reinstall it")]

const keyringLocked: StepsFor = (lane) => [
  step("Unlock the keyring for the job's session."),
  signIn(lane),
]

const serverBusy: StepsFor = (lane) => [
  step(
    `Wait and retry. If it lasts, lower lanes.${nameOf(lane)}.concurrency, or change the model.`,
  ),
]

const stepsByReason: Record<Reasons.ReportableKey, StepsFor> = {
  auth_required: (lane) => [signIn(lane)],
  auth_canary_timeout: hangs,
  startup_hang: hangs,
  keyring_unavailable: keyringLocked,
  keyring_timeout: keyringLocked,
  sign_in_unsupported: (lane) => [
    step("See which setting chooses that sign-in:", `lanekeeper preflight --lane ${nameOf(lane)}`),
    step(
      `Give lanes.${nameOf(lane)} a key of its own with pass_env, or name a stored login in its token_file.`,
    ),
  ],

  credits_depleted: (lane) => [
    step(`Add credits to the account of ${nameOf(lane)}, or give it one that has some.`),
  ],
  metered_billing: (lane) => [
    step(
      "See which sign-in it uses, and when its quota resets:",
      `lanekeeper status --lane ${nameOf(lane)} --refresh`,
    ),
    step(
      `Sign in to a subscription, or wait for the reset. To pay instead, remove lanes.${nameOf(lane)}.billing.`,
    ),
  ],
  account_ineligible: () => [
    step(
      "Verify the account, or change to an eligible account or API key. Signing in again will not help.",
    ),
  ],
  model_invalid: (lane) => [
    step(`Give --model or lanes.${nameOf(lane)}.model one that the account has.`),
  ],

  quota: () => [
    step("Wait for the reset. If it is spent often, send the lane less, or raise its plan."),
  ],
  rate_limited: serverBusy,
  capacity: serverBusy,
  network: () => [
    step("Check the network, the proxy variables, the CA certificates and the lane's base URL."),
  ],

  command_not_found: (lane) => [
    step(
      `If you do not use ${nameOf(lane)}, retire it instead: set lanes.${nameOf(lane)}.disabled to true in the configuration.`,
    ),
    install(lane, `Install ${programOf(lane)}`),
    checkPath(lane),
  ],
  runtime_missing: (lane) => [
    install(lane, `Install ${programOf(lane)} and what it runs on`),
    checkPath(lane),
  ],
  refused_to_start: (lane) => [
    step(`Read what ${programOf(lane)} objects to in the message, and change that.`),
  ],
  spawn_failed: cannotStart,
  canary_failed: cannotStart,
  version_drift: (lane) => [
    install(lane, `Go back to the pinned ${programOf(lane)}, or upgrade it`),
    step(
      "If you keep a new version, pin it and test its isolation:",
      `lanekeeper pin --lane ${nameOf(lane)}`,
      `lanekeeper probe --lane ${nameOf(lane)}`,
    ),
  ],

  tool_ran: (lane) => [
    withholdInput(lane),
    step(
      "The tool ran as the job's user. Look for files that it changed, and replace the keys that it could read.",
    ),
    restoreVersion(lane),
  ],
  isolation_unproven: (lane) => [withholdInput(lane), restoreVersion(lane)],
  deny_profile_invalid: (lane) => [
    step("Find what else writes in TMPDIR, and which machine-wide settings add tools or servers."),
    restoreVersion(lane),
  ],
  cleanup_survivor: () => [
    step(
      "Look up the pid in the message. If it is still the run's, end it as the user that owns it.",
    ),
    sweep,
  ],
  cleanup_unverified: () => [
    step("Mend the cause in the message, and look for processes of the run that are still there."),
    sweep,
  ],
  credential_not_saved: (lane) => [
    step(
      "Make the login file and its folder writable for the job's user, and check that the disk has room.",
    ),
    step(
      "The message says where the new token was kept. Put it into the login file, whose own token may be spent.",
    ),
    step(`If that file is gone, sign in to ${nameOf(lane)} again.`),
  ],
}

const unknownCause: StepsFor = (lane) => [
  step(`Run the failing job by hand, read what ${nameOf(lane)} prints, and mend that.`),
  checkPath(lane),
]

/**
 * The command that proves a repair, and writes that success to our ledger. There is none for an
 * incident of a lane that only `exec` uses.
 */
export const proofCommand = (lane: KnownLane, cause: Causes.Cause): string | undefined => {
  const name = nameOf(lane)
  const deepPreflight = `lanekeeper preflight --lane ${name} --deep`
  if (Causes.isIncident(cause)) {
    const check = Causes.closingCheck(lane, cause)
    if (check === undefined) return undefined
    return check === "probe" ? `lanekeeper probe --lane ${name}` : deepPreflight
  }
  if (lane.runnable) return deepPreflight
  return `lanekeeper exec --lane ${name} -- <the command that failed>`
}

export interface Failure {
  readonly cause: Causes.Cause
  /** What the program printed. */
  readonly message: string
  /** The word in the failure's row, if it has one. Otherwise the message may name a subreason. */
  readonly subreason?: string | undefined
}

const subreasonOf = ({ cause, message, subreason }: Failure): Subreasons.Subreason | undefined => {
  const word = subreason || (Failures.classify(message)?.subreason ?? "")
  return Subreasons.isSubreason(word) && Subreasons.table[word].reason === cause ? word : undefined
}

const proofInstruction = (lane: KnownLane, failure: Failure): string => {
  if (Causes.isIncident(failure.cause)) {
    return "Close the finding with this check. An ordinary run that succeeds does not close it."
  }
  // A row does not name its model, so the command cannot.
  return lane.runnable && subreasonOf(failure) === "model_quota"
    ? "Prove that the lane answers. To test the spent model and lift its cooldown, add --model and its name:"
    : "Prove the repair with one real answer:"
}

const proofStep = (lane: KnownLane, failure: Failure): Step => {
  const command = proofCommand(lane, failure.cause)
  return command === undefined
    ? step("No command can prove this repair. The finding ends when it is older than --since.")
    : step(proofInstruction(lane, failure), command)
}

const lookUp = (failure: Failure): { title: string; stepsFor: StepsFor } => {
  const { cause } = failure
  if (cause === Causes.unexplained) {
    return { title: "It fails for no known cause", stepsFor: unknownCause }
  }
  const subreason = subreasonOf(failure)
  if (subreason !== undefined) {
    return { title: Subreasons.table[subreason].title, stepsFor: bySubreason[subreason] }
  }
  const key = Reasons.isNotFound(cause) ? "command_not_found" : cause
  return { title: Reasons.table[key].title, stepsFor: stepsByReason[key] }
}

const formatStep = ({ instruction, commands }: Step, index: number): string => {
  const indented = commands.map((command) => `     ${command}`)
  return [`${index + 1}. ${instruction}`, ...indented].join("\n")
}

export interface Repair {
  /** What is wrong, in a few words. */
  readonly title: string
  /** The numbered steps. The last one proves the repair. */
  readonly steps: string
}

/** Each of the `notes` becomes a further step, just before the proof. */
export const forFailure = (
  lane: KnownLane,
  failure: Failure,
  notes: ReadonlyArray<string> = [],
): Repair => {
  const { title, stepsFor } = lookUp(failure)
  const noteSteps = notes.map((note) => step(note))
  const steps = [...stepsFor(lane), ...noteSteps, proofStep(lane, failure)]
  return { title, steps: steps.map(formatStep).join("\n") }
}
