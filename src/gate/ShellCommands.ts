// What one shell command of the turn shows: which lanes failed in it, and whether a lane answered.
// An answer lets a spent quota pass, so a command that leaves it in doubt shows none.
import { isDeepStrictEqual, stripVTControlCharacters } from "node:util"
import { orUndefined } from "../core/Try.js"
import * as Causes from "../ledger/Causes.js"
import type * as KnownLanes from "../ledger/KnownLanes.js"
import * as Calls from "./Calls.js"
import * as CommandLine from "./CommandLine.js"
import { readLastLines, withOpenFile } from "./FileTail.js"
import * as ShellFailures from "./ShellFailures.js"
import type * as Turn from "./Turn.js"

type Failures = ReadonlyArray<ShellFailures.LaneFailure>

export interface Answer {
  /** The lanes that may have given it. It is empty if lanekeeper chose the lane. */
  readonly lanes: ReadonlyArray<string>
  /** The failures of the same command that came before it. */
  readonly follows: Failures
}

/** Its times are in epoch milliseconds, and are absent if the transcript has none. */
export interface ShellCommand {
  readonly startedAt: number | undefined
  readonly endedAt: number | undefined
  readonly failures: Failures
  readonly answer: Answer | undefined
}

const savedOutputBytes = 16 * 1024

/**
 * Adds the end of an output that was too long for the transcript, unless Claude Code has deleted
 * that file. Only whole lines are read, because half a line may have lost the mark that shows it to
 * be a test's name.
 */
const wholeOutput = ({ output, savedOutputPath }: Turn.ToolResult): string => {
  if (savedOutputPath === "") return output
  const readEnd = (fd: number) => readLastLines(fd, savedOutputBytes)
  const savedEnd = orUndefined(() => withOpenFile(savedOutputPath, readEnd))
  return savedEnd === undefined ? output : `${output}\n${savedEnd}`
}

/** The warning with which lanekeeper falls back. It captures both lanes and the reason. */
const passingOver = /^warning: Passing over ([\w.-]+) for ([\w.-]+) \((\w+)\)\..*/gm

/** How lanekeeper reports that a command has failed, as text and as JSON. */
const ownFailure =
  /^(?:[\w.-]+: (?:need_input|skipped|timeout|failed) \(|lanekeeper: )|^\{ ?"ok": ?false/m

/** Little output has such a warning, and a search for its words is faster than the pattern. */
const warningsIn = (text: string): ReadonlyArray<RegExpExecArray> =>
  text.includes("Passing over") ? Array.from(text.matchAll(passingOver)) : []

const isPassingOver = (line: string): boolean => line.search(passingOver) === 0

/** Such a warning names two lanes and may quote any text, so its own words replace the guesses. */
const withFallbacks = (found: Failures, text: string, failed: boolean): Failures => {
  const passedOver = warningsIn(text).flatMap((match) => {
    const [message, laneName = "", , reason = ""] = match
    const cause = Causes.fromReason(reason)
    if (cause === Causes.unexplained) return []
    return [{ candidates: [laneName], laneName, cause, message, mayBeQuoted: !failed }]
  })
  return [...passedOver, ...found.filter(({ message }) => !isPassingOver(message))]
}

/** A command that exited 0, with its output. */
interface Succeeded {
  readonly command: string
  readonly invocations: ReadonlyArray<CommandLine.Invocation>
  readonly text: string
  readonly failures: Failures
}

/** lanekeeper passed over a lane, and reported no failure of the lane that it tried last. */
const answerAfterPassingOver = (
  { invocations, text, failures }: Succeeded,
  lanes: KnownLanes.KnownLanes,
): Answer | undefined => {
  const last = warningsIn(text).at(-1)
  if (last === undefined || ownFailure.test(text)) return undefined
  // If the command also calls a CLI itself, any other line may be that CLI's, and may come later.
  const callsCli = invocations.some(
    (call) => !Calls.isLanekeeper(call) && Calls.mayAskLane(call, lanes),
  )
  const follows = callsCli ? failures.filter(({ message }) => isPassingOver(message)) : failures
  return { lanes: last.slice(2, 3), follows }
}

/**
 * The last lane that the command asks owns its exit code, and has not ended on a failure's text. In
 * `codex … | tail` or `codex …; echo`, any output may be that of a failure which we do not know.
 */
const answerOfLastCall = (
  { command, invocations, text, failures }: Succeeded,
  lanes: KnownLanes.KnownLanes,
): Answer | undefined => {
  const calls = invocations.filter((call) => Calls.mayAskLane(call, lanes))
  const call = calls.at(-1)
  if (call === undefined || ownFailure.test(text)) return undefined
  const owner = CommandLine.exitOwners(command).findLast(({ invocation }) =>
    isDeepStrictEqual(invocation, call),
  )
  if (owner === undefined || !(owner.hasInput || Calls.namesWork(call))) return undefined

  const lastLine = text.trimEnd().split("\n").at(-1) ?? ""
  const printedNothing = /^(?:\(\w+ completed with no output\))?$/.test(lastLine)
  const endsOnFailure = failures.some(({ message }) => lastLine.startsWith(message))
  const isRedirected = call.args.some((word) => /^[1&]?>(?!&)/.test(word))
  if ((printedNothing || endsOnFailure) && !isRedirected) return undefined

  // With no call before it, a failure in the output is its own.
  if (failures.length > 0 && calls.length < 2) return undefined
  return { lanes: Calls.lanesCalledBy([call], lanes), follows: failures }
}

/** Returns `undefined` for a command that only prints stored text, or that has no result. */
export const read = (
  { command, startedAt, readResult }: Turn.ShellCall,
  lanes: KnownLanes.KnownLanes,
): ShellCommand | undefined => {
  const invocations = CommandLine.parse(command)
  const purpose = Calls.purposeOf(invocations)
  const result = purpose === "viewing" ? undefined : readResult()
  if (result === undefined) return undefined

  const { failed, isUnfinished, endedAt } = result
  const output = wholeOutput(result)
  const text = output.includes("\u001b") ? stripVTControlCharacters(output) : output
  const found = ShellFailures.find(command, () => ({ text, failed }), lanes)
  if (purpose === "testing") return { startedAt, endedAt, failures: found, answer: undefined }

  const failures = withFallbacks(found, text, failed)
  const succeeded = { command, invocations, text, failures }
  const answer =
    failed || isUnfinished
      ? undefined
      : (answerAfterPassingOver(succeeded, lanes) ?? answerOfLastCall(succeeded, lanes))
  return { startedAt, endedAt, failures, answer }
}
