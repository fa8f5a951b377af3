// One step of a repair, and the steps that many repairs share.
import * as Sh from "../core/Sh.js"
import type { KnownLane } from "./KnownLanes.js"
import { safeLine, safeName } from "./Untrusted.js"

export interface Step {
  readonly instruction: string
  readonly commands: ReadonlyArray<string>
}

export type StepsFor = (lane: KnownLane) => ReadonlyArray<Step>

export const step = (instruction: string, ...commands: ReadonlyArray<string>): Step => ({
  instruction,
  commands,
})

// These names may come from a ledger, and a reader will paste them into a shell.
export const nameOf = (lane: KnownLane): string => Sh.word(safeName(lane.name))
export const programOf = (lane: KnownLane): string => Sh.word(safeName(lane.program))

export const install = ({ cli }: KnownLane, instruction: string): Step =>
  cli?.install ? step(`${instruction}:`, cli.install) : step(`${instruction}.`)

export const checkPath = (lane: KnownLane): Step =>
  step(
    `Check that the failing job can start it. PATH is short under cron: extend it, or set lanes.${nameOf(lane)}.bin.`,
    `${programOf(lane)} --version`,
  )

export const signIn = (lane: KnownLane): Step => {
  if (lane.cli === undefined) {
    return step(`Sign in to ${nameOf(lane)} again, or replace its API key.`)
  }
  if (lane.signIn === undefined) {
    return step(`Replace the key or the cloud credentials that lanes.${nameOf(lane)} names.`)
  }
  return step(
    "Sign in, in your own terminal. If the lane uses an API key, replace the key instead.",
    safeLine(lane.signIn),
  )
}
