// What went wrong in a run, as a lane reports it. The runner turns a fault into a typed error.
import type { LaneError } from "../core/Errors.js"
import type { Exit } from "../core/ProcessSpec.js"
import * as Reasons from "../core/Reasons.js"
import type { Subreason } from "../core/Subreasons.js"

export interface Fault {
  readonly reason: LaneError["reason"]
  readonly subreason?: Subreason | undefined
  /** A clause in our own words. The child's text could hold the prompt or a secret. */
  readonly detail?: string
  readonly retryAfterSeconds?: number
}

export const isPending: (reason: string) => reason is Reasons.Of<"Pending"> =
  Reasons.isOf("Pending")

/** Whether the program's own retries may get past the fault. They cannot outlast a spent quota. */
export const isTransient = (fault: Fault): boolean =>
  isPending(fault.reason) && fault.reason !== "quota"

export const toolRan: Fault = {
  reason: "tool_ran",
  detail: "a tool call ran, or cannot be shown refused",
}

export const unreadableEvent: Fault = {
  reason: "isolation_unproven",
  detail: "an event of its stream cannot be read",
}

export const noResponse: Fault = { reason: "no_done_response", detail: "it finished no response" }

export const emptyResponse: Fault = { reason: "empty_output", detail: "its response is empty" }

/** The fault of a program that did not exit 0. `exit` is undefined if we ended the program. */
export const fromExit = (exit: Exit | undefined): Fault | undefined => {
  if (exit === undefined || exit.code === 0) return undefined
  const detail =
    exit.code === null ? `it was ended by ${exit.signal}` : `it exited with code ${exit.code}`
  return { reason: "exit_code", detail }
}
