// The signs of a broken lane in what a shell command printed.
import { stripVTControlCharacters } from "node:util"
import * as Failures from "../lanes/Failures.js"
import * as Roster from "../ledger/Roster.js"
import * as Commands from "./Commands.js"
import * as Shell from "./Shell.js"

export interface Signal {
  /** The lanes that it may be of, the likeliest first. Empty when nothing names one. */
  readonly lanes: ReadonlyArray<string>
  /** What to call the lane. */
  readonly name: string
  readonly cause: string
  readonly words: string
  /** It stood in what lanekeeper printed on its way to exit 0, so the ledger knows better. */
  readonly hearsay?: boolean
}

export interface Output {
  readonly text: string
  readonly failed: boolean
}

const testName =
  /^\s*(?:(?:not )?ok \d|\d+\) |# Subtest|[✔✓√✗✘✖×●▶❯↓○﹣]|✕(?! \[API Error)|(?:--- )?(?:PASS|FAIL|SKIP)(?:ED)?[: ]|=== RUN|test \S+ \.\.\. |\S+::\S)|\.\.\. (?:ok|FAIL)$/

/** A line of source, as grep, a diff, a compiler, a stack trace or a code frame shows it. */
const source =
  /^\+|^-(?:\t| {2})|^\s*(?:\/\/ |at \S.*:\d+\)?$|>?\s*\d+ ?[|│]|[\w./\\@-]+\.(?:[cm]?[jt]sx?|py|go|rs|java|rb|md|json|log)[:(]\d)/

/** Any program may fail like this, so it counts only where a lane is named. */
const commonplace = ["network", "capacity"]

/** A lane that has worked on rate limits says so, without any of these words. */
const alarm = /error|fail|exceed|exhaust|reached|limited|too many|429|again/i

/** No cause is named further into a line than this. */
const maxLine = 4000

/** The output is asked for only if the command could have called a lane. */
export const inCall = (
  command: string,
  read: () => Output | undefined,
  roster: Roster.Roster,
): ReadonlyArray<Signal> => {
  const invocations = Shell.parse(command)
  const purpose = Commands.purposeOf(invocations)
  const output = purpose === "printing" ? undefined : read()
  const context = { programs: Roster.programsOf(roster) }
  const text = stripVTControlCharacters(output?.text ?? "")
  if (output === undefined || Failures.classify(text, context) === undefined) return []

  const called = purpose === "testing" ? [] : Commands.lanesOf(invocations, roster)
  const ofLanes = invocations.filter(({ program }) => context.programs.includes(program))
  // Codex prints its prompt back.
  const echoes = new Set(
    ofLanes
      .flatMap(({ args }) => (args.some((word) => Roster.launchers.test(word)) ? [] : args))
      .flatMap((word) => word.split("\n")),
  )
  const hearsay = !output.failed && ofLanes.some(({ program }) => program === "lanekeeper")

  return text.split("\n").flatMap((whole) => {
    const line = whole.slice(0, maxLine).trimEnd()
    if (testName.test(line) || source.test(line) || echoes.has(line)) return []
    const cause = Failures.classify(line, context)?.reason
    if (cause === undefined || (cause === "rate_limited" && !output.failed && !alarm.test(line)))
      return []
    const named = Commands.lanesAmong(line.split(/\s+/), roster)
    const agreed = called.filter((lane) => named.includes(lane))
    const lanes = agreed.length > 0 ? agreed : [...called, ...named]
    if (lanes.length === 0 && (purpose === "testing" || commonplace.includes(cause))) return []
    return [
      {
        lanes,
        name: lanes[0] ?? Commands.programOf(invocations) ?? "unknown",
        cause,
        words: line,
        hearsay,
      },
    ]
  })
}
