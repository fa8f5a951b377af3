// Whether the turn may end: a pure function of what was seen in it.
import * as Repair from "../ledger/Repair.js"
import * as Roster from "../ledger/Roster.js"
import * as Text from "../ledger/Text.js"
import * as Claims from "./Claims.js"
import { mentions } from "./Commands.js"
import * as Record from "./Record.js"
import type { Signal } from "./Signals.js"

export interface Seen {
  readonly roster: Roster.Roster
  /** From shell output, the latest first. */
  readonly signals: ReadonlyArray<Signal>
  readonly record: Record.Record
  readonly answer: string
  readonly typed: ReadonlyArray<string>
  readonly feedback: ReadonlyArray<string>
  /** A Stop hook has blocked this turn already. */
  readonly continued: boolean
}

export type Decision =
  | { readonly block: true; readonly reason: string }
  | { readonly block: false; readonly warning?: string }

const maxBlocks = 2

/** The reason goes to the model, which need not read of more. */
const maxListed = 5

/** One signal a lane. The ledger's come first, since they know the lane and the cause for certain. */
const signalsOf = ({ signals, record, roster }: Seen): ReadonlyArray<Signal> => {
  const recorded = [...record].flatMap(([name, { fault }]) =>
    fault?.here
      ? [
          {
            lanes: [name],
            name,
            cause: fault.cause,
            words: fault.entry.guidance || fault.entry.stderrTail || fault.cause,
          },
        ]
      : [],
  )
  const sound = [...record].flatMap(([name, lane]) => (Record.isSound(lane) ? [name] : []))
  const isAnswer = ({ hearsay, lanes }: Signal) =>
    hearsay && sound.some((name) => lanes.length === 0 || lanes.includes(name))
  const byLane = new Map<string, Signal>()
  for (const signal of [...recorded, ...signals.filter((signal) => !isAnswer(signal))]) {
    const told = [signal.name, ...signal.lanes].some((lane) => byLane.has(lane))
    if (!told && !Roster.find(roster, signal.name).disabled) byLane.set(signal.name, signal)
  }
  return [...byLane.values()]
}

const objectionTo = (
  signal: Signal,
  claims: ReadonlyArray<Claims.Claim>,
  { record, roster }: Seen,
) => {
  const own = claims.filter(
    ({ lane }) => signal.lanes.length === 0 || signal.lanes.some((name) => mentions(lane, name)),
  )
  if (own.length === 0) return "unreported"
  const isUnrepaired = Record.isUnrepaired(
    Roster.find(roster, signal.name),
    record.get(signal.name),
  )
  return isUnrepaired && own.every(({ repaired }) => repaired) ? "unproven" : undefined
}

const wording = (
  { name, cause, words }: Signal,
  objection: "unreported" | "unproven",
  roster: Roster.Roster,
) => {
  const lane = Text.name(name)
  const { title, task } = Repair.of(Roster.find(roster, name), cause, words)
  return [
    `The lane ${lane} failed in this turn. ${title} (${Text.name(cause)}): ${JSON.stringify(Text.excerpt(words))}`,
    objection === "unproven"
      ? "You report it repaired, but the ledger has no success since that failure. Finish these steps:"
      : "Repair it before you fall back to another lane or do the work yourself:",
    task,
    "Then put one of these lines in your final answer:",
    `${Claims.tag} ${lane}: repaired <what you did>`,
    `${Claims.tag} ${lane}: unrepairable tried: <what you tried>`,
  ].join("\n")
}

const closing = `In Japanese they read "修復済み <内容>" and "修復不可 試行: <試した手段>". A [LANE-FALLBACK] line alone does not pass.`

export const decide = (seen: Seen): Decision => {
  if (seen.typed.some((text) => text.includes("[LANE-OK]"))) return { block: false }
  const claims = Claims.inAnswer(seen.answer)
  const open = signalsOf(seen).flatMap((signal) => {
    const objection = objectionTo(signal, claims, seen)
    return objection === undefined ? [] : [{ signal, objection } as const]
  })
  if (open.length === 0) return { block: false }

  const names = open.map(({ signal }) => Text.name(signal.name)).join(", ")
  const giveUp = (why: string) =>
    ({ block: false, warning: `${why}, so the turn ends with no repair of ${names}.` }) as const
  if (seen.feedback.filter((text) => text.includes(Claims.tag)).length >= maxBlocks)
    return giveUp("It has blocked twice")
  if (seen.continued && seen.feedback.length === 0)
    return giveUp("The transcript does not show how often it has blocked")
  const reasons = open
    .slice(0, maxListed)
    .map(({ signal, objection }) => wording(signal, objection, seen.roster))
  return { block: true, reason: [...reasons, closing].join("\n\n") }
}
