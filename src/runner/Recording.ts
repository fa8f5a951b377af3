// Writes the ledger row for a piece of work on a lane, however that work ends.
import { randomUUID } from "node:crypto"
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import * as Ref from "effect/Ref"
import * as Schema from "effect/Schema"
import * as Alerts from "../alerts/Alerts.js"
import {
  type IsolationViolated,
  type LanekeeperError,
  type ResourceFailed,
  withContext,
} from "../core/Errors.js"
import type { Cleanup } from "../core/Evidence.js"
import { Host } from "../core/Host.js"
import * as Reasons from "../core/Reasons.js"
import type { Account, Usage } from "../lanes/Lane.js"
import { CleanupObserver } from "../process/CleanupObserver.js"
import * as Guardian from "../process/Guardian.js"
import { Ledger, type Row } from "../state/Ledger.js"

/** What a row is about. */
export interface Subject {
  readonly op: Row["op"]
  /** It is null for a command that belongs to no lane. */
  readonly lane: string | null
  /** The caller's own name for the work. */
  readonly label?: string | undefined
}

/** The name under which the ledger lists a command that belongs to no lane. */
export const noLane = "exec"

/** What the work succeeds with. It gets a row only if `answered` or `exited` is present. */
export interface Completed<A> {
  readonly value: A
  /** The model answered. */
  readonly answered?: { readonly usage: Usage | undefined }
  /** A supervised command exited by itself. */
  readonly exited?: CommandExit
  readonly proves?: Row["proves"]
}

export interface CommandExit {
  readonly code: number
  /** It is present unless the command succeeded. */
  readonly error: LanekeeperError | undefined
  /** It is false if the lane's own CLI cannot be shown to have answered. */
  readonly answered?: boolean | undefined
}

/** Runs `work` under a new request id, and appends its row. Every error carries that id. */
export const record = Effect.fnUntraced(function* <A, E extends LanekeeperError, R>(
  { op, lane, label }: Subject,
  work: (requestId: string) => Effect.Effect<Completed<A>, E, R>,
): Effect.fn.Return<A, E | ResourceFailed, R | Ledger | Host> {
  const provider = lane ?? noLane
  yield* Effect.annotateCurrentSpan("lane", provider)
  const ledger = yield* Ledger
  const { cwd } = yield* Host
  const requestId = randomUUID()
  const startedAt = yield* Clock.currentTimeMillis
  const incidents = yield* Ref.make<Incidents>({})

  let model: string | undefined

  const appendRows = Effect.fnUntraced(
    function* (exit: Exit.Exit<Completed<A>, E>) {
      const noted = yield* Ref.get(incidents)
      const now = yield* Clock.currentTimeMillis
      const t = new Date(now).toISOString()
      const secs = (now - startedAt) / 1000
      const errors = [errorOf(exit), noted.failedCleanup, noted.breach]
      for (const result of resultsOf(exit, noted, now)) {
        const row = { t, provider, op, ...result, secs, request_id: requestId, cwd, label, model }
        const error = errors.find((candidate) => candidate?.reason === row.reason)
        yield* Alerts.observeRow(row, startedAt, error)
        yield* ledger.append(row)
      }
    },
    // The work is done and paid for at this point, so its result must still reach the caller.
    Effect.catchAll(({ guidance }) =>
      Effect.logWarning(`The ledger row was not written. ${guidance}`),
    ),
  )
  const recordedWork = collectIncidents(work(requestId), incidents).pipe(
    Effect.provideService(ModelObserver, (named) => {
      model = named
    }),
    Effect.onExit(appendRows),
  )

  // If the ledger cannot be written, the work does not start.
  return yield* ledger.ready.pipe(
    Effect.zipRight(recordedWork),
    Effect.mapBoth({
      onSuccess: ({ value }) => value,
      onFailure: withContext({ lane, evidence: { request_id: requestId } }),
    }),
  )
})

