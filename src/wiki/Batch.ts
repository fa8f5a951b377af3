// Summarises pages on one lane, and stops at once when the lane is at fault.
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Ref from "effect/Ref"
import { InvalidInput, type LanekeeperError, type ResourceFailed } from "../core/Errors.js"
import type { Lane } from "../lanes/Lane.js"
import * as Admission from "../runner/Admission.js"
import * as Blame from "./Blame.js"
import * as Docs from "./Docs.js"
import * as Incidents from "./Incidents.js"
import type { Entry } from "./Records.js"
import * as Summarize from "./Summarize.js"

export interface Written extends Summarize.Written {
  /** The hash of the page as it was summarised. */
  readonly of: string
}

export interface Job {
  readonly docs: string
  readonly pages: ReadonlyArray<Entry>
  readonly concurrency: number | undefined
  readonly timeout: Duration.Duration | undefined
  /** The lane has just given a whole answer, to its preflight. */
  readonly hasAnswered: boolean
  /** Called as each attempt ends. */
  readonly onResult: (
    page: Entry,
    result: Either.Either<Written, LanekeeperError>,
  ) => Effect.Effect<void, ResourceFailed>
}

const maxStrikes = 3

const summarise = Effect.fnUntraced(function* (
  lane: Lane,
  { docs, timeout }: Job,
  { path }: Entry,
  hasSlot: boolean,
) {
  const page = yield* Docs.read(docs, path)
  const text = yield* Either.mapLeft(
    Docs.textOf(page),
    () =>
      new InvalidInput({
        reason: "input_unreadable",
        guidance: `${path} lost its text during the sync.`,
      }),
  )
  const written: Written = {
    ...(yield* Summarize.withModel(lane, text, { timeout, hasSlot })),
    of: page.hash,
  }
  return written
})

/** Fails with the lane's fault, once the pages in flight have ended: those are paid for already. */
export const run = Effect.fn("Batch.run")(function* (lane: Lane, job: Job) {
  yield* Effect.annotateCurrentSpan({ lane: lane.name, pages: job.pages.length })
  const fault = yield* Ref.make<LanekeeperError | undefined>(undefined)
  const strikes = yield* Ref.make(0)
  const halted = yield* Effect.makeLatch()
  const halt = (error: LanekeeperError) =>
    Ref.update(fault, (first) => (first ? Incidents.graver(first, error) : error)).pipe(
      Effect.zipRight(halted.open),
    )

  // The slot is held until the result is weighed, so that no waiting page can take it and launch on a dead lane.
  const attempt = Effect.fnUntraced(
    function* (page: Entry) {
      if (yield* Ref.get(fault)) return false
      const hasSlot = yield* Effect.raceFirst(
        Admission.awaitSlot(lane),
        Effect.as(halted.await, false),
      )
      if (yield* Ref.get(fault)) return false

      const result = yield* Effect.either(summarise(lane, job, page, hasSlot))
      const blame = Either.isLeft(result) ? Blame.of(result.left) : undefined
      const inARow = yield* Ref.updateAndGet(strikes, (count) =>
        blame === "either" ? count + 1 : 0,
      )
      if (Either.isLeft(result) && (blame === "lane" || inARow >= maxStrikes))
        yield* halt(result.left)
      yield* Effect.uninterruptible(job.onResult(page, result))
      return Either.isRight(result) || (blame === "page" && result.left._tag === "RunFailed")
    },
    Effect.scoped,
    Effect.catchTag("ResourceFailed", (error) => Effect.as(halt(error), false)),
  )

  // Alone until the lane has answered once: a dead token costs one launch, and only one run refreshes a live one.
  const queue = job.pages.toSorted((a, b) => (a.failures ?? 0) - (b.failures ?? 0))
  const untilAnswered = Effect.takeWhile(queue, (page) =>
    Effect.map(attempt(page), (answered) => !answered),
  )
  const alone = job.hasAnswered ? 0 : (yield* untilAnswered).length + 1
  const concurrency = Math.min(
    lane.settings.concurrency,
    job.concurrency ?? Number.POSITIVE_INFINITY,
  )
  yield* Effect.forEach(queue.slice(alone), attempt, { concurrency, discard: true })

  const error = yield* Ref.get(fault)
  if (error !== undefined) return yield* error
})
