import * as Schema from "effect/Schema"
import { IsolationViolated, type LaneError, Pending } from "../core/Errors.js"
import type { Exit } from "../core/Launch.js"

/** What went wrong with a lane, before the runner words it as an error. */
export interface Fault {
  readonly reason: LaneError["reason"]
  /** A clause in our own words. Never the child's text, which may hold the prompt or a secret. */
  readonly detail?: string
  readonly retryAfterSeconds?: number
}

/** A guard for the reasons of one class of error. */
export const isOf = <Reason>(error: {
  readonly fields: { readonly reason: Schema.Schema<Reason> }
}) => Schema.is(error.fields.reason)

export const isPending = isOf(Pending)

export const breaksIsolation = (fault: Fault): boolean => isOf(IsolationViolated)(fault.reason)

/** The program's own retries may still get past it. They cannot get past a spent quota. */
export const isPassing = (fault: Fault): boolean =>
  isPending(fault.reason) && fault.reason !== "quota"

export const toolRan: Fault = {
  reason: "tool_ran",
  detail: "a tool call ran, or cannot be shown refused",
}

export const unreadable: Fault = {
  reason: "isolation_unproven",
  detail: "an event of its stream cannot be read",
}

/** `exit` is absent when we ended the program. */
export const crashOf = (exit: Exit | undefined): Fault | undefined => {
  if (exit === undefined || exit.code === 0) return undefined
  const detail =
    exit.code === null ? `it was ended by ${exit.signal}` : `it exited with code ${exit.code}`
  return { reason: "exit_code", detail }
}
