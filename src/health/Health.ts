// The `health` job. It reads the ledgers, and reports which lanes need repair and how to do it.
import type { FileSystem } from "@effect/platform/FileSystem"
import * as Arr from "effect/Array"
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Num from "effect/Number"
import * as Order from "effect/Order"
import * as Schema from "effect/Schema"
import * as Alerts from "../alerts/Alerts.js"
import * as Observation from "../alerts/Observation.js"
import { Config } from "../core/Config.js"
import * as Field from "../core/Field.js"
import { Host } from "../core/Host.js"
import type { Concern, Outcome } from "../core/Result.js"
import { iso, timeOf } from "../core/TimeText.js"
import * as Causes from "../ledger/Causes.js"
import * as KnownLanes from "../ledger/KnownLanes.js"
import * as RepairSteps from "../ledger/RepairSteps.js"
import { safeName } from "../ledger/Untrusted.js"
import type { Ledger } from "../state/Ledger.js"
import * as Findings from "./Findings.js"
import { Aggregator, type Window } from "./LaneStats.js"
import * as LedgerReader from "./LedgerReader.js"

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
    /** Whether no finding is high or medium. */
    readonly healthy: boolean
    /** Whether no row is about a lane, in which case `healthy` proves nothing. */
    readonly no_data: boolean
    /** The worst lane comes first. */
    readonly lanes: ReadonlyArray<Findings.LaneHealth>
    /** The worst finding comes first. */
    readonly findings: ReadonlyArray<Findings.Finding>
  },
  {
    /** The start of the window. */
    readonly from: string
    /** The end of the window. */
    readonly now: string
    readonly rows: number
    readonly unreadable_rows: number
    /** The number of rows that are dated after `now`, and were left out. */
    readonly later_rows: number
    readonly ledgers: ReadonlyArray<LedgerReader.LedgerSummary>
  }
>

export const windowOf = Effect.fnUntraced(function* (options: Options): Effect.fn.Return<Window> {
  const now = timeOf(options.now) ?? (yield* Clock.currentTimeMillis)
  const length = Duration.toMillis(options.since ?? Duration.days(1))
  return { from: Math.max(0, now - length), now }
})

/** Orders by rank, and then by the lane's name. */
const byRank = <A extends { readonly provider: string }>(
  rank: (item: A) => number,
): Order.Order<A> =>
  Order.combine(
    Order.mapInput(Order.number, rank),
    Order.mapInput(Order.string, (item: A) => item.provider),
  )

const worstLaneFirst = byRank<Findings.LaneHealth>(({ state }) => Findings.states.indexOf(state))

const worstFindingFirst = byRank<Findings.Finding>(({ severity }) =>
  Findings.severities.indexOf(severity),
)

const needsRepair = (
  urgent: Arr.NonEmptyReadonlyArray<Findings.Finding>,
  lanes: KnownLanes.KnownLanes,
): Concern => {
  const names = Arr.dedupe(urgent.map(({ provider }) => safeName(provider)))
  const [worst] = urgent
  const worstLane = KnownLanes.get(lanes, worst.provider)
  return {
    reason: "needs_repair",
    guidance: `Repair ${names.join(", ")}: each finding's fixTask has the steps.`,
    command: RepairSteps.proofCommand(worstLane, Causes.fromReason(worst.id)) ?? null,
  }
}

const namedLedgerNote =
  "The last step writes to lanekeeper's own ledger. If that is not among those given, run the lane's usual job once too."

type Services = Config | Host | FileSystem | Ledger

export const run = Effect.fn("Health.run")(function* (
  options: Options,
): Effect.fn.Return<Checked, LedgerReader.ReadError, Services> {
  const paths = Arr.ensure(options.ledger ?? [])
  const checked = yield* check(yield* windowOf(options), paths)
  // Another tool's ledger, or an earlier time, may say the opposite of what our own runs see.
  if (paths.length === 0 && options.now === undefined) yield* observeFindings(checked)
  return checked
})

/** A lane may have broken before the alerts were set up, or while they could not be stored. */
export const observeFindings = Effect.fnUntraced(function* ({
  data,
}: Checked): Effect.fn.Return<void, never, Config | Host> {
  const lanes = KnownLanes.fromConfig((yield* Config).lanes, yield* Host)
  for (const { id, provider, severity, evidence } of data.findings) {
    if (severity === "low") continue
    const failure = { cause: Causes.fromReason(id), message: evidence.message }
    const since = Date.parse(evidence.last_failure)
    yield* Alerts.observe(Observation.ofFailure(KnownLanes.get(lanes, provider), failure, since))
  }
})

/** With no `paths`, it reads our own ledger. */
export const check = Effect.fnUntraced(function* (
  window: Window,
  paths: ReadonlyArray<string>,
  onEntries?: LedgerReader.OnEntries,
): Effect.fn.Return<Checked, LedgerReader.ReadError, Services> {
  const lanes = KnownLanes.fromConfig((yield* Config).lanes, yield* Host)
  const aggregator = new Aggregator(window, lanes)
  const ledgers = yield* LedgerReader.readInto(aggregator, paths, onEntries)
  const totals = aggregator.totals()

  const notes = paths.length > 0 ? [namedLedgerNote] : []
  const assessed = totals.lanes.map((stats) => Findings.assess(stats, { ...window, lanes, notes }))
  const laneHealths = assessed.map(({ health }) => health).sort(worstLaneFirst)
  const findings = assessed.flatMap((lane) => lane.findings).sort(worstFindingFirst)
  const urgent = findings.filter(({ severity }) => severity !== "low")

  const checked: Checked = {
    lane: null,
    data: {
      healthy: urgent.length === 0,
      no_data: totals.lanes.length === 0,
      lanes: laneHealths,
      findings,
    },
    evidence: {
      from: iso(window.from),
      now: iso(window.now),
      rows: Num.sumAll(ledgers.map((ledger) => ledger.rows)),
      unreadable_rows: Num.sumAll(ledgers.map((ledger) => ledger.unreadable_rows)),
      later_rows: totals.laterRows,
      ledgers,
    },
  }
  return Arr.isNonEmptyArray(urgent) ? { ...checked, concern: needsRepair(urgent, lanes) } : checked
})
