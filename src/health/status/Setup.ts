// Looks at a lane as it is set up on this machine: its program and its sign-in. It sends no prompt,
// and launches the program only to ask a version that is not cached.
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import type { CleanupUnverified, LanekeeperError } from "../../core/Errors.js"
import type { Access, Account, Lane } from "../../lanes/Lane.js"
import * as Registry from "../../lanes/Registry.js"
import * as Binary from "../../runner/Binary.js"
import * as Credentials from "../../runner/Credentials.js"
import * as SignOuts from "../../runner/SignOuts.js"
import * as Version from "../../runner/Version.js"

/** Something that a person should act on. */
export interface Problem {
  readonly lane: string
  readonly reason: string
  readonly guidance: string
  readonly command: string | null
}

export interface Setup {
  /** It is absent for a name that only `exec` uses, and for a lane whose settings are wrong. */
  readonly lane: Lane | undefined
  readonly installed: boolean | null
  readonly version: string | null
  /** The variable, the file or the store of the sign-in, `none`, or null if that is not known. */
  readonly auth_route: string | null
  readonly metered: boolean | null
  /** What keeps a run from starting. */
  readonly obstacle: Problem | undefined
  /** What lets it start, and may cost money. */
  readonly warning: Problem | undefined
}

export type Services = Version.Services | SignOuts.Services | Registry.CustomKinds

export const problemOf = (
  lane: string,
  { reason, guidance, command }: LanekeeperError,
): Problem => ({
  lane,
  reason,
  guidance,
  command,
})

const unknown: Setup = {
  lane: undefined,
  installed: null,
  version: null,
  auth_route: null,
  metered: null,
  obstacle: undefined,
  warning: undefined,
}

/** A lane that names its key was meant to use it. */
const findStrayKey = Effect.fnUntraced(function* (
  lane: Lane,
  { auth_route }: Credentials.Evidence,
) {
  const held: Lane = { ...lane, settings: { ...lane.settings, billing: "subscription" } }
  const without = yield* Effect.option(Credentials.find(held))
  const hasLogin = Option.exists(without, ({ access }) => access.store !== "none")
  if (!hasLogin || lane.settings.base_url !== undefined) return undefined
  const guidance = `${auth_route} outranks the stored login of ${lane.name}, so its runs are paid for by use. Remove that key, or set lanes.${lane.name}.billing to "subscription".`
  return { lane: lane.name, reason: "key_outranks_login", guidance, command: null }
})

const findSignOut = Effect.fnUntraced(function* (lane: Lane, { store, signIn }: Access) {
  const isEmpty = Effect.map(Credentials.readTokenFile(lane), (text) =>
    Option.contains(lane.kind.tokenFile?.holdsCredential(text ?? "") ?? Option.none(), false),
  )
  const isSignedOut =
    store === "none"
      ? lane.kind.tokenFile !== undefined && lane.settings.base_url === undefined
      : store === "token_file" && ((yield* isEmpty) || (yield* SignOuts.isRefused(lane)))
  if (!isSignedOut) return undefined
  const guidance = `${lane.name} is signed out. ${signIn.advice}`
  return { lane: lane.name, reason: "auth_required", guidance, command: signIn.command ?? null }
})

const inspectSignIn = Effect.fnUntraced(function* (lane: Lane) {
  const found = yield* Effect.either(Credentials.find(lane))
  if (Either.isLeft(found)) {
    const { reason, evidence } = found.left
    const auth_route = typeof evidence.auth_route === "string" ? evidence.auth_route : null
    const metered = reason === "metered_billing" || null
    return { auth_route, metered, obstacle: problemOf(lane.name, found.left), warning: undefined }
  }
  const { access } = found.right
  const evidence = Credentials.evidenceOf(access)
  const metered = (yield* Credentials.isMetered(lane, access)) ?? null
  return {
    auth_route: evidence.auth_route,
    metered,
    obstacle: yield* findSignOut(lane, access),
    warning: metered ? yield* findStrayKey(lane, evidence) : undefined,
  }
})

const inspectLane = Effect.fnUntraced(function* (
  lane: Lane,
): Effect.fn.Return<Setup, CleanupUnverified, Services> {
  const located = yield* Effect.either(Binary.locate(lane))
  const installed = Either.isRight(located)
  // The program of a retired lane is not run, even for its version.
  if (lane.settings.disabled) return { ...unknown, lane, installed }
  if (Either.isLeft(located))
    return { ...unknown, lane, installed, obstacle: problemOf(lane.name, located.left) }

  const signIn = yield* inspectSignIn(lane)
  const approved = yield* Effect.either(Version.approve(lane))
  if (Either.isRight(approved)) {
    return {
      lane,
      installed,
      version: lane.kind.version ? approved.right.version : null,
      ...signIn,
    }
  }
  const error = approved.left
  if (error._tag === "CleanupUnverified") return yield* error
  const version = typeof error.evidence.version === "string" ? error.evidence.version : null
  return { lane, installed, version, ...signIn, obstacle: problemOf(lane.name, error) }
})

export const inspect = (account: Account): Effect.Effect<Setup, CleanupUnverified, Services> =>
  Effect.matchEffect(Registry.withKind(account), {
    onFailure: (error) => Effect.succeed({ ...unknown, obstacle: problemOf(account.name, error) }),
    onSuccess: Option.match({ onNone: () => Effect.succeed(unknown), onSome: inspectLane }),
  })
