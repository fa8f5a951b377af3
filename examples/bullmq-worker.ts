// A BullMQ worker that answers the jobs of the queue `prompts`. Start it on each machine, with one
// LANEKEEPER_STATE_URL: it holds the queue as well as the lane's slots and cooldown.
import { DelayedError, type Job, Queue, WaitingError, Worker } from "bullmq"
import * as Config from "effect/Config"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as FiberSet from "effect/FiberSet"
import { Redis } from "ioredis"
import { Lanekeeper, type LanekeeperError } from "lanekeeper"

/** Without `lane`, a job gets the configuration's `default_lanes`, in their fallback order. */
type Prompt = Job<{ prompt: string; lane?: Array<string>; model?: string }>

// BullMQ's two errors tell it that the job has been moved, which spends none of its attempts.
const delay = (job: Prompt, token: string | undefined, time: Duration.Duration) =>
  Effect.promise(() => job.moveToDelayed(Date.now() + Duration.toMillis(time), token)).pipe(
    Effect.andThen(Effect.fail(new DelayedError())),
  )

const pause = (queue: Queue, job: Prompt, token: string | undefined, error: LanekeeperError) =>
  Effect.logError(`The queue is paused. ${error.guidance} ${error.command ?? ""}`).pipe(
    Effect.andThen(Effect.promise(() => queue.pause())),
    Effect.andThen(Effect.promise(() => job.moveToWait(token))),
    Effect.andThen(Effect.fail(new WaitingError())),
  )

const answer = Effect.fn(function* (queue: Queue, job: Prompt, token: string | undefined) {
  const lanekeeper = yield* Lanekeeper
  // A job waits this long in the lanes' own queues, which hand on a freed slot at once.
  const wait = yield* Config.withDefault(Config.string("JOB_WAIT"), "30s")
  const { prompt, lane, model } = job.data
  const result = yield* Effect.either(lanekeeper.run({ prompt, lane, model, wait }))
  if (Either.isRight(result)) return result.right.data.text

  // The error is the last lane's, but it has `retryAfter` if any of the lanes will come back.
  const error = result.left
  if (error.retryAfter !== undefined) return yield* delay(job, token, error.retryAfter)
  const needsPerson = error._tag === "AuthRequired" || error.reason === "credits_depleted"
  return yield* needsPerson ? pause(queue, job, token, error) : Effect.fail(error)
})

const closing = <A extends { close(): Promise<void> }>(open: () => A) =>
  Effect.acquireRelease(Effect.sync(open), (opened) => Effect.promise(() => opened.close()))

const main = Effect.gen(function* () {
  const url = yield* Config.string("LANEKEEPER_STATE_URL")
  // How long a dead worker keeps its job.
  const lockDuration = yield* Config.withDefault(Config.integer("JOB_LOCK_MILLIS"), 30_000)
  const connection = yield* Effect.acquireRelease(
    Effect.sync(() => new Redis(url, { maxRetriesPerRequest: null })),
    (redis) => Effect.sync(() => redis.disconnect()),
  )
  const queue = yield* closing(() => new Queue("prompts", { connection }))
  const run = yield* FiberSet.makeRuntimePromise<Lanekeeper>()
  const options = { connection, concurrency: 2, lockDuration, stalledInterval: lockDuration }
  yield* closing(
    () => new Worker("prompts", (job, token) => run(answer(queue, job, token)), options),
  )

  // Closing the worker lets the jobs in hand finish.
  yield* Effect.async((resume) => void process.once("SIGTERM", () => resume(Effect.void)))
})

await main.pipe(Effect.scoped, Effect.provide(Lanekeeper.layer), Effect.runPromise)
