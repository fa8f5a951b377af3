// Starts a lane's program in a throwaway home that takes away its tools. Every start of a lane's
// program goes through here, even the one that only asks for its version.
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import { IsolationViolated, type LaneUnavailable, type ResourceFailed } from "../core/Errors.js"
import { Host } from "../core/Host.js"
import type { ProcessSpec } from "../core/ProcessSpec.js"
import type { Access, Account, Lane, Shaping, Site } from "../lanes/Lane.js"
import type { Child, GuardedRun } from "../process/Guardian.js"
import * as Guidance from "./Guidance.js"
import * as Recording from "./Recording.js"

/** What a program has listed about itself, as far as its home depends on that. */
export interface Capabilities {
  /** Its models, without their tools. */
  readonly catalog?: string | undefined
  readonly features?: string | undefined
}

export type StartError = IsolationViolated | LaneUnavailable | ResourceFailed

/** All that a lane's pure functions may know: this machine, and the lane's own settings. */
export const siteOf = (lane: Account): Effect.Effect<Site, never, Host> =>
  Effect.map(Host, (host) => ({ host, settings: lane.settings }))

/** Writes the home into the run's folder, checks it on disk, and only then starts the program. */
export const start = Effect.fn("Isolation.start")(function* (
  guarded: GuardedRun,
  lane: Lane,
  access: Access,
  command: Omit<ProcessSpec, "env" | "cwd"> & { readonly env?: Access["env"] | undefined },
  { catalog, features }: Capabilities = {},
  asked?: Shaping,
): Effect.fn.Return<Child, StartError, Host> {
  const site = yield* siteOf(lane)
  const home = lane.kind.home(site, access, guarded.folder, catalog, features, asked)
  yield* guarded.writeEntries(home.entries)

  const entriesOnDisk = yield* guarded.listEntries
  const flaw = home.inspect(entriesOnDisk)
  if (Option.isSome(flaw)) {
    const breach = new IsolationViolated({
      reason: "deny_profile_invalid",
      guidance: `${lane.name} was not started, because its deny profile is not whole: ${flaw.value}. Find what else writes in TMPDIR.`,
      command: Guidance.probeCommand(lane),
    })
    yield* Recording.noteBreach(breach)
    return yield* breach
  }
  const env = Record.filter({ ...home.env, ...command.env }, Predicate.isString)
  return yield* guarded.startMerged({ ...command, env, cwd: home.cwd })
})