/** Appends the row of a failure that has none yet. */
export const failure = (
  op: Row["op"],
  lane: Pick<Account, "name">,
  error: LanekeeperError,
): Effect.Effect<void, never, Ledger | Host> =>
  Effect.ignore(record({ op, lane: lane.name }, () => Effect.fail(error)))

class ModelObserver extends Context.Reference<ModelObserver>()("lanekeeper/ModelObserver", {
  defaultValue: (): ((model: string) => void) => () => {},
}) {}

/** Names the model in the row of the enclosing `record`. The last name that is given counts. */
export const noteModel = (model: string | undefined): Effect.Effect<void> =>
  Effect.map(ModelObserver, (observe) => {
    if (model !== undefined) observe(model.slice(0, 200))
  })

const errorOf = (
  exit: Exit.Exit<Completed<unknown>, LanekeeperError>,
): LanekeeperError | undefined =>
  Exit.isSuccess(exit)
    ? exit.value.exited?.error
    : Option.getOrUndefined(Cause.failureOption(exit.cause))

/** Harm that must reach the ledger even if an interruption or another error ends the work. */
interface Incidents {
  /** The error of the first cleanup that failed during an interruption. */
  readonly failedCleanup?: LanekeeperError | undefined
  /** The latest breach of isolation. */
  readonly breach?: IsolationViolated
}

/** An interrupted run has no result in which to report a breach, so it also calls this. */
export class BreachObserver extends Context.Reference<BreachObserver>()(
  "lanekeeper/BreachObserver",
  {
    defaultValue: (): ((breach: IsolationViolated) => Effect.Effect<void>) => () => Effect.void,
  },
) {}

/** Tells the enclosing `record` of a breach, which then gets a row whatever the outcome is. */
export const noteBreach = (breach: IsolationViolated): Effect.Effect<void> =>
  Effect.flatMap(BreachObserver, (observe) => observe(breach))

const collectIncidents = Effect.fnUntraced(function* <A, E, R>(
  work: Effect.Effect<A, E, R>,
  incidents: Ref.Ref<Incidents>,
): Effect.fn.Return<A, E, R> {
  const notifyCaller = yield* CleanupObserver
  const notifyOfBreach = yield* BreachObserver
  const onCleanup = (cleanup: Cleanup) =>
    Ref.update(incidents, (noted) => ({
      ...noted,
      failedCleanup: noted.failedCleanup ?? Guardian.cleanupError(cleanup),
    })).pipe(Effect.zipRight(notifyCaller(cleanup)))
  const onBreach = (breach: IsolationViolated) =>
    Ref.update(incidents, (noted) => ({ ...noted, breach })).pipe(
      Effect.zipRight(notifyOfBreach(breach)),
    )

  return yield* work.pipe(
    Effect.provideService(CleanupObserver, onCleanup),
    Effect.provideService(BreachObserver, onBreach),
  )
})

/** The fields of a row that say how the work ended. */
type RowResult = Omit<Row, "t" | "provider" | "op" | "secs" | "request_id" | "cwd">

/** A breach that the work's own row would hide gets a row of its own, which comes first. */
const resultsOf = (
  exit: Exit.Exit<Completed<unknown>, LanekeeperError>,
  { failedCleanup, breach }: Incidents,
  now: number,
): ReadonlyArray<RowResult> => {
  const result =
    failedCleanup === undefined
      ? fromExit(exit, now)
      : fromError(withContext(failedCleanup, { evidence: { launched: true } }), now)
  const results: Array<RowResult> = []
  if (breach !== undefined && breach.reason !== result?.reason) results.push(fromError(breach, now))
  if (result !== undefined) results.push(result)
  return results
}

const fromExit = (
  exit: Exit.Exit<Completed<unknown>, LanekeeperError>,
  now: number,
): RowResult | undefined => {
  if (Exit.isFailure(exit)) return fromCause(exit.cause, now)
  const { answered, exited, proves } = exit.value
  if (exited !== undefined) return fromCommandExit(exited, now)
  if (answered !== undefined) return { ...fromAnswer(answered.usage), proves }
  return undefined
}

