// What each reason for a failure means. The error classes, the guidance, `health`, the gate and the
// wiki all read this table, so a new reason starts as one row here. The compiler then asks for its
// guidance and its repair steps. The gate bundles this file, so it imports nothing.

/** The tags of the classes in `Errors`. */
export type ErrorTag =
  | "AuthRequired"
  | "Pending"
  | "VersionDrift"
  | "CleanupUnverified"
  | "TimedOut"
  | "LaneUnavailable"
  | "IsolationViolated"
  | "RunFailed"
  | "ResourceFailed"
  | "InvalidInput"

/**
 * Whose fault the failure is, which tells a batch whether to go on.
 * - `lane`: every further prompt on this lane would fail in the same way.
 * - `machine`: a folder, process or service that lanekeeper needs has failed.
 * - `input`: the lane works, and the next prompt may be fine.
 * - `unclear`: one failure proves nothing, but several in a row are the lane's.
 */
export type Blame = "lane" | "machine" | "input" | "unclear"

/**
 * How long the failure counts against its lane in `health` and the gate.
 * - `until_repaired`: no retry gets past it. The lane's next success shows that it was repaired.
 * - `temporarily`: waiting mends it.
 * - `until_probe`, `until_deep_preflight`: it is an incident, which has done harm that a later
 *   success does not undo. Only that command closes it.
 * - `one_run`: it is a failed attempt, and names no fault of the lane.
 * - `never`: the lane was not tried, or it did its part and the input was at fault.
 */
export type Lasts =
  "until_repaired" | "temporarily" | "until_probe" | "until_deep_preflight" | "one_run" | "never"

/** The failures that `health` and the gate report by name, which therefore need a title. */
type Reportable = Exclude<Lasts, "one_run" | "never">

export type Meaning = { readonly error: ErrorTag; readonly blame: Blame } & (
  | { readonly lasts: Reportable; readonly title: string }
  | { readonly lasts: Exclude<Lasts, Reportable> }
)

export const table = {
  auth_required: {
    error: "AuthRequired",
    blame: "lane",
    lasts: "until_repaired",
    title: "Signed out",
  },
  auth_canary_timeout: {
    error: "AuthRequired",
    blame: "lane",
    lasts: "until_repaired",
    title: "No sign of life: signed out, or hung",
  },
  keyring_unavailable: {
    error: "AuthRequired",
    blame: "lane",
    lasts: "until_repaired",
    title: "Its keyring cannot be read",
  },

  quota: { error: "Pending", blame: "lane", lasts: "temporarily", title: "Its quota is spent" },
  rate_limited: {
    error: "Pending",
    blame: "lane",
    lasts: "temporarily",
    title: "Its server turns requests away",
  },
  capacity: {
    error: "Pending",
    blame: "lane",
    lasts: "temporarily",
    title: "Its server turns requests away",
  },
  network: {
    error: "Pending",
    blame: "lane",
    lasts: "temporarily",
    title: "Its server cannot be reached",
  },
  keyring_timeout: {
    error: "Pending",
    blame: "lane",
    lasts: "temporarily",
    title: "Its keyring cannot be read",
  },
  concurrency: { error: "Pending", blame: "lane", lasts: "never" },
  reserve: { error: "Pending", blame: "lane", lasts: "never" },

  version_drift: {
    error: "VersionDrift",
    blame: "lane",
    lasts: "until_repaired",
    title: "Its program is too old, or not the pinned one",
  },

  cleanup_survivor: {
    error: "CleanupUnverified",
    blame: "machine",
    lasts: "until_deep_preflight",
    title: "A process outlived its run",
  },
  cleanup_unverified: {
    error: "CleanupUnverified",
    blame: "machine",
    lasts: "until_deep_preflight",
    title: "The cleanup of a run cannot be verified",
  },

  outer_timeout: { error: "TimedOut", blame: "unclear", lasts: "one_run" },
  inner_timeout: { error: "TimedOut", blame: "unclear", lasts: "one_run" },
  idle_timeout: { error: "TimedOut", blame: "unclear", lasts: "one_run" },
  startup_hang: {
    error: "TimedOut",
    blame: "lane",
    lasts: "temporarily",
    title: "No sign of life: signed out, or hung",
  },

  /** This row also stands for `codex_not_found` and the like, one for each program. */
  command_not_found: {
    error: "LaneUnavailable",
    blame: "lane",
    lasts: "until_repaired",
    title: "Its program was not found",
  },
  spawn_failed: {
    error: "LaneUnavailable",
    blame: "lane",
    lasts: "until_repaired",
    title: "Its program cannot start",
  },
  runtime_missing: {
    error: "LaneUnavailable",
    blame: "lane",
    lasts: "until_repaired",
    title: "Its program or runtime is missing",
  },
  account_ineligible: {
    error: "LaneUnavailable",
    blame: "lane",
    lasts: "until_repaired",
    title: "Its account is not eligible",
  },
  credits_depleted: {
    error: "LaneUnavailable",
    blame: "lane",
    lasts: "until_repaired",
    title: "Out of credits",
  },
  metered_billing: {
    error: "LaneUnavailable",
    blame: "lane",
    lasts: "until_repaired",
    title: "Its use would be paid for, beyond its subscription",
  },
  model_invalid: {
    error: "LaneUnavailable",
    blame: "lane",
    lasts: "until_repaired",
    title: "Its model is unknown",
  },
  canary_failed: {
    error: "LaneUnavailable",
    blame: "lane",
    lasts: "until_repaired",
    title: "Its program cannot start",
  },
  refused_to_start: {
    error: "LaneUnavailable",
    blame: "lane",
    lasts: "until_repaired",
    title: "Its program refuses to start",
  },
  sign_in_unsupported: {
    error: "LaneUnavailable",
    blame: "lane",
    lasts: "until_repaired",
    title: "It cannot use the sign-in of your own CLI",
  },

  tool_ran: {
    error: "IsolationViolated",
    blame: "lane",
    lasts: "until_probe",
    title: "A tool ran in a run that must have none",
  },
  deny_profile_invalid: {
    error: "IsolationViolated",
    blame: "lane",
    lasts: "until_probe",
    title: "The profile that takes away its tools is not whole",
  },
  isolation_unproven: {
    error: "IsolationViolated",
    blame: "lane",
    lasts: "until_probe",
    title: "A run cannot be shown to have been tool-less",
  },

  exit_code: { error: "RunFailed", blame: "unclear", lasts: "one_run" },
  agent_error: { error: "RunFailed", blame: "unclear", lasts: "one_run" },
  stop_event_count: { error: "RunFailed", blame: "unclear", lasts: "one_run" },
  stop_event_invalid: { error: "RunFailed", blame: "unclear", lasts: "one_run" },
  termination_reason: { error: "RunFailed", blame: "input", lasts: "one_run" },
  transcript_unreadable: { error: "RunFailed", blame: "unclear", lasts: "one_run" },
  conversation_mismatch: { error: "RunFailed", blame: "unclear", lasts: "one_run" },
  no_done_response: { error: "RunFailed", blame: "input", lasts: "one_run" },
  empty_output: { error: "RunFailed", blame: "input", lasts: "one_run" },
  output_too_large: { error: "RunFailed", blame: "unclear", lasts: "one_run" },
  summary_rejected: { error: "RunFailed", blame: "input", lasts: "one_run" },
  truncated: { error: "RunFailed", blame: "input", lasts: "never" },
  refused: { error: "RunFailed", blame: "input", lasts: "never" },
  schema_mismatch: { error: "RunFailed", blame: "input", lasts: "never" },
  check_failed: { error: "RunFailed", blame: "input", lasts: "never" },
  context_too_long: { error: "RunFailed", blame: "input", lasts: "never" },

  state_unavailable: { error: "ResourceFailed", blame: "machine", lasts: "one_run" },
  temp_unavailable: { error: "ResourceFailed", blame: "machine", lasts: "one_run" },
  write_failed: { error: "ResourceFailed", blame: "machine", lasts: "one_run" },
  git_failed: { error: "ResourceFailed", blame: "machine", lasts: "one_run" },
  push_rejected: { error: "ResourceFailed", blame: "machine", lasts: "one_run" },
  remote_rewritten: { error: "ResourceFailed", blame: "machine", lasts: "one_run" },
  credential_not_saved: {
    error: "ResourceFailed",
    blame: "machine",
    lasts: "until_deep_preflight",
    title: "A refreshed token was not saved",
  },
  redis_unreachable: { error: "ResourceFailed", blame: "machine", lasts: "one_run" },
  inngest_unreachable: { error: "ResourceFailed", blame: "machine", lasts: "one_run" },

  usage: { error: "InvalidInput", blame: "input", lasts: "never" },
  config_invalid: { error: "InvalidInput", blame: "input", lasts: "never" },
  input_too_large: { error: "InvalidInput", blame: "input", lasts: "never" },
  input_unreadable: { error: "InvalidInput", blame: "input", lasts: "never" },
} as const satisfies Record<string, Meaning>

