// Decides whether the turn may end, as a pure function of the hook's inputs. Each lane that failed
// in the turn needs a `[LANE-REPAIR]` line in the final answer, which the ledger must not disprove.
import * as KnownLanes from "../ledger/KnownLanes.js"
import * as RepairSteps from "../ledger/RepairSteps.js"
import { safeExcerpt, safeName } from "../ledger/Untrusted.js"
import { mentions } from "./CommandLine.js"
import type { HookInputs } from "./HookInputs.js"
import type { LaneFailure } from "./ShellFailures.js"
import * as TurnLedger from "./TurnLedger.js"

export type Decision =
  | { readonly block: true; readonly reason: string }
  | { readonly block: false; readonly warning?: string }

/** The user types this to let a turn end without a repair. */
const overrideTag = "[LANE-OK]"

const reportTag = "[LANE-REPAIR]"

/** A `[LANE-REPAIR]` line, which says that a lane is repaired or that it cannot be. */
interface RepairReport {
  readonly lane: string
  readonly repaired: boolean
}

/** This captures the lane, the word for "repaired" if it is there, and the explanation. */
const reportPattern =
  /^(?:(?:[-+•・]|\d{1,3}[.)]) ?)?\[LANE-REPAIR\] ?([^:]{1,80}): ?(?:(repaired|修復済み)(?![\p{L}\p{N}])|(?:unrepairable|修復不可)[ ,、。:-]{0,3}(?:tried|試行) ?:)(.*)/iu

/** Removes Markdown's emphasis. NFKC makes a full-width colon, space or bracket plain. */
const withoutMarkup = (line: string): string =>
  line
    .normalize("NFKC")
    .replace(/[*`]|(?<![\p{L}\p{N}])_{1,3}|_{1,3}(?![\p{L}\p{N}])/gu, "")
    .replace(/\s+/g, " ")
    .trim()

/** Punctuation does not count, and neither does a placeholder such as `<what you did>`. */
const hasContent = (text: string): boolean => /[\p{L}\p{N}]/u.test(text.replace(/<[^<>]*>/g, ""))

const parseReport = (line: string): RepairReport | undefined => {
  if (!line.includes("LANE-REPAIR")) return undefined
  const match = reportPattern.exec(withoutMarkup(line))
  if (match === null) return undefined
  const [, lane = "", repairedWord, explanation = ""] = match
  if (!hasContent(lane) || !hasContent(explanation)) return undefined
  return { lane: lane.trim(), repaired: repairedWord !== undefined }
}

const failuresInLedger = (ledger: TurnLedger.TurnLedger): ReadonlyArray<LaneFailure> =>
  [...ledger].flatMap(([laneName, { fault }]) => {
    if (fault === undefined || !fault.isInSession) return []
    const { cause, entry } = fault
    const message = entry.guidance || entry.stderrTail || cause
    return [{ candidates: [laneName], laneName, cause, message, mayBeQuoted: false }]
  })

/** A message is only a quotation if the ledger shows that the lane which printed it works. */
const failuresInShell = ({ shellFailures, ledger }: HookInputs): ReadonlyArray<LaneFailure> => {
  const working = TurnLedger.workingLanes(ledger)
  const isQuotation = ({ mayBeQuoted, candidates }: LaneFailure) =>
    mayBeQuoted && working.some((lane) => candidates.length === 0 || candidates.includes(lane))
  return shellFailures.filter((failure) => !isQuotation(failure))
}

/** The ledger's failures are preferred, because it knows the lane and the cause for certain. */
const oneFailurePerLane = (inputs: HookInputs): ReadonlyArray<LaneFailure> => {
  const byLane = new Map<string, LaneFailure>()
  for (const failure of [...failuresInLedger(inputs.ledger), ...failuresInShell(inputs)]) {
    const { laneName, candidates } = failure
    const isCovered = [laneName, ...candidates].some((lane) => byLane.has(lane))
    if (isCovered || KnownLanes.get(inputs.lanes, laneName).disabled) continue
    byLane.set(laneName, failure)
  }
  return [...byLane.values()]
}

/** A failure that keeps the turn from ending. */
interface Objection {
  /** The answer either has no report for the lane, or reports a repair that the ledger lacks. */
  readonly kind: "unreported" | "unproven"
  readonly failure: LaneFailure
}

const objectionTo = (
  failure: LaneFailure,
  reports: ReadonlyArray<RepairReport>,
  { ledger, lanes }: HookInputs,
): Objection | undefined => {
  const { laneName, candidates } = failure
  // If nothing names the lane that failed, any report may be about it.
  const relevant = reports.filter(
    ({ lane }) => candidates.length === 0 || candidates.some((name) => mentions(lane, name)),
  )
  if (relevant.length === 0) return { kind: "unreported", failure }

  const claimsRepair = relevant.every(({ repaired }) => repaired)
  const isUnrepaired = TurnLedger.isUnrepaired(ledger, KnownLanes.get(lanes, laneName))
  return claimsRepair && isUnrepaired ? { kind: "unproven", failure } : undefined
}

const demands: Record<Objection["kind"], string> = {
  unreported: "Repair it before you fall back to another lane or do the work yourself:",
  unproven:
    "You report it repaired, but the ledger has no success since that failure. Finish these steps:",
}

const explain = ({ kind, failure }: Objection, lanes: KnownLanes.KnownLanes): string => {
  const name = safeName(failure.laneName)
  const excerpt = JSON.stringify(safeExcerpt(failure.message))
  const { title, steps } = RepairSteps.forFailure(KnownLanes.get(lanes, failure.laneName), failure)
  return [
    `The lane ${name} failed in this turn. ${title} (${safeName(failure.cause)}): ${excerpt}`,
    demands[kind],
    steps,
    "Then put one of these lines in your final answer:",
    `${reportTag} ${name}: repaired <what you did>`,
    `${reportTag} ${name}: unrepairable tried: <what you tried>`,
  ].join("\n")
}

const closingNote = `In Japanese they read "修復済み <内容>" and "修復不可 試行: <試した手段>". A [LANE-FALLBACK] line alone does not pass.`

const maxBlocks = 2

/** The reason for a block goes into the model's context, so it explains at most this many lanes. */
const maxExplained = 5

/** The gate must never trap a session, so it stops blocking when it may have reached its limit. */
const reasonToGiveUp = ({ hookFeedback, wasBlocked }: HookInputs): string | undefined => {
  const ownBlocks = hookFeedback.filter((text) => text.includes(reportTag))
  if (ownBlocks.length >= maxBlocks) return "It has blocked twice"
  if (wasBlocked && hookFeedback.length === 0) {
    return "The transcript does not show how often it has blocked"
  }
  return undefined
}

export const decide = (inputs: HookInputs): Decision => {
  if (inputs.userMessages.some((text) => text.includes(overrideTag))) return { block: false }

  const reports = inputs.answer.split("\n").flatMap((line) => parseReport(line) ?? [])
  const failures = oneFailurePerLane(inputs)
  const objections = failures.flatMap((failure) => objectionTo(failure, reports, inputs) ?? [])
  if (objections.length === 0) return { block: false }

  const why = reasonToGiveUp(inputs)
  if (why !== undefined) {
    const names = objections.map(({ failure }) => safeName(failure.laneName)).join(", ")
    return { block: false, warning: `${why}, so the turn ends with no repair of ${names}.` }
  }

  const explained = objections.slice(0, maxExplained)
  const explanations = explained.map((objection) => explain(objection, inputs.lanes))
  return { block: true, reason: [...explanations, closingNote].join("\n\n") }
}
