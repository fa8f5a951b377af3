// Follows what an agent does in one turn: its session, its tool calls and what it was denied. Each
// new call is also logged, which is the progress that a person sees.
import * as Effect from "effect/Effect"
import * as HashSet from "effect/HashSet"
import * as Ref from "effect/Ref"
import * as Stream from "effect/Stream"
import { Host } from "../../core/Host.js"
import * as Redact from "../../core/Redact.js"
import * as Secrets from "../../core/Secrets.js"
import type { Env } from "../../lanes/Variables.js"
import type { WithTools, Work } from "../../lanes/WithTools.js"
import type { Child } from "../../process/Guardian.js"
import * as Backlog from "../Backlog.js"

export interface WorkLog {
  readonly session: string | undefined
  /** The ids of the calls that were begun, and of those among them that were denied. */
  readonly called: HashSet.HashSet<string>
  readonly deniedCalls: HashSet.HashSet<string>
  readonly denials: ReadonlyArray<Extract<Work, { _tag: "ToolDenied" }>>
}

export const empty: WorkLog = {
  session: undefined,
  called: HashSet.empty(),
  deniedCalls: HashSet.empty(),
  denials: [],
}

/** The id becomes an argument when the session is resumed, so it must not look like a flag. */
const isSessionId = (id: string): boolean => /^\w[\w-]{0,127}$/.test(id)

/** Gives `log` itself if it already holds the work. */
export const add = (log: WorkLog, work: Work): WorkLog => {
  switch (work._tag) {
    case "Session":
      return log.session === undefined && isSessionId(work.id) ? { ...log, session: work.id } : log
    case "ToolCalled":
      return HashSet.has(log.called, work.id)
        ? log
        : { ...log, called: HashSet.add(log.called, work.id) }
    case "ToolDenied": {
      if (work.id === undefined) return { ...log, denials: [...log.denials, work] }
      if (HashSet.has(log.deniedCalls, work.id)) return log
      const deniedCalls = HashSet.add(log.deniedCalls, work.id)
      return { ...log, deniedCalls, denials: [...log.denials, work] }
    }
  }
}

/** A call counts as having run unless it is known to have been denied. */
export const countRun = ({ called, deniedCalls }: WorkLog): number =>
  HashSet.size(HashSet.difference(called, deniedCalls))

const describe = (work: Work, cwd: string): string => {
  switch (work._tag) {
    case "Session":
      return `session ${work.id}`
    case "ToolCalled":
      return `${work.tool} ${work.subject.slice(0, 2000).replaceAll(`${cwd}/`, "")}`.trimEnd()
    case "ToolDenied":
      return `${work.tool} was denied`
  }
}

export interface Followed {
  /** The child, whose events now also feed the log. */
  readonly child: Child
  readonly current: Effect.Effect<WorkLog>
}

const maxLineLength = 120

/** `env` is the child's own, whose secrets a command of the agent's could quote. */
export const follow = Effect.fnUntraced(function* (
  lane: string,
  child: Child,
  readWork: WithTools["readWork"],
  env: Env,
): Effect.fn.Return<Followed, never, Host> {
  const { cwd } = yield* Host
  const secrets = Secrets.ofEnvironment(env)
  const log = yield* Ref.make(empty)
  const splitter = Backlog.makeLineSplitter()

  const note = Effect.fnUntraced(function* (work: Work) {
    const before = yield* Ref.get(log)
    const after = add(before, work)
    if (after === before) return
    yield* Ref.set(log, after)
    const line =
      work._tag === "Session" ? describe(work, cwd) : Redact.text(describe(work, cwd), secrets)
    yield* Effect.logInfo(`${lane}: ${line.slice(0, maxLineLength)}`)
  })

  const events = Stream.tap(child.events, (event) => {
    const lines = event._tag === "Output" ? splitter.push(event.source, event.bytes) : []
    return Effect.forEach(lines.flatMap(readWork), note, { discard: true })
  })
  return { child: { ...child, events }, current: Ref.get(log) }
})
