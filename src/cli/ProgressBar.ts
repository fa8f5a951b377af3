// A job's progress on stderr: a bar on a terminal, and otherwise a line for each summary.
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

const labels = { fetch: "Fetching", pages: "Pages", summaries: "Summaries", push: "Pushing" }
const barWidth = 20

/** `spent` is the time that the finished part took, and `since` the time since its end, both in milliseconds. */
const figures = ({ done, failed, total, lane }: Update, spent: number, since: number) => {
  const left = Math.ceil(Math.max((spent / done) * (total - done) - since, 1) / 1000)
  const time = done > 0 && done < total && `${Durations.format(`${left} seconds`)} left`
  return [`${done}/${total}${lane ? ` on ${lane}` : ""}`, failed > 0 && `${failed} failed`, time]
    .filter(Boolean)
    .join(", ")
}

const bar = (update: Update, spent: number, since: number, columns: number) => {
  const label = labels[update.stage]
  if (update.total === 0) return label
  const text = figures(update, spent, since)
  const width = Math.min(barWidth, columns - label.length - text.length - 5)
  const filled = "#".repeat(Math.max(Math.floor((width * update.done) / update.total), 0))
  // A line that wraps cannot be erased.
  return (width > 0 ? `${label} [${filled.padEnd(width, "-")}] ${text}` : text).slice(
    0,
    columns - 1,
  )
}

export const show = Effect.fnUntraced(function* <A, E, R>(
  job: Effect.Effect<A, E, R>,
  screen: Screen = process.stderr,
) {
  let last: { readonly update: Update; readonly began: number; readonly at: number } | undefined
  const note = (update: Update) =>
    Effect.map(Clock.currentTimeMillis, (at) => {
      last = { update, at, began: update.done === 0 ? at : (last?.began ?? at) }
      return at - last.began
    })

  if (!screen.isTTY || process.env.TERM === "dumb") {
    const report = (update: Update) =>
      Effect.map(note(update), (spent) => {
        if (update.path)
          screen.write(Output.harmless(`${figures(update, spent, 0)}: ${update.path}\n`))
      })
    return yield* Effect.provideService(job, Progress, { report })
  }

  let shown = ""
  const paint = (text: string) => screen.write(`\r\u001b[K${text}`)
  const draw = Effect.map(Clock.currentTimeMillis, (now) => {
    shown = last ? bar(last.update, last.at - last.began, now - last.at, screen.columns || 80) : ""
    paint(shown)
  })
  const aboveTheBar = (logger: Logger.Logger<unknown, unknown>) =>
    Logger.make((entry) => {
      paint("")
      logger.log(entry)
      paint(shown)
    })
  yield* Effect.addFinalizer(() => Effect.sync(() => paint("")))
  yield* Effect.forkScoped(Effect.forever(Effect.delay(draw, "1 second")))
  return yield* job.pipe(
    Effect.provideService(Progress, { report: (update) => Effect.zipRight(note(update), draw) }),
    Effect.locallyWith(FiberRef.currentLoggers, HashSet.map(aboveTheBar)),
  )
}, Effect.scoped)
