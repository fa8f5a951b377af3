// The findings for a person: a table for the terminal, or Markdown for a ticket.
import * as Columns from "../core/Columns.js"
import * as Text from "../ledger/Text.js"
import type { Finding, LaneHealth } from "./Findings.js"
import type { Checked } from "./Health.js"

interface Style {
  /** Text from a ledger, which must stay text. */
  readonly quote: (text: string) => string
  readonly table: (rows: ReadonlyArray<ReadonlyArray<string>>) => string
  readonly finding: (
    heading: string,
    facts: ReadonlyArray<string>,
    steps: string | undefined,
  ) => string
}

const fenceFor = (text: string, least: number) =>
  "`".repeat(Math.max(least, ...(text.match(/`+/g) ?? []).map((run) => run.length + 1)))

export const styles = {
  table: {
    quote: (text) => text,
    table: (rows) => Columns.align(rows).join("\n"),
    finding: (heading, facts, steps) =>
      [heading, ...facts, ...(steps?.split("\n") ?? [])].join("\n  "),
  },
  markdown: {
    // Only code is safe from links, mentions and HTML alike.
    quote: (text) => {
      const [fence, pad] = [fenceFor(text, 1), /^[` ]|[` ]$|^$/.test(text) ? " " : ""]
      return `${fence}${pad}${text}${pad}${fence}`
    },
    table: ([head = [], ...rows]) =>
      [head, head.map(() => "---"), ...rows]
        .map((cells) => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`)
        .join("\n"),
    finding: (heading, facts, steps) =>
      [
        `### ${heading}`,
        facts.map((fact) => `- ${fact}`).join("\n"),
        ...(steps === undefined
          ? []
          : [`${fenceFor(steps, 3)}text\n${steps}\n${fenceFor(steps, 3)}`]),
      ].join("\n\n"),
  },
} satisfies Record<string, Style>

/** The two largest units: `43d 2h`, `5m`. */
const span = (millis: number): string => {
  const minutes = Math.floor(millis / 60_000)
  const units = [
    `${Math.floor(minutes / 1440)}d`,
    `${Math.floor(minutes / 60) % 24}h`,
    `${minutes % 60}m`,
  ]
  const largest = units.findIndex((unit) => !unit.startsWith("0"))
  return largest < 0
    ? "<1m"
    : units
        .slice(largest, largest + 2)
        .filter((unit) => !unit.startsWith("0"))
        .join(" ")
}

const toMinute = (iso: string) => iso.replace(/T(\d\d:\d\d).*/, " $1Z")

const counted = (count: number, noun: string) => `${count} ${noun}${count === 1 ? "" : "s"}`

export const render = ({ data, evidence }: Checked, { quote, table, finding }: Style): string => {
  const ago = (iso: string) => span(Date.parse(evidence.now) - Date.parse(iso))
  const nameOf = (text: string) => quote(Text.name(text))

  const rowOf = (lane: LaneHealth) => [
    nameOf(lane.provider),
    lane.state,
    `${lane.successes}/${lane.attempts}`,
    lane.last_success === null
      ? "never"
      : `${toMinute(lane.last_success)} (${ago(lane.last_success)} ago)`,
    lane.failing_since !== null && ["broken", "failing"].includes(lane.state)
      ? ago(lane.failing_since)
      : "-",
  ]

  const fixOf = (
    { id, provider, severity, title, evidence: facts, fixTask }: Finding,
    index: number,
  ) => {
    const repeated = data.findings.findIndex((other) => other.fixTask === fixTask) < index
    const lines = [
      `${counted(facts.failures, "failure")} since ${toMinute(facts.first_failure)}, the last ${ago(facts.last_failure)} ago: ${quote(facts.message)}`,
      ...(facts.resets_at === undefined ? [] : [`It resets at ${toMinute(facts.resets_at)}.`]),
      ...(repeated ? ["The steps above mend this too."] : []),
    ]
    return finding(
      `[${severity}] ${nameOf(provider)}: ${title} (${nameOf(id)})`,
      lines,
      repeated ? undefined : fixTask,
    )
  }

  const ill = data.lanes.filter(({ state }) => state === "broken" || state === "failing").length
  const verdict = data.no_data
    ? "There is no data yet: no row is about a lane."
    : `${ill === 0 ? "Healthy: no lane needs" : `${counted(ill, "lane")} of ${data.lanes.length} ${ill === 1 ? "needs" : "need"}`} repair.`
  const heads = [
    "Lane",
    "State",
    `Successes/attempts (${ago(evidence.from)})`,
    "Last success",
    "Broken for",
  ]
  const sources = evidence.ledgers.map(
    ({ ledger, rows, unreadable_rows, first_unreadable_line }) =>
      `Read ${counted(rows, "row")} of ${quote(Text.plain(ledger))}.` +
      (unreadable_rows > 0
        ? ` Skipped ${counted(unreadable_rows, "unreadable row")}, the first at line ${first_unreadable_line}.`
        : ""),
  )
  const later = `Left out ${counted(evidence.later_rows, "row")} dated after ${toMinute(evidence.now)}.`

  return [
    verdict,
    ...(data.no_data ? [] : [table([heads, ...data.lanes.map(rowOf)])]),
    ...data.findings.map(fixOf),
    [...sources, ...(evidence.later_rows > 0 ? [later] : [])].join("\n"),
  ].join("\n\n")
}
