// Finds the failures of lanes in what a shell command printed, and works out whose each is.
import { stripVTControlCharacters } from "node:util"
import type { Match } from "../lanes/ErrorLines.js"
import * as Failures from "../lanes/Failures.js"
import * as OwnLines from "../lanes/OwnLines.js"
import * as Causes from "../ledger/Causes.js"
import * as KnownLanes from "../ledger/KnownLanes.js"
import * as Noise from "../ledger/Noise.js"
import type { Failure } from "../ledger/RepairSteps.js"
import * as Calls from "./Calls.js"
import * as CommandLine from "./CommandLine.js"
import * as FailureLines from "./FailureLines.js"
import * as FirstLook from "./FirstLook.js"

export interface LaneFailure extends Failure {
  /** The lanes that may have failed, the likeliest first. It is empty if nothing names a lane. */
  readonly candidates: ReadonlyArray<string>
  /** The first candidate, or else the program that was run. */
  readonly laneName: string
  /** lanekeeper printed the message and exited 0, so it may be part of a model's answer. */
  readonly mayBeQuoted: boolean
}

/** Whether nothing but the status code makes a line a sign-out. */
const isBare401 = ({ fault, line }: Match): boolean =>
  fault.reason === "auth_required" &&
  line.includes("401") &&
  Failures.classify(line.replaceAll("401", ""))?.reason !== "auth_required"

/** Any program may fail in these ways, so they count only where a lane is named. */
const isGeneric = (match: Match): boolean => {
  const { reason, subreason = "" } = match.fault
  if (["network", "capacity", "refused_to_start"].includes(reason)) return true
  if (["cli_too_old", "access_denied", "account_disabled"].includes(subreason)) return true
  // An agent CLI's own words for these show that a script has called one.
  return (subreason === "spend_cap" || isBare401(match)) && !OwnLines.isError(match.line)
}

/** Whether it starts an agent CLI, by itself or through `lanekeeper exec`. */
const startsCli = (call: CommandLine.Invocation, lanes: KnownLanes.KnownLanes): boolean => {
  const isExec = Calls.isLanekeeper(call) && call.args.includes("--")
  const started = isExec ? (call.args[call.args.indexOf("--") + 1] ?? "") : call.program
  const name = KnownLanes.programName(started)
  return lanes.some(({ cli, program }) => cli !== undefined && program === name)
}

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
  const named = Calls.lanesNamedIn(line.split(/\s+/), lanes)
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
  const purpose = Calls.purposeOf(invocations)
  if (purpose === "viewing") return []
  const output = readOutput()
  if (output === undefined) return []

  const programs = KnownLanes.programs(lanes)
  const text = Noise.withoutMcp(stripVTControlCharacters(output.text))
  if (!FirstLook.mayNameFailure(text, programs)) return []

  const called = purpose === "testing" ? [] : Calls.lanesCalledBy(invocations, lanes)
  const laneCalls = invocations.filter(({ program }) => programs.includes(program))
  const echoedLines = promptLines(laneCalls)
  const mayBeQuoted = !output.failed && laneCalls.some(({ program }) => program === "lanekeeper")

  const printers = Calls.printers(invocations)
  const origin = {
    clis: [...new Set(called.flatMap((lane) => KnownLanes.get(lanes, lane).cli ?? []))],
    directCalls: laneCalls.length,
    startsCli: laneCalls.some((call) => startsCli(call, lanes)),
    ownsExitCode:
      printers.length === 1 &&
      CommandLine.exitOwners(command).some(
        ({ invocation }) => invocation.program === printers[0]?.program,
      ),
    sharesOutput: printers.length > 1,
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
    const mustNameLane = purpose === "testing" || isGeneric({ fault, line })
    if (mustNameLane && candidates.length === 0) return []
    const laneName = candidates[0] ?? Calls.mainProgram(invocations) ?? "unknown"
    return [{ candidates, laneName, cause, subreason: fault.subreason, message: line, mayBeQuoted }]
  })
}
