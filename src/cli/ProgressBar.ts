// Shows a job's progress on stderr: a bar on a terminal, and otherwise a line for each answer.
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import * as HashSet from "effect/HashSet"
import * as Logger from "effect/Logger"
import * as Durations from "../core/Durations.js"
import { Progress, type Update } from "../core/Progress.js"
import * as Output from "./Output.js"

export interface Screen {
  readonly isTTY?: boolean
  readonly columns?: number
  readonly write: (text: string) => unknown
}

/** The latest update. Both times are in epoch milliseconds. */
interface State {
  readonly update: Update
  readonly stageBeganAt: number
  readonly updatedAt: number
}

const advance = (before: State | undefined, update: Update, now: number): State => ({
  update,
  stageBeganAt: before === undefined || update.done === 0 ? now : before.stageBeganAt,
  updatedAt: now,
})

/** The estimate counts down between updates, and never reaches zero. */
const secondsLeft = ({ update, stageBeganAt, updatedAt }: State, now: number): number => {
  const millisPerItem = (updatedAt - stageBeganAt) / update.done
  const millisLeft = millisPerItem * (update.total - update.done) - (now - updatedAt)
  return Math.ceil(Math.max(millisLeft, 1) / 1000)
}

const describeCounts = (state: State, now: number): string => {
  const { done, failed, total, lane } = state.update
  const parts = [`${done}/${total}${lane ? ` on ${lane}` : ""}`]
  if (failed > 0) parts.push(`${failed} failed`)
  if (done > 0 && done < total)
    parts.push(`${Durations.format(secondsLeft(state, now) * 1000)} left`)
  return parts.join(", ")
}

const labels = {
  fetch: "Fetching",
  pages: "Pages",
  summaries: "Summaries",
  push: "Pushing",
  rows: "Rows",
}
const maxBarWidth = 20

const renderBar = (state: State, now: number, columns: number): string => {
  const { stage, done, total } = state.update
  const label = labels[stage]
  if (total === 0) return label
  const counts = describeCounts(state, now)
  const width = Math.min(maxBarWidth, columns - label.length - counts.length - 5)
  const filled = "#".repeat(Math.max(Math.floor((width * done) / total), 0))
  const line = width > 0 ? `${label} [${filled.padEnd(width, "-")}] ${counts}` : counts
  // A line that wraps cannot be erased.
  return line.slice(0, columns - 1)
}

const asLines = <A, E, R>(job: Effect.Effect<A, E, R>, screen: Screen) => {
  let state: State | undefined
  const report = (update: Update) =>
    Effect.map(Clock.currentTimeMillis, (now) => {
      state = advance(state, update, now)
      if (update.path)
        screen.write(Output.printable(`${describeCounts(state, now)}: ${update.path}\n`))
    })
  return Effect.provideService(job, Progress, { report })
}

const asBar = Effect.fnUntraced(function* <A, E, R>(job: Effect.Effect<A, E, R>, screen: Screen) {
  let state: State | undefined
  let shown = ""
  const replaceLine = (text: string) => screen.write(`\r\u001b[K${text}`)
  const draw = (now: number) => {
    shown = state === undefined ? "" : renderBar(state, now, screen.columns || 80)
    replaceLine(shown)
  }
  const report = (update: Update) =>
    Effect.map(Clock.currentTimeMillis, (now) => {
      state = advance(state, update, now)
      draw(now)
    })
  const logAboveBar = (logger: Logger.Logger<unknown, unknown>) =>
    Logger.make((entry) => {
      replaceLine("")
      logger.log(entry)
      replaceLine(shown)
    })

  yield* Effect.addFinalizer(() => Effect.sync(() => replaceLine("")))
  yield* Clock.currentTimeMillis.pipe(
    Effect.map(draw),
    Effect.delay("1 second"),
    Effect.forever,
    Effect.forkScoped,
  )
  return yield* job.pipe(
    Effect.provideService(Progress, { report }),
    Effect.locallyWith(FiberRef.currentLoggers, HashSet.map(logAboveBar)),
  )
}, Effect.scoped)

export const show = <A, E, R>(
  job: Effect.Effect<A, E, R>,
  screen: Screen = process.stderr,
): Effect.Effect<A, E, R> =>
  Effect.flatMap(Output.Quiet, (quiet) => {
    if (quiet) return job
    return screen.isTTY && process.env.TERM !== "dumb" ? asBar(job, screen) : asLines(job, screen)
  })
