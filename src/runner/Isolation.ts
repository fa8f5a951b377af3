import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { IsolationViolated } from "../core/Errors.js"
import type { Launch } from "../core/Launch.js"
import type { Access, Lane } from "../lanes/Lane.js"
import type { GuardedRun } from "../process/Guardian.js"
import * as Guidance from "./Guidance.js"
import * as Recording from "./Recording.js"
import { siteOf } from "./Site.js"

/** What the program has said of itself, as far as its home depends on that. */
export interface Description {
  /** Its models, without their tools. */
  readonly catalog?: string | undefined
  readonly features?: string | undefined
}

/** Builds the lane's tool-less home in the cell, checks it on disk, and only then starts the program. */
export const launch = Effect.fn("Isolation.launch")(function* (
  guarded: GuardedRun,
  lane: Lane,
  access: Access,
  command: Omit<Launch, "env" | "cwd">,
  { catalog, features }: Description = {},
) {
  const { entries, inspect, env, cwd } = lane.kind.home(
    yield* siteOf(lane),
    access,
    guarded.folder,
    catalog,
    features,
  )
  yield* guarded.writeEntries(entries)
  const flaw = inspect(yield* guarded.listEntries)
  if (Option.isSome(flaw)) {
    const breach = new IsolationViolated({
      reason: "deny_profile_invalid",
      guidance: `${lane.name} was not started, because its deny profile is not whole: ${flaw.value}. Find what else writes in TMPDIR.`,
      command: Guidance.probeCommand(lane),
    })
    yield* Recording.noteBreach(breach)
    return yield* breach
  }
  return yield* guarded.launch({ ...command, env, cwd })
})