const fromAnswer = (usage: Usage | undefined): RowResult => ({
  status: "ok",
  ok: true,
  launched: true,
  timedOut: false,
  // A reader takes `out: 0` for a lane that gave nothing, so an unknown count is left out.
  in: usage?.input_tokens || undefined,
  out: usage?.output_tokens || undefined,
  cached: usage?.cached_tokens,
  cost_usd: usage?.cost_usd,
})

const fromCommandExit = ({ code, error, answered }: CommandExit, now: number): RowResult => {
  const result = { status: code, ok: error === undefined, launched: true, timedOut: false }
  if (error === undefined) return answered === false ? { ...result, answered } : result
  const mustWait = error._tag === "Pending" && !Duration.isZero(error.retryAfter)
  return {
    ...result,
    reason: error.reason,
    subreason: error.subreason,
    stderrTail: error.stderrTail,
    retry_at: mustWait ? timeAfter(now, error.retryAfter) : undefined,
  }
}

const fromCause = (cause: Cause.Cause<LanekeeperError>, now: number): RowResult => {
  const error = Cause.failureOption(cause)
  if (Option.isSome(error)) return fromError(error.value, now)
  const reason = Cause.isInterrupted(cause) ? "interrupted" : "internal_error"
  return { status: reason, ok: false, timedOut: false, reason }
}

const fromError = (error: LanekeeperError, now: number): RowResult => ({
  status: statusOf(error),
  ok: false,
  launched: error.launched === true,
  timedOut: error._tag === "TimedOut" || error.reason === "auth_canary_timeout",
  out: 0,
  ...tokensOf(error),
  reason: error.reason,
  subreason: error.subreason,
  guidance: Reasons.isIncident(error.reason) ? incidentGuidance(error) : undefined,
  stderrTail: error.stderrTail,
  retry_at: error._tag === "Pending" ? timeAfter(now, error.retryAfter) : undefined,
})

/** The usage of work that failed after the model had answered. */
export const usageIn = ({ evidence }: LanekeeperError): Usage | undefined =>
  Option.getOrUndefined(decodeUsage(evidence.usage))

const decodeUsage = Schema.decodeUnknownOption(
  Schema.Struct({
    input_tokens: Schema.Number,
    output_tokens: Schema.Number,
    cached_tokens: Schema.optionalWith(Schema.Number, { exact: true }),
    cost_usd: Schema.optionalWith(Schema.Number, { exact: true }),
  }),
)

/** A task that fails its check has been paid for all the same. */
const tokensOf = ({ evidence }: LanekeeperError): Pick<Row, "in" | "out" | "cached" | "cost_usd"> =>
  Option.match(decodeUsage(evidence.usage), {
    onNone: () => ({}),
    onSome: (usage) => ({
      in: usage.input_tokens,
      out: usage.output_tokens,
      cached: usage.cached_tokens,
      cost_usd: usage.cost_usd,
    }),
  })

/** A deliberate stop has its own status, so that readers do not count it as a failed attempt. */
const statusOf = (error: LanekeeperError): Row["status"] => {
  if (error._tag === "Pending" && error.cooldownUntil !== undefined) return "cooldown"
  if (error._tag === "InvalidInput") return error.reason
  if (["concurrency", "reserve", "network"].includes(error.reason)) return error.reason
  return error._tag === "TimedOut" ? 124 : "error"
}

/**
 * The command that restores a token names its files, so the row keeps it. For any other incident,
 * `health` has its own steps.
 */
const incidentGuidance = ({ _tag, guidance, command }: LanekeeperError): string =>
  _tag === "ResourceFailed" && command !== null ? `${guidance} ${command}` : guidance

const timeAfter = (now: number, delay: Duration.Duration): string =>
  new Date(now + Duration.toMillis(delay)).toISOString()
