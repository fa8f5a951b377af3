// Finds the failures of lanes in what a shell command printed. Most of the work is to ignore text
// that only quotes a failure, such as a log, a test's name or a line of source.
import { stripVTControlCharacters } from "node:util"
import * as Failures from "../lanes/Failures.js"
import * as Causes from "../ledger/Causes.js"
import * as KnownLanes from "../ledger/KnownLanes.js"
import type { Failure } from "../ledger/RepairSteps.js"
import * as CommandLine from "./CommandLine.js"

export interface LaneFailure extends Failure {
  /** The lanes that may have failed, the likeliest first. It is empty if nothing names a lane. */
  readonly candidates: ReadonlyArray<string>
  /** The first candidate, or else the program that was run. */
  readonly laneName: string
  /** lanekeeper printed the message and exited 0, so it may be part of a model's answer. */
  readonly mayBeQuoted: boolean
}

export interface Output {
  readonly text: string
  /** Whether the command exited with an error. */
  readonly failed: boolean
}

/** This matches a line in which a test runner names a test. */
const testName =
  /^\s*(?:(?:not )?ok \d|\d+\) |# Subtest|[✔✓√✗✘✖×●▶❯↓○﹣]|✕(?! \[API Error)|(?:--- )?(?:PASS|FAIL|SKIP)(?:ED)?[: ]|=== RUN|test \S+ \.\.\. |\S+::\S)|\.\.\. (?:ok|FAIL)$/

/** This matches source code as grep, a diff, a compiler, a stack trace or a code frame shows it. */
const sourceCode =
  /^\+|^-(?:\t| {2})|^\s*(?:\/\/ |at \S.*:\d+\)?$|>?\s*\d+ ?[|│]|[\w./\\@-]+\.(?:[cm]?[jt]sx?|py|go|rs|java|rb|md|json|log)[:(]\d)/

/** Any program may fail for these causes, so they count only where a lane is named. */
const genericCauses: ReadonlyArray<Causes.Cause> = ["network", "capacity"]

/** A model that has worked on rate limiting mentions it too, but without any of these words. */
const errorWords = /error|fail|exceed|exhaust|reached|limited|too many|429|again/i

/** No error message names its cause further into a line than this. */
const maxLineLength = 4000

/** The lines of the lanes' arguments. Codex prints its prompt back, which may quote an error. */
const promptLines = (laneCalls: ReadonlyArray<CommandLine.Invocation>): ReadonlySet<string> => {
  // Arguments that include a launcher, such as `sh`, are a script and not a prompt.
  const withPrompts = laneCalls.filter(({ args }) => !args.some(KnownLanes.isLauncher))
  const prompts = withPrompts.flatMap(({ args }) => args)
  return new Set(prompts.flatMap((prompt) => prompt.split("\n")))
}

const causeInLine = (
  line: string,
  output: Output,
  programs: ReadonlyArray<string>,
): Causes.Cause | undefined => {
  const reason = Failures.classify(line, { programs })?.reason
  if (reason === undefined || Causes.isInputFault(reason)) return undefined
  const isOnlyMentioned = reason === "rate_limited" && !output.failed && !errorWords.test(line)
  return isOnlyMentioned ? undefined : Causes.fromReason(reason)
}

/** A lane that the command called and that the line also names rules out the others. */
const candidatesFor = (
  line: string,
  called: ReadonlyArray<string>,
  lanes: KnownLanes.KnownLanes,
): ReadonlyArray<string> => {
  const named = CommandLine.lanesNamedIn(line.split(/\s+/), lanes)
  const calledAndNamed = called.filter((lane) => named.includes(lane))
  return calledAndNamed.length > 0 ? calledAndNamed : [...called, ...named]
}

/** `readOutput` reads from disk, so it is called only if the command could have called a lane. */
export const find = (
  command: string,
  readOutput: () => Output | undefined,
  lanes: KnownLanes.KnownLanes,
): ReadonlyArray<LaneFailure> => {
  const invocations = CommandLine.parse(command)
  const purpose = CommandLine.purposeOf(invocations)
  if (purpose === "viewing") return []
  const output = readOutput()
  if (output === undefined) return []

  // Most output names no failure, and one look at all of it is faster than one at each line.
  const programs = KnownLanes.programs(lanes)
  const text = stripVTControlCharacters(output.text)
  if (Failures.classify(text, { programs }) === undefined) return []

  const called = purpose === "testing" ? [] : CommandLine.lanesCalledBy(invocations, lanes)
  const laneCalls = invocations.filter(({ program }) => programs.includes(program))
  const echoedLines = promptLines(laneCalls)
  const mayBeQuoted = !output.failed && laneCalls.some(({ program }) => program === "lanekeeper")

  return text.split("\n").flatMap((wholeLine) => {
    const line = wholeLine.slice(0, maxLineLength).trimEnd()
    if (testName.test(line) || sourceCode.test(line) || echoedLines.has(line)) return []
    const cause = causeInLine(line, output, programs)
    if (cause === undefined) return []

    const candidates = candidatesFor(line, called, lanes)
    const mustNameLane = purpose === "testing" || genericCauses.includes(cause)
    if (mustNameLane && candidates.length === 0) return []
    const laneName = candidates[0] ?? CommandLine.mainProgram(invocations) ?? "unknown"
    return [{ candidates, laneName, cause, message: line, mayBeQuoted }]
  })
}
