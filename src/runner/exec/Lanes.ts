// The lanes of an `exec`. Any name is one, so a mistake in a name or a binary is only a warning.
import * as Path from "node:path"
import type { FileSystem } from "@effect/platform/FileSystem"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import type { Config } from "../../core/Config.js"
import type {
  AuthRequired,
  InvalidInput,
  LanekeeperError,
  LaneUnavailable,
} from "../../core/Errors.js"
import { Host } from "../../core/Host.js"
import type { Account, Lane } from "../../lanes/Lane.js"
import * as Programs from "../../lanes/Programs.js"
import * as Registry from "../../lanes/Registry.js"
import { type KnownBinaries, Pins } from "../../state/Stores.js"
import * as Admission from "../Admission.js"
import * as LaneAccount from "../LaneAccount.js"
import * as Reserve from "../quota/Reserve.js"
import * as Recording from "../Recording.js"
import * as SignOuts from "../SignOuts.js"
import * as Version from "../Version.js"
import * as AgentCommand from "./AgentCommand.js"

/** Whether one letter added, dropped or changed, or two swapped, makes the names equal. */
export const areClose = (first: string, second: string): boolean => {
  const [a = "", b = ""] = [first, second].map((name) => name.toLowerCase())
  const at = Array.from(a).findIndex((letter, index) => letter !== b[index])
  const [restOfA, restOfB] = at < 0 ? ["", b.slice(a.length)] : [a.slice(at), b.slice(at)]
  const swapped = `${restOfA.charAt(1)}${restOfA.charAt(0)}${restOfA.slice(2)}`
  return (
    [restOfA.slice(1), swapped].includes(restOfB) ||
    [restOfA, restOfA.slice(1)].includes(restOfB.slice(1))
  )
}

export const warnIfMistyped = Effect.fnUntraced(function* (
  name: string,
): Effect.fn.Return<void, never, Config | Registry.CustomKinds> {
  const known = yield* Registry.knownNames
  const close = known.includes(name) ? undefined : known.find((other) => areClose(name, other))
  if (close === undefined) return
  yield* Effect.logWarning(
    `There is no lane ${name}, so it has slots and a cooldown of its own, and no account. Did you mean ${close}?`,
  )
})

/** A lane of another CLI has no account for this command, and its cooldown says nothing of it. */
const withoutOtherKinds = Effect.fnUntraced(function* (
  accounts: Arr.NonEmptyReadonlyArray<Account>,
  command: ReadonlyArray<string>,
) {
  const { cli } = AgentCommand.describe(command, yield* Registry.accountOf(Recording.noLane))
  const [fitting, others] = Arr.partition(accounts, (account) => {
    const own = Programs.forLane(account)
    return cli !== undefined && own !== undefined && own !== cli
  })
  if (others.length === 0) return accounts
  const problem = `The command starts ${cli?.program}, which is not the CLI of ${others.map(({ name }) => name).join(" or ")}`
  const canPassOver = Arr.isNonEmptyArray(fitting)
  yield* Effect.logWarning(canPassOver ? `${problem}, so that is passed over.` : `${problem}.`)
  return canPassOver ? fitting : accounts
})

/** The lanes of these names that are not disabled, and that suit the command. */
export const choose = Effect.fnUntraced(function* (
  names: Arr.NonEmptyReadonlyArray<string>,
  command: ReadonlyArray<string>,
): Effect.fn.Return<
  Arr.NonEmptyReadonlyArray<Account>,
  InvalidInput,
  Config | Registry.CustomKinds
> {
  yield* Effect.forEach(names, warnIfMistyped)
  const accounts = yield* Effect.forEach(Arr.dedupe(names), Registry.accountOf)
  const enabled = accounts.filter(({ settings }) => !settings.disabled)
  if (!Arr.isNonEmptyArray(enabled)) return yield* Registry.allDisabled(names)
  return yield* withoutOtherKinds(enabled, command)
})

/** Finds the lane's account. Its kind is loaded only if it names one. */
export const prepareAccount = Effect.fnUntraced(function* (
  account: Account,
): Effect.fn.Return<
  LaneAccount.Prepared,
  AuthRequired | LaneUnavailable | InvalidInput,
  Host | FileSystem | Registry.CustomKinds
> {
  if (!LaneAccount.isNamedBy(account)) return LaneAccount.none
  const lane = yield* Registry.withKind(account)
  return yield* Option.match(lane, {
    onNone: () => LaneAccount.cannotApply(account),
    onSome: LaneAccount.prepare,
  })
})

/** `program` is the CLI as the command names it. For a script, the lane's own binary is checked. */
export const warnIfNotPinned: (
  account: Account,
  program: string | undefined,
) => Effect.Effect<void, never, Host | FileSystem | Registry.CustomKinds | Pins | KnownBinaries> =
  Effect.fnUntraced(function* (account: Account, program: string | undefined) {
    const pins = yield* Pins
    const { cwd } = yield* Host
    const pin = yield* Effect.flatten(pins.get(account.name))
    const lane: Lane = yield* Effect.flatten(Registry.withKind(account))
    const bin = program?.includes("/") ? Path.resolve(cwd, program) : program
    const asRun = bin === undefined ? lane : { ...lane, settings: { ...lane.settings, bin } }
    yield* Effect.catchTag(Version.checkHash(asRun, pin), "VersionDrift", (drift) =>
      Effect.logWarning(`${drift.guidance}\n  ${drift.command}`),
    )
  }, Effect.ignore)

/** Checks the cooldown, holds a slot for the scope, and checks the quota of a lane that watches it. */
export const admit = Effect.fnUntraced(function* (
  account: Account,
  model: string | undefined,
): Effect.fn.Return<
  void,
  Reserve.Refused | InvalidInput,
  Reserve.Services | Registry.CustomKinds | Scope.Scope
> {
  const lane = Reserve.isWatched(account) ? yield* Registry.withKind(account) : Option.none()
  if (Option.isSome(lane)) return yield* Reserve.admit(lane.value, model)
  if (account.settings.reserve !== undefined) {
    yield* Effect.logWarning(
      `${account.name} has no kind that tells its quota, so its reserve may be spent.`,
    )
  }
  yield* Admission.checkCooldown(account, model)
  yield* Admission.takeSlot(account, { model })
})

/** Keeps a preflight from trusting the token with which the command was signed out. */
export const noteSignOut = (
  account: Account,
  error: LanekeeperError,
): Effect.Effect<void, never, SignOuts.Services | Registry.CustomKinds> =>
  error._tag === "AuthRequired"
    ? Registry.withKind(account).pipe(
        Effect.flatten,
        Effect.flatMap((lane) => SignOuts.note(lane, error)),
        Effect.ignore,
      )
    : Effect.void
