import * as Arr from "effect/Array"
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Order from "effect/Order"
import * as Schema from "effect/Schema"
import { Config } from "../core/Config.js"
import * as Field from "../core/Field.js"
import { Host } from "../core/Host.js"
import { timeOf } from "../core/IsoTime.js"
import type { Concern, Outcome } from "../core/Result.js"
import * as Repair from "../ledger/Repair.js"
import * as Roster from "../ledger/Roster.js"
import * as Text from "../ledger/Text.js"
import * as Findings from "./Findings.js"
import * as Sources from "./Sources.js"
import * as Tally from "./Tally.js"

const Time = Schema.String.pipe(
  Schema.filter(
    (text) => timeOf(text) !== undefined || "must be an ISO time, such as 2026-10-01T09:00:00Z",
  ),
)

export const Options = Schema.Struct({
  ledger: Field.repeatedFlag("FILE", "Ledgers to read instead of lanekeeper's own"),
  since: Field.positiveDuration("How far back the window reaches (24h)"),
  now: Field.flag("TIME", Time, "Judge as of this ISO time, leaving out later rows"),
})
export type Options = typeof Options.Type

export type Checked = Outcome<
  {
    /** No finding is high or medium. */
    readonly healthy: boolean
    /** No row is about a lane, so `healthy` proves nothing. */
    readonly no_data: boolean
    /** The worst first, as are the findings. */
    readonly lanes: ReadonlyArray<Findings.LaneHealth>
    readonly findings: ReadonlyArray<Findings.Finding>
  },
  {
    /** The window. */
    readonly from: string
    readonly now: string
    readonly rows: number
    readonly unreadable_rows: number
    /** Rows dated after `now`, which were left out. */
    readonly later_rows: number
    readonly ledgers: ReadonlyArray<Sources.Read>
  }
>

const worstFirst = <A extends { readonly provider: string }>(rank: (item: A) => number) =>
  Order.combine(
    Order.mapInput(Order.number, rank),
    Order.mapInput(Order.string, ({ provider }: A) => provider),
  )

const concernOf = (
  urgent: Arr.NonEmptyReadonlyArray<Findings.Finding>,
  roster: Roster.Roster,
): Concern => ({
  reason: "needs_repair",
  guidance: `Repair ${Arr.dedupe(urgent.map(({ provider }) => Text.name(provider))).join(", ")}: each finding's fixTask has the steps.`,
  command: Repair.proofOf(Roster.find(roster, urgent[0].provider), urgent[0].id) ?? null,
})

const elsewhere =
  "The last step writes to lanekeeper's own ledger. If that is not among those given, run the lane's usual job once too."

export const run = Effect.fn("Health.run")(function* (request: Options) {
  const roster = Roster.of((yield* Config).lanes, yield* Host)
  const paths = Arr.ensure(request.ledger ?? [])
  const now = timeOf(request.now) ?? (yield* Clock.currentTimeMillis)
  const from = Math.max(0, now - Duration.toMillis(request.since ?? Duration.days(1)))

  const tally = Tally.make({ from, now }, Roster.programsOf(roster))
  const ledgers = yield* Sources.readInto(tally, paths)
  const { lanes, later } = tally.result()

  const notes = paths.length > 0 ? [elsewhere] : []
  const judged = lanes.map((lane) => Findings.of(lane, { from, now, roster, notes }))
  const findings = judged
    .flatMap((lane) => lane.findings)
    .sort(worstFirst(({ severity }) => Findings.severities.indexOf(severity)))
  const urgent = findings.filter(({ severity }) => severity !== "low")
  const checked: Checked = {
    lane: null,
    data: {
      healthy: urgent.length === 0,
      no_data: lanes.length === 0,
      lanes: judged
        .map(({ health }) => health)
        .sort(worstFirst(({ state }) => Findings.states.indexOf(state))),
      findings,
    },
    evidence: {
      from: new Date(from).toISOString(),
      now: new Date(now).toISOString(),
      rows: ledgers.reduce((sum, { rows }) => sum + rows, 0),
      unreadable_rows: ledgers.reduce((sum, { unreadable_rows }) => sum + unreadable_rows, 0),
      later_rows: later,
      ledgers,
    },
    ...(Arr.isNonEmptyArray(urgent) && { concern: concernOf(urgent, roster) }),
  }
  return checked
})
