// What the listeners share in reading a program's errors.
import * as Failures from "../Failures.js"
import type { Fault } from "../Fault.js"
import type { Question } from "../Lane.js"
import * as Variables from "../Variables.js"

export const contextOf = ({ now, site }: Question): Failures.Context => ({
  now,
  zone: Variables.inherited(site, []).TZ,
})

export const faultIn = (text: string, context: Failures.Context): Fault | undefined =>
  Failures.classify(Failures.opening(text), context)

/** The last two lines that say something: no blank, no stack frame, and no dump of an error's fields. */
export const keepLast = (words: ReadonlyArray<string>, text: string): ReadonlyArray<string> =>
  /^(?:\s|[}\]]?$)/.test(text) || words.at(-1) === text
    ? words
    : [...words.slice(-1), Failures.opening(text)]
