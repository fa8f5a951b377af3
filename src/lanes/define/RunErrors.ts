// What a program's events have said about its errors: which one it is retrying, and why it gave up.
// The events about one error may come on different outputs, and so in any order.
import type { OwnError } from "../ErrorFacts.js"
import * as Failures from "../Failures.js"
import * as Fault from "../Fault.js"
import type { Retry } from "../Lane.js"
import * as ErrorOutput from "./ErrorOutput.js"
import type { Event } from "./Event.js"

type EventOf<Tag extends Event["_tag"]> = Extract<Event, { _tag: Tag }>

type ErrorEvent = EventOf<
  "Retrying" | "Pausing" | "Refreshing" | "RefreshUnreachable" | "Remarked" | "Explained" | "Failed"
>

export interface RunErrors {
  /** These four are the latest events of their kinds. `retry` and `named` are derived from them. */
  readonly retried?: OwnError | undefined
  readonly pause?: EventOf<"Pausing"> | undefined
  readonly explanation?: string | undefined
  readonly failure?: Omit<EventOf<"Failed">, "_tag"> | undefined

  readonly retry?: Retry | undefined
  /** The fault that the failure names, if its text is a known one. */
  readonly named?: Fault.Fault | undefined
  /** The last fault that a remark named. It only explains a run that failed anyway. */
  readonly hint?: Fault.Fault | undefined
  readonly refreshing?: boolean
  readonly refreshUnreachable?: boolean
  /** The last lines to show. They are not yet redacted. */
  readonly output: ReadonlyArray<string>
}

export const none: RunErrors = { output: [] }

/** What stays the same for every event of a run. */
export interface Context extends Failures.Context, Pick<Retry, "mendsSilently"> {}

/** The server has answered, so every error is over unless the program has given up. */
export const recovered = (errors: RunErrors): RunErrors => {
  const { failure, named, explanation, output } = errors
  return failure === undefined ? { output } : { failure, named, explanation, output }
}

const withLine = (errors: RunErrors, text: string): RunErrors => ({
  ...errors,
  output: ErrorOutput.keepLast(errors.output, text),
})

const classify = (
  error: OwnError,
  errors: RunErrors,
  context: Context,
): Fault.Fault | undefined => {
  const parts = [error.text, error.codes ?? "", errors.explanation ?? ""]
  return Failures.classify(parts.map(Failures.truncate).join("\n"), context)
}

const nameFailure = (errors: RunErrors, context: Context): RunErrors => {
  const { failure, retry } = errors
  if (failure === undefined) return errors
  const fault = classify(failure, errors, context)
  const isLockout = failure.retriesRateLimits && fault?.reason === "rate_limited" && !retry
  return { ...errors, named: isLockout ? { ...fault, reason: "quota" } : fault }
}

const nameRetry = (errors: RunErrors, context: Context): RunErrors => {
  const { retried, pause } = errors
  if (retried === undefined || errors.failure !== undefined) return errors
  const named = classify(retried, errors, context)
  // No retry can get past such a fault, so the run does not wait for one.
  if (named !== undefined && !Fault.isTransient(named))
    return { ...errors, failure: retried, named }

  const cause = named ?? { reason: retried.otherwise ?? "agent_error" }
  const askedSeconds = pause?.asked ? Math.max(Math.ceil(pause.millis / 1000), 1) : undefined
  const fault = Failures.withWait(cause, cause.retryAfterSeconds ?? askedSeconds)
  const { mendsSilently } = context
  return { ...errors, retry: { fault, pauseMillis: pause?.millis, mendsSilently } }
}

const onRemarked = (errors: RunErrors, text: string, context: Context): RunErrors => {
  if (errors.named !== undefined) return errors
  // A shim that cannot start its program names the cause first, and follows it with advice.
  if (errors.hint?.reason === "runtime_missing") return errors
  const hint = Failures.classify(Failures.truncate(text), context) ?? errors.hint
  return errors.failure === undefined ? withLine({ ...errors, hint }, text) : { ...errors, hint }
}

const onExplained = (
  errors: RunErrors,
  event: EventOf<"Explained">,
  context: Context,
): RunErrors => {
  const text = event.more ? `${errors.explanation ?? ""}\n${event.text}` : event.text
  const explained = { ...errors, explanation: Failures.truncate(text) }
  if (errors.failure !== undefined) return nameFailure(explained, context)
  return nameRetry(event.more ? explained : withLine(explained, text), context)
}

export const onEvent = (errors: RunErrors, event: ErrorEvent, context: Context): RunErrors => {
  switch (event._tag) {
    case "Pausing":
      return nameRetry({ ...errors, pause: event }, context)
    case "Retrying": {
      if (errors.failure !== undefined) return errors
      // The server's own words say more than a bare report of a retry, so they stay last.
      const shown = errors.explanation === undefined ? withLine(errors, event.text) : errors
      return nameRetry({ ...shown, retried: event }, context)
    }
    case "Refreshing":
      return { ...errors, refreshing: true }
    case "RefreshUnreachable":
      return { ...errors, refreshUnreachable: true }
    case "Remarked":
      return onRemarked(errors, event.text, context)
    case "Explained":
      return onExplained(errors, event, context)
    case "Failed":
      if (errors.failure !== undefined) return errors
      return nameFailure({ ...withLine(errors, event.text), failure: event }, context)
    default:
      // A reader in plain JavaScript can return anything.
      event satisfies never
      return errors
  }
}

/** Why the program gave up. Its last error may say less than earlier ones did, or omit the wait. */
export const causeOfFailure = (errors: RunErrors): Fault.Fault | undefined => {
  const { failure, named, hint, retry } = errors
  if (failure === undefined) return undefined
  const earlier = hint ?? retry?.fault
  if (named !== undefined)
    return earlier?.reason === named.reason ? { ...earlier, ...named } : named
  if (failure.otherwise !== undefined) return { reason: failure.otherwise }
  return earlier ?? { reason: "agent_error" }
}

/** A sign-out is really an outage if the login could not be refreshed. This is decided last. */
export const correctForOutage = (errors: RunErrors, fault: Fault.Fault): Fault.Fault =>
  errors.refreshUnreachable && fault.reason === "auth_required" ? { reason: "network" } : fault
