// The failures that a person must hear of, even when another failure stops the sync or another lane finishes it.
import type { LanekeeperError } from "../core/Errors.js"

export interface Incident {
  readonly lane: string
  readonly error: LanekeeperError["_tag"]
  readonly reason: string
  readonly guidance: string
  readonly command: string | null
}

// An unsaved token ranks high because only its guidance says where the user's login now is.
const rank = ({ _tag, reason }: LanekeeperError): number => {
  if (_tag === "CleanupUnverified") return 2
  return reason === "credential_not_saved" ? 1 : 0
}

/** The one of two failures that the sync ends with. Between equals it is the first. */
export const graver = <A extends LanekeeperError, B extends LanekeeperError>(
  first: A,
  second: B,
): A | B => (rank(second) > rank(first) ? second : first)

/** Adds the failure if it is an incident, and is not in the list yet. */
export const add = (
  known: ReadonlyArray<Incident>,
  lane: string,
  failure: LanekeeperError,
): ReadonlyArray<Incident> => {
  const { _tag: error, reason, guidance, command } = failure
  const isIncident = error === "IsolationViolated" || rank(failure) > 0
  const isKnown = known.some(
    (other) => other.lane === lane && other.reason === reason && other.guidance === guidance,
  )
  return isIncident && !isKnown ? [...known, { lane, error, reason, guidance, command }] : known
}
