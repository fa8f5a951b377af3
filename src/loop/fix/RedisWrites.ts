// Everything that we write to the loops' Redis. A change of several keys is a Lua script, which
// Redis runs atomically, so neither the worker nor another lanekeeper can come between its steps.
import { randomUUID } from "node:crypto"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type { Scope } from "effect/Scope"
import type { ResourceFailed } from "../../core/Errors.js"
import {
  type Claim,
  type FixAttempts,
  keys,
  LoopRedis,
  type StoredLoop,
} from "../observe/LoopRedis.js"

type Write<A> = Effect.Effect<A, ResourceFailed, LoopRedis>

const runScript = <A, I>(
  lua: string,
  reply: Schema.Schema<A, I>,
  scriptKeys: ReadonlyArray<string>,
  args: ReadonlyArray<string | number>,
): Write<A> => Effect.flatMap(LoopRedis, (redis) => redis.script(lua, reply)(scriptKeys, args))

type ClaimValue = Pick<Claim, "story" | "token" | "ttl">

const claimKeys = (id: string, claims: ReadonlyArray<ClaimValue>) =>
  claims.map(({ story }) => keys.claim(id, story))

const claimArgs = (claims: ReadonlyArray<ClaimValue>) =>
  claims.flatMap(({ token, ttl }) => [token, ttl])

export interface Lock {
  readonly id: string
  readonly token: string
}

const tryLock = Effect.fnUntraced(function* (id: string, lifetimeMillis: number) {
  const redis = yield* LoopRedis
  const token = randomUUID()
  const reply = yield* redis.use((client) =>
    client.set(keys.lock(id), token, "PX", lifetimeMillis, "NX"),
  )
  return reply === null ? Option.none() : Option.some<Lock>({ id, token })
})

// KEYS is the lock, and ARGV is its token.
const unlockScript = `if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end`

const unlock = ({ id, token }: Lock) =>
  Effect.ignore(runScript(unlockScript, Schema.Null, [keys.lock(id)], [token]))

/**
 * Takes a lock, or gives `None` if another process holds it. The lock is released with the scope,
 * and it expires if its holder dies.
 */
export const acquireLock = (
  id: string,
  lifetimeMillis: number,
): Effect.Effect<Option.Option<Lock>, ResourceFailed, LoopRedis | Scope> =>
  Effect.acquireRelease(tryLock(id, lifetimeMillis), Effect.transposeMapOption(unlock))

export interface NewAttempt extends FixAttempts {
  /** What the attempts are counted for: a story, or the worker's address. */
  readonly subject: string
  /** How long Redis keeps the count. */
  readonly retentionMillis: number
  /** The claims to delete, as they were observed. */
  readonly claims?: ReadonlyArray<Claim>
  /** The stories that must still have no claim. */
  readonly unclaimedStories?: ReadonlyArray<string>
}

// KEYS are the lock, the fixes and then the claims. ARGV are the lock's token, the subject, its new
// count, the count's lifetime, and then each claim's expected token and PTTL.
const beginScript = `
  if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
  for i = 3, #KEYS do
    local token = redis.pcall('GET', KEYS[i])
    if token then
      if token ~= ARGV[2 * i - 1] then return 0 end
      if redis.call('PTTL', KEYS[i]) > tonumber(ARGV[2 * i]) then return 0 end
    end
  end
  redis.call('HSET', KEYS[2], ARGV[2], ARGV[3])
  redis.call('PEXPIRE', KEYS[2], ARGV[4])
  for i = 3, #KEYS do redis.call('DEL', KEYS[i]) end
  return 1`

/** Redis gives this PTTL for a key that does not exist. */
const missingKeyTtl = -2

/**
 * Counts an attempt and deletes its claims. It changes nothing, and gives false, if the lock was
 * lost, if a claim was taken over or renewed, or if an unclaimed story has been claimed.
 */
export const beginAttempt = (lock: Lock, attempt: NewAttempt): Write<boolean> => {
  const { subject, count, at, retentionMillis, claims = [], unclaimedStories = [] } = attempt
  const absent = unclaimedStories.map((story) => ({ story, token: "", ttl: missingKeyTtl }))
  const expected = [...claims, ...absent]
  return runScript(
    beginScript,
    Schema.Number,
    [keys.lock(lock.id), keys.fixes(lock.id), ...claimKeys(lock.id, expected)],
    [lock.token, subject, JSON.stringify({ count, at }), retentionMillis, ...claimArgs(expected)],
  ).pipe(Effect.map((reply) => reply === 1))
}

// KEYS are the fixes and then the claims. ARGV are the subject, its former count or '', and then
// each claim's token and PTTL.
const undoScript = `
  if ARGV[2] == '' then redis.call('HDEL', KEYS[1], ARGV[1])
  else redis.call('HSET', KEYS[1], ARGV[1], ARGV[2]) end
  for i = 2, #KEYS do
    if redis.call('SET', KEYS[i], ARGV[2 * i - 1], 'NX') and tonumber(ARGV[2 * i]) >= 0 then
      redis.call('PEXPIRE', KEYS[i], ARGV[2 * i])
    end
  end`

/** Takes back `beginAttempt`, by restoring the count and the claims that `before` has. */
export const undoAttempt = (before: StoredLoop, subject: string): Write<void> => {
  const { id, claims, fixes } = before
  const previous = fixes.get(subject)
  const previousText = previous === undefined ? "" : JSON.stringify(previous)
  return runScript(
    undoScript,
    Schema.Null,
    [keys.fixes(id), ...claimKeys(id, claims)],
    [subject, previousText, ...claimArgs(claims)],
  )
}

// KEYS are the watchdog's states and then the loop's keys. ARGV is the loop's id.
const deleteScript = `
  redis.call('HDEL', KEYS[1], ARGV[1])
  for i = 2, #KEYS do redis.call('DEL', KEYS[i]) end`

/** Deletes all that Redis holds of a loop. */
export const deleteLoop = ({ id, claims }: StoredLoop): Write<void> => {
  const loopKeys = [keys.prd(id), keys.progress(id), keys.fixes(id), ...claimKeys(id, claims)]
  return runScript(deleteScript, Schema.Null, [keys.watchdogStates, ...loopKeys], [id])
}

// KEYS is the watchdog's states. ARGV are a loop's id, and its state or ''.
const swapScript = `
  local before = redis.call('HGET', KEYS[1], ARGV[1])
  if ARGV[2] == '' then redis.call('HDEL', KEYS[1], ARGV[1])
  else redis.call('HSET', KEYS[1], ARGV[1], ARGV[2]) end
  return before`

const SwapReply = Schema.NullOr(Schema.String)

/**
 * Stores the watchdog's state of a loop, and gives the previous one. An empty string stands for no
 * state. Because this is one step, only one of two watchdogs sees each change.
 */
export const swapWatchdogState = (id: string, state: string): Write<string> =>
  runScript(swapScript, SwapReply, [keys.watchdogStates], [id, state]).pipe(
    Effect.map((previous) => previous ?? ""),
  )
