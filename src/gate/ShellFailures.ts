// Finds the failures of lanes in what a shell command printed, and works out whose each is.
import { stripVTControlCharacters } from "node:util"
import * as Failures from "../lanes/Failures.js"
import type { Fault } from "../lanes/Fault.js"
import * as Causes from "../ledger/Causes.js"
import * as KnownLanes from "../ledger/KnownLanes.js"
import type { Failure } from "../ledger/RepairSteps.js"
import * as CommandLine from "./CommandLine.js"
import * as FailureLines from "./FailureLines.js"

export interface LaneFailure extends Failure {
  /** The lanes that may have failed, the likeliest first. It is empty if nothing names a lane. */
  readonly candidates: ReadonlyArray<string>
  /** The first candidate, or else the program that was run. */
  readonly laneName: string
  /** lanekeeper printed the message and exited 0, so it may be part of a model's answer. */
  readonly mayBeQuoted: boolean
}

/** Any program may fail in these ways, so they count only where a lane is named. */
const isGeneric = ({ reason, subreason }: Fault): boolean =>
  ["network", "capacity", "refused_to_start"].includes(reason) ||
  subreason === "cli_too_old" ||
  subreason === "access_denied" ||
  subreason === "account_disabled"

/** The lines of the lanes' arguments. Codex prints its prompt back, which may quote an error. */
const promptLines = (laneCalls: ReadonlyArray<CommandLine.Invocation>): ReadonlySet<string> => {
  // Arguments that include a launcher, such as `sh`, are a script and not a prompt.
  const withPrompts = laneCalls.filter(({ args }) => !args.some(KnownLanes.isLauncher))
  const prompts = withPrompts.flatMap(({ args }) => args)
  return new Set(prompts.flatMap((prompt) => prompt.split("\n")))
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
  readOutput: () => FailureLines.Output | undefined,
  lanes: KnownLanes.KnownLanes,
): ReadonlyArray<LaneFailure> => {
  const invocations = CommandLine.parse(command)
  const purpose = CommandLine.purposeOf(invocations)
  if (purpose === "viewing") return []
  const output = readOutput()
  if (output === undefined) return []

  // Most output names no failure, and one look at all of it is faster than one at each line. An
  // event's text is escaped, so that look could miss it.
  const programs = KnownLanes.programs(lanes)
  const text = stripVTControlCharacters(output.text)
  const mayHaveEvents = text.includes('{"')
  if (!mayHaveEvents && Failures.classify(text, { programs }) === undefined) return []

  const called = purpose === "testing" ? [] : CommandLine.lanesCalledBy(invocations, lanes)
  const laneCalls = invocations.filter(({ program }) => programs.includes(program))
  const echoedLines = promptLines(laneCalls)
  const mayBeQuoted = !output.failed && laneCalls.some(({ program }) => program === "lanekeeper")

  const origin = {
    clis: [...new Set(called.flatMap((lane) => KnownLanes.get(lanes, lane).cli ?? []))],
    directCalls: laneCalls.length,
    isOneProgram: invocations.length === 1,
    programs,
  }
  const findLines = purpose === "testing" ? FailureLines.inScriptOutput : FailureLines.find
  const matches = findLines({ ...output, text }, origin)
  // Of two readings of one line, the first is that of the CLI's whole error.
  const seen = new Set(echoedLines)

  return matches.flatMap(({ fault, line }) => {
    if (seen.has(line)) return []
    seen.add(line)
    const cause = Causes.fromReason(fault.reason)
    if (cause === Causes.unexplained) return []
    const candidates = candidatesFor(line, called, lanes)
    const mustNameLane = purpose === "testing" || isGeneric(fault)
    if (mustNameLane && candidates.length === 0) return []
    const laneName = candidates[0] ?? CommandLine.mainProgram(invocations) ?? "unknown"
    return [{ candidates, laneName, cause, subreason: fault.subreason, message: line, mayBeQuoted }]
  })
}
