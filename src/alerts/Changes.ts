// The pure rules that turn observations into alerts: one when a problem opens, one when it is over,
// and one a day in between.
import * as Record from "effect/Record"
import { iso } from "../core/TimeText.js"
import type { Alert, Problem, State, Topic, Undelivered } from "../state/AlertState.js"
import type { Observation } from "./Observation.js"

const hour = 3_600_000
const day = 24 * hour

/** `health` also takes fewer failures in a row for chance. */
const minStreak = 3

/** A topic that has opened this often in a day is flapping, and must stay well for an hour. */
const flappingCount = 3

const maxUndelivered = 200

export const empty: State = { topics: {}, outbox: [] }

const unseen: Topic = { is_open: false, changed_at: 0, streak: 0, opened: [] }

const see = (topic: Topic, observation: Observation, now: number): Topic => {
  const { problem, since, needsStreak, clearsOnly } = observation
  if (problem === undefined) {
    if (!topic.is_open) return { ...topic, streak: 0 }
    const isOtherProblem = clearsOnly !== undefined && clearsOnly !== topic.problem?.reason
    if (since < topic.changed_at || isOtherProblem) return topic
    return { ...topic, is_open: false, changed_at: now, streak: 0 }
  }

  if (topic.is_open || since < topic.changed_at) return topic
  const streak = topic.streak + 1
  if (needsStreak && streak < minStreak) return { ...topic, streak }
  const opened = [...topic.opened, now].slice(-flappingCount)
  return { ...topic, problem, is_open: true, changed_at: now, streak: 0, opened }
}

type News = Omit<Alert, "v" | "id" | "host" | "t">

const opening = ({ recurs: _, ...problem }: Problem, note = ""): News => ({
  ...problem,
  guidance: note + problem.guidance,
})

const recovery = ({ recurs: _, ...problem }: Problem): News => ({
  ...problem,
  event: "recovered",
  guidance: "Nothing more needs to be done.",
  command: null,
  message: null,
})

/** What the receivers are to be told of a topic now. `seen` is a problem that has just been seen. */
const newsOf = (
  topic: Topic,
  seen: Problem | undefined,
  { now, isConfigured }: Context,
): News | undefined => {
  const { problem, is_open, changed_at, told_at, opened } = topic
  if (problem === undefined) return undefined
  const isFlapping = opened.length >= flappingCount
  if (!is_open) {
    const hasSettled = !isFlapping || now - changed_at >= hour
    return told_at !== undefined && hasSettled ? recovery(problem) : undefined
  }
  if (told_at === undefined) {
    const note =
      "This keeps happening, so its end will be reported only after an hour without it.\n"
    return opening(problem, isFlapping ? note : "")
  }
  const recurs = problem.recurs && isConfigured(problem.lane ?? "")
  if (now - told_at < day || !(recurs || seen)) return undefined
  return opening(seen ?? problem, `This has lasted since ${iso(changed_at)}.\n`)
}

const isWorthKeeping = ({ is_open, told_at, streak, opened }: Topic): boolean =>
  is_open || told_at !== undefined || streak > 0 || opened.length > 0

export interface Context {
  readonly now: number
  readonly host: string
  readonly newId: () => string
  /** Whether the user has retired a lane, whose problems are then dropped. */
  readonly isRetired: (lane: string) => boolean
  /** Only these lanes get a daily reminder. Any other was deleted, or is in another configuration. */
  readonly isConfigured: (lane: string) => boolean
}

export const toAlert = (
  news: News,
  { now, host, newId }: Pick<Context, "now" | "host" | "newId">,
): Alert => ({
  v: 1,
  id: newId(),
  ...news,
  host,
  t: iso(now),
})

/** Takes in the observations, and adds to the outbox whatever is due, also without any. */
export const apply = (
  state: State,
  observations: ReadonlyArray<Observation>,
  context: Context,
): State => {
  const { now, isRetired } = context
  const outbox = [...state.outbox]
  const isCurrent = ({ problem }: Pick<Topic, "problem">) =>
    !problem?.lane || !isRetired(problem.lane)

  const tell = (topic: Topic, seen?: Problem): Topic => {
    const news = newsOf(topic, seen, context)
    if (news === undefined) return topic
    outbox.push({ alert: toAlert(news, context), delivered_to: [] })
    const { told_at: _, ...rest } = topic
    return topic.is_open ? { ...rest, told_at: now } : rest
  }

  const topics: Record<string, Topic> = Record.map(
    Record.filter(state.topics, isCurrent),
    (topic) => ({
      ...topic,
      opened: topic.opened.filter((time) => now - time < day),
    }),
  )
  for (const observation of observations.filter(isCurrent)) {
    const topic = see(topics[observation.topic] ?? unseen, observation, now)
    topics[observation.topic] = tell(topic, observation.problem)
  }
  const told = Record.map(topics, (topic) => tell(topic))
  return { topics: Record.filter(told, isWorthKeeping), outbox: outbox.slice(-maxUndelivered) }
}

const freeCutOffs = 3
const firstPause = 10 * 60_000

/**
 * When an alert may next be sent to a sink. A slow sink may have taken each try that was cut off, so
 * after a few of those the pause doubles, up to a day.
 */
export const dueAt = ({ cut_off }: Undelivered, sinkId: string): number => {
  const { count = 0, at = 0 } = cut_off?.[sinkId] ?? {}
  return count < freeCutOffs ? 0 : at + Math.min(firstPause * 2 ** (count - freeCutOffs), day)
}
