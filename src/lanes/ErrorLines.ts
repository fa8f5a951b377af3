// Finds the lines that an agent CLI wrote about its own failure. The rest of its output comes from
// the work that it did, which can quote any failure. Each lane's `Facts.ts` says what its error
// lines look like, and `Failures` says what they mean.
import { stripVTControlCharacters } from "node:util"
import * as Arr from "effect/Array"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import { orUndefined } from "../core/Try.js"
import * as Failures from "./Failures.js"
import type { Fault } from "./Fault.js"
import type { Question } from "./Lane.js"
import * as Programs from "./Programs.js"
import * as Variables from "./Variables.js"

const lanes = Programs.allFacts.flatMap((facts) => facts.errorLines ?? [])

const alternatives = (patterns: ReadonlyArray<RegExp>): string =>
  patterns.map(({ source }) => source).join("|")

const startsWithAnyOf = (patterns: ReadonlyArray<RegExp>): RegExp =>
  new RegExp(`^(?:${alternatives(patterns)})`)

/** A timestamp and an error label, either of which may stand before an error's text. */
const label = /^(?:\[[\dT:.Z-]{8,30}\] )?(?:(?:ERROR|[Ee]rror): |[■✕] )?/

/** Besides the lanes' own, these are the errors of the AI SDK and of a script that lacks Node. */
const errorOpening = startsWithAnyOf([
  ...lanes.flatMap((lane) => lane.openings),
  /AI_RetryError: /,
  /\/usr\/bin\/env: .node.: /,
])

/** The verdict of a test runner or a build tool, or the start of the agent's next step. */
const workLine = new RegExp(
  alternatives([
    /^\s*(?:(?:not )?ok \d|# (?:pass|fail|tests) |[✔✓✖✗×❯●ℹ] |(?:--- )?(?:PASS|FAIL))/,
    /^\s*Tests?(?: Files| Suites)?:? +\d/,
    /\b\d+ (?:\w+ )?(?:passed|failed|passing|failing)\b/,
    /^\s*AssertionError|^npm (?:ERR!|error) |^make\S*: \*\*\*/,
    /^\{"(?:type|event)":/,
    ...lanes.flatMap((lane) => lane.stepHeadings ?? []),
  ]),
)

/** Blank lines, stack frames and dumps of an error's fields can follow a CLI's last error. */
const trailer = startsWithAnyOf([
  /\s|$|[}\]]|Node\.js v/,
  ...lanes.flatMap((lane) => lane.trailers ?? []),
])

/** How many other lines may follow the error, such as its second sentence or a wrapper's remark. */
const maxLinesAfterError = 5

const errorEvents = lanes.flatMap((lane) => lane.events)

const field = (json: unknown, key: string): unknown =>
  Predicate.isRecord(json) ? json[key] : undefined

const textOfEvent = (json: unknown, event: Programs.ErrorEvent): Option.Option<string> => {
  const matches = Object.entries(event.where).every(([key, value]) => field(json, key) === value)
  const text = event.textAt.reduce(field, json)
  if (!matches || !Predicate.isString(text)) return Option.none()
  return text === "" && event.ignoreEmpty ? Option.none() : Option.some(text)
}

/** The error's text, if the line is a JSON event in which some CLI reports an error. */
const parseErrorEvent = (line: string): Option.Option<string> => {
  if (!line.startsWith("{")) return Option.none()
  const json: unknown = orUndefined(() => JSON.parse(line))
  // A line can fit the events of two lanes, and then the lane that is listed later decides.
  return Arr.findLast(errorEvents, (event) => textOfEvent(json, event))
}

const isOwnError = (line: string, otherPrograms: ReadonlyArray<string>): boolean => {
  const text = line.replace(label, "")
  const notSpawned = /^spawn(?:Sync)? (?:.*[\\/])?([\w-]+)\S* ENOENT$/.exec(text)?.[1]
  if (notSpawned !== undefined) return [...otherPrograms, ...Programs.names].includes(notSpawned)
  return (
    errorOpening.test(text) ||
    Failures.isAboutWsl(text) ||
    Failures.missingProgram(text, otherPrograms) !== undefined
  )
}

/** The CLI's own errors at the end of an output, from the last one backwards. */
const lastOwnErrors = (tail: string, programs: ReadonlyArray<string>): ReadonlyArray<string> => {
  const lines = stripVTControlCharacters(tail).split(/\r?\n|\r/)
  const errors: Array<string> = []
  let otherLines = 0
  for (const wholeLine of Arr.reverse(lines)) {
    const eventText = parseErrorEvent(wholeLine)
    if (Option.isSome(eventText)) {
      errors.push(Failures.truncate(eventText.value))
      continue
    }
    const line = Failures.truncate(wholeLine)
    if (workLine.test(line)) break
    if (trailer.test(line)) continue
    if (isOwnError(line, programs)) errors.push(line)
    else otherLines += 1
    if (otherLines > maxLinesAfterError) break
  }
  return errors
}

export interface Match {
  readonly fault: Fault
  /** The line that names the fault. It is not yet redacted. */
  readonly line: string
}

/** The lane's fault, if the end of a failed command's stdout or stderr names one. */
export const find = (tail: string, context: Failures.Context): Option.Option<Match> => {
  for (const line of lastOwnErrors(tail, context.programs ?? [])) {
    const fault = Failures.classify(line, context)
    if (fault !== undefined) return Option.some({ fault, line })
  }
  return Option.none()
}

/** The time and the zone in which a run's error lines are read. */
export const contextOf = ({ now, site }: Question): Failures.Context => ({
  now,
  zone: Variables.inherited(site, []).TZ,
})

/**
 * Keeps the last two error lines that say something. A blank line, a stack frame, a dump of an
 * error's fields and a repetition do not.
 */
export const keepLast = (kept: ReadonlyArray<string>, line: string): ReadonlyArray<string> => {
  const saysNothing = /^(?:\s|[}\]]?$)/.test(line) || kept.at(-1) === line
  return saysNothing ? kept : [...kept.slice(-1), Failures.truncate(line)]
}
