// Verdicts on what a launch left. Shared with the guardian, so free of Effect.
import type { Cleanup, UnsavedCredential } from "../core/Evidence.js"
import type { Verdict } from "./Escalation.js"
import type { Row } from "./Marker.js"

const severity: ReadonlyArray<Cleanup["status"]> = [
  "verified",
  "best_effort",
  "unverified",
  "survivor",
]

export const isClean = (cleanup: Cleanup): boolean =>
  cleanup.status === "verified" || cleanup.status === "best_effort"

export const unverified = (detail: string): Cleanup => ({ status: "unverified", detail })

export const unreadableTable = unverified("the process table cannot be read")

/** The worse of two verdicts, with the details of both. */
export const combine = (self: Cleanup, that: Cleanup): Cleanup => {
  const { status } = severity.indexOf(that.status) > severity.indexOf(self.status) ? that : self
  const detail = [...new Set([self.detail, that.detail])].filter(Boolean).join("; ")
  const unsaved = [...(self.unsaved_credentials ?? []), ...(that.unsaved_credentials ?? [])]
  return {
    status,
    ...(detail !== "" && { detail }),
    ...(unsaved.length > 0 && { unsaved_credentials: unsaved }),
  }
}

/** The detail names each kept token too, because an interrupted run and a passing sweep print only that. */
export const fromUnsaved = (unsaved: ReadonlyArray<UnsavedCredential>): Cleanup => {
  if (unsaved.length === 0) return { status: "verified" }
  const clauses = unsaved.map(
    ({ path, cause, kept_at }) =>
      `a refreshed token could not be saved in ${path} (${cause}), and is kept at ${kept_at}`,
  )
  return { status: "verified", detail: clauses.join("; "), unsaved_credentials: unsaved }
}

/** Of several launches. `undefined` when none of them has a verdict. */
export const combineAll = (verdicts: ReadonlyArray<Cleanup | undefined>): Cleanup | undefined =>
  verdicts.reduce((self, that) => (self && that ? combine(self, that) : (self ?? that)), undefined)

/** `clear` is what an empty list is worth: only a subreaper's is proof. */
export const fromVerdict = (
  verdict: Verdict,
  clear: "verified" | "best_effort",
  doubtful: ReadonlyArray<Row>,
): Cleanup => {
  if (verdict._tag === "Survivors") {
    const who =
      verdict.pids.length > 0 ? `pid ${verdict.pids.join(", ")}` : "a process that keeps forking"
    return { status: "survivor", detail: `${who} outlived SIGKILL` }
  }
  return doubtful.length > 0
    ? unverified(
        `pid ${doubtful.map((row) => row.pid).join(", ")} started during the run and cannot be inspected`,
      )
    : { status: clear }
}
