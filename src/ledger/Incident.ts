// Failures that have done harm: a tool may have run, a process may be left, or a token was not saved. The lane's next
// run usually succeeds and undoes none of that, so only a check that someone runs on purpose closes an incident.
import type { Entry } from "./Entry.js"
import type { Member } from "./Roster.js"

/** The command whose success closes an incident. */
export type Proof = "probe" | "deep_preflight"

const proofs: ReadonlyMap<string, Proof> = new Map([
  ["tool_ran", "probe"],
  ["isolation_unproven", "probe"],
  ["deny_profile_invalid", "probe"],
  ["cleanup_survivor", "deep_preflight"],
  ["cleanup_unverified", "deep_preflight"],
  ["credential_not_saved", "deep_preflight"],
])

export const isIncident = (reason: string): boolean => proofs.has(reason)

/** In another tool's row, a reason is only text. */
export const isRecordedIn = ({ ours, reason }: Entry): boolean => ours && isIncident(reason)

/** `undefined` unless the reason is an incident's and the lane can be checked, which one that only `exec` uses cannot. */
export const proofNeeded = ({ runnable }: Member, reason: string): Proof | undefined =>
  runnable ? proofs.get(reason) : undefined

/** When a lane last passed each check, in epoch milliseconds. */
export type Passed = Readonly<Record<Proof, number>>

export const nonePassed: Passed = { probe: -Infinity, deep_preflight: -Infinity }

/** Takes note of a row that is a success. Only a deep preflight writes one with the `op` of `preflight`. */
export const withSuccess = (passed: Passed, { ours, op, proves, time }: Entry): Passed => {
  if (!ours) return passed
  if (proves === "isolation") return { ...passed, probe: Math.max(passed.probe, time) }
  return op === "preflight"
    ? { ...passed, deep_preflight: Math.max(passed.deep_preflight, time) }
    : passed
}
