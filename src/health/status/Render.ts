// Renders the result of `status` for a terminal.
import * as Os from "node:os"
import * as Columns from "../../core/Columns.js"
import * as Durations from "../../core/Durations.js"
import * as Quota from "../../core/Quota.js"
import { safeLine, safeName } from "../../ledger/Untrusted.js"
import type { Claimant } from "../../state/Pools.js"
import type { Failure } from "./Activity.js"
import type { Problem } from "./Setup.js"
import type { LaneStatus, QuotaStatus, Shown } from "./Status.js"

/** Gives the time between now and an ISO time, which may be past or ahead. */
type Distance = (time: string) => string

const barWidth = 10

/** Only a window that is quite full or quite empty looks so. */
const barOf = (remaining: number): string => {
  const rounded = Math.min(Math.max(Math.round(remaining * barWidth), 1), barWidth - 1)
  const filled = remaining === 0 || remaining === 1 ? remaining * barWidth : rounded
  return "█".repeat(filled) + "░".repeat(barWidth - filled)
}

const signInOf = ({ auth_route, metered, kind }: LaneStatus, home: string): string => {
  if (auth_route === null || (auth_route === "none" && kind === "command")) return "-"
  const route = auth_route.startsWith(`${home}/`) ? `~${auth_route.slice(home.length)}` : auth_route
  if (metered === null) return safeLine(route)
  return `${safeLine(route)} (${metered ? "metered" : "subscription"})`
}

const programOf = ({ installed, version }: LaneStatus): string => {
  if (installed === null) return "-"
  return installed ? safeName(version ?? "installed") : "not installed"
}

const quotaLines = ({ windows, read_at }: QuotaStatus, distance: Distance): ReadonlyArray<string> =>
  Columns.align(
    windows.map(({ name, remaining, resets_at }) => [
      safeName(name),
      barOf(remaining),
      `${Quota.percent(remaining)} left`.padStart(9),
      `${resets_at === null ? "" : `resets in ${distance(resets_at)}, `}read ${distance(read_at)} ago`,
    ]),
  )

const maxClaimants = 5

const claimantLines = (verb: string, claimants: ReadonlyArray<Claimant>, distance: Distance) => {
  const lines = claimants.slice(0, maxClaimants).map(({ label, pid, host, since }) => {
    const process = `pid ${pid}${host === Os.hostname() ? "" : ` on ${safeName(host)}`}`
    return `${verb} for ${distance(since)}: ${label === null ? process : `${safeLine(label)} (${process})`}`
  })
  const more = claimants.length - lines.length
  return more > 0 ? [...lines, `and ${more} more`] : lines
}

/** The lines that stand under a lane's row. */
const detailsOf = (lane: LaneStatus, distance: Distance): ReadonlyArray<string> => [
  ...(lane.quota === null ? [] : quotaLines(lane.quota, distance)),
  ...(lane.cooldown_until === null ? [] : [`cooling down for ${distance(lane.cooldown_until)}`]),
  ...lane.model_cooldowns.map(
    ({ model, until }) =>
      `${safeName(model ?? "its default model")} is cooling down for ${distance(until)}`,
  ),
  ...claimantLines("running", lane.running, distance),
  ...claimantLines("waiting", lane.waiting, distance),
]

const quotaCell = ({ quota_left, kind, installed, metered }: LaneStatus): string => {
  if (quota_left !== null) return Quota.percent(quota_left)
  return installed && !metered && kind !== "command" ? "unknown" : "-"
}

const laneTable = (lanes: ReadonlyArray<LaneStatus>, distance: Distance, home: string): string => {
  const [heading, ...rows] = Columns.align([
    ["Lane", "Version", "Sign-in", "State", "Quota left"],
    ...lanes.map((lane) => [
      lane.lane,
      programOf(lane),
      signInOf(lane, home),
      lane.state,
      quotaCell(lane),
    ]),
  ])
  const withDetails = lanes.flatMap((lane, at) => [
    rows[at],
    ...detailsOf(lane, distance).map((line) => `  ${line}`),
  ])
  return [heading, ...withDetails].join("\n")
}

const withCommas = (count: number): string => String(count).replace(/\B(?=(?:\d{3})+$)/g, ",")

const usageTable = (lanes: ReadonlyArray<LaneStatus>, span: string): string => {
  const rows = lanes
    .filter(({ usage }) => usage.runs > 0)
    .map(({ lane, usage }) => [
      lane,
      ...[usage.runs, usage.input_tokens, usage.cached_tokens, usage.output_tokens].map(withCommas),
      usage.cost_usd === null ? "-" : `$${usage.cost_usd.toFixed(usage.cost_usd < 0.1 ? 4 : 2)}`,
    ])
  const heading = [`Last ${span}`, "Runs", "Tokens in", "Of those cached", "Tokens out", "Cost"]
  return rows.length === 0 ? "" : Columns.align([heading, ...rows]).join("\n")
}

const failureTable = (failures: ReadonlyArray<Failure>, distance: Distance): string => {
  const rows = failures.map(({ t, lane, op, reason, label, host, message }) => [
    `  ${distance(t)} ago`,
    safeName(host === null || host === Os.hostname() ? lane : `${lane} on ${host}`),
    safeName(label === null ? op : `${op} (${label})`),
    safeName(reason),
    message.length > 60 ? `${message.slice(0, 59)}…` : message,
  ])
  return rows.length === 0 ? "" : ["Latest failures", ...Columns.align(rows)].join("\n")
}

const describeProblem = ({ lane, guidance, command }: Problem): string =>
  [
    safeLine(guidance.startsWith(`${lane} `) ? guidance : `${safeName(lane)}: ${guidance}`),
    command && `  ${safeLine(command)}`,
  ]
    .filter(Boolean)
    .join("\n")

export const render = ({ data, evidence }: Shown, home: string, hasRefreshed: boolean): string => {
  const now = Date.parse(evidence.now)
  const distance: Distance = (time) =>
    Durations.format(Math.round(Math.abs(Date.parse(time) - now) / 1000) * 1000)
  const span = Durations.format(Math.floor((now - Date.parse(evidence.from)) / 1000) * 1000)
  const isUnknown = data.lanes.some(
    (lane) => quotaCell(lane) === "unknown" && lane.metered === false,
  )
  return [
    laneTable(data.lanes, distance, home),
    usageTable(data.lanes, span),
    failureTable(data.recent, distance),
    ...data.problems.map(describeProblem),
    isUnknown && !hasRefreshed && "To read the quotas, add --refresh.",
    data.first_command && `For a first answer:\n  ${data.first_command}`,
  ]
    .filter(Boolean)
    .join("\n\n")
}
