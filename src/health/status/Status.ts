// The `status` job, which shows every lane at a glance. It spends no prompt. `Setup` looks at this
// machine, `Activity` and `Health` at the ledger, and the rest comes from the shared state.
import * as Arr from "effect/Array"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { Config } from "../../core/Config.js"
import {
  type CleanupUnverified,
  type InvalidInput,
  type ResourceFailed,
  usage,
} from "../../core/Errors.js"
import * as Field from "../../core/Field.js"
import { Host } from "../../core/Host.js"
import * as Quota from "../../core/Quota.js"
import type { Outcome } from "../../core/Result.js"
import { LaneName } from "../../core/Settings.js"
import { iso } from "../../core/TimeText.js"
import type { Account } from "../../lanes/Lane.js"
import * as Programs from "../../lanes/Programs.js"
import * as Registry from "../../lanes/Registry.js"
import * as KnownLanes from "../../ledger/KnownLanes.js"
import * as LaneSlots from "../../runner/LaneSlots.js"
import * as Readings from "../../runner/quota/Readings.js"
import type * as Reserve from "../../runner/quota/Reserve.js"
import * as Rules from "../../runner/quota/Rules.js"
import type { Ledger } from "../../state/Ledger.js"
import type { Claimant } from "../../state/Pools.js"
import { Cooldowns, isRunningAt } from "../../state/Stores.js"
import type * as Findings from "../Findings.js"
import * as Health from "../Health.js"
import { Activity, type Failure, type Usage } from "./Activity.js"
import * as Advice from "./Advice.js"
import * as Setup from "./Setup.js"

export const Options = Schema.Struct({
  lane: Field.laneNames("Show only this lane"),
  refresh: Field.toggle("Ask each CLI what is left of its quota, which spends no prompt"),
  since: Field.positiveDuration("How far back the totals and the failures reach (24h)"),
})
export type Options = typeof Options.Type

export interface QuotaStatus {
  readonly read_at: string
  readonly windows: ReadonlyArray<{
    readonly name: string
    /** This runs from 0 to 1. */
    readonly remaining: number
    readonly resets_at: string | null
  }>
}

export interface LaneStatus
  extends Pick<Setup.Setup, "installed" | "version" | "auth_route" | "metered"> {
  readonly lane: string
  /** It is null for a name that only `exec` uses. */
  readonly kind: string | null
  readonly state: Findings.State
  readonly running: ReadonlyArray<Claimant>
  readonly waiting: ReadonlyArray<Claimant>
  readonly cooldown_until: string | null
  /** A `model` of null is the program's default one. */
  readonly model_cooldowns: ReadonlyArray<{ readonly model: string | null; readonly until: string }>
  readonly usage: Readonly<Usage>
  /** It is null when the quota is not known. */
  readonly quota: QuotaStatus | null
  /** The least that is left in the windows which limit the lane's model, if that is known. */
  readonly quota_left: number | null
}

export type Shown = Outcome<
  {
    readonly lanes: ReadonlyArray<LaneStatus>
    /** The latest failures. The newest comes first. */
    readonly recent: ReadonlyArray<Failure>
    readonly problems: ReadonlyArray<Setup.Problem>
    /** A command that gets a first answer, for as long as no lane has given one. */
    readonly first_command: string | null
  },
  { readonly from: string; readonly now: string }
>

type Services = Config | Ledger | Setup.Services | Reserve.Services

type StatusError = InvalidInput | ResourceFailed | CleanupUnverified

/** Each launch of a CLI keeps a core busy, and that only happens at the first call or on request. */
const concurrency = 4

/** Gives a problem if the lane should have a quota, and it cannot be read. */
const refresh = Effect.fnUntraced(function* ({ lane, obstacle, metered }: Setup.Setup) {
  if (!lane?.kind.quota || lane.settings.disabled || obstacle || metered) return undefined
  const read = yield* Effect.either(Readings.refresh(lane))
  if (Either.isRight(read)) return undefined
  if (read.left._tag !== "Unreadable") return yield* read.left
  const guidance = `The quota of ${lane.name} cannot be read. ${read.left.why}`
  const command = `lanekeeper preflight --lane ${lane.name} --deep`
  return { lane: lane.name, reason: "quota_unknown", guidance, command }
})

const noQuota = { quota: null, quota_left: null }

