// Adds up what each lane has used in a window, and keeps the latest failures. It runs on every row
// of the ledger, so it mutates its counters in place.
import { iso } from "../../core/TimeText.js"
import * as Causes from "../../ledger/Causes.js"
import { type Entry, isAboutLane, isSuccess } from "../../ledger/Entry.js"
import * as KnownLanes from "../../ledger/KnownLanes.js"
import { safeExcerpt } from "../../ledger/Untrusted.js"

export interface Usage {
  /** The launches of the lane's program, whatever came of them. */
  runs: number
  /** These include the cached ones. */
  input_tokens: number
  cached_tokens: number
  output_tokens: number
  /** It is null unless the CLI reported a cost. */
  cost_usd: number | null
}

export interface Failure {
  readonly t: string
  readonly lane: string
  /** The command that failed. */
  readonly op: string
  readonly reason: string
  readonly label: string | null
  /** It is null unless the ledger is shared by several machines. */
  readonly host: string | null
  /** The CLI's own words, redacted. */
  readonly message: string
}

const maxFailures = 5

const noUsage = (): Usage => ({
  runs: 0,
  input_tokens: 0,
  cached_tokens: 0,
  output_tokens: 0,
  cost_usd: null,
})

/** A busy or cooling lane that turned a run away has not failed. */
const isFailure = (entry: Entry): boolean => {
  if (isSuccess(entry)) return false
  const cause = Causes.causeOf(entry, [])
  return cause === Causes.inputFault || Causes.countsAgainstLane(entry, cause)
}

export class Activity {
  private readonly usages = new Map<string, Usage>()
  private failures: ReadonlyArray<Entry> = []
  private readonly from: number
  private readonly known: KnownLanes.KnownLanes
  private readonly isWanted: (lane: string) => boolean

  constructor(from: number, known: KnownLanes.KnownLanes, isWanted: (lane: string) => boolean) {
    this.from = from
    this.known = known
    this.isWanted = isWanted
  }

  add(entries: ReadonlyArray<Entry>): void {
    const wanted = entries.filter(
      (entry) => entry.time >= this.from && this.isWanted(this.laneOf(entry)),
    )
    for (const entry of wanted) this.count(entry)
    const failures = [
      ...this.failures,
      ...wanted.filter((entry) => isAboutLane(entry) && isFailure(entry)),
    ]
    this.failures = failures.sort((a, b) => b.time - a.time).slice(0, maxFailures)
  }

  usageOf(lane: string): Readonly<Usage> {
    const usage = this.usages.get(KnownLanes.keyOf(this.known, lane)) ?? noUsage()
    // A sum of cents would otherwise end in a long row of digits.
    return { ...usage, cost_usd: usage.cost_usd && Number(usage.cost_usd.toFixed(6)) }
  }

  /** The newest comes first. */
  latestFailures(): ReadonlyArray<Failure> {
    return this.failures.map((entry) => ({
      t: iso(entry.time),
      lane: KnownLanes.get(this.known, entry.provider).name,
      op: entry.op,
      reason: entry.reason || entry.status,
      label: entry.label || null,
      host: entry.host || null,
      message: safeExcerpt(entry.stderrTail),
    }))
  }

  private laneOf({ provider }: Entry): string {
    return KnownLanes.keyOf(this.known, provider)
  }

  private count(entry: Entry): void {
    if (entry.launched === false) return
    const lane = this.laneOf(entry)
    const usage = this.usages.get(lane) ?? noUsage()
    this.usages.set(lane, usage)
    usage.runs++
    usage.input_tokens += entry.inputTokens
    usage.cached_tokens += entry.cachedTokens
    usage.output_tokens += entry.outputTokens
    if (entry.costUsd > 0) usage.cost_usd = (usage.cost_usd ?? 0) + entry.costUsd
  }
}
