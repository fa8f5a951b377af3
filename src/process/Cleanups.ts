// Builds and combines the verdicts on what a run left behind. The guardian shares this file, so it
// is free of Effect.
import type { Cleanup, UnsavedCredential } from "../core/Evidence.js"
import type { Verdict } from "./Escalation.js"
import type { Row } from "./Marker.js"

const severity: Readonly<Record<Cleanup["status"], number>> = {
  verified: 0,
  best_effort: 1,
  unverified: 2,
  survivor: 3,
}

export const isClean = (cleanup: Cleanup): boolean =>
  cleanup.status === "verified" || cleanup.status === "best_effort"

export const unverified = (detail: string): Cleanup => ({ status: "unverified", detail })

export const unreadableTable: Cleanup = unverified("the process table cannot be read")

/** Gives the worse status of two verdicts, with the details of both. */
export const combine = (self: Cleanup, that: Cleanup): Cleanup => {
  const worse = severity[that.status] > severity[self.status] ? that : self
  const details = new Set([self.detail, that.detail])
  const detail = [...details].filter(Boolean).join("; ")
  const unsaved = [...(self.unsaved_credentials ?? []), ...(that.unsaved_credentials ?? [])]
  return {
    status: worse.status,
    ...(detail !== "" && { detail }),
    ...(unsaved.length > 0 && { unsaved_credentials: unsaved }),
  }
}

/** Combines the verdicts of several launches, or gives `undefined` if none of them has one. */
export const combineAll = (verdicts: ReadonlyArray<Cleanup | undefined>): Cleanup | undefined => {
  const present = verdicts.filter((verdict) => verdict !== undefined)
  return present.length === 0 ? undefined : present.reduce(combine)
}

/** The detail names each kept token too, since an interrupted run and a sweep print only that. */
export const fromUnsaved = (unsaved: ReadonlyArray<UnsavedCredential>): Cleanup => {
  if (unsaved.length === 0) return { status: "verified" }
  const clauses = unsaved.map(
    ({ path, cause, kept_at }) =>
      `a refreshed token could not be saved in ${path} (${cause}), and is kept at ${kept_at}`,
  )
  return { status: "verified", detail: clauses.join("; "), unsaved_credentials: unsaved }
}

/**
 * Turns the end of an escalation into a verdict. `statusIfClear` is the status to report when no
 * process is found, which is proof only for a subreaper. `uncertain` processes may be the run's.
 */
export const fromVerdict = (
  verdict: Verdict,
  statusIfClear: "verified" | "best_effort",
  uncertain: ReadonlyArray<Row>,
): Cleanup => {
  if (verdict._tag === "Survivors") {
    const survivors =
      verdict.pids.length > 0 ? `pid ${verdict.pids.join(", ")}` : "a process that keeps forking"
    return { status: "survivor", detail: `${survivors} outlived SIGKILL` }
  }
  if (uncertain.length > 0) {
    const pids = uncertain.map((row) => row.pid).join(", ")
    return unverified(`pid ${pids} started during the run and cannot be inspected`)
  }
  return { status: statusIfClear }
}