const quotaOf = Effect.fnUntraced(function* (
  account: Account,
  { lane, metered }: Setup.Setup,
  now: number,
) {
  const { reading, read_at } = (yield* Readings.known(account)) ?? {}
  if (metered || reading === undefined || read_at === undefined) return noQuota
  const current = Quota.currentWindows(reading, now)
  if (current.length === 0) return noQuota
  const limiting = lane ? Rules.windowsFor(lane, reading, lane.settings.model, now) : current
  const windows = current.map((window) => ({
    ...window,
    resets_at: window.resets_at?.toISOString() ?? null,
  }))
  return {
    quota: { read_at: read_at.toISOString(), windows },
    quota_left:
      limiting.length > 0 ? Math.min(...limiting.map(({ remaining }) => remaining)) : null,
  }
})

const sharedStateOf = Effect.fnUntraced(function* (account: Account, setup: Setup.Setup) {
  const { name } = account
  const now = yield* Clock.currentTimeMillis
  const cooldowns = yield* Cooldowns
  const isRunning = isRunningAt(now)
  const ofLane = Option.filter(yield* cooldowns.get(name), isRunning)
  const ofModels = cooldowns.models === undefined ? [] : yield* cooldowns.models.list(name)
  return {
    ...(yield* LaneSlots.list(name)),
    cooldown_until: Option.getOrNull(Option.map(ofLane, ({ until }) => until.toISOString())),
    model_cooldowns: ofModels
      .filter(isRunning)
      .map(({ model, until }) => ({ model, until: until.toISOString() })),
    ...(yield* quotaOf(account, setup, now)),
  }
})

const inspect = Effect.fnUntraced(function* (account: Account, options: Options) {
  const setup = yield* Setup.inspect(account)
  const unread = options.refresh ? yield* refresh(setup) : undefined
  return { account, setup, unread, shared: yield* sharedStateOf(account, setup) }
})

/** The built-in and configured lanes, and then the other names that are in use in the ledger. */
const chooseNames = Effect.fnUntraced(function* (
  wanted: ReadonlyArray<string>,
  inLedger: ReadonlyArray<Findings.LaneHealth>,
) {
  const { lanes } = yield* Config
  // The kind that runs any command is a lane only once it is given one.
  const isLane = (name: string) =>
    name in lanes || !(name in Programs.factsByKind) || name in Programs.byKind
  const known = (yield* Registry.knownNames).filter(isLane)
  // A name becomes a part of a path, and a ledger may hold any text.
  const others = inLedger.filter(({ provider }) => Schema.is(LaneName)(provider))
  if (wanted.length === 0) {
    const inUse = others.filter(
      ({ attempts, failing_since }) => attempts > 0 || failing_since !== null,
    )
    return Arr.union(
      known,
      inUse.map(({ provider }) => provider),
    )
  }
  const all = Arr.union(
    known,
    others.map(({ provider }) => provider),
  )
  const stray = wanted.find((name) => !all.includes(name))
  if (stray === undefined) return Arr.dedupe(wanted)
  return yield* usage(
    `There is no lane ${JSON.stringify(stray)}. The lanes are: ${all.join(", ")}.`,
  )
})

export const run = Effect.fn("Status.run")(function* (
  options: Options,
): Effect.fn.Return<Shown, StatusError, Services> {
  const config = yield* Config
  const known = KnownLanes.fromConfig(config.lanes, yield* Host)
  const wanted = Arr.ensure(options.lane ?? [])
  const window = yield* Health.windowOf({ since: options.since })
  const keys = wanted.map((name) => KnownLanes.keyOf(known, name))
  const activity = new Activity(
    window.from,
    known,
    (lane) => keys.length === 0 || keys.includes(lane),
  )
  const checked = yield* Health.check(window, [], (entries) => activity.add(entries))
  yield* Health.observeFindings(checked)
  const health = checked.data

  const accounts = yield* Effect.forEach(
    yield* chooseNames(wanted, health.lanes),
    Registry.accountOf,
  )
  const inspected = yield* Effect.forEach(accounts, (account) => inspect(account, options), {
    concurrency,
  })

  const lanes = inspected.map(({ account: { name, settings }, setup, shared }): LaneStatus => {
    const { installed, version, auth_route, metered } = setup
    const inLedger = health.lanes.find(({ provider }) => provider === name)?.state ?? "idle"
    return {
      lane: name,
      kind: settings.kind ?? (setup.lane === undefined ? null : name),
      ...{ installed, version, auth_route, metered },
      state: settings.disabled ? "disabled" : inLedger,
      ...shared,
      usage: activity.usageOf(name),
    }
  })
  const advice = yield* Advice.forLanes(inspected, health, known, wanted)
  return {
    lane: null,
    data: { lanes, recent: activity.latestFailures(), ...advice },
    evidence: { from: iso(window.from), now: iso(window.now) },
  }
})
