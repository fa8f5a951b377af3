// A client gives up on a call that stays silent, so a long one reports at least every other second.
import * as Effect from "effect/Effect"
import * as Logger from "effect/Logger"
import { Progress, type Update } from "../core/Progress.js"

export interface Report {
  /** Counts the reports: it must grow with each, and a job's own counts start anew with each stage. */
  readonly progress: number
  readonly message: string
}

const describe = ({ stage, done, total }: Update) =>
  total > 0 ? `${stage}: ${done} of ${total}` : stage

/** About a hundred a stage, however many pages there are. */
const isNews = ({ done, total }: Update) => done === total || done % Math.ceil(total / 100) === 0

/** Runs `work`, and reports its progress and each line that it logs. */
export const sending =
  (send: (report: Report) => void) =>
  <A, E, R>(work: Effect.Effect<A, E, R>) =>
    Effect.suspend(() => {
      let last: Report = { progress: 0, message: "working" }
      const report = (message = last.message) => {
        last = { progress: last.progress + 1, message }
        send(last)
      }
      return work.pipe(
        Effect.provideService(Progress, {
          report: (update) => Effect.sync(() => isNews(update) && report(describe(update))),
        }),
        Effect.provide(
          Logger.add(Logger.make(({ message }) => report([message].flat().join(" ")))),
        ),
        Effect.raceFirst(
          Effect.forever(Effect.zipRight(Effect.sync(report), Effect.sleep("2 seconds"))),
        ),
      )
    })
