// What a line of agy's log means. Markers count only at the start of a message: elsewhere they are quotations.
import * as Failures from "../Failures.js"
import * as Fault from "../Fault.js"
import * as Notes from "./Notes.js"
import * as Profile from "./Profile.js"

const glogPrefix =
  /^(?:ERROR: logging before google\.Init: )?(?:[IWEF]\d{4} [\d:.]+ +\d+ )?(?:[\w./-]+:\d+\] )?/

const success = /^Print mode: silent auth succeeded/

const required =
  /^(?:Print mode: (?:silent auth failed|not logged in and no controlling terminal|triggering interactive OAuth)|Authentication required\. Please visit the URL to log in:|Error: authentication failed:)/

/** Every healthy run logs that it is not logged in, dozens of times. The others echo the prompt. */
const noise = /You are not logged into Antigravity|^HandleUserInput |^Print mode: starting /

const aboutToken = /^(?:keyringAuth: |token refresh failed)/

/** Messages about the turn itself. A background poll can fail in the same words and do no harm. */
const aboutTurn =
  /^(?:Run: attempt \d+ failed|agent executor error|API error|Account ineligible|[A-Z_]+ \(code \d+\)|Individual quota|Your? )/

const hearToken = (notes: Notes.Notes, message: string): Notes.Notes => {
  if (notes.signedOut) return notes
  if (message.startsWith("keyringAuth: loaded token")) return { ...notes, tokenLoaded: true }
  if (message.startsWith("keyringAuth: timed out")) {
    return {
      ...notes,
      obstacle: notes.obstacle ?? (notes.tokenLoaded ? "keyring_timeout" : "keyring_unavailable"),
    }
  }
  const fault = Failures.classify(message)
  if (fault !== undefined && Fault.isPending(fault.reason))
    return { ...notes, obstacle: "network", logHint: fault }
  // The server's refusal settles it, whatever stood in the way before.
  return fault !== undefined || message.startsWith("keyringAuth: saved token invalid")
    ? { ...notes, obstacle: undefined, logHint: { reason: "auth_required" } }
    : notes
}

// agy drops what it cannot parse and carries on, so a deny rule fails open and only the log says so.
const droppedFromProfile = (message: string): string | undefined => {
  if (message.startsWith("failed to parse hooks.json")) return "agy could not parse the hooks"
  const rule = /^ignoring invalid deny entry "(.*?)"/.exec(message)?.[1]
  return rule === undefined || Profile.optionalRules.includes(rule)
    ? undefined
    : "agy ignored a deny rule"
}

export const feed = (notes: Notes.Notes, line: string): Notes.Notes => {
  const message = line.replace(glogPrefix, "")
  if (success.test(message)) return { ...notes, signedIn: true, logHint: undefined }
  if (required.test(message))
    return { ...notes, signedOut: true, logHint: Notes.signInFault(notes) }
  if (noise.test(message)) return notes
  if (aboutToken.test(message)) return hearToken(notes, message)

  const dropped = droppedFromProfile(message)
  if (dropped !== undefined)
    return { ...notes, breach: { reason: "deny_profile_invalid", detail: dropped } }
  if (/^Print mode: (?:timed out|print timeout) after/.test(message))
    return Notes.withError(notes, Notes.innerTimeout)

  const fault = Failures.classify(message)
  if (message.startsWith("Print mode: eligibility check failed"))
    return Notes.withError(notes, fault)
  if (fault === undefined) return notes
  if (aboutTurn.test(message) && !Fault.isPassing(fault)) return Notes.withError(notes, fault)
  // Whoever logs it, a quota with a reset time is the account's.
  const telling =
    aboutTurn.test(message) || (fault.reason === "quota" && fault.retryAfterSeconds !== undefined)
  return telling || message.startsWith("Print mode: ") ? { ...notes, logHint: fault } : notes
}
