import type { LanekeeperError } from "../core/Errors.js"

/**
 * Whose fault a failed summary is.
 * - `page`: the lane works, and the next page may be fine.
 * - `either`: one proves nothing, but a third in a row is the lane's.
 * - `lane`: every further page would meet the same.
 */
export const of = (error: LanekeeperError): "page" | "either" | "lane" => {
  switch (error._tag) {
    case "InvalidInput":
      return "page"
    case "TimedOut":
      return error.reason === "startup_hang" ? "lane" : "either"
    case "RunFailed":
      return [
        "summary_rejected",
        "empty_output",
        "no_done_response",
        "termination_reason",
      ].includes(error.reason)
        ? "page"
        : "either"
    default:
      return "lane"
  }
}

/** Whether the page should go last next time. It can provoke what looks like the lane's fault, such as a tool call. */
export const marksPage = (error: LanekeeperError): boolean =>
  of(error) !== "lane" ||
  (error.evidence.launched === true &&
    error._tag !== "AuthRequired" &&
    error.reason !== "credential_not_saved")
