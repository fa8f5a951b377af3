// A BullMQ worker that answers the jobs of the queue `prompts`. Start it on each machine, with one
// LANEKEEPER_STATE_URL: it holds the queue as well as the lane's slots and cooldown.
import { DelayedError, type Job, Queue, WaitingError, Worker } from "bullmq"
import * as Config from "effect/Config"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import { Redis } from "ioredis"
import { Lanekeeper } from "lanekeeper"

const answer = Effect.fn(function* (
  queue: Queue,
  job: Job<{ prompt: string }>,
  token: string | undefined,
) {
  const lanekeeper = yield* Lanekeeper
  // BullMQ's two errors tell it that the job has been moved, which spends none of its attempts.
  return yield* lanekeeper.run({ prompt: job.data.prompt }).pipe(
    Effect.map(({ data }) => data.text),
    Effect.catchTags({
      Pending: ({ retryAfter }) =>
        Effect.promise(() =>
          job.moveToDelayed(Date.now() + Duration.toMillis(retryAfter), token),
        ).pipe(Effect.andThen(Effect.fail(new DelayedError()))),
      AuthRequired: ({ guidance, command }) =>
        Effect.logError(`The queue is paused. ${guidance} ${command}`).pipe(
          Effect.andThen(Effect.promise(() => queue.pause())),
          Effect.andThen(Effect.promise(() => job.moveToWait(token))),
          Effect.andThen(Effect.fail(new WaitingError())),
        ),
    }),
  )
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
