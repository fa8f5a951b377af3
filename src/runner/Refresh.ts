// Keeps concurrent runs from spoiling a login. A refresh token works only once, so when two
// programs refresh one login together, one of them is told that it is signed out. Codex takes no
// lock against that, and Claude Code's lock reaches only runs that can share the login's folder.

import type { FileSystem } from "@effect/platform/FileSystem"
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import * as Scope from "effect/Scope"
import type { LanekeeperError, ResourceFailed } from "../core/Errors.js"
import * as Files from "../core/Files.js"
import type { Host } from "../core/Host.js"
import type * as Reasons from "../core/Reasons.js"
import type { Access, Lane, TokenFile } from "../lanes/Lane.js"
import { LocalSlots } from "../state/Slots.js"
import * as Admission from "./Admission.js"
import * as Credentials from "./Credentials.js"

/** The programs refresh a token this long before it expires. */
const refreshAheadMillis = 5 * 60_000

/** How long a run waits for another's refresh. It then goes on, as the other may be hung. */
const lockLimit = Duration.seconds(10)

/** How long a run that was refused waits for the winner of the race to save its new token. */
const saveLimit = Duration.seconds(2)

/**
 * What a run may fail with when it loses the race. Without a login, Codex also falls back to
 * models that the account does not have.
 */
const lostRaceReasons: ReadonlyArray<Reasons.Reason> = ["auth_required", "network", "model_invalid"]

/** The stored login at one moment. */
interface Login {
  readonly text: string
  readonly holdsCredential: boolean
  /** A program that starts with this login will refresh it. */
  readonly isDue: boolean
  readonly isExpired: boolean
}

type ReadLogin = Effect.Effect<Login, never, Host | FileSystem>

/**
 * Lets one of our runs refresh at a time, and launches again if the run failed because something
 * else refreshed the login. `launch` is told whether the access token has expired.
 */
export const coordinate = Effect.fnUntraced(function* <A, E extends LanekeeperError, R>(
  lane: Lane,
  access: Access,
  launch: (needsRefresh: boolean) => Effect.Effect<A, E, R>,
): Effect.fn.Return<A, E | ResourceFailed, R | Host | FileSystem | LocalSlots> {
  const { tokenFile } = lane.kind
  const loginPath = access.source
  if (tokenFile?.expiresAt === undefined || loginPath === undefined) return yield* launch(false)

  const readLogin = Effect.zipWith(
    Credentials.readLogin(lane, access),
    Clock.currentTimeMillis,
    (text, now) => parseLogin(tokenFile, access, text ?? "", now),
  )
  const { loginAtLaunch, result } = yield* Effect.scoped(
    launchUnderLock(lane, loginPath, readLogin, launch),
  )
  if (Either.isRight(result)) return result.right
  const hasLostRace = yield* lostRace(result.left, loginAtLaunch, readLogin)
  if (!hasLostRace) return yield* result

  yield* Effect.logDebug(
    `The login of ${lane.name} was refreshed during its run, so it is launched again.`,
  )
  const renewed = yield* readLogin
  return yield* launch(renewed.isExpired)
})

const parseLogin = (tokenFile: TokenFile, access: Access, text: string, now: number): Login => {
  const holdsCredential = Option.contains(tokenFile.holdsCredential(text), true)
  const expiresAt = holdsCredential ? tokenFile.expiresAt?.(text, access) : undefined
  const millisLeft = expiresAt && Option.isSome(expiresAt) ? expiresAt.value - now : Infinity
  return {
    text,
    holdsCredential,
    isDue: millisLeft < refreshAheadMillis,
    isExpired: millisLeft <= 0,
  }
}

/** Launches once. If the login is due for a refresh, it first takes the lock. */
const launchUnderLock = Effect.fnUntraced(function* <A, E, R>(
  lane: Lane,
  loginPath: string,
  readLogin: ReadLogin,
  launch: (needsRefresh: boolean) => Effect.Effect<A, E, R>,
) {
  const isRefreshed = Effect.map(readLogin, ({ isDue }) => !isDue)
  const loginBeforeLock = yield* readLogin
  if (loginBeforeLock.isDue) yield* lockUntilRefreshed(loginPath, isRefreshed)

  const loginAtLaunch = yield* readLogin
  const launched = launch(loginAtLaunch.isExpired)
  const result = yield* Effect.either(
    loginAtLaunch.isDue ? delayInterruption(launched, isRefreshed, lane.settings.grace) : launched,
  )
  return { loginAtLaunch, result }
})

/** Waits until no other run of ours is refreshing this login, and keeps them out until it has. */
const lockUntilRefreshed = Effect.fnUntraced(function* <R>(
  loginPath: string,
  isRefreshed: Effect.Effect<boolean, never, R>,
) {
  const slots = yield* LocalSlots
  const realPath = yield* Files.realPathOf(loginPath)
  const pool = `login-${Files.sha256(realPath).slice(0, 16)}`
  const launchScope = yield* Effect.scope
  const lockScope = yield* Scope.fork(launchScope, ExecutionStrategy.sequential)

  const mayStart = Effect.if(isRefreshed, {
    onTrue: () => Effect.succeed(true),
    onFalse: () => Scope.extend(slots.take(pool, 1), lockScope),
  })
  yield* pollUntil(mayStart, lockLimit)

  const unlock = Effect.uninterruptible(Scope.close(lockScope, Exit.void))
  yield* pollUntil(isRefreshed, Duration.infinity).pipe(Effect.zipRight(unlock), Effect.forkScoped)
})

/**
 * The server may have spent the old token already, so an interruption gives the program `grace`
 * to save the new one.
 */
const delayInterruption = Effect.fnUntraced(function* <A, E, R, R2>(
  launched: Effect.Effect<A, E, R>,
  isRefreshed: Effect.Effect<boolean, never, R2>,
  grace: Duration.Duration,
) {
  const fiber = yield* Effect.forkScoped(launched)
  return yield* Effect.onInterrupt(Fiber.join(fiber), () => pollUntil(isRefreshed, grace))
})

/** Says whether a launch failed because something else renewed the login during it. */
const lostRace = Effect.fnUntraced(function* (
  { reason }: LanekeeperError,
  loginAtLaunch: Login,
  readLogin: ReadLogin,
) {
  if (!lostRaceReasons.includes(reason)) return false
  const isRenewed = Effect.map(
    readLogin,
    ({ text, holdsCredential }) => holdsCredential && text !== loginAtLaunch.text,
  )
  if (loginAtLaunch.isDue && reason === "auth_required") {
    // Unless the user has signed out, the winner may still be saving its new token.
    const { holdsCredential } = yield* readLogin
    if (holdsCredential) return yield* pollUntil(isRenewed, saveLimit)
  }
  return yield* isRenewed
})

const pollUntil = <E, R>(isDone: Effect.Effect<boolean, E, R>, limit: Duration.Duration) =>
  Admission.pollUntil(isDone, { every: "50 millis", limit })
