// A spent quota needs no repair if a lane answered after it. These pure functions find the turn's
// answers in the ledger and in the shell's output, and leave out the quotas that came before one.
import * as Entry from "../ledger/Entry.js"
import * as KnownLanes from "../ledger/KnownLanes.js"
import type { ShellCommand } from "./ShellCommands.js"
import type { LaneFailure } from "./ShellFailures.js"
import type { Row } from "./TurnLedger.js"

export interface Evidence {
  readonly lanes: KnownLanes.KnownLanes
  /** The turn's rows of the ledger. */
  readonly rows: ReadonlyArray<Row>
  /** The turn's shell commands, the latest first. */
  readonly commands: ReadonlyArray<ShellCommand>
}

export interface Uncovered {
  readonly rows: ReadonlyArray<Row>
  /** The latest command's failures come first. */
  readonly shellFailures: ReadonlyArray<LaneFailure>
}

/** The session's rows about any of these lanes. With no name, they are those of every lane. */
const rowsAbout = (names: ReadonlyArray<string>, { lanes, rows }: Evidence): ReadonlyArray<Row> => {
  const keys = names.map((name) => KnownLanes.keyOf(lanes, name))
  return rows.filter((row) => row.isInSession && (keys.length === 0 || keys.includes(row.lane)))
}

const latestTime = (rows: ReadonlyArray<Row>): number =>
  rows.reduce((latest, { entry }) => Math.max(latest, entry.time), -Infinity)

const isAnswer = ({ entry }: Row): boolean => Entry.isSuccess(entry) && Entry.isAboutLane(entry)

/** An exit code of 0 can hide a failure, so the ledger is believed where it has a row. */
const hasAnswered = (command: ShellCommand, evidence: Evidence): boolean => {
  const { answer, startedAt = -Infinity, endedAt = Infinity } = command
  if (answer === undefined) return false
  const rows = rowsAbout(answer.lanes, evidence).filter(
    ({ entry }) => entry.time >= startedAt && entry.time <= endedAt,
  )
  return rows.length === 0 || rows.some(isAnswer)
}

export const dropCoveredQuotas = (evidence: Evidence): Uncovered => {
  const { rows, commands } = evidence
  const answeringIndex = commands.findIndex((command) => hasAnswered(command, evidence))
  const answering = commands[answeringIndex]
  const ledgerAnswerTime = latestTime(rowsAbout([], evidence).filter(isAnswer))
  const lastAnswerTime = Math.max(ledgerAnswerTime, answering?.endedAt ?? -Infinity)

  const isCoveredRow = ({ cause, entry }: Row) => cause === "quota" && entry.time < lastAnswerTime

  const isCoveredInShell = (
    failure: LaneFailure,
    command: ShellCommand,
    index: number,
  ): boolean => {
    if (failure.cause !== "quota") return false
    const ranBeforeAnswer = answering !== undefined && index > answeringIndex
    if (ranBeforeAnswer) return true
    if (answering === command && command.answer?.follows.includes(failure)) return true
    if (ledgerAnswerTime > (command.endedAt ?? Infinity)) return true
    // The same failure may have a row, which tells its order within the command.
    const quotas = rowsAbout(failure.candidates, evidence).filter(({ cause }) => cause === "quota")
    const quotaTime = latestTime(quotas)
    return quotaTime >= (command.startedAt ?? Infinity) && quotaTime < ledgerAnswerTime
  }

  return {
    rows: rows.filter((row) => !isCoveredRow(row)),
    shellFailures: commands.flatMap((command, index) =>
      command.failures.filter((failure) => !isCoveredInShell(failure, command, index)),
    ),
  }
}
