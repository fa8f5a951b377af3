// The events that carry a loop from one function to the next.
import * as Arr from "effect/Array"
import * as Record from "effect/Record"
import type { Event, History } from "./Snapshot.js"

const prefix = "agent/loop."

interface Link {
  readonly from: string
  readonly to: string
  /** Where `to` hands the loop on. */
  readonly onward: string
}

const implemented = { from: "implement", to: "review", onward: "judge" }
const reviewed = { from: "review", to: "judge", onward: "plan" }
const judged = { from: "judge", to: "plan", onward: "test-writer" }
const retried = { from: "judge", to: "implement", onward: "review" }

// Three events go by two names.
const links: Readonly<Record<string, Link>> = {
  started: { from: "start", to: "plan", onward: "test-writer" },
  "story.dispatched": { from: "plan", to: "test-writer", onward: "implement" },
  "tests.written": { from: "test-writer", to: "implement", onward: "review" },
  "code.committed": implemented,
  "story.implemented": implemented,
  "checks.completed": reviewed,
  "story.reviewed": reviewed,
  "story.passed": judged,
  "story.failed": judged,
  "story.retried": retried,
  "story.retry": retried,
  completed: { from: "plan", to: "complete", onward: "merge" },
}

export const started = `${prefix}started`
export const dispatched = `${prefix}story.dispatched`
export const passed = `${prefix}story.passed`
export const completed = `${prefix}completed`
export const cancelled = `${prefix}cancelled`
export const functionFailed = `${prefix}function.failed`

export const names: ReadonlyArray<string> = [
  ...Object.keys(links).map((name) => prefix + name),
  cancelled,
]

/** One of the loop's own functions, in an id with or without its app's. */
export const stageIn = (functionId: string): string | undefined =>
  /agent-loop-.+/.exec(functionId)?.[0]

const receivers = new Set(Object.values(links).map(({ to }) => `agent-loop-${to}`))

/** Whether the chain runs through this function, as it does not through a retrospective or a cron function. */
export const isLink = (functionId: string): boolean => receivers.has(stageIn(functionId) ?? "")

export const isPlan = (functionId: string): boolean => stageIn(functionId) === "agent-loop-plan"

const linkOf = (event: Event | undefined) => links[event?.name.slice(prefix.length) ?? ""]

/** The function that has the loop now, or should have. */
export const stage = ({ events }: History): string | undefined => linkOf(events[0])?.to

/** Where a loop that nothing is working on was dropped. */
export const broken = ({
  events: [last],
  runs,
}: History): { readonly link?: string; readonly how: string } => {
  const link = linkOf(last)
  if (last === undefined) return { how: "Inngest holds no recent event of this loop." }
  if (link === undefined) return { how: `The last event was ${last.name}.` }
  const run = runs.find((run) => run.triggers.includes(last.id) && isLink(run.function))
  const where = run === undefined ? `${link.from} → ${link.to}` : `${link.to} → ${link.onward}`
  const fate =
    run === undefined
      ? `never reached ${link.to}`
      : `reached ${link.to}, whose run ${run.status.toLowerCase()}${run.result ? ` (${run.result})` : ""} and passed nothing on`
  return { link: where, how: `The chain broke at ${where}: the last event, ${last.name}, ${fate}.` }
}

// Redis holds none of these, and plan falls back to its defaults for one that is left out.
const settings = new Set([
  "project",
  "prdPath",
  "maxIterations",
  "maxRetries",
  "retryLadder",
  "push",
  "originSession",
])

/** The project and limits of the loop's latest start, each from the newest event that has it. */
export const carried = (events: ReadonlyArray<Event>): Readonly<Record<string, unknown>> => {
  const [later, rest] = Arr.span(events, ({ name }) => name !== started)
  // The re-sends of `joelclaw loop diagnose` carry that tool's defaults, and not the loop's limits.
  const own = [...later, ...rest.slice(0, 1)].filter(
    ({ data }) => data.storyId !== "_diagnose-refire",
  )
  const found = own.map(({ data }) =>
    Record.filter(data, (value, key) => settings.has(key) && value !== null),
  )
  return Object.fromEntries(found.reverse().flatMap(Object.entries))
}
