// Most output names no failure, and one look at all of it is much faster than one at each line.
// This look may say yes to harmless output, and never says no to a failure.
import { parseObject } from "../core/LooseJson.js"
import * as Failures from "../lanes/Failures.js"
import * as MissingProgram from "../lanes/MissingProgram.js"
import * as OwnLines from "../lanes/OwnLines.js"
import * as Programs from "../lanes/Programs.js"

/** A pattern that opens with a run of any letters is tried at every place, which is slow. */
const leadingRun = /^(?:\\S|\[[^\]]+\])\{\d+,\d+\}(?= )/

/** Without its leading run, a pattern still matches every text that it did. */
const loosened = Failures.table.map(([, patterns]) => {
  const sources = patterns.map(({ source }) => source.replace(leadingRun, ""))
  return new RegExp(sources.join("|"), "i")
})

const eventReaders = Programs.allFacts.flatMap(({ errors }) => errors?.forms.readEvent ?? [])

/** Whether a line may be an agent CLI's event, or a list of them. A program's JSON log is neither. */
const mayBeEvent = (line: string): boolean => {
  const event = parseObject(line)
  if (event === undefined) return line.endsWith("}]")
  return eventReaders.some((read) => read(event) !== undefined)
}

/** An event may name its failure in fields or in escaped text, which no pattern would see. */
export const mayNameFailure = (text: string, programs: ReadonlyArray<string>): boolean =>
  MissingProgram.namedIn(text, [...Programs.names, ...programs]) !== undefined ||
  loosened.some((pattern) => pattern.test(text)) ||
  (text.includes("{") && OwnLines.split(text).some(mayBeEvent))
