// Decides whether the turn may end, as a pure function of the hook's inputs. Each lane that failed
// in the turn needs a `[LANE-REPAIR]` line in the final answer, which the ledger must not disprove.
import * as KnownLanes from "../ledger/KnownLanes.js"
import * as RepairSteps from "../ledger/RepairSteps.js"
import { safeExcerpt, safeLine, safeName } from "../ledger/Untrusted.js"
import { mentions } from "./Calls.js"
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

const failuresInLedger = ({ ledger, lanes }: HookInputs): ReadonlyArray<LaneFailure> =>
  [...ledger.values()].flatMap(({ fault }) => {
    if (fault === undefined || !fault.isInSession) return []
    const { cause, entry } = fault
    const laneName = KnownLanes.get(lanes, entry.provider).name
    const message = entry.guidance || entry.stderrTail || cause
    const { subreason } = entry
    return [{ candidates: [laneName], laneName, cause, subreason, message, mayBeQuoted: false }]
  })

/** A message is only a quotation if the ledger shows that the lane which printed it works. */
const failuresInShell = (inputs: HookInputs): ReadonlyArray<LaneFailure> => {
  const { shellFailures, ledger, lanes } = inputs
  const working = TurnLedger.workingLanes(ledger)
  const works = (name: string) => working.includes(KnownLanes.keyOf(lanes, name))
  const isQuotation = ({ mayBeQuoted, candidates }: LaneFailure) =>
    mayBeQuoted && (candidates.length === 0 ? working.length > 0 : candidates.some(works))
  return shellFailures.filter((failure) => !isQuotation(failure))
}

/** The ledger's failures are preferred, because it knows the lane and the cause for certain. */
const oneFailurePerLane = (inputs: HookInputs): ReadonlyArray<LaneFailure> => {
  const byLane = new Map<string, LaneFailure>()
  const keyOf = (name: string) => KnownLanes.keyOf(inputs.lanes, name)
  for (const failure of [...failuresInLedger(inputs), ...failuresInShell(inputs)]) {
    const { laneName, candidates } = failure
    const isListed = [laneName, ...candidates].some((lane) => byLane.has(keyOf(lane)))
    if (isListed || KnownLanes.get(inputs.lanes, laneName).disabled) continue
    byLane.set(keyOf(laneName), failure)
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
  const isUnrepaired = TurnLedger.isUnrepaired(ledger, lanes, laneName)
  return claimsRepair && isUnrepaired ? { kind: "unproven", failure } : undefined
}

const demands: Record<Objection["kind"], string> = {
  unreported: "Repair it before you fall back to another lane or do the work yourself:",
  unproven:
    "You report it repaired, but the ledger has no success since that failure. Finish these steps:",
}

const explain = ({ kind, failure }: Objection, { lanes, notes }: HookInputs): string => {
  const lane = KnownLanes.get(lanes, failure.laneName)
  const name = safeName(lane.name)
  const when = notes === undefined ? "in this turn" : "in this turn or shortly before it"
  const excerpt = JSON.stringify(safeExcerpt(failure.message))
  const { title, steps } = RepairSteps.forFailure(lane, failure)
  return [
    `The lane ${name} failed ${when}. ${title} (${safeName(failure.cause)}): ${excerpt}`,
    demands[kind],
    steps,
    "Then put one of these lines in your final answer:",
    `${reportTag} ${name}: repaired <what you did>`,
    `${reportTag} ${name}: unrepairable tried: <what you tried>`,
  ].join("\n")
}

/**
 * Whether Japanese is the language of a text, and not just quoted in it. Japanese about code is
 * full of English names, so it needs only over two characters for each such word.
 */
const isJapanese = (text: string): boolean => {
  const prose = text.slice(0, 20_000).replace(/```.*?```|`[^`\n]*`|"[^"\n]*"/gs, " ")
  const count = (pattern: RegExp) => prose.match(pattern)?.length ?? 0
  // Chinese has the same ideographs, but no kana.
  const kana = count(/[\p{Script=Hiragana}\p{Script=Katakana}]/gu)
  return kana > 0 && kana + count(/\p{Script=Han}/gu) > count(/[A-Za-z][\w./-]*/g) * 2
}

const closingNote = ({ userMessages, answer }: HookInputs): string => {
  const note = "A [LANE-FALLBACK] line alone does not pass."
  if (![...userMessages, answer].some(isJapanese)) return note
  return `In Japanese they read "修復済み <内容>" and "修復不可 試行: <試した手段>". ${note}`
}

const maxBlocks = 2

/** The reason for a block goes into the model's context, so it explains at most this many lanes. */
const maxExplained = 5

/** How often the gate has blocked this turn, if that is known. */
const countBlocks = (inputs: HookInputs): number | undefined => {
  const { hookFeedback, wasBlocked, transcriptProblem, notes } = inputs
  if (transcriptProblem !== undefined) return notes?.blocks
  if (wasBlocked && hookFeedback.length === 0) return undefined
  return hookFeedback.filter((text) => text.includes(reportTag)).length
}

/** The gate must never trap a session, so it stops blocking when it may have reached its limit. */
const reasonToGiveUp = (inputs: HookInputs): string | undefined => {
  const blocks = countBlocks(inputs)
  if (blocks === undefined) return "Nothing shows how often it has blocked"
  return blocks >= maxBlocks ? "It has blocked twice" : undefined
}

const pass = ({ transcriptProblem }: HookInputs): Decision =>
  transcriptProblem === undefined
    ? { block: false }
    : { block: false, warning: `${safeLine(transcriptProblem)}, so only the ledger was checked.` }

export const decide = (inputs: HookInputs): Decision => {
  if (inputs.userMessages.some((text) => text.includes(overrideTag))) return { block: false }

  const reports = inputs.answer.split("\n").flatMap((line) => parseReport(line) ?? [])
  const failures = oneFailurePerLane(inputs)
  const objections = failures.flatMap((failure) => objectionTo(failure, reports, inputs) ?? [])
  if (objections.length === 0) return pass(inputs)

  const why = reasonToGiveUp(inputs)
  if (why !== undefined) {
    const names = objections.map(({ failure }) => safeName(failure.laneName)).join(", ")
    return { block: false, warning: `${why}, so the turn ends with no repair of ${names}.` }
  }

  const explained = objections.slice(0, maxExplained)
  const explanations = explained.map((objection) => explain(objection, inputs))
  return { block: true, reason: [...explanations, closingNote(inputs)].join("\n\n") }
}