/** A reason that has a row of its own. Tables that must cover every reason are keyed by this. */
export type Key = keyof typeof table

/** The keys whose rows have these properties, such as `KeyWhere<{ error: "Pending" }>`. */
export type KeyWhere<Properties> = {
  [K in Key]: (typeof table)[K] extends Properties ? K : never
}[Key]

/** The keys of the failures that `health` and the gate report by name. */
export type ReportableKey = KeyWhere<{ lasts: Reportable }>

export type NotFound = `${string}_not_found`

export type Reason = Key | NotFound

/** The reasons that one class of error can have. */
export type Of<Tag extends ErrorTag> =
  KeyWhere<{ error: Tag }> | (Tag extends "LaneUnavailable" ? NotFound : never)

const isKey = (word: string): word is Key => Object.hasOwn(table, word)

/** Whether a word, such as one from a ledger, is a reason that this version knows. */
export const isReason = (word: string): word is Reason => isKey(word) || word.endsWith("_not_found")

export const keyOf = (reason: Reason): Key => (isKey(reason) ? reason : "command_not_found")

/**
 * Whether a word names a missing program. A reason with a row of its own does not, whatever its
 * name.
 */
export const isNotFound = (word: string): word is NotFound =>
  isReason(word) && keyOf(word) === "command_not_found"

export const meaningOf = (reason: Reason): Meaning => table[keyOf(reason)]

/** A guard for the reasons of one class of error. */
export const isOf =
  <Tag extends ErrorTag>(tag: Tag) =>
  (word: string): word is Of<Tag> =>
    isReason(word) && meaningOf(word).error === tag

/** The keys of one class of error, in the table's order. */
export const keysOf = <Tag extends ErrorTag>(tag: Tag): ReadonlyArray<KeyWhere<{ error: Tag }>> =>
  Object.keys(table).filter((word): word is KeyWhere<{ error: Tag }> => isOf(tag)(word))

/**
 * Whether the failure has done harm: a tool may have run, a process may be left, or a token is
 * lost.
 */
export const isIncident = (reason: Reason): boolean => {
  const { lasts } = meaningOf(reason)
  return lasts === "until_probe" || lasts === "until_deep_preflight"
}
