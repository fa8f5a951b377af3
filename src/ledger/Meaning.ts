// What a ledger row says of its lane. `health` and the gate both judge by these.
import { stripVTControlCharacters } from "node:util"
import * as Failures from "../lanes/Failures.js"
import type { Entry } from "./Entry.js"
import * as Incident from "./Incident.js"

/** The one definition of success. */
export const isSuccess = ({ status, denied, launched }: Entry): boolean =>
  (status === "ok" || status === "0") && !denied && launched !== false

/** `exec` without `--lane` supervises a command that is no lane's. */
export const isAboutLane = ({ provider, ours }: Entry): boolean => !(ours && provider === "exec")

const environmentFaults = new Set([
  ...["runtime_missing", "spawn_failed", "canary_failed", "version_drift", "model_invalid"],
  ...[
    "auth_required",
    "auth_canary_timeout",
    "keyring_unavailable",
    "credits_depleted",
    "account_ineligible",
  ],
  "sign_in_unsupported",
])

const passingFaults = new Set([
  "quota",
  "rate_limited",
  "capacity",
  "network",
  "keyring_timeout",
  "startup_hang",
])

/** No retry gets past it: someone has to repair the lane. */
export const isEnvironmentFault = (cause: string): boolean =>
  environmentFaults.has(cause) || cause.endsWith("_not_found")

/** The cause of a failure that is the task's own, or is not known. */
export const ordinary = "failed"

/** All that a row says of its failure. The end is kept, since a cause comes last. */
export const wordsOf = ({ reason, stderrTail }: Entry): string =>
  stripVTControlCharacters(`${reason.slice(-500)} ${stderrTail.slice(-2000)}`)
    .trim()
    .normalize()

/** The fault that a row's own words name, with its wait if `now` is given. */
export const faultIn = (entry: Entry, programs: ReadonlyArray<string>, now?: number) =>
  Failures.classify(`${entry.status.slice(0, 40).replace("http_", "http ")} ${wordsOf(entry)}`, {
    programs: [...programs, entry.provider],
    now,
  })

/** The lane's fault that made a row fail, or `ordinary`. */
export const causeOf = (entry: Entry, programs: ReadonlyArray<string>): string => {
  const { ours, reason, status, provider, time, retryAt } = entry
  if (Incident.isRecordedIn(entry)) return reason
  // We classified our own rows by the lane's error lines alone. Their tail may be a task's output, quoting anything.
  if (ours && reason !== "")
    return isEnvironmentFault(reason) || passingFaults.has(reason) ? reason : ordinary
  if (environmentFaults.has(reason) || reason === `${provider}_not_found`) return reason
  const named = [reason, status].find((word) => passingFaults.has(word))
  const fault = faultIn(entry, programs)
  if (fault === undefined) return named ?? ordinary
  return retryAt === undefined
    ? fault.reason
    : Failures.withWait(fault.reason, (retryAt - time) / 1000).reason
}

const skips = new Set([
  ...["cooldown", "concurrency", "interrupted", "no-cheap-executor", "spec-missing-context"],
  ...["usage", "config_invalid", "input_too_large", "input_unreadable"],
])

const failedStatus = /^(?:-?\d+|http_\d+|network|time-?out)$|error|fail/i

/**
 * Whether a row that is no success was a try at the lane, and not a deliberate stop. Its cause is asked first, since
 * a launch that failed for want of a runtime looks just like a stop.
 */
export const isFailure = (entry: Entry, cause: (entry: Entry) => string): boolean => {
  const { ours, status, reason, launched } = entry
  if (skips.has(status) || (ours && skips.has(reason))) return cause(entry) === "runtime_missing"
  return launched !== false || failedStatus.test(status) || isEnvironmentFault(cause(entry))
}
