// A refresh token works only once, so of two programs that refresh one login together, one is told that it is signed
// out. Codex takes no lock against that, and Claude Code's reaches only runs that can share the login's folder.
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import * as Schedule from "effect/Schedule"
import * as Scope from "effect/Scope"
import type { LanekeeperError } from "../core/Errors.js"
import * as Files from "../core/Files.js"
import type { Access, Lane } from "../lanes/Lane.js"
import { LocalSlots } from "../state/Slots.js"
import * as SignIn from "./SignIn.js"

/** The programs refresh a token this long before it expires. */
const earlyMillis = 5 * 60_000

/** How long a run waits for another's refresh. It then goes on, since that run may be offline or hung. */
const turnLimit = Duration.seconds(10)

/** How long a run that was refused waits for the winner to save its new token. */
const saveLimit = Duration.seconds(2)

/** What a run fails with when it loses the race. Without a login, Codex also falls back to models that are not its. */
const lostRace: ReadonlyArray<string> = ["auth_required", "network", "model_invalid"]

const pollUntil = <E, R>(isDone: Effect.Effect<boolean, E, R>, limit: Duration.Duration) => {
  const polls = Schedule.passthrough<unknown, boolean, never>(
    Schedule.upTo(Schedule.spaced("50 millis"), limit),
  )
  return Effect.repeat(
    isDone,
    Schedule.untilInput(polls, (done) => done),
  )
}

/** Waits until no other run of ours is refreshing this login, and holds them off until this one has. */
const takeTurn = Effect.fnUntraced(function* <R>(
  path: string,
  isRefreshed: Effect.Effect<boolean, never, R>,
) {
  const slots = yield* LocalSlots
  const pool = `login-${Files.sha256(yield* Files.realPathOf(path)).slice(0, 16)}`
  const turn = yield* Effect.flatMap(Effect.scope, (scope) =>
    Scope.fork(scope, { _tag: "Sequential" }),
  )
  const mayStart = Effect.if(isRefreshed, {
    onTrue: () => Effect.succeed(true),
    onFalse: () => Scope.extend(slots.take(pool, 1), turn),
  })
  yield* pollUntil(mayStart, turnLimit)
  const release = Effect.zipRight(
    pollUntil(isRefreshed, Duration.infinity),
    Effect.uninterruptible(Scope.close(turn, Exit.void)),
  )
  yield* Effect.forkScoped(release)
})

/** The server may have spent the old token already, so an interruption gives the program `grace` to save the new one. */
const outlastingRefresh = Effect.fnUntraced(function* <A, E, R, R2>(
  launched: Effect.Effect<A, E, R>,
  isRefreshed: Effect.Effect<boolean, never, R2>,
  grace: Duration.Duration,
) {
  const run = yield* Effect.forkScoped(launched)
  return yield* Effect.onInterrupt(Fiber.join(run), () => pollUntil(isRefreshed, grace))
})

/**
 * Lets one of our runs refresh at a time, and launches again if someone else's refresh is why this run failed.
 * `launch` is told whether the access token has expired.
 */
export const around = Effect.fnUntraced(function* <A, E extends LanekeeperError, R>(
  lane: Lane,
  access: Access,
  launch: (needsRefresh: boolean) => Effect.Effect<A, E, R>,
) {
  const { tokenFile } = lane.kind
  const expiresAt = tokenFile?.expiresAt
  const { source } = access
  if (tokenFile === undefined || expiresAt === undefined || source === undefined)
    return yield* launch(false)

  const look = Effect.zipWith(
    SignIn.readLogin(lane, access),
    Clock.currentTimeMillis,
    (text = "", now) => {
      const holdsCredential = Option.contains(tokenFile.holdsCredential(text), true)
      const left = holdsCredential
        ? Option.getOrElse(expiresAt(text), () => Infinity) - now
        : Infinity
      return { text, holdsCredential, isDue: left < earlyMillis, isExpired: left <= 0 }
    },
  )
  const first = yield* look
  const [atLaunch, result] = yield* Effect.gen(function* () {
    const isRefreshed = Effect.map(look, ({ isDue }) => !isDue)
    if (first.isDue) yield* takeTurn(source, isRefreshed)
    const login = yield* look
    const launched = launch(login.isExpired)
    const run = login.isDue
      ? outlastingRefresh(launched, isRefreshed, lane.settings.grace)
      : launched
    return [login, yield* Effect.either(run)] as const
  }).pipe(Effect.scoped)
  if (Either.isRight(result) || !lostRace.includes(result.left.reason)) return yield* result

  const isRenewed = Effect.map(
    look,
    ({ text, holdsCredential }) => holdsCredential && text !== atLaunch.text,
  )
  const mayBeSaving =
    atLaunch.isDue && result.left.reason === "auth_required" && (yield* look).holdsCredential
  if (!(yield* mayBeSaving ? pollUntil(isRenewed, saveLimit) : isRenewed)) return yield* result
  yield* Effect.logDebug(
    `The login of ${lane.name} was refreshed during its run, so it is launched again.`,
  )
  return yield* launch((yield* look).isExpired)
})
