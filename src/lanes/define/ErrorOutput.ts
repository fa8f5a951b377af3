// What both parsers need in order to read a program's errors and to keep the last of them.
import * as Failures from "../Failures.js"
import type { Question } from "../Lane.js"
import * as Variables from "../Variables.js"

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
