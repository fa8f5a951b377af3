// Gives a lane's account to a program that works with tools, and so keeps the user's environment.
// The account is the one that `run` would use. A lane that names none leaves the choice to the
// program, as the user's own terminal does.
import * as Path from "node:path"
import type { FileSystem } from "@effect/platform/FileSystem"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import type * as Scope from "effect/Scope"
import type { AuthRequired, LaneUnavailable, ResourceFailed } from "../core/Errors.js"
import { Host } from "../core/Host.js"
import * as OuterLane from "../core/OuterLane.js"
import * as Places from "../core/Places.js"
import type { Access, Account, Lane, Refusal } from "../lanes/Lane.js"
import * as Programs from "../lanes/Programs.js"
import type * as Variables from "../lanes/Variables.js"
import type { AccountSetup, Overlay as OverlaySpec } from "../lanes/WithTools.js"
import type { GuardedRun } from "../process/Guardian.js"
import type { StateFolder } from "../state/StateFolder.js"
import * as Credentials from "./Credentials.js"
import * as Guidance from "./Guidance.js"
import * as Isolation from "./Isolation.js"
import * as LastingOverlay from "./LastingOverlay.js"
import * as Overlay from "./Overlay.js"

/** An account that has been found, and can be given to a program. */
export interface Prepared extends AccountSetup {
  /** It is absent if the lane names no account. */
  readonly access?: Access | undefined
}

type Services = Host | FileSystem | StateFolder | Scope.Scope

export const none: Prepared = { env: {} }

/** Whether the lane's settings choose a credential, a kind of credential or a server. */
export const isNamedBy = (account: Account): boolean => {
  const { settings } = account
  if (settings.token_file !== undefined || settings.base_url !== undefined) return true
  const cli = Programs.forLane(account)
  if (cli === undefined) return false
  if (settings.billing !== undefined) return true
  // A lane never takes its login from another HOME.
  const folders = cli.relocation.variable === "HOME" ? [] : [cli.relocation.variable]
  const variables = [...cli.keys, ...(cli.cloudSwitches ?? []), ...folders]
  return (
    variables.some((variable) => variable in settings.env) ||
    cli.keys.some((key) => settings.pass_env.includes(key))
  )
}

/** The error of a lane whose kind does not say how its program takes an account. */
export const cannotApply = (account: Account): AuthRequired | LaneUnavailable =>
  Guidance.refused(account, {
    reason: "sign_in_unsupported",
    guidance: `Its token_file or base_url cannot be given to a program with tools. Set lanes.${account.name}.kind to a built-in kind, or give the program its account in the lane's env.`,
  })

/** Without the file, the program would go on with whichever other sign-in it finds. */
const missingLogin = ({ settings }: Lane, access: Access): Refusal | undefined => {
  const { token_file } = settings
  const isUsed = access.source === token_file || ["environment", "keychain"].includes(access.store)
  if (token_file === undefined || isUsed) return undefined
  const guidance = `There is no login at ${token_file}. Run this in your own terminal.`
  return { reason: "auth_required", guidance, command: access.signIn.command }
}

/** Finds the account that the lane names. It fails if a program could not be held to it. */
export const prepare = Effect.fn("LaneAccount.prepare")(function* (
  lane: Lane,
): Effect.fn.Return<Prepared, AuthRequired | LaneUnavailable, Host | FileSystem> {
  if (!isNamedBy(lane)) return none
  const { withTools } = lane.kind
  if (withTools === undefined) return yield* cannotApply(lane)

  const site = yield* Isolation.siteOf(lane)
  const { access, found } = yield* Credentials.find(lane, withTools.filesToRead?.(site))
  const missing = missingLogin(lane, access)
  const setup = missing ? Either.left(missing) : withTools.account(site, access, found)
  return yield* Either.mapBoth(setup, {
    onLeft: (refusal) => Guidance.refused(lane, refusal),
    onRight: (chosen) => ({ ...chosen, access }),
  })
})

/**
 * No shell has read the lane's `env`, so a `~` in the folder of its login is expanded here. Its PATH
 * may be a narrow one for tool-less runs, so the caller's follows it.
 */
const laneVariables = (account: Account, host: Host["Type"]): Variables.Env => {
  const variable = Programs.forLane(account)?.relocation.variable
  return Record.map(account.settings.env, (value, key) => {
    if (key === "PATH") return [value, host.env.PATH].filter(Boolean).join(Path.delimiter)
    return key === variable && value !== "" ? Places.expand(host, value) : value
  })
}

/**
 * The whole environment of the program. `overrides` outrank the lane's `env`, but not its account.
 * The scope must close after the program has ended, and before the run is closed.
 */
export const environment = Effect.fnUntraced(function* (
  guarded: GuardedRun,
  account: Account,
  { env, overlay, access }: Prepared,
  overrides: Access["env"] = {},
): Effect.fn.Return<Variables.Env, ResourceFailed, Services> {
  const host = yield* Host
  const own = laneVariables(account, host)
  const fields = Object.values(access?.credentialFields ?? {}).find(Predicate.isNotUndefined)
  const build = ({
    base,
    lasting,
    ...rest
  }: OverlaySpec): Effect.Effect<string, ResourceFailed, Services> =>
    base !== undefined && lasting !== undefined
      ? LastingOverlay.make(account.name, { ...rest, base, lasting }, fields)
      : Overlay.make(guarded, { ...rest, base }, fields)
  const moved = overlay && { [overlay.variable]: yield* build(overlay) }
  // A lane that has no CLI has no account of its own, so its command stays on the outer lane's.
  const outer = Programs.forLane(account) ? {} : host.outerLane
  const ofLane = OuterLane.mark(host.env, { ...outer, ...own, ...env, ...moved })
  return Record.filter(
    { ...host.env, ...ofLane, ...overrides, ...env, ...moved },
    Predicate.isString,
  )
})
