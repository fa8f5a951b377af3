// Chooses what `status` tells a person to do: one next command for each problem.
import * as Effect from "effect/Effect"
import { Config } from "../../core/Config.js"
import type { Account } from "../../lanes/Lane.js"
import * as Causes from "../../ledger/Causes.js"
import * as KnownLanes from "../../ledger/KnownLanes.js"
import * as RepairSteps from "../../ledger/RepairSteps.js"
import type * as Readings from "../../runner/quota/Readings.js"
import * as Reserve from "../../runner/quota/Reserve.js"
import type { Finding } from "../Findings.js"
import type { Checked } from "../Health.js"
import * as Setup from "./Setup.js"

export interface Inspected {
  readonly account: Account
  readonly setup: Setup.Setup
  /** Why its quota could not be read. */
  readonly unread: Setup.Problem | undefined
  readonly shared: { readonly cooldown_until: string | null }
}

const fromFinding = (
  known: KnownLanes.KnownLanes,
  { id, provider, title }: Finding,
): Setup.Problem => {
  const proof = RepairSteps.proofCommand(KnownLanes.get(known, provider), Causes.fromReason(id))
  const guidance = `${title}. \`lanekeeper health\` has the steps of the repair.${proof ? " Then check it with this command." : ""}`
  return { lane: provider, reason: id, guidance, command: proof ?? null }
}

const cooling = (lane: string): Setup.Problem => ({
  lane,
  reason: "quota",
  guidance: `${lane} has spent its quota, and waits for the reset. If that has come early, lift the cooldown.`,
  command: `lanekeeper reset --lane ${lane}`,
})

/** A lane that the configuration does not use needs no `init`, which would replace that file. */
const withRetirement = (problem: Setup.Problem, isInUse: boolean): Setup.Problem => {
  const { lane } = problem
  const why = isInUse ? problem.guidance : `A command asked for ${lane}, which is not installed.`
  const guidance = `${why} If you do not use it, set lanes.${lane}.disabled to true.`
  return { ...problem, guidance, command: isInUse ? problem.command : null }
}

/** These findings count failures, and an obstacle that is there now is their likely cause. */
const streaks = ["lane_outage_unrepaired", "lane_failing"]

const problemsOf = Effect.fnUntraced(function* (
  { account: { name, settings }, setup, unread, shared }: Inspected,
  findings: ReadonlyArray<Setup.Problem>,
  isInUse: boolean,
) {
  if (settings.disabled) return []
  const { lane, installed, obstacle, warning } = setup
  if (installed === false && obstacle !== undefined) {
    if (findings.length > 0) return [withRetirement(obstacle, isInUse)]
    // Nobody needs every CLI.
    return isInUse ? [obstacle] : []
  }
  const refusal = lane && (yield* Reserve.findRefusal(lane, settings.model))
  const present = [obstacle, refusal && Setup.problemOf(name, refusal)]
  const explained = [...present.map((problem) => problem?.reason), ...(obstacle ? streaks : [])]
  const past = findings.filter(({ reason }) => !explained.includes(reason))
  const cooldown = shared.cooldown_until === null ? undefined : cooling(name)
  return [...present, ...past, cooldown, warning, unread].filter((problem) => problem !== undefined)
})

/** These problems keep no run from starting. */
const harmless = ["key_outranks_login", "quota_unknown"]

export const forLanes = Effect.fnUntraced(function* (
  lanes: ReadonlyArray<Inspected>,
  health: Checked["data"],
  known: KnownLanes.KnownLanes,
  named: ReadonlyArray<string>,
): Effect.fn.Return<
  { readonly problems: ReadonlyArray<Setup.Problem>; readonly first_command: string | null },
  never,
  Config | Readings.Services
> {
  const config = yield* Config
  const inUse = [...named, ...config.default_lanes, ...Object.keys(config.lanes)]
  const urgent = health.findings.filter(({ severity }) => severity !== "low")
  const findings = urgent.map((finding) => fromFinding(known, finding))
  const problems = yield* Effect.forEach(lanes, (inspected) => {
    const { name } = inspected.account
    return problemsOf(
      inspected,
      findings.filter(({ lane }) => lane === name),
      inUse.includes(name),
    )
  })

  const hasAnswered = health.lanes.some(({ last_success }) => last_success !== null)
  const isStopped = ({ reason }: Setup.Problem) => !harmless.includes(reason)
  const ready = lanes.filter(
    ({ account, setup }, at) =>
      setup.installed && !account.settings.disabled && !problems[at]?.some(isStopped),
  )
  const first = ready.find(({ setup }) => !setup.metered) ?? ready[0]
  const firstCommand = first && `lanekeeper run "Name three rivers." --lane ${first.account.name}`
  return { problems: problems.flat(), first_command: hasAnswered ? null : (firstCommand ?? null) }
})
