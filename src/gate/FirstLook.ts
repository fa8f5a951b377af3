// Most output names no failure, and one look at all of it is much faster than one at each line.
// This look may say yes to harmless output, and never says no to a failure.
import { parseObject } from "../core/LooseJson.js"
import * as Failures from "../lanes/Failures.js"
import * as OwnLines from "../lanes/OwnLines.js"
import * as Programs from "../lanes/Programs.js"

const eventReaders = Programs.allFacts.flatMap(({ errors }) => errors?.forms.readEvent ?? [])

/** Whether a line may be an agent CLI's event, or a list of them. A program's JSON log is neither. */
const mayBeEvent = (line: string): boolean => {
  const event = parseObject(line)
  if (event === undefined) return line.endsWith("}]")
  return eventReaders.some((read) => read(event) !== undefined)
}

/** An event may name its failure in fields or in escaped text, which no pattern would see. */
export const mayNameFailure = (text: string, programs: ReadonlyArray<string>): boolean =>
  Failures.classify(text, { programs }) !== undefined ||
  (text.includes("{") && OwnLines.split(text).some(mayBeEvent))
