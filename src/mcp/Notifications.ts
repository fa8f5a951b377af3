// Progress notifications. A client gives up on a call that stays silent, so a long call reports at
// least every other second.
import * as Effect from "effect/Effect"
import * as Logger from "effect/Logger"
import { Progress, type Update } from "../core/Progress.js"

export interface Notification {
  /** This counts the notifications. MCP wants it to grow, and a job's own counts start anew. */
  readonly progress: number
  readonly message: string
}

const describe = ({ stage, done, total }: Update): string =>
  total > 0 ? `${stage}: ${done} of ${total}` : stage

/** A stage sends about a hundred notifications, however many pages it has. */
const isWorthSending = ({ done, total }: Update): boolean =>
  done === total || done % Math.ceil(total / 100) === 0

/** Runs `work`, and sends its progress and each line that it logs. */
export const during = <A, E, R>(
  work: Effect.Effect<A, E, R>,
  send: (notification: Notification) => void,
): Effect.Effect<A, E, R> =>
  Effect.suspend(() => {
    let last: Notification = { progress: 0, message: "working" }
    const notify = (message = last.message) => {
      last = { progress: last.progress + 1, message }
      send(last)
    }
    const report = (update: Update) =>
      Effect.sync(() => isWorthSending(update) && notify(describe(update)))
    const logger = Logger.make(({ message }) => notify([message].flat().join(" ")))
    const heartbeat = Effect.sync(notify).pipe(
      Effect.zipRight(Effect.sleep("2 seconds")),
      Effect.forever,
    )
    return work.pipe(
      Effect.provideService(Progress, { report }),
      Effect.provide(Logger.add(logger)),
      Effect.raceFirst(heartbeat),
    )
  })
