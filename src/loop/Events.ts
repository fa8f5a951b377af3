// A joelclaw loop is a sequence of Inngest functions, its stages: plan, test-writer, implement,
// review, judge, and plan again. This file knows the events that pass it from one stage to the
// next.
import * as Arr from "effect/Array"
import * as Record from "effect/Record"
import type { History } from "./observe/History.js"
import type { Event, Run } from "./observe/InngestReplies.js"

const prefix = "agent/loop."

export const started = `${prefix}started`
export const dispatched = `${prefix}story.dispatched`
export const passed = `${prefix}story.passed`
export const completed = `${prefix}completed`
export const cancelled = `${prefix}cancelled`
export const functionFailed = `${prefix}function.failed`

/** An event is sent by the stage `from` and starts the stage `to`, which hands on to `next`. */
interface Transition {
  readonly from: string
  readonly to: string
  readonly next: string
}

const implemented: Transition = { from: "implement", to: "review", next: "judge" }
const reviewed: Transition = { from: "review", to: "judge", next: "plan" }
const judged: Transition = { from: "judge", to: "plan", next: "test-writer" }
const retried: Transition = { from: "judge", to: "implement", next: "review" }

// The events that end implement, end review and retry a story each go by two names.
const transitions: Readonly<Record<string, Transition>> = {
  started: { from: "start", to: "plan", next: "test-writer" },
  "story.dispatched": { from: "plan", to: "test-writer", next: "implement" },
  "tests.written": { from: "test-writer", to: "implement", next: "review" },
  "code.committed": implemented,
  "story.implemented": implemented,
  "checks.completed": reviewed,
  "story.reviewed": reviewed,
  "story.passed": judged,
  "story.failed": judged,
  "story.retried": retried,
  "story.retry": retried,
  completed: { from: "plan", to: "complete", next: "merge" },
}

const transitionOf = (event: Event): Transition | undefined =>
  transitions[event.name.slice(prefix.length)]

/** The names of all the events that make up a loop's history. */
export const names: ReadonlyArray<string> = [
  ...Object.keys(transitions).map((name) => prefix + name),
  cancelled,
]

/** Finds a name such as `agent-loop-plan` in a function's id, which may start with its app's id. */
export const loopFunctionIn = (functionId: string): string | undefined =>
  /agent-loop-.+/.exec(functionId)?.[0]

/** The functions without which a loop cannot finish. */
export const stageFunctions: ReadonlyArray<string> = Arr.dedupe(
  Object.values(transitions).map(({ to }) => `agent-loop-${to}`),
)

/** Whether a loop passes through this function. A retrospective or a cron function is no stage. */
export const isStage = (functionId: string): boolean =>
  stageFunctions.includes(loopFunctionIn(functionId) ?? "")

export const isPlan = (functionId: string): boolean =>
  loopFunctionIn(functionId) === "agent-loop-plan"

/** Whether this is the function that merges and pushes. */
export const isComplete = (functionId: string): boolean =>
  loopFunctionIn(functionId) === "agent-loop-complete"

export const branchOf = (loopId: string): string => `agent-loop/${loopId}`

/** The stage that has the loop, or should have it. */
export const currentStage = ({ events: [last] }: History): string | undefined =>
  last && transitionOf(last)?.to

/** Where a loop stopped. */
export interface Break {
  /** The step between two stages that did not happen, such as `judge → plan`. */
  readonly link?: string
  readonly detail: string
}

const describeEnd = ({ status, result }: Run): string =>
  result ? `${status.toLowerCase()} (${result})` : status.toLowerCase()

/** Finds where a loop stopped, given that nothing is working on it. */
export const findBreak = ({ events: [last], runs }: History): Break => {
  if (last === undefined) return { detail: "Inngest holds no recent event of this loop." }
  const transition = transitionOf(last)
  if (transition === undefined) return { detail: `The last event was ${last.name}.` }

  const breakAt = (link: string, whatHappened: string): Break => ({
    link,
    detail: `The chain broke at ${link}: the last event, ${last.name}, ${whatHappened}.`,
  })
  const { from, to, next } = transition
  const run = runs.find((run) => run.triggers.includes(last.id) && isStage(run.function))
  if (run === undefined) return breakAt(`${from} → ${to}`, `never reached ${to}`)
  return breakAt(
    `${to} → ${next}`,
    `reached ${to}, whose run ${describeEnd(run)} and passed nothing on`,
  )
}

// These travel only in events. The plan stage uses its default for any that an event leaves out.
const parameterNames = new Set([
  "project",
  "prdPath",
  "maxIterations",
  "maxRetries",
  "retryLadder",
  "push",
  "originSession",
])

const parametersIn = ({ data }: Event) =>
  Record.filter(data, (value, name) => parameterNames.has(name) && value !== null)

export type Parameters = Readonly<Record<string, unknown>>

/** All that the loop's latest start was given, some of which no later event repeats. */
export const startOptions = (events: ReadonlyArray<Event>): Parameters =>
  events.find(({ name }) => name === started)?.data ?? {}

/**
 * The project and limits of the loop's latest start, each from the oldest event that has it. A
 * later stage may put a default in the place of one that it was not given.
 */
export const loopParameters = (events: ReadonlyArray<Event>): Parameters => {
  const [afterStart, fromStart] = Arr.span(events, ({ name }) => name !== started)
  const sinceStart = [...afterStart, ...fromStart.slice(0, 1)]
  // What `joelclaw loop diagnose` re-sends has that tool's defaults in place of the loop's limits.
  const trusted = sinceStart.filter(({ data }) => data.storyId !== "_diagnose-refire")
  return Object.fromEntries(trusted.map(parametersIn).flatMap(Object.entries))
}

/** Plan finishes a loop once this many of its stories have passed or were skipped. */
export const maxIterations = ({ maxIterations }: Parameters): number => Number(maxIterations ?? 100)
